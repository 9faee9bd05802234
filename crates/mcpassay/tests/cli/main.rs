//! Tests of the real binary against real servers.

#![allow(clippy::unwrap_used, clippy::print_stderr, reason = "a test fails by panicking")]

mod adoption;
mod audit;
mod authoring;
mod calls;
mod canary;
mod catalogue;
mod commands;
mod connecting;
mod diff;
mod eval;
mod features;
mod fuzz;
mod hostile;
mod http;
mod latency;
mod lint;
mod load;
mod manual;
mod monitor;
mod oauth;
mod official_suite;
mod outcomes;
mod permissions;
mod provoked;
mod real_servers;
mod reproduce;
mod scenarios;
mod secrets;
mod security;
mod shipping;
mod stored;
mod support;
mod targets;
mod tasks;
mod verdict;
mod web;
