//! What a command can and cannot reach, and what happens when its sandbox does not start.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;

use claimhook_core::error::ErrorKind;
use claimhook_core::policy::SandboxChoice;
use claimhook_sandbox::{Ending, Place, Sandbox, Task};

use super::support::{Fixture, supervise, wrapper, write};

#[test]
fn status_and_both_streams_come_back() {
    for fixture in Fixture::each_kind() {
        let run = fixture.run("echo out; echo err >/dev/stderr; cat; exit 7");
        assert_eq!(run.ending, Ending::Exited(7));
        assert_eq!(run.output, "out\nerr\n");
        assert_eq!(fixture.run("kill -9 $$").ending, Ending::Exited(137));
    }
}

#[test]
fn a_server_outside_is_reached_only_with_the_network_on() {
    let Some(mut fixture) = Fixture::bubblewrap() else {
        return;
    };
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let connect = format!("bash -c 'echo >/dev/tcp/localhost/{port}'");
    // With its own loopback down, the error would be "unreachable".
    let run = fixture.run(&connect);
    assert!(run.output.contains("Connection refused"), "{run:?}");
    fixture.access.network = true;
    assert!(fixture.run(&connect).succeeded());
}

#[test]
fn nothing_of_the_callers_environment_or_open_files_gets_in() {
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some());
    for fixture in Fixture::each_kind() {
        let inheritable = nix::unistd::dup(File::open("Cargo.toml").unwrap()).unwrap();
        let number = inheritable.as_raw_fd();
        let run = fixture.run(&format!(
            "env; cat /proc/$PPID/environ; readlink /proc/$$/fd/{number}; touch ~/a $TMPDIR/b"
        ));
        assert!(run.succeeded() && run.output.contains("CI=true"), "{run:?}");
        assert!(!run.output.contains("CARGO_MANIFEST_DIR"));
        assert!(!run.output.contains("Cargo.toml"));
    }
}

#[test]
fn only_the_system_and_readable_paths_are_seen() {
    let Some(mut fixture) = Fixture::bubblewrap() else {
        return;
    };
    for secret in [
        "elsewhere/file",
        "home/repos/gate.git/config",
        "home/key",
        "home/.cargo/credentials.toml",
    ] {
        write(&fixture.path(secret), "SECRET");
    }
    write(&fixture.path("home/notes"), "notes\n");
    write(&fixture.path("home/repos/tools/file"), "tools\n");
    symlink("home", fixture.path("alias")).unwrap();
    let paths = |names: &[&str]| names.iter().map(|name| fixture.path(name)).collect();
    let readable = paths(&["alias", "home/repos/tools"]);
    let hidden = paths(&["home/repos", "home/repos/gate.git", "alias/key", "absent"]);
    (fixture.access.readable, fixture.access.hidden) = (readable, hidden);

    let root = fixture.path("");
    let run = fixture.run(&format!(
        "cd {}; grep -r SECRET .; cat alias/notes home/repos/tools/file; ls home/repos; \
         ls -d /etc/shadow /etc/ssh /etc/ssl/private /root /home /run 2>/dev/null",
        root.display()
    ));
    assert_eq!(run.output, "notes\ntools\ntools\n");
}

#[test]
fn only_the_tree_and_temporary_space_can_be_written() {
    let Some(mut fixture) = Fixture::bubblewrap() else {
        return;
    };
    write(&fixture.path("tools/file"), "");
    fixture.access.readable = vec![fixture.path("tools")];
    let run = fixture.run(&format!(
        "for path in / /usr /etc /dev /proc/sys/kernel/hostname {} $PWD /tmp ~ /dev/shm; do \
           test -w $path && echo $path; done",
        fixture.path("tools").display()
    ));
    let writable = "/claimhook/tree\n/tmp\n/claimhook/home\n/dev/shm\n";
    assert_eq!(run.output, writable);
}

#[test]
fn there_are_no_capabilities_and_no_nested_user_namespaces() {
    let Some(fixture) = Fixture::bubblewrap() else {
        return;
    };
    let run = fixture.run("grep -cE '^Cap(Eff|Prm|Bnd):.0+$' /proc/self/status");
    assert_eq!(run.output, "3\n");
    assert_eq!(fixture.run("unshare -U true").ending, Ending::Exited(1));
}

#[test]
fn readable_toolchains_are_usable() {
    for mut fixture in Fixture::each_kind() {
        for (link, program) in [
            ("venv/bin/greet", "/bin/echo"),
            ("nvm/versions/node/v9.0.0/bin/node", "/bin/false"),
            ("nvm/versions/node/v22.1.0/bin/node", "/bin/echo"),
        ] {
            write(&fixture.path(link).with_file_name("other"), "");
            symlink(program, fixture.path(link)).unwrap();
        }
        write(&fixture.path("node_modules/left/index.js"), "left\n");
        let readable = ["venv", "nvm", "node_modules"].map(|name| fixture.path(name));
        fixture.access.readable = readable.into();
        let run = fixture.run("greet hello; node new; cat ../node_modules/left/index.js");
        assert_eq!(run.output, "hello\nnew\nleft\n");
    }
}

#[test]
fn a_sandbox_that_does_not_start_runs_nothing() {
    let mut fixtures = vec![
        Fixture::new(wrapper(&["false"])),
        Fixture::new(wrapper(&["echo"])),
        Fixture::new(wrapper(&["no-such-sandbox"])),
    ];
    let mut lacking = Fixture::new(SandboxChoice::Bubblewrap);
    lacking.access.readable = vec![lacking.path("absent")];
    fixtures.push(lacking);
    for fixture in fixtures {
        let scratch = fixture.scratch();
        let run = fixture.run_in(&scratch, "touch ran");
        assert_eq!(run.ending, Ending::NotStarted, "{run:?}");
        assert!(!scratch.tree().join("ran").exists());
    }
}

#[test]
fn a_failing_bwrap_is_not_replaced_by_a_bare_run() {
    let fixture = Fixture::new(SandboxChoice::Bubblewrap);
    fs::create_dir(fixture.path("bin")).unwrap();
    symlink("/bin/false", fixture.path("bin/bwrap")).unwrap();
    let search_path = fixture.path("bin").display().to_string();
    let sandbox = Sandbox::new(
        SandboxChoice::Bubblewrap,
        fixture.access.clone(),
        &search_path,
    )
    .unwrap();
    let run = supervise(Task::shell(
        "true",
        Place::Sandboxed(&sandbox, &fixture.scratch()),
    ));
    assert_eq!(run.ending, Ending::NotStarted);
}

#[test]
fn a_command_cannot_pass_for_a_failed_sandbox() {
    for fixture in Fixture::each_kind() {
        let run = fixture.run("echo 'bwrap: Creating new namespace failed' >&2; exit 1");
        assert_eq!(run.ending, Ending::Exited(1));
    }
}

#[test]
fn bad_settings_are_refused() {
    let refusal = |it: Fixture| Sandbox::new(it.isolation, it.access, "").unwrap_err();
    for path in ["/", "/proc/1", "/tmp", "venv", "/opt/../etc", "~/.cargo"] {
        let mut fixture = Fixture::new(SandboxChoice::Bubblewrap);
        fixture.access.readable = vec![path.into()];
        assert_eq!(refusal(fixture).kind(), ErrorKind::Usage, "{path}");
    }
    for words in [&[][..], &["./from-the-tree.sh"]] {
        assert_eq!(
            refusal(Fixture::new(wrapper(words))).kind(),
            ErrorKind::Usage
        );
    }
}
