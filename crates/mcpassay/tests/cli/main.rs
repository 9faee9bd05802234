//! Tests of the real binary against real servers.

#![allow(clippy::unwrap_used, clippy::print_stderr, reason = "a test fails by panicking")]

mod calls;
mod catalogue;
mod commands;
mod connecting;
mod features;
mod fuzz;
mod hostile;
mod http;
mod lint;
mod manual;
mod oauth;
mod official_suite;
mod real_servers;
mod secrets;
mod support;
mod targets;
mod tasks;
