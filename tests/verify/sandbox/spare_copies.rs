//! Copies of trees that are used again, and must show nothing of an earlier run.

use std::fs::{self};
use std::num::NonZeroUsize;
use std::os::unix::fs::symlink;
use std::path::Path;

use claimhook_core::policy::SandboxChoice;
use claimhook_git::{Repo, parse_id};
use claimhook_sandbox::{BuildCache, SpareCopies, TreeCopy};

use super::support::{Fixture, write};

/// Paths with their content: `/` for a directory, and `>TARGET` for a link.
type Tree<'a> = &'a [(&'a str, &'a str)];

const TREE: Tree = &[
    ("a", "one"),
    ("b", "two"),
    ("link", ">a"),
    ("src", "/"),
    ("src/c", "six"),
    ("web", "/"),
    ("web/c", "ten"),
];

/// Everything about a tree that should not depend on how it was made.
const DESCRIBE: &str = "find . -printf '%p %y %m %l\\n' | sort; find . -type f | sort | xargs cat; \
                        find . ! -newermt 2001-01-01 -o -type f -links +1";

fn spares(fixture: &Fixture) -> SpareCopies {
    SpareCopies::new(&fixture.path("copies"), NonZeroUsize::MIN)
}

/// A copy of `tree`, and the paths that had to be written for it.
fn prepare<'a>(fixture: &Fixture, tree: Tree<'a>) -> (TreeCopy, Vec<&'a str>) {
    let source = fixture.scratch();
    for (name, content) in tree {
        let path = source.tree().join(name);
        match content.strip_prefix('>') {
            Some(target) => symlink(target, path).unwrap(),
            None if *content == "/" => fs::create_dir(path).unwrap(),
            None => fs::write(path, content).unwrap(),
        }
    }
    let stored = fixture.run_in(
        &source,
        "git init -q -b main && git add . && git write-tree",
    );
    let repo = Repo::discover(source.tree()).unwrap();
    let export = repo
        .export(parse_id(stored.output.trim()).unwrap())
        .unwrap();
    let cache = BuildCache::new(&fixture.path("copies"), &[]).unwrap();
    let mut written = Vec::new();
    let copy = spares(fixture).prepare(&export, &cache, None, &mut |path| {
        written.extend(
            tree.iter()
                .map(|it| it.0)
                .find(|name| Path::new(name) == path),
        );
        Ok(())
    });
    (copy.unwrap(), written)
}

fn assert_as_new(fixture: &Fixture, tree: Tree, context: &str) {
    let [reused, new] = [fixture, &Fixture::new(SandboxChoice::None)].map(|fixture| {
        let (copy, _) = prepare(fixture, tree);
        let description = fixture.run_in(&copy.scratch, DESCRIBE).output;
        spares(fixture).keep(copy);
        description
    });
    assert_eq!(reused, new, "{context}");
}

#[test]
fn only_what_differs_is_written_again() {
    let fixture = Fixture::new(SandboxChoice::None);
    let (copy, _) = prepare(&fixture, TREE);
    fixture.run_in(&copy.scratch, "cat a; echo >>b; touch new src/new");
    spares(&fixture).keep(copy);
    let changed = [&TREE[..6], &[("web/c", "new")]].concat();
    assert_eq!(prepare(&fixture, &changed).1, ["b", "web/c"]);
}

#[test]
fn nothing_that_a_run_did_reaches_the_next() {
    let fixture = Fixture::new(SandboxChoice::None);
    write(&fixture.path("outside/c"), "kept");
    let link_outside = format!("rm -r src; ln -s {} src", fixture.path("outside").display());
    for command in [
        "touch -r a time; printf ONE >a; touch -r time a",
        "mv a x; mv b a; mv x b",
        "mv src x; mv web src; mv x web",
        "mkdir -p src/.cache/deep; touch src/.cache/deep/x .hidden; mkfifo pipe",
        "chmod 755 a; chmod 000 b src",
        "chmod 500 .",
        "chmod g+s,+t web",
        "touch -d @1000 a src .",
        "ln a hard",
        "rm a; mkdir a; rm -r web; touch web",
        "ln -sf b link",
        &link_outside,
    ] {
        let (copy, _) = prepare(&fixture, TREE);
        assert!(fixture.run_in(&copy.scratch, command).succeeded());
        spares(&fixture).keep(copy);
        assert_as_new(&fixture, TREE, command);
    }
    assert!(fixture.path("outside/c").exists());
}

#[test]
fn a_change_right_after_the_copy_was_made_is_seen() {
    let fixture = Fixture::new(SandboxChoice::None);
    for _ in 0..20 {
        let (copy, _) = prepare(&fixture, &TREE[..1]);
        let path = copy.scratch.tree().join("a");
        assert_eq!(fs::read(&path).unwrap(), b"one");
        fs::write(path, "ONE").unwrap();
        spares(&fixture).keep(copy);
    }
}

#[test]
fn an_attribute_on_a_directory_does_not_last() {
    let fixture = Fixture::new(SandboxChoice::None);
    let (copy, _) = prepare(&fixture, TREE);
    let set = r#"python3 -c 'import os; os.setxattr("src", "user.note", b"1")'"#;
    let is_supported = fixture.run_in(&copy.scratch, set).succeeded();
    spares(&fixture).keep(copy);
    assert_eq!(prepare(&fixture, TREE).1.contains(&"src"), is_supported);
}

#[test]
fn a_path_may_change_its_kind_or_go() {
    let fixture = Fixture::new(SandboxChoice::None);
    let other: Tree = &[("a", "/"), ("a/x", "1"), ("link", "a"), ("src", ">a")];
    for tree in [TREE, other, TREE, &[], other] {
        assert_as_new(&fixture, tree, "after another tree");
    }
}

#[test]
fn a_copy_in_use_or_with_a_damaged_list_is_not_used() {
    let fixture = Fixture::new(SandboxChoice::None);
    spares(&fixture).keep(prepare(&fixture, TREE).0);
    let (in_use, written) = prepare(&fixture, TREE);
    assert!(written.is_empty());
    assert_eq!(prepare(&fixture, TREE).1.len(), TREE.len());

    spares(&fixture).keep(in_use);
    let copies = fixture.path("copies");
    let damage = format!("truncate -s 200 {}/*/copy-0/inventory", copies.display());
    assert!(fixture.run(&damage).succeeded());
    assert_as_new(&fixture, TREE, "after damage");
}
