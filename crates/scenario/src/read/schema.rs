//! The JSON Schemas of scenario files and golden fixtures, for editors.

use mcpassay_config::schema::{fields, list, mapping, one_of, text};
use mcpassay_engine::LOG_LEVELS;
use mcpassay_mock::section::fault_schema;
use mcpassay_model::Revision;
use serde_json::{Map, Value, json};

use super::answers::REFUSALS;
use super::document::{COLLECTION_KEYS, FORMAT, SCENARIO_KEYS};
use super::steps::FORMS;
use crate::Kind;

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

fn to(name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{name}")})
}

fn about(description: &str, mut schema: Value) -> Value {
    if schema.get("$ref").is_some() {
        schema = json!({"allOf": [schema]});
    }
    schema["description"] = description.into();
    schema
}

fn word(description: &str) -> Value {
    json!({"description": description, "type": ["string", "number", "boolean"]})
}

fn one_or_more(description: &str, item: Value) -> Value {
    json!({"description": description, "anyOf": [item, {"type": "array", "items": item}]})
}

fn requiring(keys: &[&str], mut schema: Value) -> Value {
    (schema["type"], schema["required"]) = ("object".into(), keys.into());
    schema
}

/// The members of `all` that have these keys.
fn picked(all: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|key| (*key, all[key].clone())).collect()
}

/// `step`, and `expected` for a bare value or matchers. They refer to each other under `#/definitions`.
pub fn definitions() -> Map<String, Value> {
    let keys = step_keys();
    let forms =
        FORMS.map(|form| requiring(&[form.verb], fields("A step.", picked(&keys, &form.keys()))));
    let expected = json!({"anyOf": [{"not": {"type": "object"}}, matchers()]});
    [("step".to_owned(), json!({"anyOf": forms})), ("expected".to_owned(), expected)]
        .into_iter()
        .collect()
}

fn matchers() -> Value {
    let anything = |description: &str| json!({"description": description});
    let number =
        |description: &str| json!({"description": description, "type": ["number", "string"]});
    let some = |description: &str| json!({"description": description, "type": ["array", "string"], "minItems": 1});
    let mut schema = fields(
        "Matchers, which must all hold, and paths into the value.",
        json!({
            "equals": anything("This very value."),
            "not": about("A value, or one matcher, that must not hold.", to("expected")),
            "contains": anything("A part of a string, or an item of an array."),
            "matches": word("A regular expression, found anywhere in the string."),
            "type": one_or_more("The JSON type.", json!({"anyOf": [{"enum": Kind::NAMED.map(|(name, _)| name)}, {"type": "null"}]})),
            "exists": one_of("Whether the path matches anything.", [true, false]),
            "length": about("The length of a string, an array or an object.", to("expected")),
            "gt": number("More than this."),
            "gte": number("At least this."),
            "lt": number("Less than this."),
            "lte": number("At most this."),
            "one_of": some("Any of these values."),
            "subset": anything("These members or items, among others."),
            "each": about("What is expected of every item.", to("expected")),
            "schema": {"description": "A JSON Schema.", "type": ["object", "string"]},
            "in_order": some("These items in this order, with any others between them."),
            "all_of": list("Several matchers, which may be of one kind.", to("expected")),
        }),
    );
    (schema["type"], schema["minProperties"]) = ("object".into(), 1.into());
    schema["patternProperties"] = json!({"^\\$": to("expected")});
    schema
}

fn step_keys() -> Value {
    let path = json!({"type": "string", "pattern": "^\\$"});
    let paths =
        json!({"type": "object", "propertyNames": path, "additionalProperties": to("expected")});
    let cut = fields(
        "A part of a value.",
        json!({"path": path, "matches": word("Saves the first group of this pattern."), "as": {"const": "number"}}),
    );
    let retry = fields(
        "Limits on trying again.",
        json!({"attempts": word("The most tries."), "within": word("The longest time."), "every": word("The pause. The default is 200ms.")}),
    );
    let snapshot = fields(
        "How the result is stored.",
        json!({
            "name": word("Its name in the snapshot file."),
            "mask": one_or_more("The paths of values that vary.", path.clone()),
            "patterns": one_or_more("Regular expressions for parts of strings that vary.", word("A pattern.")),
            "timestamps": one_of("The default is mask.", ["mask", "keep"]),
            "uuids": one_of("The default is mask.", ["mask", "keep"]),
        }),
    );
    let branch = requiring(
        &["steps"],
        fields("Steps in turn.", json!({"steps": list("Steps.", to("step"))})),
    );
    json!({
        "name": word("What reports call the step."),
        "description": word("For the reader."),
        "skip": word("true, or the reason not to run it."),
        "call": word("The tool to call."),
        "read": word("The URI of the resource to read."),
        "prompt": word("The prompt to get."),
        "request": word("The method of any request or notification."),
        "wait": word("How long to wait, such as 500ms."),
        "subscribe": word("The URI of a resource whose changes are to be heard of."),
        "parallel": list("Branches that run at once.", json!({"anyOf": [to("step"), branch]})),
        "mock": word("A mock of the project file."),
        "with": {"description": "The arguments, or a request's parameters.", "type": ["object", "string", "null"]},
        "task": one_of("Ask for a task, and await its end.", [true, false]),
        "expect": one_or_more("Paths, and what is expected of each.", paths),
        "save": mapping("Values for later steps, by name.", json!({"anyOf": [path, requiring(&["path"], cut)]})),
        "timeout": word("The longest that the step may take."),
        "retry": about("Try again until the step passes.", json!({"anyOf": [word("Attempts, or a duration."), retry]})),
        "snapshot": about("Compare the result with a stored one.", json!({"anyOf": [one_of("With the usual masks.", [true, false]), snapshot]})),
        "answers": answers(),
        "cancel_after": word("Cancel the request after this long."),
        "log_level": one_of("The lowest level of logs to ask for. The default is debug.", LOG_LEVELS),
        "connections": one_of("Whether the branches share the scenario's connection.", ["shared", "separate"]),
        "fault": fault_schema(),
        "clear": one_of("Forget the requests so far.", [true, false]),
    })
}

