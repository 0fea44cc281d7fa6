//! A task's input, its output as it comes, and tasks that run unconfined.

use std::fs::{self, File};
use std::time::Duration;

use claimhook_core::policy::SandboxChoice;
use claimhook_sandbox::{Ending, Limits, Place, Task};

use super::support::{Fixture, supervise, write};
use crate::verify::project::made_up_token;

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
    let fixture = Fixture::new(SandboxChoice::None);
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

#[test]
fn a_secret_is_masked_however_the_output_is_cut() {
    let fixture = Fixture::new(SandboxChoice::None);
    let token = made_up_token();
    let body = format!("MIIEvQ{}", &token[4..].repeat(2)[..58]);
    let [begin, end] = ["BEGIN", "END"].map(|label| format!("-----{label} PRIVATE KEY-----"));
    // The pauses give each piece a read of its own.
    let pieces = [
        &token[..20],
        &token[20..],
        "\\n",
        &begin,
        "\\n",
        &body,
        "\\n",
        &body,
        "\\n",
        &end,
    ];
    let script = pieces
        .map(|piece| format!("printf -- '{piece}'"))
        .join("; sleep 0.02; ");
    let mut lines = String::new();
    let run = supervise(Task {
        log: Some(File::create(fixture.path("log")).unwrap()),
        on_line: Some(&mut |line| {
            lines += line;
            true
        }),
        ..Task::shell(&script, Place::User("/".as_ref()))
    });
    // Here the end that a run keeps starts in the middle of the token.
    let clipped = fixture.run(&format!("echo {token}; yes | head -c {}", (64 << 10) - 30));
    let log = fs::read_to_string(fixture.path("log")).unwrap();
    for text in [run.output, lines, log, clipped.output] {
        assert!(
            text.contains("[secret]") && !text.contains(&token[24..]),
            "{text}"
        );
    }
}
