//! Whom `claimhook serve` lets in. What its pages do is tested in a browser, in `tests/browser`.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use crate::clock::wait_until;
use crate::endpoint::MURKY;
use crate::pages::{Pages, approval_on};
use crate::world::World;

const ENTRY: &str = "/entry?repo=server&name=T1";

fn world_with_entry() -> World {
    let w = World::new();
    w.work.claim_saying("T1", MURKY, &[("src/a.py", "a = 2\n")]);
    w.expect("PARKED", &[]);
    w
}

#[test]
fn every_address_needs_the_token_or_its_cookie() {
    let w = world_with_entry();
    let pages = Pages::start(&w.server, &[]);
    let host = format!("Host: {}", pages.host);
    let cookie_name = format!("claimhook-{}", pages.host.split_once(':').unwrap().1);
    for line in [
        "GET /",
        &format!("GET {ENTRY}"),
        "GET /style.css",
        "GET /nothing",
        "POST /review",
        "GET /?token=",
        "GET /?token=1",
    ] {
        for guess in [
            "A: b",
            "Authorization: Bearer ",
            &format!("Cookie: {cookie_name}="),
        ] {
            pages.send(line, &[&host, guess], "").exits(401).lacks("T1");
        }
    }

    let line = format!("GET //elsewhere.example/?a=1&token={}", pages.token);
    let exchange = pages
        .send(&line, &[&host], "")
        .exits(303)
        .lacks(&pages.token);
    let exchange = exchange.says(&[
        "location: /elsewhere.example/?a=1\r",
        "HttpOnly",
        "SameSite",
    ]);
    let cookie = exchange
        .text
        .split("set-cookie: ")
        .nth(1)
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    let cookie = format!("Cookie: other=1; {cookie}");
    pages
        .send("GET /", &[&host, &cookie], "")
        .exits(200)
        .says(&["T1", "default-src 'none'", "no-store"])
        .lacks("unsafe-");
    pages
        .send("GET /", &["Host: localhost:9", &cookie], "")
        .exits(200);
    for other in [
        "Host: rebound.example",
        "Host: 127.0.0.1.rebound.example",
        "Host: 192.0.2.1",
    ] {
        pages
            .send("GET /", &[other, &cookie], "")
            .exits(403)
            .lacks("T1");
    }
}

#[test]
fn only_a_form_of_our_own_changes_anything() {
    let w = world_with_entry();
    let pages = Pages::start(&w.server, &[]);
    let approval = approval_on(&pages.get(ENTRY).out);
    pages
        .send_with_token(&format!("GET /review?{approval}"), &[], "")
        .exits(405);
    for origin in [
        "Origin: http://elsewhere.example",
        "Origin: null",
        "Origin: http://127.0.0.1:9",
    ] {
        pages
            .send_with_token("POST /review", &[origin], &approval)
            .exits(403);
    }
    pages
        .send_with_token(
            "POST /review",
            &[],
            &approval.replace("form_token=", "form_token=0"),
        )
        .exits(403);
    pages
        .send_with_token(
            "POST /review",
            &[],
            &approval.replace("=approve", "=reject"),
        )
        .exits(400)
        .says(&["needs a reason"]);
    assert_eq!(w.queue().len(), 1);

    let origin = format!("Origin: http://{}", pages.host);
    pages
        .send_with_token("POST /review", &[&origin], &approval)
        .exits(303);
    wait_until("the entry lands", || w.queue().is_empty());
}

#[test]
fn behind_a_proxy_only_an_operator_sees_a_repository_and_is_logged_by_name() {
    let w = world_with_entry();
    w.server
        .sh("sed -i \"s/'boss'/'boss', '주인'/\" claimhook.toml");
    let token = "0123456789abcdef0123456789abcdef";
    w.top().write(&[("token", &format!("\u{feff}{token}\r\n"))]);
    let mut pages = Pages::start(
        &w.server,
        &["--operator-header", "X-User", "--token-file", "../token"],
    );
    assert_eq!(std::mem::replace(&mut pages.token, token.to_owned()), "");
    let get =
        |path: &str, headers: &[&str]| pages.send_with_token(&format!("GET {path}"), headers, "");
    get("/", &[]).exits(403);
    get("/?token=1", &["X-User: agent"]).lacks("set-cookie");
    pages
        .send(
            &format!("GET /?token={token}"),
            &["Host: localhost", "X-User: boss"],
            "",
        )
        .exits(401);
    get("/", &["X-User: boss", "X-User: agent"]).exits(403);
    get("/", &["X-User: agent"])
        .exits(200)
        .says(&["No repository is open to you"])
        .lacks("T1");
    get(ENTRY, &["X-User: agent"]).exits(404);

    let approval = approval_on(&get(ENTRY, &["X-User: 주인"]).exits(200).out);
    pages
        .send_with_token("POST /review", &["X-User: agent"], &approval)
        .exits(404);
    pages
        .send_with_token("POST /review", &["X-User: 주인"], &approval)
        .exits(303);
    wait_until("the entry lands", || w.queue().is_empty());
    let closed = w.server.tool(&["review", "show", "T1", "--json"]).json();
    assert_eq!(closed["closed"]["by"], "주인");
}

