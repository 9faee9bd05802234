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

pub use self::agent::{Agent, Fetched, Miss, MissKind};
pub use self::challenge::Challenge;
pub use self::code::CodeRequest;
pub(crate) use self::credentials::Access;
pub use self::credentials::Source;
pub use self::discovery::{Search, covers};
pub use self::grant::{Grant, Identity, Login, Settings};
pub use self::provider::Provider;
pub use self::store::{Reservation, Store, Turn};

pub const AUTHORIZATION: &str = "authorization";
pub const CHALLENGE_HEADER: &str = "www-authenticate";
