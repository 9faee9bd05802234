//! Drives the real binary with a client that knows nothing but JSON and pipes.

mod catalogue;
mod client;
mod exemplary;
mod faulty;
