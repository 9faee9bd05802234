//! Everything that a server offers, as it described it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::diff::Shape;
use crate::{Redactor, Revision};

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
    /// By tool, from `snapshot --shapes`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shapes: BTreeMap<String, Shape>,
    /// The keys that the file did not have, if it was read from one.
    #[serde(skip)]
    pub unknown: Vec<&'static str>,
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
            shapes: BTreeMap::new(),
            unknown: Vec::new(),
        }
    }
}

impl Surface {
    /// Whether the part with this key is empty because the server has none, if it is empty.
    pub fn knows(&self, key: &str) -> bool {
        !self.unknown.contains(&key)
    }

    pub fn mask(&mut self, redactor: &Redactor) {
        let lists =
            [&mut self.tools, &mut self.prompts, &mut self.resources, &mut self.resource_templates];
        let values = lists.into_iter().flatten().chain([&mut self.server, &mut self.capabilities]);
        values.for_each(|value| redactor.mask_json(value));
        self.instructions.iter_mut().for_each(|instructions| redactor.mask_in_place(instructions));
    }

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
