//! Tool definitions.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};

use mcpassay_model::Revision;
use mcpassay_schema::Validator;
use mcpassay_wire::lock;

use super::{described, schemas};
use crate::passive::Seen;
use crate::passive::node::Node;
use crate::prelude::*;

/// Over all revisions and connections of a run.
const MAX_KNOWN: usize = 500_000;

rules! {
    gate: CONFORMANCE;
    INPUT_SCHEMA: "tools-input-schema-object", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "Every tool has an `inputSchema` with `\"type\": \"object\"` at its root.",
        why: "Clients discard the whole tool list over one such tool, and show the server as connected with no tools.",
        repair: "Give the tool an object schema. One without arguments takes `{\"type\": \"object\", \"properties\": {}}`.",
    }
    OUTPUT_SCHEMA: "tools-output-schema-object", Error, revision::OBJECT_OUTPUT, ANY => {
        source: "2025-11-25/schema#tool",
        expects: "An `outputSchema` has `\"type\": \"object\"` at its root.",
        why: "Before 2026-07-28 structured output must be an object, and clients discard the whole tool list otherwise.",
        repair: "Wrap the value in an object, such as `{\"items\": [...]}`, and describe that.",
    }
    NAME_LENGTH: "tools-name-length", Warning, revision::TOOL_NAME_RULES, ANY => {
        source: "2026-07-28/server/tools#tool-names",
        expects: "A tool's name has 1 to 128 characters.",
        why: "Hosts and model APIs reject longer names, and add a prefix of their own first.",
        repair: "Shorten the name, and put the detail in `title` and `description`.",
    }
    NAME_CHARACTERS: "tools-name-characters", Warning, revision::TOOL_NAME_RULES, ANY => {
        source: "2026-07-28/server/tools#tool-names",
        expects: "A tool's name has only ASCII letters, digits, `_`, `-` and `.`.",
        why: "Model APIs reject a whole request over one name with other characters.",
        repair: "Rename the tool, and put the readable form in `title`.",
    }
}

/// What the lists so far have said, so that results can be held against it on any connection.
#[derive(Clone, Default)]
pub struct KnownTools(Arc<Mutex<Known>>);

/// One that ignores formats, and one that asserts them.
type Validators = Arc<[Validator; 2]>;

#[derive(Default)]
struct Known {
    hasher: RandomState,
    /// The hashes of definitions whose schemas have been inspected.
    inspected: HashSet<u64>,
    /// As JSON text, which is far smaller than a parsed or compiled schema.
    output_schemas: HashMap<(Revision, String), Arc<str>>,
    /// The schema that was used last.
    compiled: Option<(Arc<str>, Option<Validators>)>,
}

impl KnownTools {
    /// None if the tool has no `outputSchema`; no validators if the schema is unusable.
    pub fn output_validators(&self, seen: &Seen, name: &str) -> Option<Option<Validators>> {
        let mut known = lock(&self.0);
        let text = known.output_schemas.get(&(seen.revision, name.to_owned()))?.clone();
        if known.compiled.as_ref().is_none_or(|(last, _)| *last != text) {
            let limits = mcpassay_model::Limits {
                depth: mcpassay_model::Limits::MAX_DEPTH,
                ..Default::default()
            };
            let schema = mcpassay_wire::json::parse(text.as_bytes(), &limits).ok()?.value;
            let (dialect, bounds) = (schemas::undeclared(seen.revision), seen.scope.bounds);
            let both = Validator::new(&schema, dialect, bounds)
                .ok()
                .zip(Validator::asserting_formats(&schema, dialect, bounds).ok());
            known.compiled = Some((text, both.map(|both| Arc::new(both.into()))));
        }
        known.compiled.as_ref().map(|(_, validators)| validators.clone())
    }

    /// Remembers a definition. True if it is new.
    fn learn(&self, revision: Revision, tool: &Value) -> bool {
        let mut known = lock(&self.0);
        let hash = known.hasher.hash_one((revision, tool.to_string()));
        if known.inspected.len() >= MAX_KNOWN {
            return true;
        }
        if let Some(name) = tool["name"].as_str() {
            let key = (revision, name.to_owned());
            match tool.get("outputSchema").filter(|schema| schema.is_object()) {
                Some(schema) => known.output_schemas.insert(key, schema.to_string().into()),
                None => known.output_schemas.remove(&key),
            };
        }
        known.inspected.insert(hash)
    }
}

pub fn definition(tool: &Node, known: &KnownTools) {
    if !tool.value().is_some_and(|value| known.learn(tool.seen.revision, value)) {
        return;
    }
    name(&described(tool));

    let annotations = tool.with(revision::TOOL_ANNOTATIONS).optional("annotations").object();
    annotations.optional("title").string();
    for hint in ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"] {
        annotations.optional(hint).boolean();
    }
    let execution = tool.with(revision::CORE_TASKS).optional("execution").object();
    execution.optional("taskSupport").one_of(&["forbidden", "optional", "required"]);

    let input = tool.under(&INPUT_SCHEMA).required("inputSchema").object();
    if input.required("type").one_of(&["object"]).value().is_some()
        || input.optional("type").value().is_none()
    {
        schemas::inspect(&input);
        super::mirrored::check(&input);
    }
    let output = tool.with(revision::STRUCTURED_OUTPUT).optional("outputSchema").object();
    output.with(revision::OBJECT_OUTPUT).under(&OUTPUT_SCHEMA).required("type").one_of(&["object"]);
    schemas::inspect(&output);
}

fn name(name: &Node) {
    let Some(text) = name.as_str() else { return };
    let length = text.chars().count();
    name.under(&NAME_LENGTH).check((1..=128).contains(&length), |_| {
        format!("has {}", text::count(length, "character"))
    });
    let odd = text.chars().find(|c| !c.is_ascii_alphanumeric() && !"_-.".contains(*c));
    name.under(&NAME_CHARACTERS)
        .check(odd.is_none(), |_| format!("has the character {:?}", odd.unwrap_or_default()));
}
