//! The three transports.

mod events;
mod headers;
pub mod http;
mod issuer;
mod old_sse;
mod protection;
mod response;
mod session;
pub mod stdio;
mod streamable;
mod tls;
