//! The review pages: a second view of the operations that the terminal shows.
//!
//! [`serve()`] is the one entry point. Each request passes `access`, is routed by `routes` to a module of
//! `pages`, and is rendered by `templates`. A form starts one of `actions`, which may outlast its request.

#![deny(missing_docs)]

mod access;
mod actions;
mod connections;
mod diff;
mod forms;
mod highlight;
mod links;
mod pages;
mod repositories;
mod routes;
mod server;
mod site;
mod templates;

pub use self::access::ProxySettings;
pub use self::server::{ServeRequest, serve};
