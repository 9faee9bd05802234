//! Reading and writing the user's files, with errors that name the place.
//!
//! YAML, JSON and TOML all become a tree of [`Node`]s, each of which can point at itself in an error.
//! [`from_node`] reads a node into a struct that derives `Deserialize`, and [`schema::of`] gives the
//! same struct's schema, so a key is written once, as a documented field.

pub mod atomic_file;
mod de;
mod error;
mod node;
pub mod outputs;
mod overwrite;
pub mod parser;
pub mod parsers;
pub mod placeholder;
mod read;
mod repository;
pub mod schema;
mod section;
mod source;
mod syntax;
pub mod values;
mod variables;
mod write;
mod yaml;
pub mod yaml_writer;

pub use self::de::{from_lookup, from_node, keys_of};
pub use self::error::{FileError, suggest};
pub use self::node::{Fields, Node};
pub use self::overwrite::OverwritePolicy;
pub use self::parser::{Deferred, Lazy, Mapping, Parser, ShortOr, Struct};
pub use self::read::read_text;
pub use self::repository::repository_path;
pub use self::section::{SectionSpec, Sections};
pub use self::syntax::{parse_json, parse_toml, reject_dense};
pub use self::variables::{Environment, Variables, closing_brace, is_variable_name};
pub use self::write::{check_writable, is_disk_full, write_atomically, write_new};
pub use self::yaml::{parse_yaml, read_yaml};

/// For the macros.
#[doc(hidden)]
pub use schemars;

#[cfg(test)]
mod tests;
