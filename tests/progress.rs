//! `status`, `report` and `requeue`, on the server and in a clone.

mod marks;
mod old_secrets;
mod report;
mod requeue;
mod status;
mod steps;
