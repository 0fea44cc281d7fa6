//! A local gate carries all of a project, from any kind of clone.

use super::project::Hosted;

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

    project.work.git(&["fetch", "--unshallow", "origin"]);
    project.sync().ok();
    assert_eq!(project.gate.git(&["describe", "--abbrev=0"]), "v1");
    assert!(!project.gate.dir.join("shallow").exists());
}
