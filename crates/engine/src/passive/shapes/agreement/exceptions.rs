//! Where our rules differ from the protocol's schema files on purpose.

use mcpassay_model::{Revision, Revisions};

use super::mutation::Mutation;
use crate::prelude::*;

pub struct Exception {
    /// The rule that fires though the files accept the message. None if they reject it and we do not.
    pub rule: Option<&'static str>,
    pub revisions: Revisions,
    /// Part of the mutated place's pointer.
    pub place: &'static str,
    /// Tests the new value, which is none for a deletion.
    pub value: fn(Option<&Value>) -> bool,
}

impl Exception {
    pub fn covers(&self, revision: Revision, mutation: &Mutation, rule: Option<&str>) -> bool {
        self.rule == rule
            && revision.has(self.revisions)
            && mutation.pointer.contains(self.place)
            && (self.value)(mutation.value.as_ref())
    }
}

const fn stricter(
    rule: &'static str,
    revisions: Revisions,
    place: &'static str,
    value: fn(Option<&Value>) -> bool,
) -> Exception {
    Exception { rule: Some(rule), revisions, place, value }
}

const fn laxer(
    revisions: Revisions,
    place: &'static str,
    value: fn(Option<&Value>) -> bool,
) -> Exception {
    Exception { rule: None, revisions, place, value }
}

fn any(_: Option<&Value>) -> bool {
    true
}

fn a_string(value: Option<&Value>) -> bool {
    value.is_some_and(Value::is_string)
}

#[rustfmt::skip]
pub const ALL_EXCEPTIONS: &[Exception] = &[
    // Traps: the files are too strict. JSON Schema allows `true` for a property, and settings may hold any JSON.
    laxer(LEGACY, "Schema/properties/port", |value| value == Some(&Value::Bool(true))),
    laxer(MODERN, "/experimental/a/b", |value| value.is_some_and(|value| value.is_null() || value.is_f64())),

    // Traps: the files leave these to the prose.
    stricter("rpc-result-type-known", MODERN, "/resultType", a_string),
    stricter("completion-max-100", LEGACY, "/values", |value| value.is_some_and(|values| values.get(100).is_some())),

    // Traps: `byte`, `uri` and `uri-template` are formats, which a validator need not check.
    stricter("content-media-base64", ALL, "/data", a_string),
    stricter("resources-blob-base64", ALL, "/blob", a_string),
    stricter("content-embedded-resource", ALL, "/resource/blob", a_string),
    stricter("content-embedded-resource", ALL, "/resource/uri", a_string),
    stricter("resources-uri-syntax", ALL, "/uri", a_string),
    stricter("resources-template-syntax", ALL, "/uriTemplate", a_string),
    stricter("content-icon-source", revision::ICONS, "/src", a_string),

    // The prose says what these strings hold, where the files take any.
    stricter("content-media-mime-type", ALL, "/mimeType", a_string),
    stricter("content-last-modified-format", revision::TITLES, "/lastModified", a_string),
    stricter("content-icon-sizes", revision::ICONS, "/sizes/", a_string),
    stricter("tools-name-length", revision::TOOL_NAME_RULES, "/tools/0/name", a_string),
    stricter("tools-name-characters", revision::TOOL_NAME_RULES, "/tools/0/name", a_string),
    stricter("life-initialize-result", LEGACY, "/protocolVersion", a_string),

    // The prose asks for these, where the files make them optional.
    stricter("content-embedded-resource-mime", ALL, "/messages/0/content/resource/mimeType", |value| value.is_none()),
    stricter("meta-server-info", MODERN, "/result/_meta", |value| value.is_none_or(|value| *value == json!({}))),
    stricter("tools-structured-text-copy", revision::STRUCTURED_OUTPUT, "/isError", any),

    // A tool's schemas must be valid JSON Schema, of which the files check only a few keywords.
    stricter("schema-valid-for-dialect", ALL, "Schema/", any),
    stricter("schema-dialect-2020-12", revision::DEFAULT_DIALECT, "Schema/$schema", a_string),

    // The older files type `_meta` on the base notification, but forget it on those with parameters.
    stricter("rpc-matches-schema", Revisions::until(Revision::V2025_06_18), "/params/_meta", any),
];
