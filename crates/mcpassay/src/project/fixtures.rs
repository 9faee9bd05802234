//! The `fixtures` section of the project file. [`Role`] and [`Token`] name most of its keys.

use std::collections::BTreeMap;
use std::time::Duration;

use mcpassay_config::parsers::{Call, HeaderValue, Timeout};
use mcpassay_config::schema::{merged, of, text};
use mcpassay_config::{Parser, ShortOr, from_lookup, keys_of, parser};
use mcpassay_engine::{Fixtures, Role, Token, ToolCall};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct OtherKeys {
    /// The URI of a resource that the change call updates.
    changing_resource: Option<String>,
    /// The URI of a resource that fails when it is read.
    failing_resource: Option<String>,
    /// The name of a prompt that fails when it is fetched.
    failing_prompt: Option<String>,
    /// How long the server waits for input, such as 5s. A run then waits that long too.
    #[serde(with = "Timeout")]
    input_timeout: Option<Duration>,
    /// Further access tokens for a protected server.
    #[serde(with = "Tokens")]
    tokens: BTreeMap<Token, String>,
}

parser!(pub FixturesSection -> Fixtures, merged(roles_schema(), of::<OtherKeys>()), |node, vars| {
    node.fields(&[&Role::ALL.map(Role::key), keys_of::<OtherKeys>()].concat())?;
    let mut calls = BTreeMap::<_, Vec<_>>::new();
    for role in Role::ALL {
        let Some(node) = node.get(role.key()) else { continue };
        let calls = calls.entry(role).or_default();
        for item in if node.is_list() { node.items()? } else { vec![node] } {
            let Call { call, with } = ShortOr::<Call>::read(&item, vars)?;
            calls.push(ToolCall { tool: call, arguments: with });
        }
    }
    let OtherKeys { changing_resource, failing_resource, failing_prompt, input_timeout, tokens } =
        from_lookup(node, vars, &|key| node.get(key))?;
    Ok(Fixtures { calls, changing_resource, failing_resource, failing_prompt, input_timeout, tokens })
});
parser!(Tokens -> BTreeMap<Token, String>, tokens_schema(), |node, vars| {
    let (section, mut tokens) = (node.fields(&Token::ALL.map(Token::key))?, BTreeMap::new());
    for token in Token::ALL {
        let text = section.get(token.key()).map(|node| HeaderValue::read(&node, vars)).transpose()?;
        // `${NAME:-}` leaves a token out where its variable is not set.
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            tokens.insert(token, text.strip_prefix("Bearer ").unwrap_or(&text).to_owned());
        }
    }
    Ok(tokens)
});

fn roles_schema() -> Value {
    let calls = [of::<ShortOr<Call>>(), of::<Vec<ShortOr<Call>>>()];
    let role = |role: Role| {
        let description = format!("Names {}, or a list of them.", role.description());
        (role.key(), json!({"description": description, "anyOf": calls}))
    };
    json!({"type": "object", "properties": Value::from_iter(Role::ALL.map(role))})
}

fn tokens_schema() -> Value {
    let token = |token: Token| (token.key(), text(&format!("Gives {}.", token.description())));
    json!({"type": "object", "properties": Value::from_iter(Token::ALL.map(token))})
}
