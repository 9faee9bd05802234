//! What the server offers, whatever the transport.

pub mod arguments;
pub mod asking;
pub mod bugs;
pub mod canned;
pub mod generated;
pub mod lifecycle;
pub mod lists;
pub mod prompts;
pub mod resources;
pub mod rounds;
pub mod subscriptions;
pub mod task;
pub mod task_methods;
pub mod tool_list;
pub mod tools;
