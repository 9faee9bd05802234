//! Model providers, the agent loop and the judge.
//!
//! Internal to mcpassay: the command line and its files are the public interface, not this API.

mod chat;
mod client;
mod dialects;
pub mod judge;
mod model;
mod rejected_tool;
mod retry;
mod tools;

pub use self::chat::{Caps, Chat, StopReason};
pub use self::client::{ModelClient, ProviderError, closed_object};
pub use self::judge::judge;
pub use self::model::{Model, Prices, Provider};
pub use self::tools::{Image, Tool, ToolOutput, Toolbox, give_safe_names};
