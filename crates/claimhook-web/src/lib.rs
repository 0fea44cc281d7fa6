//! All of claimhook's HTML: a second view of the operations that the terminal shows.
//!
//! [`serve()`] answers each of its `connections`. A request passes `access`, is routed by `routes` to
//! one of `pages`, and is rendered by `html`. A form starts one of `actions`, which may outlast its
//! request. [`report_page`] writes the page of progress as a file that stands alone.

#![deny(missing_docs)]

mod access;
mod actions;
mod connections;
mod forms;
mod html;
mod pages;
mod routes;
mod server;
mod site;

pub use self::access::ProxySettings;
pub use self::pages::progress::report_page;
pub use self::server::{ServeRequest, serve};