#[test]
fn no_change_is_missing_from_an_entrys_page() {
    let w = World::new();
    w.policy_without_judge("[paths]\nreview = ['*']");
    w.work.sh("printf 'sep = \"\\351\"\\n' > old.py");
    w.land(&[]);
    w.work
        .sh("printf 'sep = \"\\350\"\\n' > old.py; printf '\\377\\376\\necho runs\\n' > run");
    let files = [
        ("caf\u{e9}", "composed\n"),
        ("cafe\u{301}", "hid\u{200b}den\n"),
    ];
    w.work
        .claim_listing("T1", &[files[0].0, files[1].0, "old.py", "run"], &files);
    w.expect_from(&w.work, &["HEAD:refs/heads/x\u{202e}y"], "PARKED", &[]);
    let pages = Pages::start(&w.server, &[]);
    let page = pages
        .get(ENTRY)
        .says(&["composed", "hid\\u{200b}den", "xE9", "xE8", "echo runs"]);
    pages
        .send_with_token("POST /review", &[], &approval_on(&page.out))
        .exits(303);
    wait_until("the entry lands", || w.queue().is_empty());
}

#[test]
fn a_public_url_is_the_one_other_name_that_it_answers_to() {
    let w = World::new();
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string();
    let args = [
        "serve",
        "--listen",
        &port,
        "--public-url",
        "https://review.example:443/",
    ];
    let mut pages = Pages::printing_its_url(&mut w.server.command(crate::workdir::BINARY, &args));
    assert_eq!(std::mem::replace(&mut pages.host, port), "review.example");
    let line = format!("GET /?token={}", pages.token);
    pages
        .send(
            &line,
            &["Host: review.example", "Origin: https://review.example"],
            "",
        )
        .exits(303)
        .says(&["; Secure"]);
    pages.send(&line, &["Host: other.example"], "").exits(403);
}

#[test]
fn what_cannot_be_served_is_refused_at_the_start() {
    let w = World::new();
    w.top().write(&[("short", "abc\n")]);
    for (args, words) in [
        (&["../work"][..], "not a clone of a local gate"),
        (&["../nothing"], "not a directory"),
        (&["--listen", "nonsense"], "cannot listen"),
        (
            &["--listen", "127.0.0.1:0", "--token-file", "../short"],
            "32 or more",
        ),
        (
            &[
                "--listen",
                "127.0.0.1:0",
                "--public-url",
                "https://a.example/path",
            ],
            "no path",
        ),
    ] {
        w.server
            .tool(&[&["serve"], args].concat())
            .exits(2)
            .says(&[words]);
    }
    w.server
        .with_env("CLAIMHOOK_RUN", "1")
        .tool(&["serve"])
        .exits(1);
}

/// Opens a connection, and sends `start` of a request.
fn begin_request(pages: &Pages, start: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&pages.host).unwrap();
    stream.write_all(start.as_bytes()).unwrap();
    stream
}

/// The starts of requests that lack everything, the end of the headers, and the end of the body.
fn unfinished_requests(pages: &Pages) -> [String; 3] {
    let (host, token) = (&pages.host, &pages.token);
    let headers = format!("Host: {host}\r\nAuthorization: Bearer {token}\r\n");
    [
        String::new(),
        format!("GET / HTTP/1.1\r\n{headers}X-Slow: "),
        format!("POST /review HTTP/1.1\r\n{headers}Content-Length: 100000\r\n\r\na="),
    ]
}

#[test]
fn a_client_that_never_finishes_its_request_is_dropped() {
    let w = World::new();
    let pages = Pages::start(&w.server, &[]);
    let mut clients = Vec::new();
    for start in unfinished_requests(&pages) {
        for trickles in [false, true] {
            clients.push((begin_request(&pages, &start), trickles));
        }
    }
    let idles_after_its_answer = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
    clients.push((begin_request(&pages, idles_after_its_answer), false));
    pages.get("/");
    wait_until("every client is dropped", || {
        clients.retain_mut(|(stream, trickles)| {
            stream.set_nonblocking(true).unwrap();
            if *trickles {
                // The read shows whether the connection has ended.
                let _ = stream.write(b"a");
            }
            let read = stream.read_to_end(&mut Vec::new());
            read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        });
        clients.is_empty()
    });
}

#[test]
fn unfinished_requests_starve_nobody() {
    let w = world_with_entry();
    let serve = "ulimit -n 256; exec claimhook serve --listen 127.0.0.1:0";
    let pages = Pages::printing_its_url(&mut w.server.command("sh", &["-c", serve]));
    let starts = unfinished_requests(&pages);
    let mut clients: Vec<TcpStream> = (starts.iter().cycle().take(300))
        .map(|start| begin_request(&pages, start))
        .collect();
    pages.get(ENTRY).says(&["T1"]);
    // The oldest made room, with no word of a time-out.
    let mut answer = String::new();
    let _ = clients[2].read_to_string(&mut answer);
    assert_eq!(answer, "");
}
