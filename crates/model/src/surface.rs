//! Everything that a server offers, as it described it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::diff::Shape;
use crate::{MASK, Redactor, Revision};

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

    /// A copy with each text of `other` that differs from ours only where that one is masked, since
    /// a file may have been saved by a run that knew other secrets.
    pub fn masked_like(&self, other: &Self) -> Cow<'_, Self> {
        let lists = [&other.tools, &other.prompts, &other.resources, &other.resource_templates];
        if !lists.into_iter().flatten().any(has_mask)
            && !other.instructions.iter().any(|it| it.contains(MASK))
        {
            return Cow::Borrowed(self);
        }
        let mut copy = self.clone();
        for (entries, others) in [
            (&mut copy.tools, &other.tools),
            (&mut copy.prompts, &other.prompts),
            (&mut copy.resources, &other.resources),
            (&mut copy.resource_templates, &other.resource_templates),
        ] {
            let masked = others.iter().filter(|it| has_mask(it));
            let masked: BTreeMap<_, _> = masked.map(|it| (it["name"].to_string(), it)).collect();
            for entry in entries {
                if let Some(other) = masked.get(&entry["name"].to_string()).copied() {
                    copy_masks(entry, other);
                }
            }
        }
        if let Some((own, other)) = copy.instructions.as_mut().zip(other.instructions.as_ref())
            && is_masked_form(other, own)
        {
            own.clone_from(other);
        }
        Cow::Owned(copy)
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

fn has_mask(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(MASK),
        Value::Array(items) => items.iter().any(has_mask),
        Value::Object(members) => {
            members.iter().any(|(key, it)| key.contains(MASK) || has_mask(it))
        }
        _ => false,
    }
}

fn copy_masks(value: &mut Value, other: &Value) {
    match (value, other) {
        (Value::String(text), Value::String(other)) if is_masked_form(other, text) => {
            text.clone_from(other);
        }
        (Value::Array(items), Value::Array(others)) => {
            items.iter_mut().zip(others).for_each(|(item, other)| copy_masks(item, other));
        }
        (Value::Object(members), Value::Object(_)) => {
            members.iter_mut().for_each(|(key, member)| copy_masks(member, &other[key]));
        }
        _ => {}
    }
}

/// Each mask stands for one short word, so that no new sentence can hide behind it.
fn is_masked_form(masked: &str, text: &str) -> bool {
    const MAX_SECRET: usize = 256;
    let mut pieces = masked.split(MASK).peekable();
    let Some(mut rest) = pieces.next().and_then(|start| text.strip_prefix(start)) else {
        return false;
    };
    while let Some(piece) = pieces.next() {
        let end = match pieces.peek() {
            Some(_) => rest.find(piece),
            None => rest.strip_suffix(piece).map(str::len),
        };
        let is_word = |end: &usize| rest.bytes().take(*end).all(|byte| byte.is_ascii_graphic());
        let Some(end) = end.filter(|end| (1..=MAX_SECRET).contains(end) && is_word(end)) else {
            return false;
        };
        rest = &rest[end + piece.len()..];
    }
    rest.is_empty()
}
