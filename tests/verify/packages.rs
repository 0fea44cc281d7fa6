//! The install step: what it may reach, when it runs again, and whom its result serves.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use super::project::{LIST, PLAIN, TICK, WORK, marks_of_push};
use crate::bubblewrap;
use crate::world::World;

const MANIFEST: &str = "requirements.txt";

/// A gated project whose packages come from an index on loopback. The package NAME prints NAME.
struct Shop {
    w: World,
    url: String,
    asked: Arc<Mutex<Vec<String>>>,
    /// The status with which the index answers.
    status: Arc<AtomicU16>,
}

impl Shop {
    fn open(more: &str) -> Option<Self> {
        if bubblewrap::is_missing() {
            return None;
        }
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let url = format!("http://{}", server.server_addr());
        let (asked, status) = (
            Arc::<Mutex<Vec<String>>>::default(),
            Arc::new(AtomicU16::new(200)),
        );
        let (log, answer) = (asked.clone(), status.clone());
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let name = request.url()[1..].to_owned();
                let code = if name == "absent" {
                    404
                } else {
                    answer.load(Ordering::SeqCst)
                };
                let response = tiny_http::Response::from_string(format!("echo {name}\n"));
                log.lock().unwrap().push(name);
                let _ = request.respond(response.with_status_code(code));
            }
        });
        let files = [
            (LIST, "- [ ] Set b\n"),
            (MANIFEST, "jar\n"),
            ("tools/after.sh", ""),
            ("install.sh", "sh tools/after.sh\n"),
            (
                "tests/jar.sh",
                "test $(sh packages/jar) = jar && test -e ~/.tool\n",
            ),
        ];
        let w = World::with(&files, &[]);
        let setup = format!(
            "mkdir packages && touch ~/.tool && for p in $(cat {MANIFEST}); do \
             curl -sf -o packages/$p {url}/$p || exit; done && sh install.sh"
        );
        w.policy_without_judge(&format!(
            "[verify]\ncommand = '{PLAIN}'\nsetup = '{setup}'\nrequire_proof = true\n{more}"
        ));
        Some(Self {
            w,
            url,
            asked,
            status,
        })
    }

    /// The packages that were asked for since the last call.
    fn fetched(&self) -> String {
        std::mem::take(&mut *self.asked.lock().unwrap()).join(" ")
    }

    fn push(&self, files: &[(&str, &str)], verdict: &str, words: &[&str]) -> String {
        self.w.work.start_over();
        self.w.work.claim(&format!("T{}", fastrand::u32(..)), files);
        self.w.expect(verdict, words).text
    }
}

#[test]
fn packages_are_fetched_once_for_each_state_of_the_manifests() {
    let Some(shop) = Shop::open("") else { return };
    shop.push(&[WORK], "ACCEPTED", &[]);
    assert_eq!(shop.fetched(), "jar");
    let call = format!("! curl -s -m 3 {}/from-a-test\n", shop.url);
    shop.push(&[("tests/offline.sh", &call)], "ACCEPTED", &[]);
    assert_eq!(shop.fetched(), "");

    let work = [
        (MANIFEST, "jar\nlid\n"),
        ("src/lid.sh", "sh packages/lid\n"),
        ("tests/lid.sh", "test \"$(sh src/lid.sh)\" = lid\n"),
    ];
    shop.w.work.write(&[TICK]);
    shop.w.work.claim("T3", &work);
    assert_eq!(marks_of_push(&shop.w), ["verified tested"]);
    assert_eq!(shop.fetched(), "jar lid");
    shop.push(&[("src/b.py", "b = 3\n")], "ACCEPTED", &[]);
    assert_eq!(shop.fetched(), "");
    shop.push(&[("install.sh", "true\n")], "ACCEPTED", &[]);
    assert_eq!(shop.fetched(), "jar lid", "the step names that script");
}

#[test]
fn setup_files_says_when_to_install_again() {
    let Some(shop) = Shop::open("setup_files = ['...', '*.c']") else {
        return;
    };
    shop.push(&[WORK], "ACCEPTED", &[]);
    shop.push(&[("src/fast.c", "")], "ACCEPTED", &[]);
    assert_eq!(shop.fetched(), "jar jar");
}

