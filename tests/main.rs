//! End-to-end tests: the real binary, real `git push`, and servers on loopback.

#![allow(clippy::unwrap_used, reason = "a test that cannot go on has failed")]

// What the tests are built from.
mod bubblewrap;
mod clock;
mod command_output;
mod endpoint;
mod pages;
mod workdir;
mod world;

// The tests.
mod architecture;
mod checklist;
mod clone_commands;
mod doctor;
mod eval;
mod examiner;
mod examples;
mod excuses;
mod exemptions;
mod gate;
mod guide;
mod harness;
mod hints;
mod history;
mod honest_merges;
mod hosted;
mod hosts;
mod huge_objects;
mod include;
mod install;
mod judge_authority;
mod judge_faults;
mod judge_program;
mod landing;
mod large_policy;
mod leftovers;
mod output;
mod people;
mod plan;
mod policy;
mod progress;
mod pull_requests;
mod random_histories;
mod random_landings;
mod replays;
mod repository_kinds;
mod resilience;
mod review;
mod review_from_clone;
mod runner;
mod serve;
mod special_refs;
mod stop_hook;
mod stores;
mod strikes;
mod upgrade;
mod verify;
mod verify_setup;
mod weakened_tests;
mod wrong_clocks;
