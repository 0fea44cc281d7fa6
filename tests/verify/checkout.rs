//! The copy is a real checkout: its git directory, converted files, LFS content and submodules.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::{fs, thread};

use serde_json::json;

use super::project::{WORK, set_verify};
use crate::bubblewrap;
use crate::workdir::Workdir;
use crate::world::World;

const IS_CLEAN: &str = r#"git diff-index --quiet HEAD && test -z "$(git status --porcelain)""#;

/// Has the gate run `checks` in its sandbox. Each must succeed.
fn verify_in_sandbox(w: &World, checks: &[&str]) {
    let command = json!(checks.join(" && "));
    w.policy_without_judge(&format!("[verify]\ncommand = {command}"));
}

fn as_operator(w: &World, push: &[&str]) {
    w.expect_from(&w.work.by("boss"), push, "ACCEPTED", &[]);
}

#[test]
fn the_copy_has_its_history_and_tags_and_nothing_of_the_queue() {
    for init in [&[][..], &["--object-format=sha256"]] {
        let w = World::with(&[], init);
        w.work.git(&["tag", "-am", "One", "v1.2.0"]);
        as_operator(&w, &["v1.2.0"]);
        set_verify(&w, "false", "");
        let parked = w.work.claim("T1", &[("parked.txt", "parked\n")]);
        w.expect("PARKED", &[]);
        w.work.start_over();

        let head = w.work.claim("T2", &[WORK]);
        let checks = format!(
            "git describe | grep ^v1.2.0-1- && test $(git rev-parse HEAD) = {head} && {IS_CLEAN} \
             && git fsck && git diff --name-only origin/main | grep src/b.py \
             && ! git cat-file -e {parked}"
        );
        set_verify(&w, &checks, "");
        w.expect("ACCEPTED", &[]);
    }
}

