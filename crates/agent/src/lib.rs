//! Model providers, the agent loop and the judge.
//!
//! Internal to mcpassay: the command line and its files are the public interface, not this API.

mod blame;
mod chat;
mod dialects;
mod judge;
mod line;
mod model;
mod retry;
mod tools;

pub use chat::{Caps, Chat, Halt};
pub use judge::judge;
pub use line::{Line, ProviderError, closed_object};
pub use model::{Model, Prices, Provider};
pub use tools::{Image, Tool, ToolOutput, Toolbox, give_safe_names};
