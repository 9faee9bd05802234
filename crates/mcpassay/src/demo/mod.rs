//! A small order-and-refund server on `rmcp`, written to be copied from.
//!
//! `shop` is the business logic, `tools` and `content` are what a client sees, and `server` joins them to the protocol.
//! Every deliberate mistake of the faulty variant is in `faults`.

mod arguments;
mod content;
mod faults;
mod http;
mod server;
mod shop;
mod stdio;
mod tools;

pub use self::http::serve_http;
pub use self::stdio::serve_stdio;

const MAX_MESSAGE_BYTES: usize = 4 * 1024 * 1024;
/// A longer batch is rejected as an invalid request.
const MAX_BATCH_MESSAGES: usize = 100;
