//! Tests of latency.
