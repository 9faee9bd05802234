//! The three transports.

mod events;
mod headers;
pub mod http;
mod old_sse;
mod response;
mod session;
pub mod stdio;
mod streamable;
mod tls;
