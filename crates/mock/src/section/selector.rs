//! The requests that a route or a fault is for.

use mcpassay_config::parsers::{HeaderName, Json, Name, Scalar};
use mcpassay_config::schema::string;
use mcpassay_config::{FileError, Mapping, Node, Parser, Variables, from_lookup, parser};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{PathPattern, Selector};

const METHODS: [&str; 15] = [
    "GET",
    "POST",
    "PUT",
    "PATCH",
    "DELETE",
    "HEAD",
    "OPTIONS",
    "QUERY",
    "SEARCH",
    "PROPFIND",
    "PROPPATCH",
    "REPORT",
    "MKCOL",
    "COPY",
    "MOVE",
];

type Pairs = Vec<(String, String)>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct SelectorKeys {
    /// Any method if left out.
    #[serde(with = "Method")]
    method: Option<String>,
    /// A `*` or `{name}` stands for text within a segment, and `**` for any text.
    #[serde(with = "PathAndQuery")]
    path: Option<(PathPattern, Pairs)>,
    /// Parameters that the request must have.
    #[serde(with = "Mapping::<Name, Scalar>")]
    query: Pairs,
    when: Conditions,
}

/// What else the request must have.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Conditions {
    /// Headers, with exactly these values.
    #[serde(with = "Mapping::<HeaderName, Scalar>")]
    headers: Pairs,
    /// A JSON body with at least these members.
    #[serde(with = "Json")]
    json: Option<Value>,
    /// A body with this text in it.
    body_contains: Option<String>,
}

parser!(Method -> String, string(), |node, vars| {
    let method = Some(vars.text(node)?.to_uppercase()).filter(|it| METHODS.contains(&it.as_str()));
    method.ok_or_else(|| node.unknown("method", &METHODS))
});
parser!(PathAndQuery -> (PathPattern, Pairs), string(), |node, vars| {
    let written = vars.text(node)?;
    let (path, query) = written.split_once('?').unwrap_or((&written, ""));
    if !path.starts_with('/') {
        let help = "write /orders/{id}; * stands for part of a segment, and /** for every path";
        return Err(node.error("a path must start with /").help(help));
    }
    let pattern = PathPattern::new(path)
        .map_err(|problem| node.error(format!("this path is not valid: {problem}")))?;
    Ok((pattern, url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()))
});

/// Reads its own keys from a mapping that has others too.
pub(super) fn read(node: &Node, vars: &mut Variables) -> Result<Selector, FileError> {
    let SelectorKeys { method, path, query, when } = from_lookup(node, vars, &|key| node.get(key))?;
    let Conditions { headers, json, body_contains } = when;
    let (path, in_path) = path.unzip();
    let query = [in_path.unwrap_or_default(), query].concat();
    Ok(Selector { method, path, query, headers, json, body_contains })
}
