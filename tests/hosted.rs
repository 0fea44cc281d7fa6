//! `sync` and `publish`: a local gate, and a host that takes no hooks.

mod kills;
pub mod project;
mod publish;
mod sync;
pub mod week;
