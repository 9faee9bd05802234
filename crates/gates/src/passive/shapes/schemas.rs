//! The JSON Schemas that a server publishes.

use mcpassay_model::Revision;
use mcpassay_schema::{Defect, Undeclared};

use crate::passive::excess::WITHIN_LIMITS;
use crate::passive::node::Node;
use crate::prelude::*;

rules! {
    gate: Conformance;
    VALID: "schema-valid-for-dialect", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#schema-validation",
        expects: "Every schema is valid JSON Schema, in its declared dialect or else in 2020-12.",
        why: "Model APIs refuse a whole request over one invalid schema, and clients cannot validate with it.",
        repair: "Correct the keyword named. If the schema is written for draft-07, say so in `$schema`.",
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
    let sheet = seen.sheet;
    sheet.pass(&VALID);
    sheet.pass(&REFERENCES);
    let member = schema.path().rsplit('/').next().unwrap_or_default();
    for defect in mcpassay_schema::inspect(value, undeclared(seen.revision), seen.scope.bounds) {
        let problem = defect.problem();
        let fault =
            schema.fault_saying(format!("in {member}, {}", problem.message), &problem.pointer);
        match defect {
            Defect::Invalid(_) => sheet.fail(&VALID, fault),
            // That a pattern is a regular expression is only a SHOULD in JSON Schema.
            Defect::BadPattern(_) => sheet.fail(&VALID, fault.milder(Severity::Warning).help("Write the pattern as JavaScript would read it.")),
            Defect::BrokenRef(_) | Defect::EndlessRef(_) => sheet.fail(&REFERENCES, fault),
            Defect::ExternalRef(_) => sheet.fail(&REFERENCES, fault.milder(Severity::Warning)),
            Defect::TooLarge(_) => sheet.fail(&WITHIN_LIMITS, fault.help("Simplify the schema. If it is meant to be this large, raise --limit schema_size=N.")),
            Defect::UnknownDialect(_) => {
                let subject = fault.subject;
                let help = "Declare draft-07 or 2020-12 in $schema.";
                sheet.ledger.untested(VALID.gate, subject, "its schema is in an unknown dialect", Some(problem.message.clone()), help);
            }
        }
    }
    let dialect = schema.optional("$schema");
    sheet.check(
        &DIALECT,
        dialect.as_str().is_none_or(|dialect| dialect.contains("/2020-12/")),
        || {
            let message = format!(
                "schemas declare the dialect {}",
                text::quote(dialect.as_str().unwrap_or_default())
            );
            dialect.about("server").fault_saying(message, "").cause("")
        },
    );
}
