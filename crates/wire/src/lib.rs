//! An MCP client from the bytes up. It can send anything, and it carries on past what a typed
//! client would reject, because those are the problems that we look for.
//!
//! Internal to mcpassay: the command line and its files are the public interface, not this API.

mod client;
pub mod code;
mod detect;
mod diagnose;
mod event;
mod exchange;
mod guard;
mod handshake;
mod host;
pub mod http;
pub mod json;
mod listing;
pub mod meta;
pub mod oauth;
mod outgoing;
mod pending;
mod process;
pub mod relay;
mod router;
mod server;
mod stderr;
mod stdio;
mod target;
pub mod task;
mod transcript;
mod unobserved;

pub use self::client::{Client, Closing};
pub use self::detect::Detection;
pub use self::event::{Channel, Event, Framing, Pairing, Purpose, Received, Sent, Stray};
pub use self::exchange::{Exchange, Failure, LimitExceeded};
pub use self::guard::{CallGuard, Permit};
pub use self::handshake::{Opening, Rejection};
pub use self::host::{Answer, Host};
pub use self::listing::{List, Listing, Stop};
pub use self::outgoing::Outgoing;
pub use self::pending::Pending;
pub use self::process::{Ending, Exit, ProcessTree, allow_open_files};
pub use self::server::{Options, Server};
pub use self::stderr::Stderr;
pub use self::stdio::lines::{Frame, Lines};
pub use self::target::{Endpoint, Launch, Target};
pub use self::transcript::{Observer, Tap, Transcript};

/// Our state stays usable after a panic elsewhere, so a poisoned lock is taken as it is.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
