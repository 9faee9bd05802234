//! The parsers that more than one section uses.

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use globset::{Glob, GlobMatcher};
use mcpassay_model::text::quote;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::schema::{amount, choice, string};
use super::{FileError, Mapping, Node, Parser, Variables, parser, schema_is, suggest, values};

parser!(pub Text -> String, string(), |node, vars| vars.text(node));
parser!(
    /// Text that may look like a number or a boolean, and is passed on as it is written.
    pub Scalar -> String,
    json!({"type": ["string", "number", "boolean", "null"]}),
    |node, vars| vars.text(node)
);
parser!(
    /// Text in which `${` means nothing.
    pub Name -> String, string(), |node, _| Ok(node.text()?.to_owned())
);
parser!(
    /// The node itself, for a later error to point at.
    pub Unread -> Node, string(), |node, _| Ok(node.clone())
);
parser!(pub Json -> Value, json!({}), |node, vars| vars.json(node));
parser!(pub Arguments -> Value, json!({"type": ["object", "string", "null"]}), |node, vars| {
    Some(vars.json(node)?).filter(Value::is_object).ok_or_else(|| node.expected("a mapping"))
});
parser!(
    /// A path that starts at the file's folder.
    pub FilePath -> PathBuf, string(), |node, vars| Ok(folder_of(node.path()).join(vars.text(node)?))
);
parser!(pub Boolean -> bool, choice([true, false]), |node, vars| {
    vars.text(node)?.to_lowercase().parse().map_err(|_| {
        node.error_showing(format!("{} must be true or false, not {}", node.name(), written(node)))
    })
});
parser!(
    /// A duration above zero, which needs its unit.
    pub Timeout -> Duration, string(), |node, vars| {
        match humantime::parse_duration(&vars.text(node)?) {
            Ok(time) if !time.is_zero() && time <= values::MAX_DURATION => Ok(time),
            Ok(_) => {
                Err(node.error_showing(format!("{} must be above 0 and at most 24h", node.name())))
            }
            Err(_) => Err(node
                .error_showing(format!("{} is not a duration", written(node)))
                .help("write a number with a unit, such as 500ms, 30s or 2m")),
        }
    }
);
parser!(pub Seconds -> Duration, amount(), flag = values::duration);
parser!(pub TimeSpan -> Duration, amount(), flag = values::span);
parser!(pub Ratio -> f64, amount(), flag = values::ratio);
parser!(pub Share -> f64, amount(), flag = values::share);
parser!(pub HttpUrl -> Url, string(), |node, vars| url(node, &vars.text(node)?));
parser!(pub EnvName -> String, string(), |node, _| env_name(node));
parser!(pub HeaderName -> String, string(), |node, _| header_name(node));
parser!(pub HeaderValue -> String, super::schema::of::<Scalar>(), |node, vars| {
    header_value(node, &vars.text(node)?)
});

pub type Headers = Mapping<HeaderName, HeaderValue>;

/// A whole number from `MIN` to `MAX`.
pub struct Whole<T, const MIN: u64, const MAX: u64>(PhantomData<T>);

impl<T: FromStr, const MIN: u64, const MAX: u64> Parser for Whole<T, MIN, MAX> {
    type Value = T;

    fn read(node: &Node, vars: &mut Variables) -> Result<T, FileError> {
        let text = vars.text(node)?;
        let is_in_range = text.parse().is_ok_and(|number: u64| (MIN..=MAX).contains(&number));
        text.parse().ok().filter(|_| is_in_range).ok_or_else(|| {
            node.error(format!("{} must be a whole number from {MIN} to {MAX}", node.name()))
        })
    }
}

impl<T, const MIN: u64, const MAX: u64> JsonSchema for Whole<T, MIN, MAX> {
    schema_is!(json!({"type": ["integer", "string"], "minimum": MIN, "maximum": MAX}));
}

/// A tool and its arguments.
#[derive(Deserialize, JsonSchema)]
pub struct Call {
    /// The tool's name.
    pub call: String,
    /// Its arguments.
    #[serde(default = "no_arguments", with = "Arguments")]
    pub with: Value,
}

fn no_arguments() -> Value {
    json!({})
}

/// The value that goes with the word `text`.
pub fn keyword<'a, T>(
    node: &Node,
    text: &str,
    what: &str,
    choices: impl IntoIterator<Item = (&'a str, T)>,
) -> Result<T, FileError> {
    let (words, mut values): (Vec<_>, Vec<_>) = choices.into_iter().unzip();
    let found = words.iter().position(|word| *word == text).map(|at| values.swap_remove(at));
    found.ok_or_else(|| {
        node.error_showing(format!("unknown {what} {}", written(node))).help(suggest(text, &words))
    })
}

/// Errors quote the file and not the expanded text, since a variable may hold a secret.
fn written(node: &Node) -> String {
    quote(node.scalar().unwrap_or_default())
}

pub fn glob(node: &Node, pattern: &str) -> Result<GlobMatcher, FileError> {
    Glob::new(pattern).map(|glob| glob.compile_matcher()).map_err(|error| {
        node.error_showing(format!("{} is not a valid pattern: {}", written(node), error.kind()))
            .help("* matches any text, ? one character, and {a,b} either word")
    })
}

/// The absolute folder that holds a file.
pub fn folder_of(file: &Path) -> PathBuf {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    file.parent().unwrap_or(&file).to_owned()
}

pub fn url(node: &Node, text: &str) -> Result<Url, FileError> {
    let text = text.trim();
    let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_lowercase());
    match scheme.as_deref() {
        Some("http" | "https") => Url::parse(text).map_err(|problem| {
            node.error(format!("{} is not a valid URL: {problem}", node.name()))
        }),
        Some(scheme @ ("ws" | "wss" | "unix" | "pipe")) => {
            Err(unsupported(node, &format!("a {scheme}:// URL")))
        }
        _ => Err(node
            .error(format!("{} must start with http:// or https://", node.name()))
            .help("an example is http://127.0.0.1:3000/mcp")),
    }
}

pub fn unsupported(node: &Node, transport: &str) -> FileError {
    node.error(format!("{transport} is not supported"))
        .help("mcpassay speaks MCP's standard transports: stdio, Streamable HTTP and HTTP+SSE")
}

pub fn header_name(key: &Node) -> Result<String, FileError> {
    let name = key.text()?;
    http::HeaderName::try_from(name).map(|_| name.to_owned()).map_err(|_| {
        key.error("this is not a valid header name")
            .help("a header name has letters, digits and hyphens, and no space or colon")
    })
}

pub fn header_value(node: &Node, text: &str) -> Result<String, FileError> {
    let text = text.trim();
    http::HeaderValue::try_from(text).map(|_| text.to_owned()).map_err(|_| {
        node.error(format!("the value of {} holds a line break or control code", node.name()))
    })
}

pub fn env_name(key: &Node) -> Result<String, FileError> {
    let name = key.text()?;
    if name.is_empty() || name.contains(['=', '\0']) {
        let error = key.error("this cannot be the name of an environment variable");
        return Err(error.help("give the name as the key, and the value after a colon"));
    }
    Ok(name.to_owned())
}

pub fn working_folder(node: &Node, folder: PathBuf) -> Result<PathBuf, FileError> {
    if folder.is_dir() {
        return Ok(folder.components().collect());
    }
    Err(node.error(format!("there is no folder {}", quote(&folder.to_string_lossy()))))
}
