//! What the user asked of an audit.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use mcpassay_engine::surface::SavedSurface;
use mcpassay_model::audit::SignOff;
use mcpassay_source::Place;
use mcpassay_wire::Observer;
use serde_json::Value;
use url::Url;

use super::Source;

#[derive(Default)]
pub struct AuditGate {
    pub source: Option<Source>,
    /// The published package, to compare with the source.
    pub artifact: Option<Source>,
    /// A shell command that builds the package from a copy of the source.
    pub build: Option<String>,
    /// Where OSV's API is, if it may be asked.
    pub online: Option<Url>,
    /// From the project file. They beat those of the bundle's manifest.
    pub permissions: Option<Permissions>,
    /// Where the project says that the server calls no other service.
    pub no_upstream: Option<Place>,
    /// The path of the health route, if it is not a usual one.
    pub health: Option<String>,
    pub min_level: Option<u8>,
    pub sign_offs: BTreeMap<u8, SignOff>,
    pub snapshot: Option<SavedSurface>,
    /// How many scenarios the project has, and the tools that they call.
    pub scenarios: Option<(usize, Vec<String>)>,
    /// Sees the traffic of the audit's own connections.
    pub tracer: Option<Arc<dyn Observer>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Allowed {
    /// The declaration is silent on it.
    Unstated,
    Any,
    /// Names or globs. A folder stands for all that is in it.
    Only(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Permissions {
    pub hosts: Allowed,
    pub read: Allowed,
    pub write: Allowed,
    pub programs: Allowed,
    pub place: Place,
}

impl Permissions {
    /// From the trust framework's block in a bundle's manifest.
    pub(super) fn of_manifest(declared: &Value, place: Place) -> Self {
        let allowed = |key: &str, refusing: &[&str]| match declared[key].as_str() {
            None => Allowed::Unstated,
            Some(level) if refusing.contains(&level) => Allowed::Only(Vec::new()),
            Some(_) => Allowed::Any,
        };
        Self {
            hosts: allowed("network", &["none", "inbound"]),
            read: allowed("filesystem", &["none"]),
            write: allowed("filesystem", &["none", "read"]),
            programs: allowed("subprocess", &["none"]),
            place,
        }
    }
}

/// How both declared and observed paths are spelled. The file need not exist.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for step in path.components() {
        match step {
            Component::ParentDir => drop(plain.pop()),
            step => plain.push(step),
        }
    }
    plain
}
