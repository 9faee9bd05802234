//! The JSON Schemas that a server publishes.

use mcpassay_model::Revision;
use mcpassay_schema::{Defect, Undeclared};

use crate::passive::excess::WITHIN_LIMITS;
use crate::passive::node::Node;
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    VALID: "schema-valid-for-dialect", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#schema-validation",
        expects: "Every schema is valid JSON Schema, in its declared dialect or else in 2020-12.",
        why: "Model APIs reject a whole request over one invalid schema, and clients cannot validate with it.",
        repair: "Correct the keyword that the message names. If the schema is written for draft-07, say so in `$schema`.",
    }
    REFERENCES: "schema-references-resolve", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#schema-validation",
        covers: [],
        expects: "Every `$ref` leads to a schema within the same document, and not round in a circle.",
        why: "Clients fetch no schemas, and reject or hang on one whose references cannot be followed.",
        repair: "Put each referenced schema under `$defs` at the root of this schema, or write it inline.",
    }
    DIALECT: "schema-dialect-2020-12", Note, revision::DEFAULT_DIALECT, ANY => {
        source: "2026-07-28/basic/index#schema-dialect",
        expects: "Schemas use JSON Schema 2020-12.",
        why: "Other dialects are allowed, but 2020-12 is the only one that every client must support.",
        repair: "Generate 2020-12 schemas, or leave `$schema` out where the schema reads the same in both.",
    }
}

pub fn undeclared(revision: Revision) -> Undeclared {
    if revision.has(revision::DEFAULT_DIALECT) {
        Undeclared::Draft2020
    } else {
        Undeclared::Draft7OrDraft2020
    }
}

pub fn inspect(schema: &Node) {
    let (Some(value), seen) = (schema.value(), schema.seen) else { return };
    let recorder = seen.recorder;
    recorder.pass(&VALID);
    recorder.pass(&REFERENCES);
    let member = schema.path().rsplit('/').next().unwrap_or_default();
    for defect in mcpassay_schema::inspect(value, undeclared(seen.revision), seen.scope.bounds) {
        let problem = defect.problem();
        let draft =
            schema.draft_saying(format!("in {member}, {}", problem.message), &problem.pointer);
        match defect {
            Defect::Invalid(_) => recorder.fail(&VALID, draft),
            // That a pattern is a regular expression is only a SHOULD in JSON Schema.
            Defect::BadPattern(_) => recorder.fail(&VALID, draft.at_most(Severity::Warning).help("Write the pattern as JavaScript would read it.")),
            Defect::BrokenRef(_) | Defect::EndlessRef(_) => recorder.fail(&REFERENCES, draft),
            Defect::ExternalRef(_) => recorder.fail(&REFERENCES, draft.at_most(Severity::Warning)),
            Defect::TooLarge(_) => recorder.fail(&WITHIN_LIMITS, draft.help("Simplify the schema. If it is meant to be this large, raise --limit schema_size=N.")),
            Defect::UnknownDialect(_) => {
                let subject = draft.subject;
                let help = "Declare draft-07 or 2020-12 in $schema.";
                recorder.store.untested(VALID.gate, subject, "its schema is in an unknown dialect", Some(problem.message.clone()), help);
            }
        }
    }
    let dialect = schema.optional("$schema");
    recorder.check(
        &DIALECT,
        dialect.as_str().is_none_or(|dialect| dialect.contains("/2020-12/")),
        || {
            let message = format!(
                "schemas declare the dialect {}",
                text::quote(dialect.as_str().unwrap_or_default())
            );
            dialect.about("server").draft_saying(message, "").cause("")
        },
    );
}
