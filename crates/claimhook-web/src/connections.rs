//! Accepts connections, and bounds how many there are and how long each may take.
//!
//! A connection carries one request, so none is ever idle. A client that does not finish its request
//! in time is dropped, and is dropped sooner if its place is needed.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::serve::Listener;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio::time::timeout;

/// How long a client has for all the headers of its request, and then again for the whole body.
const REQUEST_TIME: Duration = Duration::from_secs(10);

/// How long a connection may last, which ends one whose client does not read the answer.
const CONNECTION_TIME: Duration = Duration::from_secs(300);

/// How many connections are open at most. It leaves file descriptors for the pages' own work.
const MAX_CONNECTIONS: usize = 128;

/// The largest form, in bytes.
const MAX_BODY_BYTES: usize = 256 << 10;

/// Whether a connection's request has been let in, and has arrived whole.
#[derive(Clone, Default)]
pub(crate) struct HasArrived(Arc<AtomicBool>);

/// Answers the clients of `listener` with `router`, until the process ends.
pub async fn answer(listener: std::net::TcpListener, router: Router) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let mut listener = TcpListener::from_std(listener)?;
    let mut open = VecDeque::new();
    loop {
        // Unlike the listener's own method, this one waits out errors.
        let (stream, _) = Listener::accept(&mut listener).await;
        make_room(&mut open);
        let has_arrived = HasArrived::default();
        let service = router.clone().layer(Extension(has_arrived.clone()));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(REQUEST_TIME)
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(service));
        let task = tokio::spawn(timeout(CONNECTION_TIME, connection));
        open.push_back((task, has_arrived));
        // The new connection is read before a flood of later ones can displace it.
        tokio::task::yield_now().await;
    }
}

/// If `open` is full, drops its oldest connection that still lacks a request, or else its oldest.
fn make_room<T>(open: &mut VecDeque<(JoinHandle<T>, HasArrived)>) {
    open.retain(|(task, _)| !task.is_finished());
    if open.len() < MAX_CONNECTIONS {
        return;
    }
    let unfinished = (open.iter()).position(|(_, arrived)| !arrived.0.load(Ordering::Relaxed));
    if let Some((task, _)) = open.remove(unfinished.unwrap_or(0)) {
        task.abort();
    }
}

/// Passes `request` on to `next` once its whole body is there, so that no page waits for a client.
pub(crate) async fn await_body(
    Extension(has_arrived): Extension<HasArrived>,
    request: Request,
    next: Next,
) -> Response {
    let (head, body) = request.into_parts();
    let (status, advice) = match timeout(REQUEST_TIME, to_bytes(body, MAX_BODY_BYTES)).await {
        Ok(Ok(bytes)) => {
            has_arrived.0.store(true, Ordering::Relaxed);
            return next.run(Request::from_parts(head, Body::from(bytes))).await;
        }
        Ok(Err(_)) => (StatusCode::BAD_REQUEST, "is too large, or broke off"),
        Err(_) => (StatusCode::REQUEST_TIMEOUT, "did not arrive in time"),
    };
    let text = format!("claimhook: The request {advice}. Nothing was done.\n");
    (status, text).into_response()
}
