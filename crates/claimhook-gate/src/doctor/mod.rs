//! The server's half of `doctor`: proves that the gate works, and clears what killed pushes left.

mod hooks;
mod judges;
mod server;
mod settings;

pub use self::server::examine_server;
pub use self::settings::examine_settings;
pub use crate::diagnosis::{Diagnosis, DoctorCheck, DoctorStatus};
