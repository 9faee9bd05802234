//! Reading and writing the user's files, with errors that name the place.
//!
//! YAML, JSON and TOML all become a tree of [`Node`]s, each of which can point at itself in an error.
//! [`from_node`] reads a node into a struct that derives `Deserialize`, and [`schema::of`] gives the
//! same struct's schema, so a key is written once, as a documented field.

mod de;
mod error;
mod node;
pub mod outputs;
mod parser;
pub mod parsers;
mod read;
mod replace;
mod repository;
pub mod schema;
mod source;
mod syntax;
pub mod values;
mod variables;
mod write;
mod yaml;

pub use de::{from_lookup, from_node, keys_of};
pub use error::FileError;
pub use node::{Fields, Node};
pub use parser::{Deferred, Lazy, Mapping, Parser, ShortOr, Struct};
pub use read::read_text;
pub use replace::Leave;
pub use repository::repository_path;
pub use syntax::{parse_json, parse_toml, refuse_dense};
pub use variables::{Environment, Variables};
pub use write::{check_writable, is_disk_full, write_atomically, write_new};
pub use yaml::{parse_yaml, read_yaml};

pub(crate) use error::suggest;
pub(crate) use parser::{parser, schema_is};
pub(crate) use variables::{closing_brace, is_variable_name};

#[cfg(test)]
mod tests;
