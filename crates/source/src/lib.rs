//! Reading a source tree or a package. It yields facts, each with its place, and checks nothing.
//! Nothing that is read is executed.
//!
//! Internal to mcpassay: the command line and its files are the public interface, not this API.

pub mod advisories;
pub mod artifact;
pub mod code;
pub mod container;
pub mod docs;
pub mod git;
pub mod lock;
pub mod manifest;
pub mod package;
mod pattern;
pub mod sbom;
pub mod testing;
pub mod tree;
pub mod version;

pub use self::pattern::Pattern;
pub use self::tree::{File, Place, Role, Tree};
