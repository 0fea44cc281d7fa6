//! A local gate carries all of a project, from any kind of clone.

use super::project::{Hosted, LIST};

/// A project with three commits, of which the second is tagged `v1`. The owner's clone is made with
/// these `options` to `git clone`.
fn cloned_with(options: &str) -> Hosted {
    let world = Hosted::world(&["one", "two"]);
    world.work.commit(&[("notes", "second\n")]);
    world.work.git(&["tag", "-am", "First release", "v1"]);
    world.work.commit(&[("notes", "third\n")]);
    world.work.git(&["push", "--tags", "origin", "main"]);
    world.top().sh(&format!(
        "git -C server.git config uploadpack.allowFilter true
         rm -rf work && git clone -q {options} \"file://$PWD/server.git\" work"
    ));
    Hosted::around(world)
}

/// Runs a night, publishes it, has the host merge it beside a mate's commit, and syncs.
fn go_round(project: &Hosted) {
    project.night("work").ok();
    project.mate_pushes(&[("notes", "the mate's\n")]);
    project.publish("night-1").ok();
    assert_eq!(project.published("night-1").len(), 2);
    project.merge("night-1", "squash");
    project.sync().ok().says(&["2 commits found merged"]);
    assert_eq!(project.work.read("notes"), "the mate's\n");
    project.gate.git(&["fsck", "--full"]);
}

#[test]
fn the_gate_has_the_tags_on_its_history() {
    let project = cloned_with("");
    assert_eq!(project.gate.git(&["describe", "--abbrev=0"]), "v1");

    project
        .mate
        .sh("git tag -am Second v2 && git push -q --tags");
    project.work.sh(
        "git tag mine HEAD~2 && git tag aside \"$(git commit-tree -p HEAD -m Aside HEAD^{tree})\"",
    );
    project.sync().ok();
    assert_eq!(project.gate.git(&["tag"]), "mine\nv1\nv2");

    project.work.git(&["tag", "--force", "mine", "HEAD~1"]);
    project.sync().ok();
    assert_eq!(project.gate.git(&["describe", "mine"]), "v1");
}

#[test]
fn the_gate_knows_where_its_clone_and_its_host_are() {
    let project = Hosted::new(&["one"]);
    let setting = |key: &str| project.gate.sh(&format!("git config {key} || true"));
    assert_eq!(setting("claimhook.clone"), project.work.path());
    assert_eq!(setting("claimhook.hostUrl"), project.host.path());

    project
        .work
        .sh("mv ../server.git ../moved.git && git remote set-url origin ../moved.git");
    project.sync().ok();
    let moved = project.world.top().at("moved.git");
    assert_eq!(setting("claimhook.hostUrl"), moved.path());

    project.work.git(&["remote", "remove", "origin"]);
    project.sync().ok();
    assert_eq!(setting("claimhook.hostUrl"), "");
}

#[test]
fn a_shallow_clone_makes_a_shallow_gate_until_it_is_deepened() {
    let project = cloned_with("--depth=1");
    assert_eq!(project.gate.git(&["rev-list", "--count", "main"]), "1");
    go_round(&project);

    project.work.git(&["fetch", "--depth=4", "origin"]);
    project.sync().ok();
    assert_eq!(project.gate.git(&["describe", "--abbrev=0"]), "v1");

    project.work.git(&["fetch", "--unshallow", "origin"]);
    let list = project.work.read(LIST) + "- [ ] three\n";
    project.work.commit(&[(LIST, &list)]);
    project.sync().ok();
    assert!(!project.gate.dir.join("shallow").exists());
    project.night("git describe && work").ok();
}

#[test]
fn a_partial_clone_fetches_what_the_gate_needs() {
    for options in ["--filter=blob:none", "--filter=tree:0 --depth=2"] {
        let project = cloned_with(options);
        // The clone's own fetch leaves out the files of these two.
        project.mate_pushes(&[("passing", "first\n")]);
        project.mate_pushes(&[("passing", "second\n")]);
        project.work.git(&["fetch", "origin"]);
        go_round(&project);
    }
}

#[test]
fn a_partial_clone_with_no_host_in_reach_says_so() {
    let project = cloned_with("--filter=blob:none");
    let top = project.world.top();
    top.sh("git clone -q --filter=blob:none \"file://$PWD/server.git\" other; rm -rf server.git");
    let ran = top.at("other").tool(&["init", "--gate", "../second.git"]);
    assert_ne!(ran.says(&["partial clone"]).code, 0);
    assert!(!top.dir.join("second.git").exists());
}

#[test]
fn the_agent_and_its_tests_can_describe_their_commit() {
    for options in ["", "--depth=2"] {
        let project = cloned_with(options);
        let describe = "git log > /dev/null && git describe | grep -q ^v1-";
        let agent = format!("{describe} && git tag -f v1 && git tag $item && work");
        project.night_verified_by(describe, &agent).ok();
    }
}

/// Adds the submodule `lib`, which lies beside the host, by a relative URL.
pub const ADD_SUBMODULE: &str = "git config --global protocol.file.allow always
    git init -q -b main ../lib && echo 'lib=1' > ../lib/lib.sh
    git -C ../lib add -A && git -C ../lib commit -qm Start
    git submodule -q add ../lib lib";

