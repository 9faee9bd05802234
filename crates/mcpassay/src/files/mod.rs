//! Reading and writing the user's files, with errors that name the place.
//!
//! YAML, JSON and TOML all become a tree of [`Node`]s, each of which can point at itself in an error.
//! [`from_node`] reads a node into a struct that derives `Deserialize`, and [`schema::of`] gives the
//! same struct's schema, so a key is written once, as a documented field.

mod de;
mod error;
mod node;
pub mod outputs;
mod overwrite;
pub mod parser;
pub mod parsers;
mod read;
mod repository;
pub mod schema;
mod source;
mod syntax;
pub mod values;
mod variables;
mod write;
mod yaml;

pub use self::de::{from_lookup, from_node, keys_of};
pub use self::error::FileError;
pub(crate) use self::error::suggest;
pub use self::node::{Fields, Node};
pub use self::overwrite::OverwritePolicy;
pub use self::parser::{Deferred, Lazy, Mapping, Parser, ShortOr, Struct};
pub(crate) use self::parser::{parser, schema_is};
pub use self::read::read_text;
pub use self::repository::repository_path;
pub use self::syntax::{parse_json, parse_toml, refuse_dense};
pub use self::variables::{Environment, Variables};
pub(crate) use self::variables::{closing_brace, is_variable_name};
pub use self::write::{check_writable, is_disk_full, write_atomically, write_new};
pub use self::yaml::{parse_yaml, read_yaml};

#[cfg(test)]
mod tests;
