//! The `x-mcp-header` annotations of an input schema.

use std::collections::HashSet;

use mcpassay_model::secrets::{is_credential_name, words};
use mcpassay_wire::http::ANNOTATION;

use crate::passive::node::Node;
use crate::prelude::*;

const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
/// Compared without case and punctuation.
const PERSONAL_DATA: [&str; 3] = ["email", "socialsecuritynumber", "ssn"];

rules! {
    gate: CONFORMANCE;
    TOKEN: "header-annotation-token", Error, MODERN, ANY => {
        source: "2026-07-28/server/tools#x-mcp-header",
        expects: "The value of `x-mcp-header` can be part of an HTTP header's name.",
        why: "HTTP clients must drop a tool with a bad annotation, so it vanishes from the host.",
        repair: "Use letters, digits and hyphens, as in `\"x-mcp-header\": \"Region\"`.",
    }
    UNIQUE: "header-annotation-unique", Error, MODERN, ANY => {
        source: "2026-07-28/server/tools#x-mcp-header",
        expects: "No two arguments of a tool ask for the same header, in any mix of case.",
        why: "One header cannot mirror two values, so HTTP clients must drop the tool.",
        repair: "Give each mirrored argument a header name of its own.",
    }
    TYPE: "header-annotation-type", Error, MODERN, ANY => {
        source: "2026-07-28/server/tools#x-mcp-header",
        expects: "Only strings, booleans and integers of up to 53 bits are mirrored in headers.",
        why: "Other values have no agreed spelling in a header, so HTTP clients must drop the tool.",
        repair: "Declare the argument as `string`, `boolean` or `integer`, or take `x-mcp-header` off it.",
    }
    REACHABLE: "header-annotation-reachable", Error, MODERN, ANY => {
        source: "2026-07-28/basic/transports/streamable-http#schema-extension",
        expects: "`x-mcp-header` sits on a property with nothing but `properties` between it and the root.",
        why: "A client could not tell which value to mirror, so HTTP clients must drop the tool.",
        repair: "Write the property inline, outside any array, union, condition or `$defs`.",
    }
    NOT_SENSITIVE: "header-annotation-not-sensitive", Warning, MODERN, ANY => {
        source: "2026-07-28/server/tools#x-mcp-header",
        expects: "No argument that looks like a secret or personal data is mirrored in a header.",
        why: "Proxies and load balancers read headers and write them to their logs.",
        repair: "Take `x-mcp-header` off the argument. Mirror only what routing needs, such as a region.",
    }
}

pub fn check(input: &Node) {
    let Some(schema) = input.with(MODERN).value() else { return };
    let mut taken = HashSet::new();
    mcpassay_schema::walk(schema, &mut |pointer, property| {
        let Some(annotation) = property.get(ANNOTATION) else { return };
        let draft = |complaint: String| {
            let place = text::shorten(pointer, 200);
            let message = format!("the {ANNOTATION} at /inputSchema{place} {complaint}");
            input.draft_saying(message, &format!("{pointer}/{ANNOTATION}"))
        };
        let recorder = input.seen.recorder;
        let name = annotation.as_str().unwrap_or_default();
        let is_usable =
            recorder.check(&REACHABLE, is_reachable(pointer), || {
                draft("is not on a property that is reached through properties alone".to_owned())
            }) && recorder.check(&TOKEN, http::HeaderName::try_from(name).is_ok(), || {
                draft(format!("is {}, which cannot be a header's name", text::show(annotation)))
            });
        if !is_usable {
            return;
        }
        recorder.check(&UNIQUE, taken.insert(name.to_ascii_lowercase()), || {
            draft(format!("is {}, which another argument also uses", text::quote(name)))
        });
        match unfit_type(property) {
            Some(kind) => {
                recorder.fail(&TYPE, draft(format!("is on the type {}", text::quote(kind))))
            }
            None => {
                let is_wide =
                    |key| property[key].as_f64().is_some_and(|n| n.abs() > MAX_SAFE_INTEGER);
                recorder.check(&TYPE, !is_wide("minimum") && !is_wide("maximum"), || {
                    draft("is on an integer whose range passes 53 bits".to_owned())
                        .at_most(Severity::Warning)
                });
            }
        }
        let argument = pointer.rsplit('/').next().unwrap_or_default();
        let is_secret =
            is_sensitive(argument) || is_sensitive(name) || property["format"] == "password";
        recorder.check(&NOT_SENSITIVE, !is_secret, || {
            draft("puts what looks like a secret or personal data in a header".to_owned())
        });
    });
}

fn is_reachable(pointer: &str) -> bool {
    !pointer.is_empty() && pointer.split('/').skip(1).step_by(2).all(|step| step == "properties")
}

/// Null is allowed beside the others, since a null argument just has no header.
fn unfit_type(property: &Value) -> Option<&str> {
    let branches = ["anyOf", "oneOf"].into_iter().filter_map(|key| property[key].as_array());
    let declared = [property].into_iter().chain(branches.flatten()).map(|schema| &schema["type"]);
    declared
        .flat_map(|kind| kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice))
        .filter_map(Value::as_str)
        .find(|kind| matches!(*kind, "number" | "object" | "array"))
}

fn is_sensitive(name: &str) -> bool {
    is_credential_name(name) || PERSONAL_DATA.contains(&words(name).concat().as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lawful_annotations_are_left_alone() {
        assert!(is_reachable("/properties/items/properties/properties"));
        assert!(!is_reachable("/properties/tags/items") && !is_reachable("/$defs/a/properties/b"));
        assert_eq!(unfit_type(&json!({"type": ["string", "null"]})), None);
        assert_eq!(
            unfit_type(&json!({"anyOf": [{"type": "null"}, {"type": "number"}]})),
            Some("number")
        );
        assert!(is_sensitive("X-Api-Key") && !is_sensitive("page_token") && !is_sensitive("key"));
    }
}