#[test]
fn a_relative_submodule_url_is_resolved_against_the_host() {
    let world = Hosted::world(&["one"]);
    let (top, work) = (world.top(), world.work.clone());
    work.sh(&format!(
        "{ADD_SUBMODULE}; git commit -qm 'Add lib'; git push -q"
    ));
    top.sh("mkdir team; mv server.git lib team; rm -rf work; git clone -q \"file://$PWD/team/server.git\" work");
    let project = Hosted::around(world);
    work.git(&["config", "url.file://.pushInsteadOf", "file://"]);
    let has_lib = "test -e lib/lib.sh";
    project
        .night_verified_by(has_lib, &format!("{has_lib} && work"))
        .ok();
    let update = "git submodule -q sync && git submodule -q update --init && cat lib/lib.sh";
    assert_eq!(work.sh(&format!("git pull -q && {update}")), "lib=1");
    work.tool(&["init", "--gate", "../gate.git"]).ok();

    top.sh("mv team moved; git -C work remote set-url origin ../moved/server.git");
    project.sync().ok();
    work.sh("git submodule -q deinit --all; rm -rf .git/modules");
    assert_eq!(work.sh(update), "lib=1");
    project.publish("night-1").ok();
}

/// A project whose host is still empty, after a night.
fn with_an_empty_host(files: &[(&str, &str)]) -> Hosted {
    let world = Hosted::world(&["one", "two"]);
    world.work.commit(files);
    (world.top()).sh("rm -rf server.git; git init -q --bare -b main server.git
                      git -C work update-ref -d refs/remotes/origin/main");
    let project = Hosted::around(world);
    project.sync().ok();
    project.night("work").ok();
    project
}

#[test]
fn an_empty_host_gets_the_owners_history_as_the_base_of_the_work() {
    let project = with_an_empty_host(&[("notes", "mine\n")]);
    let dry_run = ["publish", "--branch", "night-1", "--dry-run"];
    project.work.tool(&dry_run).ok().says(&["origin is empty"]);
    assert_eq!(project.host.git(&["for-each-ref"]), "");

    project.publish("night-1").ok();
    let mine = project.work.git(&["rev-parse", "HEAD"]);
    assert_eq!(project.host.git(&["rev-parse", "main"]), mine);
    assert_eq!(project.published("night-1").len(), 2);
    project.merge("night-1", "squash");
    project.sync().ok().says(&["2 commits found merged"]);
}

#[test]
fn an_empty_host_can_get_the_work_on_its_main_branch() {
    let project = with_an_empty_host(&[("notes", "mine\n")]);
    project.publish("main").ok();
    let files = project.host.git(&["ls-tree", "--name-only", "main"]);
    assert!(
        files.contains("two") && !files.contains(".claim"),
        "{files}"
    );
    project.sync().ok().says(&["2 commits found merged"]);
}

#[test]
fn an_empty_host_gets_no_secret_from_the_owners_history() {
    let key = format!("token = 'ghp_{}'\n", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");
    let project = with_an_empty_host(&[("settings.py", &key)]);
    assert_ne!(project.publish("night-1").says(&["settings.py"]).code, 0);
    assert_eq!(project.host.git(&["for-each-ref"]), "");
}

#[test]
fn published_commits_verify_under_the_owners_key() {
    let ssh = "ssh-keygen -q -t ed25519 -N '' -f ../key
        echo \"owner@example.com $(cat ../key.pub)\" > ../signers
        git config --global gpg.ssh.allowedSignersFile \"$HOME/signers\"
        git config gpg.format ssh; git config user.signingKey \"$HOME/key\"";
    let gpg =
        "gpg -q --batch --passphrase '' --quick-generate-key 'Owner <owner@example.com>' ed25519";
    for make_key in [ssh, gpg] {
        let project = Hosted::new(&["one", "two"]);
        project.night("work").ok();
        project.work.sh(&format!(
            "{make_key}
             git config user.name Owner; git config user.email owner@example.com; git config commit.gpgSign true"
        ));
        project.publish("night-1").ok();
        let people = project.host.sh(
            "git verify-commit night-1 night-1~ && git log --format='%ae %ce' main..night-1 | uniq",
        );
        assert_eq!(people, "agent@example.com owner@example.com");
        project.merge("night-1", "merge");
        project.sync().ok().says(&["2 commits found merged"]);
    }
}

#[test]
fn the_instructions_tell_a_colleague_with_no_gate_to_skip_them() {
    let project = Hosted::new(&["one"]);
    project.work.tool(&["init"]).ok();
    let text = project.work.read("AGENTS.md");
    assert!(
        text.contains("If it shows none, skip the section"),
        "{text}"
    );
    assert!(
        !text.contains("server") && !text.contains(project.gate.path()),
        "{text}"
    );
    let has_gate =
        "git remote -v | while read -r _ url _; do ls \"$url/claimhook.toml\"; done | wc -l";
    assert_eq!(
        [project.work.sh(has_gate), project.mate.sh(has_gate)],
        ["2", "0"]
    );
}
