//! Takes each request past the checks of `access` to its page, and turns the outcome into a response.

use std::sync::Arc;

use axum::extract::rejection::{FormRejection, QueryRejection};
use axum::extract::{Form, Query, Request, State};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Router};
use claimhook_core::error::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::access::{Admission, new_secret};
use crate::forms::ActionForm;
use crate::html::{self, Page, STYLE_SHEET};
use crate::pages::{self, entry, progress, queue};
use crate::site::{Site, Visitor};
use crate::{connections, forms};

const SCRIPT: &str = include_str!("../assets/script.js");
const ICON: &str = include_str!("../assets/icon.svg");

/// The headers of every response. A page loads only this server's own style sheet and script.
const SAFETY_HEADERS: [(HeaderName, &str); 6] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    // With no referrer at all, a browser would send its forms with no origin either.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (
        HeaderName::from_static("cross-origin-resource-policy"),
        "same-origin",
    ),
];

/// All the addresses of `site`.
pub(crate) fn router(site: Arc<Site>) -> Router {
    Router::new()
        .route("/", page(queue::queue))
        .route("/entry", page(entry::entry))
        .route("/progress", page(progress::progress))
        .route("/night", page(progress::night))
        .route("/item", page(progress::item))
        .route("/log", page(progress::log))
        .route("/action", page(pages::action))
        .route("/review", form(forms::review))
        .route("/requeue", form(forms::requeue))
        .route("/style.css", asset("text/css; charset=utf-8", STYLE_SHEET))
        .route(
            "/script.js",
            asset("text/javascript; charset=utf-8", SCRIPT),
        )
        .route("/icon.svg", asset("image/svg+xml", ICON))
        .fallback(no_such_page)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn(connections::await_body))
        .layer(middleware::from_fn_with_state(site, guard))
}

/// Lets a request in or refuses it, before anything else looks at it.
async fn guard(State(site): State<Arc<Site>>, mut request: Request, next: Next) -> Response {
    let mut response = match site.access.admit(request.uri(), request.headers()) {
        Admission::Enter(named) => {
            request.extensions_mut().insert(Visitor { site, named });
            next.run(request).await
        }
        Admission::Exchange { cookie, location } => {
            ([(header::SET_COOKIE, cookie)], Redirect::to(&location)).into_response()
        }
        Admission::Refuse(status, advice) => {
            (status, format!("claimhook: {advice}\n")).into_response()
        }
    };
    for (name, value) in SAFETY_HEADERS {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

fn asset(content_type: &'static str, content: &'static str) -> MethodRouter {
    get(move || async move { ([(header::CONTENT_TYPE, content_type)], content) })
}

/// The route of a page that `build` makes from its query. It changes nothing.
fn page<Q: DeserializeOwned + Send + 'static>(
    build: fn(&Visitor, Q) -> Result<Page>,
) -> MethodRouter {
    get(
        move |Extension(visitor), query: std::result::Result<Query<Q>, QueryRejection>| {
            respond(visitor, None, move |visitor| {
                let Query(query) = query.map_err(|fault| unreadable(&fault.body_text()))?;
                render(visitor, StatusCode::OK, build(visitor, query)?)
            })
        },
    )
}

/// The route of a form that `submit` carries out. It returns the address of the page to go on to.
fn form<T: DeserializeOwned + Send + 'static>(
    submit: fn(&Visitor, ActionForm<T>) -> Result<String>,
) -> MethodRouter {
    post(
        move |Extension(visitor), form: std::result::Result<Form<ActionForm<T>>, FormRejection>| {
            let typed = form.as_ref().ok().map(|form| form.reason.clone());
            respond(visitor, typed, move |visitor| {
                let Form(form) = form.map_err(|fault| unreadable(&fault.body_text()))?;
                Ok(Redirect::to(&submit(visitor, form)?).into_response())
            })
        },
    )
}

async fn no_such_page(Extension(visitor): Extension<Visitor>) -> Response {
    let error = Error::new(ErrorKind::NotFound, "there is no such page");
    error_page(&visitor, StatusCode::NOT_FOUND, &error, None)
}

async fn wrong_method(Extension(visitor): Extension<Visitor>) -> Response {
    let error = unreadable("only a page's own buttons can do that");
    error_page(&visitor, StatusCode::METHOD_NOT_ALLOWED, &error, None)
}

fn unreadable(cause: &str) -> Error {
    Error::usage(format!("this request cannot be taken: {cause}"))
        .with_hint("Nothing was done. Go back, or start again from the queue.")
}

/// Runs `work` on a thread that may block, and shows any error as a page, with what was `typed`.
async fn respond(
    visitor: Visitor,
    typed: Option<String>,
    work: impl FnOnce(&Visitor) -> Result<Response> + Send + 'static,
) -> Response {
    let answer = move || {
        work(&visitor).unwrap_or_else(|error| {
            let status = match error.kind() {
                ErrorKind::NotFound => StatusCode::NOT_FOUND,
                ErrorKind::Declined => StatusCode::FORBIDDEN,
                ErrorKind::Usage | ErrorKind::Ambiguous => StatusCode::BAD_REQUEST,
                _ => StatusCode::INTERNAL_SERVER_ERROR,
            };
            error_page(&visitor, status, &error, typed)
        })
    };
    let response = tokio::task::spawn_blocking(answer).await;
    response.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

fn error_page(
    visitor: &Visitor,
    status: StatusCode,
    error: &Error,
    typed: Option<String>,
) -> Response {
    let data = json!({"status": status.canonical_reason(), "cause": error.to_string(), "hint": error.hint(), "typed": typed});
    render(visitor, status, ("error.html", data))
        .unwrap_or_else(|_| (status, error.to_string()).into_response())
}

fn render(visitor: &Visitor, status: StatusCode, (template, mut data): Page) -> Result<Response> {
    data["form_token"] = json!(visitor.site.access.form_token);
    data["page_id"] = json!(new_secret()?);
    data["visitor"] = json!(visitor.named);
    Ok((status, Html(html::render(template, &data)?)).into_response())
}