fn answers() -> Value {
    let action = one_of("What the user does.", ["accept", REFUSALS[0], REFUSALS[1]]);
    let content = json!({"description": "The form's fields.", "type": ["object", "string"]});
    let form =
        fields("An answer.", json!({"accept": content, "action": action, "content": content}));
    let result = json!({"content": true, "role": text("assistant."), "model": text("Its name."), "stopReason": text("Why it stopped.")});
    let root = fields("A root.", json!({"uri": text("A file URI."), "name": text("Its name.")}));
    fields(
        "What the client answers when the server asks.",
        json!({
            "elicitation": one_or_more("One answer for each request.", json!({"anyOf": [action, form]})),
            "sampling": one_or_more("One answer for each request.", json!({"anyOf": [word("The model's words."), requiring(&["content"], fields("A result.", result))]})),
            "roots": one_or_more("The client's roots.", json!({"anyOf": [text("A URI or a path."), requiring(&["uri"], root)]})),
        }),
    )
}

pub fn scenario() -> Value {
    let mut keys = json!({
        "name": word("What reports call it. The default is the file's name."),
        "description": word("For the reader."),
        "tags": one_or_more("For --tag and --skip-tag.", word("A tag.")),
        "skip": word("true, or the reason not to run it."),
        "revisions": one_or_more("The only revisions that it is for.", one_of("A revision.", Revision::KNOWN.map(Revision::as_str))),
        "serial": one_of("Run it alone, whatever --jobs says.", [true, false]),
        "vars": mapping("Values for ${name}.", json!(true)),
        "cases": list("The scenario runs once with each mapping of variables.", json!({"type": "object"})),
        "setup": list("Steps that come first.", to("step")),
        "steps": {"description": "They run in turn, up to the first that fails.", "type": "array", "minItems": 1, "items": to("step")},
        "cleanup": list("Steps that always run at the end.", to("step")),
        "format": {"description": "The version of this file's format.", "const": FORMAT},
        "$schema": text("For editors."),
    });
    let inner = requiring(&["name", "steps"], fields("A scenario.", picked(&keys, &SCENARIO_KEYS)));
    keys["scenarios"] = list("Several scenarios.", inner);
    let top = |required, own: &[&str]| {
        requiring(
            &[required],
            fields("A file.", picked(&keys, &[own, &["format", "$schema"]].concat())),
        )
    };
    json!({
        "$schema": DRAFT,
        "title": "mcpassay scenario",
        "anyOf": [top("steps", &SCENARIO_KEYS), top("scenarios", &COLLECTION_KEYS)],
        "definitions": definitions(),
    })
}

pub fn golden_fixture() -> Value {
    let number = |description: &str| json!({"description": description, "type": "number"});
    let members = json!({"type": "object", "additionalProperties": to("shape")});
    let rules = fields(
        "Rules for one value.",
        json!({
            "type": one_or_more("The JSON type.", json!({"enum": Kind::NAMED.map(|(name, _)| name)})),
            "min": number("The least that a number may be."),
            "max": number("The most that a number may be."),
            "minLength": number("The least length of a string or an array."),
            "maxLength": number("The greatest length of a string or an array."),
            "items": about("The shape of every item.", to("shape")),
        }),
    );
    let expectations = fields(
        "What the result must be like.",
        json!({
            "structure": about("The members of the result's JSON.", to("shape")),
            "content_includes": list("Parts of the result's text or JSON.", word("A part.")),
        }),
    );
    let fixture = fields(
        "One call of a tool.",
        json!({
            "tool": text("The tool to call."),
            "input": mapping("Its arguments.", json!(true)),
            "expectations": expectations,
            "name": text("What reports call it."),
            "description": text("For the reader."),
            "format": {"const": FORMAT},
            "$schema": text("For editors."),
        }),
    );
    json!({
        "$schema": DRAFT,
        "title": "mcpassay golden fixture",
        "anyOf": [to("fixture"), {"type": "array", "items": to("fixture")}],
        "definitions": {"fixture": requiring(&["tool", "expectations"], fixture), "shape": {"anyOf": [rules, members]}},
    })
}
