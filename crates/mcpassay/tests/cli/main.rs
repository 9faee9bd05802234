//! Tests of the real binary against real servers.

#![allow(clippy::unwrap_used, clippy::print_stderr, reason = "a test fails by panicking")]

mod catalogue;
mod support;
