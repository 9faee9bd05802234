//! Everything that a server offers, as it described it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Revision;

pub const SURFACE_FORMAT: u32 = 1;

/// The entries are the server's own JSON, so a malformed or extended one is kept whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Surface {
    pub format: u32,
    /// The server's `serverInfo`.
    pub server: Value,
    /// The newest revision of each era that it speaks, newest first. The lists are from the first.
    pub revisions: Vec<Revision>,
    pub capabilities: Value,
    pub instructions: Option<String>,
    pub tools: Vec<Value>,
    pub prompts: Vec<Value>,
    pub resources: Vec<Value>,
    pub resource_templates: Vec<Value>,
}

impl Default for Surface {
    fn default() -> Self {
        Self {
            format: SURFACE_FORMAT,
            server: Value::Null,
            revisions: Vec::new(),
            capabilities: Value::Null,
            instructions: None,
            tools: Vec::new(),
            prompts: Vec::new(),
            resources: Vec::new(),
            resource_templates: Vec::new(),
        }
    }
}

impl Surface {
    /// Orders entries and keys, so that the same server gives the same bytes twice.
    pub fn sorted(mut self) -> Self {
        self.server.sort_all_objects();
        self.capabilities.sort_all_objects();
        for (entries, key) in [
            (&mut self.tools, "name"),
            (&mut self.prompts, "name"),
            (&mut self.resources, "uri"),
            (&mut self.resource_templates, "uriTemplate"),
        ] {
            entries.iter_mut().for_each(Value::sort_all_objects);
            entries.sort_by(|a, b| {
                let by_key = a[key].as_str().cmp(&b[key].as_str());
                by_key.then_with(|| a.to_string().cmp(&b.to_string()))
            });
        }
        self
    }
}
