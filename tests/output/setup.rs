//! The output of `install`, `uninstall`, `doctor`, `init` and `land`.

use super::transcript::Transcript;
use crate::world::World;

#[test]
fn install_and_uninstall() {
    let world = World::ungated(&[], &[]);
    let (server, top) = (&world.server, &world.top());
    let mut transcript = Transcript::default();

    transcript.section("Errors");
    transcript.run(top, "claimhook install absent");
    transcript.run(top, "claimhook install work");
    transcript.run(
        server,
        "claimhook install --judge-url http://127.0.0.1:1/v1",
    );
    transcript.run(
        server,
        "claimhook install --judge-url nowhere --judge-model m",
    );
    transcript.run(top, "claimhook uninstall absent");

    transcript.section("A first install beside another hook, and a second");
    server.script("hooks/pre-receive", "exit 0");
    let url = &world.judge.url;
    let options = format!("--operator boss --pusher-env PUSHER --judge-url {url} --judge-model m");
    transcript.run(top, &format!("claimhook install server.git {options}"));
    transcript.run(server, "claimhook install");
    transcript.run(server, "claimhook install --operator eve");

    transcript.section("Uninstall, twice");
    transcript.run(server, "claimhook uninstall");
    transcript.run(server, "claimhook uninstall");

    transcript.section("With no options");
    top.git(&["init", "--template=", "--bare", "-b", "main", "plain.git"]);
    transcript.run(top, "claimhook install plain.git");
    // The line of the first policy that is at fault moves whenever its template grows.
    let line_number = regex::Regex::new(r"bad policy: line \d+").unwrap();
    let text = transcript.finish();
    insta::assert_snapshot!(line_number.replace(&text, "bad policy: line <n>"));
}

#[test]
fn doctor() {
    let world = World::ungated(&[], &[]);
    let (server, work) = (&world.server, &world.work);
    let mut transcript = Transcript::default();

    transcript.section("With no gate");
    transcript.run(server, "claimhook doctor");
    transcript.run(work, "claimhook doctor");
    transcript.run(&world.top(), "claimhook doctor");

    transcript.section("With a gate and a judge");
    server.tool(&["install", "."]).ok();
    world.policy("");
    for place in [server, work] {
        transcript.run(place, "claimhook doctor");
        transcript.run(place, "claimhook doctor --json");
    }

    transcript.section("The judge refuses the key");
    world
        .judge
        .script(|_| Some((401, r#"{"error": "bad key"}"#.to_owned())));
    transcript.run(server, "claimhook doctor");

    transcript.section("Observing, with no judge");
    world.policy_without_judge("mode = 'observe'");
    transcript.run(server, "claimhook doctor");
    transcript.run(work, "claimhook doctor");

    transcript.section("A misspelt policy");
    world.policy_without_judge("mod = 'observe'");
    transcript.run(server, "claimhook doctor");
    transcript.run(server, "claimhook doctor --json");
    transcript.run(work, "claimhook doctor");

    transcript.section("A damaged ledger");
    world.policy_without_judge("");
    server.sh("rm -f claimhook.db*; yes damaged | head -n 1000 > claimhook.db");
    transcript.run(server, "claimhook doctor");
    transcript.run(server, "claimhook log");
    insta::assert_snapshot!(transcript.finish());
}

#[test]
fn init_and_land() {
    let world = World::ungated(&[("CHECKLIST.md", "- [ ] Add a parser\n")], &[]);
    let work = &world.work;
    let mut transcript = Transcript::default();

    transcript.section("Errors");
    transcript.run(&world.server, "claimhook init");
    transcript.run(work, "claimhook init --operator boss");
    transcript.run(work, "claimhook init --gate src");
    transcript.run(&world.server, "claimhook land ../work main");

    transcript.section("Init, twice");
    transcript.run(work, "claimhook init");
    transcript.run(work, "claimhook init");
    transcript.run(work, "cat AGENTS.md");

    transcript.section("A local gate, twice");
    for _ in 0..2 {
        transcript.run(
            work,
            "claimhook init --gate ../gate.git --pusher-env PUSHER",
        );
    }

    transcript.section("Land");
    let gate = &world.server.at(world.root.join("gate.git"));
    work.commit(&[]);
    transcript.run(gate, "claimhook land ../work main");
    transcript.run(gate, "claimhook land ../work main");
    work.git(&["commit", "--amend", "-m", "Reworded"]);
    transcript.run(gate, "claimhook land ../work main");
    transcript.run(gate, "claimhook land ../work main --force");
    transcript.run(gate, "claimhook land ../work absent");
    transcript.run(work, "claimhook land ../gate.git main");
    insta::assert_snapshot!(transcript.finish());
}
