//! The output of `--help` for every command, and of wrong usage.

use super::transcript::Transcript;
use crate::world::World;

const COMMANDS: &[&str] = &[
    "install",
    "uninstall",
    "doctor",
    "init",
    "land",
    "claim",
    "check",
    "review",
    "review list",
    "review show",
    "review approve",
    "review reject",
    "review send-back",
    "review retry",
    "run",
    "status",
    "report",
    "requeue",
    "log",
    "completions",
    "eval",
];

#[test]
fn help() {
    let world = World::ungated(&[], &[]);
    let mut transcript = Transcript::default();
    transcript.run(&world.work, "claimhook --help");
    for command in COMMANDS {
        transcript.run(&world.work, &format!("claimhook {command} --help"));
    }

    transcript.section("Wrong usage");
    transcript.run(&world.work, "claimhook stauts");
    transcript.run(&world.work, "claimhook -C absent status");
    transcript.run(&world.work, "claimhook completions dos");
    insta::assert_snapshot!(transcript.finish());
}
