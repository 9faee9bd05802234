//! Reading and writing the user's files, with errors that name the place.
//!
//! YAML, JSON and TOML all become a tree of [`Node`]s, each of which can point at itself in an error.

mod error;
mod node;
pub mod outputs;
mod read;
mod replace;
mod repository;
mod source;
mod syntax;
mod variables;
mod write;
mod yaml;

pub use error::FileError;
pub use node::{Fields, Node};
pub use read::read_text;
pub use replace::Leave;
pub use repository::repository_path;
pub use syntax::{parse_json, parse_toml, refuse_dense};
pub use variables::{Environment, Variables};
pub use write::{check_writable, is_disk_full, write_atomically, write_new};
pub use yaml::{parse_yaml, read_yaml};

pub(crate) use error::suggest;
pub(crate) use variables::{closing_brace, is_variable_name};

#[cfg(test)]
mod tests;
