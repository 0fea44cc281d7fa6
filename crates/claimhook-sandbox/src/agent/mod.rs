//! What is known of coding agents as programs: what one's command needs, and what its output means.

mod events;
pub mod faults;
pub mod output;
pub mod reach;