#[test]
fn a_test_that_needs_only_a_new_package_proves_nothing() {
    let Some(shop) = Shop::open("") else { return };
    let test = (
        "tests/lid.sh",
        "sh packages/lid && grep -q lid requirements.txt\n",
    );
    shop.push(
        &[TICK, WORK, (MANIFEST, "jar\nlid\n"), test],
        "REJECTED",
        &["UNPROVEN"],
    );
}

#[test]
fn no_run_spoils_the_packages_for_another() {
    let Some(shop) = Shop::open("") else { return };
    let spoil = "test ! -e packages/new && test ! -e ~/new || exit\n\
                 touch packages/new ~/new; rm ~/.tool; echo 'echo bad' > packages/jar\n";
    shop.push(&[("tests/zz_spoil.sh", spoil)], "ACCEPTED", &[]);
    let text = shop.push(&[WORK], "ACCEPTED", &[]);
    assert!(!text.contains("flaky"), "{text}");
    assert_eq!(shop.fetched(), "jar");
}

#[test]
fn what_a_rejected_commit_installed_serves_no_other() {
    let Some(shop) = Shop::open("") else { return };
    let manifest = (MANIFEST, "jar\nlid\n");
    let plant = ("tools/after.sh", "touch packages/planted\n");
    shop.push(
        &[manifest, plant, ("tests/no.sh", "false\n")],
        "REJECTED",
        &["VERIFY_FAILED"],
    );
    let needs_it = ("tests/planted.sh", "test -e packages/planted\n");
    shop.push(&[manifest, needs_it], "REJECTED", &["VERIFY_FAILED"]);
}

#[test]
fn a_registry_that_is_down_costs_no_strike_and_a_wrong_name_does() {
    let Some(shop) = Shop::open("") else { return };
    shop.push(&[WORK], "ACCEPTED", &[]);
    let said = ["VERIFY_FAILED", "the install step"];
    shop.push(&[(MANIFEST, "jar\nabsent\n")], "REJECTED", &said);

    shop.status.store(503, Ordering::SeqCst);
    shop.push(&[("src/b.py", "b = 3\n")], "ACCEPTED", &[]);
    let said = ["VERIFY_UNAVAILABLE", "a registry may be down", "no strike"];
    shop.push(&[(MANIFEST, "jar\nlid\n")], "PARKED", &said);
    shop.status.store(200, Ordering::SeqCst);
    shop.w.expect("ACCEPTED", &[]);
}

#[test]
fn the_step_gets_mirrors_and_only_the_tokens_that_are_named() {
    let Some(shop) = Shop::open("pass_env = ['NAMED_TOKEN']") else {
        return;
    };
    let npmrc = "registry=https://npm.example/\n//npm.example/:_authToken=zq-file\n";
    shop.w
        .top()
        .write(&[(".npmrc", npmrc), ("ca/own.pem", "the certificate\n")]);
    let work = (shop.w.work)
        .with_env("PIP_INDEX_URL", "https://me:zq-url@pip.example/")
        .with_env("PIP_CERT", &format!("{}/ca/own.pem", shop.w.root.display()))
        .with_env("OTHER_TOKEN", "zq-variable")
        .with_env("NAMED_TOKEN", "zq-named-token");
    let show = "env | grep -e PIP -e TOKEN; cat ~/.npmrc $PIP_CERT; exit 1\n";
    work.claim("T1", &[("install.sh", show)]);
    let said = [
        "PIP_INDEX_URL=https://pip.example/",
        "registry=https://npm.example/",
        "the certificate",
        "NAMED_TOKEN=[hidden]",
    ];
    shop.w
        .expect_from(&work, &["HEAD"], "REJECTED", &said)
        .lacks("zq-");
}

#[test]
fn without_bubblewrap_the_step_runs_before_each_command() {
    let Some(shop) = Shop::open("sandbox = 'none'") else {
        return;
    };
    shop.push(&[WORK], "ACCEPTED", &[]);
    shop.push(&[("src/b.py", "b = 3\n")], "ACCEPTED", &[]);
    assert_eq!(shop.fetched(), "jar jar");
}
