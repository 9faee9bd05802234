//! OAuth as an MCP client does it: discovery, logging in, and keeping a token fresh.

mod agent;
mod challenge;
mod code;
mod credentials;
mod discovery;
mod grant;
mod guard;
mod issuer;
mod provider;
mod store;

pub use agent::{Agent, Fetched, Miss, MissKind};
pub use challenge::Challenge;
pub use code::CodeRequest;
pub(crate) use credentials::Access;
pub use credentials::Source;
pub use discovery::{Search, covers};
pub use grant::{Grant, Identity, Login, Settings};
pub use provider::Provider;
pub use store::{Reservation, Store, Turn};

pub const AUTHORIZATION: &str = "authorization";
pub const CHALLENGE_HEADER: &str = "www-authenticate";
