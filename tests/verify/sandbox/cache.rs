//! Build directories that are kept between runs.

use std::fs;
use std::os::unix::fs::symlink;
use std::thread;

use claimhook_core::policy::SandboxChoice;
use claimhook_sandbox::{BuildCache, ScratchDir};

use super::support::{Fixture, write};

fn cache(fixture: &Fixture) -> BuildCache {
    let paths = ["target/", "web/build", "target/debug"].map(String::from);
    BuildCache::new(&fixture.path("cache"), &paths).unwrap()
}

fn restored(fixture: &Fixture) -> ScratchDir {
    let scratch = fixture.scratch();
    cache(fixture).restore(&scratch).unwrap();
    scratch
}

fn keep(fixture: &Fixture, command: &str) {
    let scratch = restored(fixture);
    let run = fixture.run_in(&scratch, command);
    assert!(run.succeeded(), "{run:?}");
    cache(fixture).promote(&scratch).unwrap();
}

#[test]
fn only_a_promoted_run_changes_what_is_kept() {
    let fixture = Fixture::new(SandboxChoice::None);
    keep(&fixture, "mkdir target; echo good >target/a");
    fixture.run_in(&restored(&fixture), "echo bad >target/a");
    let run = fixture.run_in(&restored(&fixture), "cat target/a");
    assert_eq!(run.output, "good\n");
}

#[test]
fn kept_files_keep_their_times_and_sources_are_newer() {
    let fixture = Fixture::new(SandboxChoice::None);
    keep(&fixture, "mkdir target; touch -d @2000 target/built");
    let scratch = fixture.scratch();
    fixture.run_in(&scratch, "touch -d @1000 source");
    cache(&fixture).restore(&scratch).unwrap();
    let run = fixture.run_in(
        &scratch,
        "stat -c %Y target/built; find source -newer target/built",
    );
    assert_eq!(run.output, "2000\nsource\n");
}

#[test]
fn a_source_is_dated_anew_only_if_the_cache_is_newer() {
    let fixture = Fixture::new(SandboxChoice::None);
    let scratch = fixture.scratch();
    fixture.run_in(&scratch, "touch earlier; touch -d @4000000000 later");
    keep(&fixture, "mkdir target; touch target/built");
    let date_of_earlier = || {
        fs::metadata(scratch.tree().join("earlier"))
            .unwrap()
            .modified()
            .unwrap()
    };
    let written = date_of_earlier();
    assert!(cache(&fixture).restore(&scratch).unwrap() > 0);
    assert!(date_of_earlier() > written);
    let run = fixture.run_in(&scratch, "stat -c %Y later");
    assert_eq!(run.output, "4000000000\n");
}

#[test]
fn odd_files_do_not_spoil_the_cache() {
    let fixture = Fixture::new(SandboxChoice::None);
    keep(
        &fixture,
        "mkdir -p target/closed; cd target; mkfifo pipe; ln -s /absent link; touch closed/a run; \
         chmod 4755 run; chmod 000 closed/a closed",
    );
    let command = "cd target; ls; ls closed; stat -c %a run";
    let run = fixture.run_in(&restored(&fixture), command);
    assert_eq!(run.output, "closed\nlink\nrun\na\n755\n");
}

#[test]
fn links_lead_neither_a_restore_nor_a_promotion_outside() {
    let fixture = Fixture::new(SandboxChoice::None);
    keep(&fixture, "mkdir -p target web/build; touch target/a");
    let outside = fixture.path("outside");
    fs::create_dir(&outside).unwrap();
    let scratch = fixture.scratch();
    for name in ["target", "web"] {
        symlink(&outside, scratch.tree().join(name)).unwrap();
    }
    cache(&fixture).restore(&scratch).unwrap();
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);

    write(&outside.join("build/secret"), "");
    cache(&fixture).promote(&scratch).unwrap();
    assert!(outside.join("build/secret").exists());
    let run = fixture.run_in(&restored(&fixture), "find . -type f");
    assert_eq!(run.output, "./target/a\n");
}

#[test]
fn a_restore_never_mixes_two_promotions() {
    let fixture = Fixture::new(SandboxChoice::None);
    let files = ["target/a", "web/build/a"];
    let promote_and_restore = |text: &str| {
        for _ in 0..20 {
            let scratch = fixture.scratch();
            for file in files {
                write(&scratch.tree().join(file), text);
            }
            cache(&fixture).promote(&scratch).unwrap();
            let scratch = restored(&fixture);
            let [a, b] = files.map(|file| fs::read(scratch.tree().join(file)).unwrap());
            assert_eq!(a, b);
        }
    };
    thread::scope(|scope| {
        for text in ["one", "two", "three"] {
            scope.spawn(|| promote_and_restore(text));
        }
    });
}

#[test]
fn a_path_outside_the_tree_is_refused() {
    for path in ["", ".", "/target", "../target", "a/../.."] {
        assert!(BuildCache::new("cache".as_ref(), &[path.into()]).is_err());
    }
}
