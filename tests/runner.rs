//! `claimhook run`, with shell scripts for agents.

mod agent_pushes;
mod annotations;
mod blame;
mod budgets;
mod confinement;
mod faults;
mod interruptions;
mod jobs;
mod leases;
mod mess;
mod morning;
mod night;
mod outcomes;
mod overnight;
mod parks;
mod readme_night;
mod real_agents;
mod scripted_model;
mod secrets;
mod setup;
mod verifying;
