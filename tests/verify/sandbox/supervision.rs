//! A task's input, its output as it comes, and tasks that run unconfined.

use std::fs::{self, File};
use std::time::Duration;

use claimhook_sandbox::{Ending, Isolation, Limits, Place, Task};

use super::support::{Fixture, supervise, write};

#[test]
fn input_and_variables_reach_a_task_in_every_place() {
    for fixture in Fixture::each_kind() {
        let (sandbox, scratch, input) = (fixture.sandbox(), fixture.scratch(), fixture.path("in"));
        write(&input, "one\ntwo\n");
        for place in [
            Place::Checkout(scratch.tree()),
            Place::Sandboxed(&sandbox, &scratch),
        ] {
            let run = supervise(Task {
                input: Some(&input),
                variables: vec![("WORD".into(), "three".into())],
                ..Task::shell("cat; echo $WORD", place)
            });
            assert_eq!(run.output, "one\ntwo\nthree\n");
        }
    }
}

#[test]
fn a_program_that_is_missing_is_told_from_one_that_exits_with_127() {
    let place = Place::User("/".as_ref());
    let run = supervise(Task::new(vec!["no-such-program".into()], place));
    assert_eq!(run.ending, Ending::NotStarted);
    assert!(run.output.starts_with("no-such-program: "), "{run:?}");
    assert_eq!(
        supervise(Task::shell("exit 127", place)).ending,
        Ending::Exited(127)
    );
}

#[test]
fn lines_that_show_no_progress_count_as_silence() {
    let silence = Duration::from_secs(1);
    let run = supervise(Task {
        limits: Limits {
            silence: Some(silence),
            ..Limits::default()
        },
        on_line: Some(&mut |line| line != "again"),
        ..Task::shell(
            "while echo again; do sleep 0.1; done",
            Place::User("/".as_ref()),
        )
    });
    assert_eq!(run.ending, Ending::Silent(silence));
}

#[test]
fn the_listener_gets_whole_lines_of_a_sane_length_and_the_log_gets_all() {
    let fixture = Fixture::new(Isolation::None);
    let mut lines = Vec::new();
    let script =
        r"printf '\033[1mo'; printf 'ne\n'; yes | tr -d '\n' | head -c 5000000; printf '\ntwo'";
    supervise(Task {
        log: Some(File::create(fixture.path("log")).unwrap()),
        on_line: Some(&mut |line| {
            lines.push(line.to_owned());
            true
        }),
        ..Task::shell(script, Place::User("/".as_ref()))
    });
    assert_eq!(lines, ["one", "two"]);
    assert_eq!(fs::read(fixture.path("log")).unwrap().len(), 5_000_008);
}
