//! Drives the real binary with a client that knows nothing but JSON and pipes.

mod client;
mod exemplary;
