//! The limits on a run, and that nothing of it is left afterwards.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use claimhook_core::policy::SandboxChoice;
use claimhook_sandbox::{Ending, Limits, Place, ScratchDir, Task};

use super::support::{Fixture, supervise, write};

/// Starts two sleepers, which hold a lock on the file `held`. One is an orphan with no variables.
const LEAVE_CHILDREN: &str = "exec 9>held; flock 9; sleep 600 & \
    (env -i setsid sh -c 'touch started; exec sleep 600' >/dev/null 2>&1 &); \
    until test -e started; do sleep 0.01; done";

#[test]
fn a_run_is_stopped_at_its_time_limit_and_ticks_until_then() {
    for fixture in Fixture::each_kind() {
        let (sandbox, scratch) = (fixture.sandbox(), fixture.scratch());
        let (time, mut ticks) = (Duration::from_secs(3), 0);
        let run = supervise(Task {
            limits: Limits {
                time: Some(time),
                ..Limits::default()
            },
            on_tick: Some(&mut || ticks += 1),
            ..Task::shell(
                "echo begun; sleep 600",
                Place::Sandboxed(&sandbox, &scratch),
            )
        });
        assert_eq!(run.ending, Ending::TimedOut(time));
        assert!(run.output.starts_with("begun\n"));
        assert!(ticks > 0);
    }
}

#[test]
fn only_the_end_of_a_flood_is_kept() {
    for fixture in Fixture::each_kind() {
        let run = fixture.run("yes | head -c 50000000; echo the end");
        assert_eq!(run.output.len(), 64 << 10);
        assert!(run.output.ends_with("y\nthe end\n"));
    }
}

#[test]
fn too_many_processes_end_the_run() {
    for mut fixture in Fixture::each_kind() {
        fixture.limits.processes = Some(20);
        let run = fixture.run("for i in $(seq 25); do sleep 600 & done; wait");
        assert_eq!(run.ending, Ending::TooManyProcesses);
    }
}

#[test]
fn the_memory_of_all_processes_counts_together() {
    // Each `dd` fills a buffer of 40 MiB, and keeps it while nobody reads.
    let hold = "dd if=/dev/zero bs=40M count=1 | sleep 600";
    for mut fixture in Fixture::each_kind() {
        fixture.limits.memory_mb = Some(100);
        let run = fixture.run(&format!(
            "{hold} & {hold} & (setsid sh -c '{hold}' &); wait"
        ));
        assert_eq!(run.ending, Ending::OutOfMemory(100));
    }
}

#[test]
fn memory_that_processes_share_counts_once() {
    let mut fixture = Fixture::new(SandboxChoice::None);
    fixture.limits.memory_mb = Some(100);
    // Twenty subshells share their parent's text. The limit on time is the event that ends them.
    let time = Duration::from_secs(3);
    fixture.limits.time = Some(time);
    let run = fixture
        .run("text=$(yes | head -c 8000000); for i in $(seq 20); do (sleep 600; :) & done; wait");
    assert_eq!(run.ending, Ending::TimedOut(time));
}

#[test]
fn temporary_space_is_bounded() {
    let Some(mut fixture) = Fixture::bubblewrap() else {
        return;
    };
    fixture.access.temp_bytes = 1 << 20;
    for directory in ["/tmp", "~", "/dev/shm"] {
        let run = fixture.run(&format!("head -c 2000000 /dev/zero >{directory}/big"));
        assert!(run.output.contains("No space left"), "{run:?}");
    }
}

#[test]
fn background_processes_end_with_the_run() {
    for fixture in Fixture::each_kind() {
        let scratch = fixture.scratch();
        assert!(fixture.run_in(&scratch, LEAVE_CHILDREN).succeeded());
        let held = File::open(scratch.tree().join("held")).unwrap();
        held.try_lock().unwrap();
    }
}

/// Runs itself in a second process, which plays the caller and is killed.
#[test]
fn a_killed_caller_leaves_no_process_and_its_directory_is_removed_later() {
    if let Some(parent) = std::env::var_os("CALLER_DIRECTORY") {
        let isolation = match std::env::var("CALLER_ISOLATION").unwrap().as_str() {
            "Bubblewrap" => SandboxChoice::Bubblewrap,
            _ => SandboxChoice::None,
        };
        let scratch = ScratchDir::create(parent.as_ref()).unwrap();
        let command = format!("{LEAVE_CHILDREN}; wait");
        Fixture::new(isolation).run_in(&scratch, &command);
        return;
    }
    let fixtures = [
        Some(Fixture::new(SandboxChoice::None)),
        Fixture::bubblewrap(),
    ];
    for fixture in fixtures.into_iter().flatten() {
        let mut caller = Command::new(std::env::current_exe().unwrap())
            .arg("a_killed_caller_leaves_no_process")
            .env("CALLER_DIRECTORY", fixture.path("runs"))
            .env("CALLER_ISOLATION", format!("{:?}", fixture.isolation))
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let tree = loop {
            let runs = fs::read_dir(fixture.path("runs")).into_iter().flatten();
            let mut trees = runs.map(|run| run.unwrap().path().join("tree"));
            if let Some(tree) = trees.find(|tree| tree.join("started").exists()) {
                break tree;
            }
            assert!(caller.try_wait().unwrap().is_none());
            thread::sleep(Duration::from_millis(10));
        };
        drop(fixture.scratch());
        let held = File::open(tree.join("held")).unwrap();
        assert!(held.try_lock().is_err());
        caller.kill().unwrap();
        caller.wait().unwrap();
        let mut wait_for_lock = Command::new("flock");
        wait_for_lock.args(["-w", "60"]).arg(tree.join("held"));
        assert!(wait_for_lock.arg("true").status().unwrap().success());
        drop(fixture.scratch());
        assert!(!tree.exists());
    }
}

#[test]
fn closed_and_deep_trees_are_removed_and_links_are_not_followed() {
    let fixture = Fixture::new(SandboxChoice::None);
    write(&fixture.path("outside/file"), "");
    let run = fixture.run(&format!(
        "mkdir -p a/b $(printf 'a-long-name/%.0s' $(seq 500)) && touch a/b/c && ln -s {} a/link \
         && chmod 000 a/b a && chmod 500 .",
        fixture.path("outside").display()
    ));
    assert!(run.succeeded(), "{run:?}");
    assert_eq!(fs::read_dir(fixture.path("runs")).unwrap().count(), 0);
    assert!(fixture.path("outside/file").exists());
}
