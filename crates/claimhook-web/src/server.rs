//! The `serve` operation: opens the repositories, listens, and answers until the process ends.

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::{Environment, Reporter};

use crate::access::{Access, ProxySettings};
use crate::actions::Actions;

use crate::html::diff::load_syntaxes;
use crate::site::{Repository, Site};
use crate::{connections, routes};

/// How many pages are worked on at once.
const MAX_THREADS: usize = 8;

/// What to serve, and to whom.
#[derive(Debug, Default)]
pub struct ServeRequest {
    /// The address and the port. Port 0 picks a free one.
    pub listen: String,
    /// Gated bare repositories, and clones of local gates.
    pub repositories: Vec<PathBuf>,
    /// The file that holds the token; `None` for a new one.
    pub token_file: Option<PathBuf>,
    /// What a proxy in front of the server does.
    pub proxy: ProxySettings,
}

/// Serves the review pages. Once it listens, it gives `on_ready` the URL to open, with the token.
pub fn serve(
    request: &ServeRequest,
    environment: &Environment,
    reporter: &dyn Reporter,
    on_ready: impl FnOnce(&str),
) -> Result {
    let repositories = Repository::open_all(&request.repositories, environment)?;
    let listener = TcpListener::bind(&request.listen).map_err(|cause| {
        Error::usage(format!("cannot listen on {}: {cause}", request.listen))
            .with_hint("Give a free address and port, such as --listen 127.0.0.1:0.")
    })?;
    let address = listener.local_addr().map_err(Error::cannot("listen"))?;
    let access = Access::new(address, request.token_file.as_deref(), &request.proxy)?;
    on_ready(&access.start_url());
    if !address.ip().is_loopback() {
        reporter.warning(
            "other machines can reach this address, and the token travels unencrypted. Prefer an SSH tunnel, or a proxy with TLS",
        );
    }
    std::thread::spawn(load_syntaxes);

    let site = Arc::new(Site {
        repositories,
        access,
        actions: Actions::default(),
        environment: environment.clone(),
    });
    let answer = connections::answer(listener, routes::router(site));
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_THREADS)
        .build()
        .and_then(|runtime| runtime.block_on(answer))
        .map_err(Error::cannot("serve the pages"))
}
