//! The `fixtures` section of the project file.

use mcpassay_gates::{Role, Token, ToolCall};
use serde_json::{Map, Value, json};

use super::entry;
use super::schema::{fields, text};
use super::sections::Loading;
use crate::files::{FileError, Node, Variables};

const NAMES: [(&str, &str); 3] = [
    ("changing_resource", "The URI of a resource that the change call updates."),
    ("failing_resource", "The URI of a resource that fails when it is read."),
    ("failing_prompt", "The name of a prompt that fails when it is fetched."),
];

const TIMEOUT: &str = "input_timeout";

pub(super) fn read(
    Loading { project, vars, .. }: &mut Loading,
    node: &Node,
) -> Result<(), FileError> {
    let keys: Vec<_> = Role::ALL
        .map(Role::key)
        .into_iter()
        .chain(NAMES.map(|(key, _)| key))
        .chain([TIMEOUT])
        .chain(["tokens"])
        .collect();
    let (section, fixtures) = (node.fields(&keys)?, &mut project.fixtures);
    for (role, node) in
        Role::ALL.into_iter().filter_map(|role| Some((role, section.get(role.key())?)))
    {
        let items = if node.is_list() { node.items()? } else { vec![node] };
        fixtures
            .calls
            .insert(role, items.iter().map(|item| call(item, vars)).collect::<Result<_, _>>()?);
    }
    let slots = [
        &mut fixtures.changing_resource,
        &mut fixtures.failing_resource,
        &mut fixtures.failing_prompt,
    ];
    for ((key, _), slot) in NAMES.into_iter().zip(slots) {
        *slot = section.get(key).map(|node| vars.text(&node)).transpose()?;
    }
    if let Some(node) = section.get(TIMEOUT) {
        fixtures.input_timeout = Some(super::servers::duration(&node, &vars.text(&node)?)?);
    }
    let tokens =
        section.get("tokens").map(|node| node.fields(&Token::ALL.map(Token::key))).transpose()?;
    for (token, node) in
        Token::ALL.into_iter().filter_map(|token| Some((token, tokens.as_ref()?.get(token.key())?)))
    {
        let text = entry::header_value(&node, &vars.text(&node)?)?;
        // `${NAME:-}` leaves a token out where its variable is not set.
        if !text.is_empty() {
            fixtures.tokens.insert(token, text.strip_prefix("Bearer ").unwrap_or(&text).to_owned());
        }
    }
    Ok(())
}

/// A tool's name alone, or `{ call: NAME, with: ARGUMENTS }`.
pub(super) fn call(node: &Node, vars: &mut Variables) -> Result<ToolCall, FileError> {
    if node.scalar().is_some() {
        return Ok(ToolCall { tool: vars.text(node)?, arguments: json!({}) });
    }
    let fields = node.fields(&["call", "with"])?;
    let arguments = match fields.get("with") {
        Some(with) => Some(vars.json(&with)?)
            .filter(Value::is_object)
            .ok_or_else(|| with.expected("a mapping"))?,
        None => json!({}),
    };
    Ok(ToolCall { tool: vars.text(&fields.require("call")?)?, arguments })
}

pub(super) fn schema() -> Value {
    let mut call = fields(
        "One call.",
        json!({"call": text("The tool's name."), "with": {"description": "Its arguments.", "type": "object"}}),
    );
    call["required"] = json!(["call"]);
    let one = json!({"anyOf": [text("The name of a tool that needs no arguments."), call]});
    let calls = Role::ALL.map(|role| {
        let description = format!("Names {}, or a list of them.", role.description());
        (
            role.key().to_owned(),
            json!({"description": description, "anyOf": [one, {"type": "array", "items": one}]}),
        )
    });
    let names = NAMES.map(|(key, description)| (key.to_owned(), text(description)));
    let timeout =
        text("How long the server waits for input, such as 5s. A run then waits that long too.");
    let tokens = Token::ALL
        .map(|token| (token.key().to_owned(), text(&format!("Gives {}.", token.description()))));
    let tokens =
        fields("Further access tokens for a protected server.", Map::from_iter(tokens).into());
    fields(
        "What lets more conformance rules be tested.",
        calls
            .into_iter()
            .chain(names)
            .chain([(TIMEOUT.to_owned(), timeout)])
            .chain([("tokens".to_owned(), tokens)])
            .collect::<Map<_, _>>()
            .into(),
    )
}
