//! The `tools`, `prompts` and `resources` sections of the project file.

use mcpassay_config::parsers::{Name, Scalar, glob};
use mcpassay_config::schema::{of, string};
use mcpassay_config::{FileError, Mapping, Node, Parser, parser};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// Which tools may be called, and with what.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Tools {
    /// Tools that may be called though not marked read-only.
    #[serde(with = "Vec::<ToolPattern>")]
    pub allow: Vec<String>,
    /// Tools that are never called. This beats allow.
    #[serde(with = "Vec::<ToolPattern>")]
    pub deny: Vec<String>,
    /// Known good arguments, by tool name: one mapping for each call.
    #[serde(with = "Mapping::<Name, ToolCalls>")]
    pub examples: Vec<(String, Vec<Value>)>,
}

/// How to get prompts.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Prompts {
    /// Known good arguments, by prompt name: one mapping for each use.
    #[serde(with = "Mapping::<Name, PromptUses>")]
    pub examples: Vec<(String, Vec<Value>)>,
}

/// Which resources to read.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Resources {
    /// URIs that can be read.
    #[serde(with = "Vec::<Uri>")]
    pub examples: Vec<String>,
}

/// A prompt's arguments are always strings.
type PromptArguments = Mapping<Name, Scalar>;

parser!(pub(super) ToolPattern -> String, string(), |node, vars| {
    let pattern = vars.text(node)?;
    glob(node, &pattern).map(|_| pattern)
});
parser!(
    ToolCalls -> Vec<Value>,
    json!({"type": "array", "items": {"type": ["object", "string"]}}),
    |node, vars| calls(node, |item| vars.json(item))
);
parser!(PromptUses -> Vec<Value>, of::<Vec<PromptArguments>>(), |node, vars| {
    calls(node, |item| PromptArguments::read(item, vars).map(Value::from_iter))
});
parser!(Uri -> String, string(), |node, vars| {
    Some(vars.text(node)?).filter(|uri| uri.contains(':')).ok_or_else(|| {
        node.error("a resource is named by a URI, and this has no scheme")
            .help("an example is file:///notes/today.md")
    })
});

fn calls(
    list: &Node,
    mut read: impl FnMut(&Node) -> Result<Value, FileError>,
) -> Result<Vec<Value>, FileError> {
    let help = "write a list with one mapping of arguments for each call: [{ id: 412 }]";
    let call = |item: &Node| match read(item)? {
        arguments if arguments.is_object() && !item.is_null() => Ok(arguments),
        _ => Err(item.expected("a mapping").help(help)),
    };
    list.items().map_err(|error| error.help(help))?.iter().map(call).collect()
}
