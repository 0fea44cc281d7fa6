//! Git LFS through `init`, `sync`, a night and `publish`, with the real `git lfs`.

use super::project::Hosted;
use crate::workdir::Workdir;
use crate::world::World;

/// An agent that checks the content that it finds, and adds its item's name to `old.bin`.
const APPEND: &str = "grep -q '^old' old.bin || exit 1; echo $item >> old.bin; claim old.bin";

/// A world whose host has `old.bin` in LFS. `prepare` runs in the clone before that is committed.
fn world_with_lfs(prepare: &str) -> World {
    let world = Hosted::world(&["one", "two"]);
    world.work.sh(&format!(
        "git lfs install && git lfs track '*.bin' && echo old > old.bin
         {prepare}
         git add -A && git commit -qm 'Use LFS' && git push -q"
    ));
    world
}

/// The content of each file in the LFS store of the repository in `git_dir`, sorted.
fn stored(git_dir: &Workdir) -> String {
    git_dir.sh("find lfs/objects -type f | xargs -r paste -s | sort")
}

/// Asserts that a fresh clone of the host has the content of both commits on `night-1`.
fn assert_host_has_the_night(project: &Hosted) {
    let versions = project
        .world
        .top()
        .sh("git clone -q -b night-1 server.git fresh && cd fresh
         paste -s old.bin && git checkout -q HEAD~ && paste -s old.bin");
    assert_eq!(versions, "old\tone\ttwo\nold\tone");
}

#[test]
fn a_night_follows_init_at_once_and_all_its_content_is_published() {
    let project = Hosted::around(world_with_lfs(""));
    assert_eq!(stored(&project.gate), "old");
    project
        .night_verified_by("grep -q ^old old.bin", APPEND)
        .ok();
    assert_eq!(stored(&project.host), "old");

    // Tools such as husky put hooks of their own in the place of those of Git LFS.
    project.work.sh(
        "mkdir ../hooks; echo '#!/bin/sh' > ../hooks/pre-push; chmod +x ../hooks/pre-push
                     git config core.hooksPath \"$PWD/../hooks\"",
    );
    project.publish("night-1").ok();
    assert_host_has_the_night(&project);
    project.work.git(&["pull", "-q"]);
    assert_eq!(project.work.read("old.bin"), "old\none\ntwo\n");
}

#[test]
fn a_project_with_an_lfs_server_of_its_own_sends_nothing_there_until_it_publishes() {
    let project = Hosted::around(world_with_lfs(
        "git init -q --bare ../store.git; git config -f .lfsconfig lfs.url \"file://$HOME/store.git\"",
    ));
    let store = project.world.top().at("store.git");
    project.night(APPEND).ok();
    assert_eq!(stored(&store), "old");
    project.sync().ok();
    assert_eq!(project.work.read("old.bin"), "old\none\ntwo\n");
    project.publish("night-1").ok();
    assert_host_has_the_night(&project);
}

#[test]
fn sync_brings_a_mates_content_and_the_owners_to_the_gate() {
    let project = Hosted::around(world_with_lfs(""));
    project.mate_pushes(&[("mate.bin", "mate\n")]);
    project.work.commit(&[("mine.bin", "mine\n")]);
    project.sync().ok();
    assert_eq!(project.work.read("mate.bin"), "mate\n");
    assert_eq!(stored(&project.gate), "mate\nmine\nold");

    project.mate_pushes(&[("mate.bin", "pulled\n")]);
    project.work.git(&["pull", "--no-rebase", "origin", "main"]);
    assert_eq!(project.work.read("mate.bin"), "pulled\n");
}

#[test]
fn init_downloads_what_the_clone_has_skipped() {
    let world = world_with_lfs("");
    (world.top()).sh("rm -rf work; GIT_LFS_SKIP_SMUDGE=1 git clone -q server.git work");
    assert_eq!(stored(&Hosted::around(world).gate), "old");
}

#[test]
fn content_that_the_host_lacks_changes_nothing_and_can_be_left_out() {
    let project = Hosted::around(world_with_lfs(""));
    project.mate.commit(&[("lost.bin", "lost\n")]);
    project.mate.git(&["push", "--no-verify"]);
    let before = project.snapshot();
    let ran = project
        .sync()
        .says(&["nothing was changed", "lfs.fetchExclude"]);
    assert_ne!(ran.code, 0);
    assert_eq!(project.snapshot(), before);

    project
        .work
        .git(&["config", "lfs.fetchExclude", "lost.bin"]);
    project.sync().ok().says(&["lacks the content of 1 file"]);
    project.night(APPEND).ok();
}

#[test]
fn no_commit_is_published_without_its_content() {
    let project = Hosted::around(world_with_lfs(""));
    project.night(APPEND).ok();
    project.gate.sh("rm -r lfs/objects");
    let before = project.snapshot();
    assert_ne!(project.publish("night-1").says(&["old.bin"]).code, 0);
    assert_eq!(project.snapshot(), before);
}

#[test]
fn a_squash_sends_no_content_of_the_history_that_it_hides() {
    let project = Hosted::around(world_with_lfs(""));
    project.night(APPEND).ok();
    (project.work)
        .tool(&["publish", "--branch", "night-1", "--squash"])
        .ok();
    assert_eq!(stored(&project.host), "old\nold\tone\ttwo");
}

#[test]
fn unpushed_content_goes_with_its_work_to_another_job() {
    let project = Hosted::around(world_with_lfs(""));
    // The second job leaves its item unfinished. The next night has only the first job.
    let agent = "touch $HOME/$item.started
        until [ -e $HOME/one.started ] && [ -e $HOME/two.started ]; do sleep 0.1; done
        echo $item > $item.bin";
    project
        .world
        .top()
        .script("agent", &format!("item=$CLAIMHOOK_ITEM\n{agent}"));
    let two_attempts = [
        "run",
        "--jobs",
        "2",
        "--max-attempts",
        "2",
        "--verify",
        "true",
    ];
    project
        .work
        .tool(&[&two_attempts[..], &["--", "../agent"]].concat());
    project
        .night("grep -qx $item $item.bin && claim $item.bin")
        .ok();
    assert_eq!(stored(&project.gate), "old\none\ntwo");
}

#[test]
fn content_and_submodules_with_relative_urls_go_together() {
    let world = world_with_lfs(super::clones::ADD_SUBMODULE);
    let project = Hosted::around(world);
    project
        .night(&format!("test -e lib/lib.sh && {APPEND}"))
        .ok();
    project.work.git(&["pull", "-q"]);
    project.publish("night-1").ok();
    assert_host_has_the_night(&project);
}

#[test]
fn the_gates_own_tests_see_content_submodules_and_tags() {
    if crate::bubblewrap::is_missing() {
        return;
    }
    let world = world_with_lfs(&format!("{}; git tag v1", super::clones::ADD_SUBMODULE));
    let project = Hosted::around(world);
    project.policy(
        "[verify]\ncommand = 'grep -q ^old old.bin && test -e lib/lib.sh && git describe --tags'",
    );
    project.night(APPEND).ok();
}
