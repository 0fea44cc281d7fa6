//! `claimhook run`, with shell scripts for agents.

mod agent_pushes;
mod ahead;
mod annotations;
mod blame;
mod blocked;
mod budgets;
mod confinement;
mod earlier_work;
mod faults;
mod interruptions;
mod jobs;
mod judged;
mod leases;
mod mess;
mod morning;
pub mod night;
mod order;
mod outcomes;
mod overnight;
mod parks;
mod readme_night;
mod real_agents;
mod scripted_model;
mod secrets;
mod setup;
mod verifying;