#[test]
fn history_that_an_operator_removed_leaves_the_copies() {
    let w = World::new();
    let removed = w.land(&[("private.txt", "private\n")]);
    set_verify(&w, &format!("git cat-file -e {removed}"), "");
    w.work.claim("T1", &[WORK]);
    w.expect("ACCEPTED", &[]);

    w.server.git(&["update-ref", "refs/heads/main", "main~2"]);
    w.work.start_over();
    set_verify(&w, &format!("git fsck && ! git cat-file -e {removed}"), "");
    w.work.claim("T2", &[WORK]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_shallow_gate_gives_a_shallow_copy() {
    let w = World::new();
    let tip = w.land(&[("later.txt", "later\n")]);
    w.server.write(&[("shallow", &format!("{tip}\n"))]);
    set_verify(&w, "git fsck && test $(git rev-list --count HEAD) = 2", "");
    w.work.claim("T1", &[WORK]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_large_history_is_borrowed_and_cannot_be_changed() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = World::ungated(&[], &[]);
    w.work.sh(
        "head -c 34000000 /dev/urandom >large; git add large; git commit -qm Add; \
         git rm -q large; git commit -qm Remove; git push -q",
    );
    w.server.tool(&["install", "."]).ok();
    let checks = [
        "test $(git cat-file -s HEAD~2:large) = 34000000",
        "ls ../history/pack/*.pack",
        "! chmod u+w ../history/pack/*.pack",
        IS_CLEAN,
    ];
    verify_in_sandbox(&w, &checks);
    w.work.claim("T1", &[WORK]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn files_are_converted_as_their_attributes_ask_and_no_filter_runs() {
    let attributes = "*.bat text eol=crlf\n*.c ident\n*.rc working-tree-encoding=UTF-16LE\n\
                      *.x filter=own eol=crlf\n";
    let files = [
        (".gitattributes", attributes),
        ("a.bat", "a\n"),
        ("a.c", "$Id$\n"),
        ("a.rc", "a\0\n\0"),
        ("a.x", "a\n"),
    ];
    let w = World::with(&files, &[]);
    w.work
        .sh("git config --global filter.own.smudge 'touch ~/filtered; cat'");
    let checks = "test $(wc -c <a.bat) = 3 && grep 'Id: ' a.c && test $(wc -c <a.rc) = 4";
    set_verify(&w, &format!("{checks} && {IS_CLEAN}"), "");
    w.work.claim("T1", &[WORK]);
    w.expect("ACCEPTED", &[]);
    assert!(!w.root.join("filtered").exists());
}

#[test]
fn a_copy_that_is_used_again_follows_changed_attributes() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = World::with(&[("a.bat", "a\n")], &[]);
    verify_in_sandbox(&w, &["test $(wc -c <a.bat) = $(cat size)", IS_CLEAN]);
    for (task, end, size) in [("T1", "crlf", "3"), ("T2", "lf", "2"), ("T3", "crlf", "3")] {
        let attributes = format!("*.bat eol={end}\n");
        w.land(&[(".gitattributes", &attributes), ("size", size)]);
        w.work
            .claim(task, &[("src/b.py", &format!("b = '{task}'\n"))]);
        w.expect("ACCEPTED", &[]);
    }
}

#[test]
fn lfs_content_comes_from_the_gate_s_store_or_stays_a_pointer() {
    let w = World::new();
    w.work.sh(&format!(
        "git remote set-url origin file://{}; git lfs install --local; git lfs track '*.bin'",
        w.server.path()
    ));
    w.land(&[("lost.bin", "lost\n")]);
    w.server.sh("rm -r lfs/objects");
    let checks = "grep -x content new.bin && grep '^oid ' lost.bin";
    set_verify(&w, &format!("{checks} && {IS_CLEAN}"), "");
    w.work.claim("T1", &[("new.bin", "content\n")]);
    w.expect("ACCEPTED", &[]);
}

/// Serves the repositories in the temporary directory over HTTP on loopback, and returns the URL.
/// While that directory has a file `down`, every request fails.
fn serve(w: &World) -> String {
    let (listener, top) = (TcpListener::bind("127.0.0.1:0").unwrap(), w.top());
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let lines = (&mut reader).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let length = head
                .iter()
                .find_map(|it| it.strip_prefix("Content-Length: "));
            let mut body = vec![0; length.map_or(0, |it| it.parse().unwrap())];
            reader.read_exact(&mut body).unwrap();
            let _ = stream.write_all(&answer(&top, &head[0], &body));
        }
    });
    url
}

fn answer(top: &Workdir, request_line: &str, body: &[u8]) -> Vec<u8> {
    if top.dir.join("down").exists() {
        return b"HTTP/1.0 503 Down\r\n\r\n".to_vec();
    }
    let words = Vec::from_iter(request_line.split(' '));
    let (path, query) = words[1].split_once('?').unwrap_or((words[1], ""));
    let input = top.dir.join("request");
    fs::write(&input, body).unwrap();
    let mut backend = top.command("git", &["http-backend"]);
    backend.stdin(fs::File::open(input).unwrap()).envs([
        ("GIT_PROJECT_ROOT", top.path()),
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("GIT_PROTOCOL", "version=2"),
        ("CONTENT_TYPE", "application/x-git-upload-pack-request"),
        ("REQUEST_METHOD", words[0]),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
    ]);
    [
        b"HTTP/1.0 200 OK\r\n",
        &backend.output().unwrap().stdout[..],
    ]
    .concat()
}

/// Makes the repository `name` in the temporary directory, with one file and the tag `v3`.
fn library(w: &World, name: &str) -> Workdir {
    w.top().git(&["init", "-b", "main", name]);
    let library = w.work.at(w.root.join(name));
    library.commit(&[("lib.txt", &format!("the text of {name}\n"))]);
    library.git(&["tag", "v3"]);
    library
}

/// Lands the submodule `lib` from `url`, as the operator.
fn land_submodule(w: &World, url: &str) {
    w.work
        .git(&["-c", "protocol.file.allow=always", "submodule", "add", url]);
    w.land(&[]);
}

/// Makes the server a local gate, whose owner has no submodule checked out.
fn make_local(w: &World) {
    let owner = w.clone_as("owner");
    w.server.git(&["config", "claimhook.clone", owner.path()]);
    w.server
        .git(&["config", "claimhook.hostUrl", w.server.path()]);
}

#[test]
fn a_server_checks_out_submodules_within_submodules() {
    let w = World::new();
    let (url, _inner, lib) = (serve(&w), library(&w, "inner"), library(&w, "lib"));
    lib.git(&["remote", "add", "origin", &format!("{url}/lib")]);
    lib.sh("git submodule add ../inner && git commit -qm Nest");
    land_submodule(&w, &format!("{url}/lib"));
    let checks = "grep inner lib/inner/lib.txt && git -C lib describe --tags | grep v3-1 \
                  && git submodule update --init --recursive";
    set_verify(&w, &format!("{checks} && {IS_CLEAN}"), "");
    w.work.claim("T1", &[WORK]);
    w.expect("ACCEPTED", &[]);

    w.top().write(&[("down", "")]);
    w.work.claim("T2", &[("src/b.py", "b = 3\n")]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_server_follows_no_url_to_its_own_files() {
    let w = World::new();
    let lib = library(&w, "lib");
    land_submodule(&w, lib.path());
    let unused = "http://127.0.0.1:1/lib";
    w.work
        .git(&["config", "--global", "protocol.file.allow", "always"]);
    let rewrite = format!("url.{}.insteadOf", lib.path());
    w.work.git(&["config", "--global", &rewrite, unused]);
    w.server
        .git(&["config", "claimhook.hostUrl", w.server.path()]);
    set_verify(&w, "test ! -e lib/lib.txt", "");
    let file_url = format!("file://{}", lib.path());
    for (url, verdict) in [
        (&file_url[..], "ACCEPTED"),
        ("../lib", "ACCEPTED"),
        (lib.path(), "ACCEPTED"),
        (unused, "PARKED"),
    ] {
        let listing = format!("[submodule \"lib\"]\npath = lib\nurl = {url}\n");
        w.work.claim("T1", &[(".gitmodules", &listing)]);
        w.expect(verdict, &[]);
    }
}

#[test]
fn a_submodule_whose_host_is_down_costs_no_strike_and_stops_no_other_work() {
    let w = World::new();
    let (url, _lib) = (serve(&w), library(&w, "lib"));
    land_submodule(&w, &format!("{url}/lib"));
    w.top().write(&[("down", "")]);
    set_verify(&w, "test ! -e needs-lib || test -e lib/lib.txt", "");
    w.work.claim("T1", &[WORK]);
    w.expect("ACCEPTED", &[]);

    w.work.claim("T2", &[("needs-lib", "yes\n")]);
    w.expect("PARKED", &["VERIFY_UNAVAILABLE", "lib cannot be fetched"]);
    w.top().sh("rm down");
    w.server.tool(&["review", "retry", &w.queue()[0]]).ok();
}

#[test]
fn a_submodule_commit_that_only_the_pusher_has_is_rejected_with_no_verify_command() {
    let w = World::new();
    let (url, lib) = (serve(&w), library(&w, "lib"));
    land_submodule(&w, &format!("{url}/lib"));
    w.work.sh("git -C lib commit -q --allow-empty -m Mend");
    w.work.claim_listing("T1", &["lib"], &[]);
    w.expect("REJECTED", &["DEBRIS_ADDED lib", "has no commit"]);

    lib.git(&["fetch", &format!("{}/lib", w.work.path()), "HEAD:mended"]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_local_gate_fetches_as_its_owner_would_and_trusts_no_new_path() {
    let w = World::new();
    library(&w, "lib");
    land_submodule(&w, "../lib");
    make_local(&w);
    set_verify(&w, "test ! -e lib/lib.txt", "");
    w.work.claim("T1", &[WORK]);
    w.expect("ACCEPTED", &[]);

    w.work
        .git(&["config", "--global", "protocol.file.allow", "always"]);
    set_verify(&w, "test -e lib/lib.txt", "");
    w.work.claim("T2", &[("src/b.py", "b = 3\n")]);
    w.expect("ACCEPTED", &[]);

    w.work.sh("git -C lib commit -q --allow-empty -m Mend; \
         git config -f .gitmodules submodule.lib.url $PWD/lib");
    w.work.claim_listing("T3", &["lib", ".gitmodules"], &[]);
    w.expect("PARKED", &["a path on this machine"]);
}

#[test]
fn a_formatter_finds_nothing_to_say_of_the_claim() {
    let w = World::new();
    let is_blank = "cat $(git ls-files .claim) | grep -qx '{}'";
    set_verify(&w, &format!("{is_blank} && {IS_CLEAN}"), "");
    for task in ["T1", "T2"] {
        w.work
            .claim(task, &[("src/b.py", &format!("b = '{task}'\n"))]);
        w.expect("ACCEPTED", &[]);
    }
}
