//! `sync` and `publish`: a local gate, and a host that takes no hooks.

mod cells;
mod clones;
mod kills;
mod lfs;
pub mod project;
mod publish;
mod random_weeks;
mod sync;
pub mod week;
