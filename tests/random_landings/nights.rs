//! Seeded nights of several jobs, in which some work is broken, some fails only beside other work, and
//! some is parked and then approved all at once.
//!
//! Every commit that lands has passed the tests as it stands, and no honest item is stopped.

use fastrand::Rng;

use super::setting;
use crate::runner::night::Night;
use crate::verify::project::set_verify;

/// An item is its name, its kind and its agent's delay. The kind goes into its file.
const AGENT: &str = r#"set -- $CLAIMHOOK_ITEM; sleep $3; path=item-$1; kind=$2
case $kind$n in mends1) kind=broken ;; held*) path=item-held-$1 ;; esac
echo $kind >$path; claim $path"#;

const TESTS: &str = r#"kinds=$(cat item-* 2>/dev/null)
case $kinds in *broken* | *left*right* | *right*left*) exit 1 ;; esac
git rev-parse HEAD^{tree} >>$root/passed"#;

const KINDS: [&str; 9] = [
    "good", "good", "mends", "broken", "left", "right", "left", "held", "held",
];

fn run_night(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let kinds = Vec::from_iter((0..rng.usize(3..=5)).map(|_| rng.choice(KINDS).unwrap()));
    let mut item = |(at, kind): (usize, &&str)| {
        // Held work may also be the other half of a pair.
        let kind = if *kind == "held" && rng.bool() {
            "held-right"
        } else {
            kind
        };
        format!("T{at} {kind} 0.{:02}", rng.usize(..15))
    };
    let items = Vec::from_iter(kinds.iter().enumerate().map(&mut item));
    let night = Night::of(&Vec::from_iter(items.iter().map(String::as_str)));
    set_verify(
        &night,
        TESTS,
        "parallel = 4\n[paths]\nreview = ['item-held-*']",
    );
    let (start, jobs) = (night.tip(), rng.usize(2..=4).to_string());
    let ran = night.run(
        AGENT,
        &["--jobs", &jobs, "--strikes", "2", "--max-skips", "0"],
    );
    let story = format!("FIRST_SEED={seed} {items:?}\n{}", ran.text);
    assert!(ran.code == 0 || ran.code == 1, "{story}");

    let held = items.iter().filter(|item| item.contains("held"));
    let parked = held.filter_map(|item| item.split(' ').next());
    let listed = night.server.tool(&["review", "list", "--json"]).out;
    let parked =
        Vec::from_iter(parked.filter(|name| listed.contains(&format!("item-held-{name}"))));
    if !parked.is_empty() {
        night
            .server
            .tool(&[&["review", "approve"], &parked[..]].concat());
    }

    let (range, passed) = (format!("{start}..main"), night.noted("passed"));
    let landed = night
        .server
        .git(&["log", "--first-parent", "--format=%T %s", &range]);
    for (tree, subject) in landed.lines().filter_map(|line| line.split_once(' ')) {
        assert!(
            subject.starts_with("skip:") || passed.contains(tree),
            "{subject}: {story}"
        );
    }
    let has_pair = kinds.contains(&"left") && items.iter().any(|item| item.contains("right"));
    for (item, marker) in items.iter().zip(night.markers().chars()) {
        let may_clash = has_pair && (item.contains("left") || item.contains("right"));
        assert!(
            may_clash || (marker == 'x') != item.contains("broken"),
            "{item}: {story}"
        );
    }
}

#[test]
fn however_jobs_overtake_each_other_only_tested_commits_land() {
    let first = setting("FIRST_SEED", 0);
    (first..first + setting("NIGHTS", 5)).for_each(run_night);
}
