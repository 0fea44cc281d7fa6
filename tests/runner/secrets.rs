//! A secret in an agent's output or files goes nowhere.

use super::night::Night;

/// Sets `$token`, and `$key` to the lines of a private key. Both are made up.
const MADE_UP: &str = r#"tail=a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8; token=ghp_$tail
row=MIIEvQIBADANBgkqhkiG9w0BAQEFAASC$(echo b3BlbnNzaC1rZXktdjEAAAAABG5vbmUA)
key=$(printf -- '-----%s RSA PRIVATE KEY-----\n%s\n%s\n-----END RSA PRIVATE KEY-----' BEGIN $row $row)
"#;

/// The files below `dirs` of the home directory that hold a part of either secret.
fn leaks(night: &Night, dirs: &str) -> String {
    let parts = "-e k1L2m3N4o5P6q7R8 -e b3BlbnNzaC1rZXktdjEAAAAABG5vbmUA";
    night
        .work
        .sh(&format!("cd; grep -rl {parts} {dirs} || test $? = 1"))
}

#[test]
fn what_an_agent_or_a_test_prints_is_masked_wherever_it_is_stored_or_sent() {
    let night = Night::of(&["talks", "errs", "tested"]);
    let verify =
        format!("{MADE_UP}test ! -e part-* || {{ echo \"$key\"; echo used $token; false; }}");
    night.top().script("verify", &verify);
    let agent = format!(
        r#"{MADE_UP}case $CLAIMHOOK_ITEM in
        talks) printf 'curl failed: ghp_a1B2c3D4e5'; sleep 0.3; echo "${{tail#a1B2c3D4e5}}"; echo "$key" ;;
        tested) work ;;
        errs) printf '{{"type":"result","is_error":true,"result":"Prompt is too long:\\n%s"}}\n' $token ;;
        esac"#
    );
    let options = [
        "--verify",
        "~/verify",
        "--strikes",
        "2",
        "--notify",
        "cat >> ~/told",
    ];
    let ran = night.run(&agent, &options).exits(1);
    assert_eq!(
        night.causes(),
        "no-change no-change agent-error agent-error verify verify"
    );
    night.prompt(6).says(&["used "]);
    night.server.tool(&["show", "talks"]).says(&["curl failed"]);
    let history = night.server.git(&["log", "main"]);
    (night.top()).write(&[("ran", &ran.text), ("history", &history)]);
    let places = "work/.git server.git told ran history prompt.*";
    assert_eq!(leaks(&night, places), "");
}

#[test]
fn work_that_holds_a_secret_is_sent_nowhere_and_the_next_attempt_mends_it() {
    let night = Night::of(&["one"]);
    let agent = format!(
        r#"{MADE_UP}if [ $n = 1 ]; then echo "TOKEN = '$token'" > conf.py
        else sed -i "s/'.*'/None/" conf.py; fi
        claim conf.py; git add -A; git commit -qm "Use $token""#
    );
    night.run(&agent, &[]).ok().says(&["strike 1 of 3"]);
    night.prompt(2).says(&["SECRET_ADDED", "conf.py"]);
    assert_eq!(night.file("conf.py"), "TOKEN = None\n");
    assert_eq!(night.status()["since"]["pushes"]["rejected"], 0);
    for repository in ["server.git", "work/.git"] {
        let dump =
            format!("git -C ~/{repository} cat-file --batch --batch-all-objects > ~/objects");
        night.work.sh(&dump);
        assert_eq!(
            leaks(&night, "objects prompt.2 work/.git/claimhook-run/logs"),
            ""
        );
    }
    night
        .work
        .tool(&["show", "one"])
        .ok()
        .says(&["SECRET_ADDED"]);
}
