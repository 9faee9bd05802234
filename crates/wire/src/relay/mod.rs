//! Standing between a host and a server: bytes pass unchanged, and the transcript overhears them.

mod call;
mod http;
mod observer;
mod stdio;

pub use self::observer::RelayObserver;
