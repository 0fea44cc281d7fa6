//! Seeded random histories, with real git as the oracle for what changed.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::Value;

use crate::workdir::{CLAIM, Workdir};
use crate::world::World;

const NAMES: &[&str] = &[
    "a", "a.txt", "a-b", "b/c", "b/d/e", "b.x", "é/ü", "sp ace", "q\"t", "z/z",
];

/// One random change to the working tree, committed.
fn mutate(place: &Workdir, rng: &mut Rng) {
    let mut script = String::new();
    for _ in 0..rng.usize(1..4) {
        let [path, other] = [(); 2].map(|()| NAMES[rng.usize(..NAMES.len())]);
        let (line, value) = (rng.usize(1..13), rng.u32(..));
        let clear = format!(
            "top=$(echo '{path}' | cut -d/ -f1); [ -d \"$top\" ] && [ ! -L \"$top\" ] || rm -f \"$top\"; rm -rf '{path}'; mkdir -p \"$(dirname '{path}')\""
        );
        script += &match rng.usize(..9) {
            0 => format!("rm -rf '{path}'"),
            1 => format!("[ -L '{path}' ] || [ ! -f '{path}' ] || chmod +x '{path}'"),
            2 => format!("{clear}; ln -s nowhere{value} '{path}'"),
            3 if path != other => {
                format!(
                    "if [ -f '{other}' ]; then mv '{other}' ../moving; {clear}; mv ../moving '{path}'; fi"
                )
            }
            4 => format!("rm -rf b; echo {value} > b"),
            5 => format!("{clear}; seq 12 | sed 's/$/ {value}/' > '{path}'"),
            _ => format!(
                "[ -L '{path}' ] || [ ! -f '{path}' ] || sed -i '{line}s/.*/{value}/' '{path}'"
            ),
        };
        script += "\n";
    }
    place.sh(&(script + "git add -A; git commit -q --allow-empty -m work"));
}

/// Merges `other`, keeps both sides of each conflict, and sometimes slips in more.
fn merge(place: &Workdir, other: &str, rng: &mut Rng) {
    let strategy = if rng.usize(..6) == 0 { "ours" } else { "ort" };
    place.run(
        "git",
        &["merge", "--no-ff", "--no-commit", "-s", strategy, other],
    );
    place.sh(&format!("git checkout -q HEAD -- {CLAIM}"));
    place.sh("find * -type f -exec sed -i '/^[<=>]/d' {} +");
    if rng.bool() {
        mutate(place, rng)
    } else {
        drop(place.commit(&[]))
    }
}

/// What git says differs between `HEAD` and the automatic merge of the accepted commits that it
/// holds.
fn changed(place: &Workdir) -> BTreeSet<String> {
    let held = place
        .sh("git merge-base --independent $(git merge-base -a HEAD origin/main) $(git merge-base -a HEAD origin/side)");
    let held: Vec<&str> = held.lines().collect();
    let base = match held[..] {
        [only] => only.to_owned(),
        _ => place
            .run(
                "git",
                &[&["merge-tree", "--write-tree"], &held[..]].concat(),
            )
            .out
            .lines()
            .next()
            .unwrap()
            .to_owned(),
    };
    let listed = place.git(&["diff", "--name-only", "--no-renames", "-z", &base, "HEAD"]);
    listed
        .split('\0')
        .filter(|path| !path.is_empty() && *path != CLAIM)
        .map(String::from)
        .collect()
}

fn findings(w: &World, code: &str) -> BTreeSet<String> {
    let ran = w.expect_from(
        &w.work,
        &["-o", "claimhook.json", "HEAD:main"],
        "REJECTED",
        &[],
    );
    let json = ran
        .remote()
        .iter()
        .find_map(|line| line.strip_prefix("claimhook-json: "))
        .unwrap();
    let decision: Value = serde_json::from_str(json).unwrap();
    let all = decision["findings"].as_array().unwrap();
    assert!(
        all.iter().all(|finding| finding["code"] == code),
        "{}",
        ran.text
    );
    all.iter()
        .map(|finding| finding["path"].as_str().unwrap().to_owned())
        .collect()
}

fn play(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let start: Vec<(&str, String)> = NAMES
        .iter()
        .map(|name| (*name, (1..=12).map(|n| format!("{name} {n}\n")).collect()))
        .collect();
    let start: Vec<(&str, &str)> = start
        .iter()
        .map(|(name, text)| (*name, text.as_str()))
        .chain([(CLAIM, "{}")])
        .collect();
    let w = World::with(&start, &[]);
    w.policy_without_judge("strikes = 0");
    let boss = w.clone_as("boss");
    for round in 0..3 {
        for branch in ["side", "main"] {
            boss.sh(&format!(
                "git fetch -q; git checkout -qf -B {branch} origin/main"
            ));
            if branch == "main" {
                w.work.start_over();
            }
            mutate(&boss, rng);
            boss.push(&[&format!("+{branch}")]).ok();
        }
        w.work.git(&["fetch", "-q"]);
        let mut steps = vec!["work", "origin/main", "work", "origin/side"];
        rng.shuffle(&mut steps);
        for step in steps {
            match step {
                "work" => mutate(&w.work, rng),
                "origin/side" if rng.bool() => {}
                other => merge(&w.work, other, rng),
            }
        }
        w.work.commit(&[("round", &round.to_string())]);

        let truth = changed(&w.work);
        let all: Vec<&str> = truth.iter().map(String::as_str).collect();
        let claim = |paths: &[&str]| w.work.claim_listing(&format!("T{round}"), paths, &[]);
        claim(&[]);
        assert_eq!(
            findings(&w, "UNCLAIMED_CHANGE"),
            truth,
            "seed {seed}, round {round}"
        );
        let mut fewer = all.clone();
        let dropped = fewer.remove(rng.usize(..all.len()));
        claim(&fewer);
        assert_eq!(
            findings(&w, "UNCLAIMED_CHANGE"),
            [dropped.to_owned()].into(),
            "seed {seed}, round {round}"
        );
        claim(&[&all[..], &["src/a.py"]].concat());
        assert_eq!(
            findings(&w, "CLAIMED_NOT_CHANGED"),
            ["src/a.py".to_owned()].into(),
            "seed {seed}, round {round}"
        );
        claim(&all);
        w.expect_from(&w.work, &["HEAD:main"], "ACCEPTED", &[]);
    }
}

/// `CLAIMHOOK_SEEDS=500` plays more.
#[test]
fn the_gate_sees_what_git_sees_and_accepts_only_the_honest_claim() {
    (0..std::env::var("CLAIMHOOK_SEEDS").map_or(6, |seeds| seeds.parse().unwrap())).for_each(play);
}
