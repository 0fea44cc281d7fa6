//! git-http-backend behind lighttpd, with passwords.

use super::test_host::{TestHost, free_port};

#[test]
#[ignore = "run by .ci/hosts"]
fn git_http_backend_names_the_user_who_logged_in() {
    let s = TestHost::new("www-data", "app.git");
    let (root, port) = (s.root(), free_port());
    s.top()
        .sh("git clone -q --bare --no-local server.git host/app.git && chown -R www-data: host");
    s.on_server(r#"printf '#!/bin/sh\ncat >> received\n' > hooks/post-receive; chmod +x hooks/post-receive"#).ok();
    s.install("boss").says(&["pusher     $REMOTE_USER"]);

    let config = format!(
        r#"server.modules = ("mod_auth", "mod_authn_file", "mod_alias", "mod_setenv", "mod_cgi")
        server.bind = "127.0.0.1"
        server.port = {port}
        server.document-root = "{root}/host"
        server.upload-dirs = ("{root}/host")
        alias.url = ("/git" => "/usr/lib/git-core/git-http-backend")
        cgi.assign = ("" => "")
        setenv.set-environment = ("GIT_PROJECT_ROOT" => "{root}/host", "GIT_HTTP_EXPORT_ALL" => "1")
        auth.backend = "plain"
        auth.backend.plain.userfile = "{root}/users"
        auth.require = ("/" => ("method" => "basic", "realm" => "git", "require" => "valid-user"))
        "#
    );
    s.top().write(&[
        ("lighttpd.conf", &config),
        ("users", "boss:secret\nagent:secret\n"),
    ]);
    let lighttpd = s.become_user(
        s.owner,
        &format!("exec /usr/sbin/lighttpd -D -f {root}/lighttpd.conf"),
    );
    let _lighttpd = s.serve(port, "setpriv", &lighttpd);
    let [boss, agent] = ["boss", "agent"].map(|user| {
        s.clone_from(
            &s.top(),
            &format!("http://{user}:secret@127.0.0.1:{port}/git/app.git"),
            user,
        )
    });

    let approved = s.prove(&agent, "agent", &boss);
    assert_eq!(s.top().read("host/app.git/received").lines().count(), 3);
    s.on_server("tail -1 received").says(&[&approved]);
    s.assert_review_from_clone(&agent, &boss, "boss");
    s.assert_no_disguise(&agent, "boss");

    s.on_server("sed -i '/^pusher_env/d' claimhook.toml; claimhook doctor")
        .ok()
        .says(&["pusher_env = \"REMOTE_USER\""]);
}
