//! The `load` section of the project file. Its values are read only when a load is to be run.

use std::time::Duration;

use mcpassay_config::parsers::{Arguments, FilePath, Seconds, Text};
use mcpassay_config::schema::{amount, choice, of, string, with};
use mcpassay_config::values::duration;
use mcpassay_config::{FileError, Lazy, Node, Parser, from_node, parser};
use mcpassay_model::text;
use mcpassay_wire::List;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Churn, Threshold};

pub const MAX_CONNECTIONS: usize = 100_000;
pub const MAX_PROCESSES: usize = 256;
pub const MAX_SESSION: usize = 1_000_000_000;
const MAX_RATE: f64 = 100_000_000.0;
const MAX_WEIGHT: usize = 1_000_000;
/// An entry of the mix has exactly one of these.
pub const ACTIONS: [&str; 5] = ["call", "read", "prompt", "list", "scenario"];

/// What `mcpassay load` sends, and what it demands.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LoadSection {
    /// The operations. The default is every tool with working arguments, and the listing.
    #[serde(with = "Vec::<Entry>")]
    pub mix: Vec<(Node, MixEntry)>,
    /// The virtual users. With a rate, the most requests under way at once.
    pub connections: Option<Lazy<Connections>>,
    /// Operations a second, whatever the server's speed.
    pub rate: Option<Lazy<Rate>>,
    /// How long to measure, such as 30s.
    pub duration: Option<Lazy<Seconds>>,
    /// A load that changes, in place of duration.
    #[serde(with = "Stages")]
    pub stages: Option<(Node, Vec<(Node, StageEntry)>)>,
    /// Load before the measuring begins, such as 5s.
    pub warm_up: Option<Lazy<Pause>>,
    /// The pause after each operation, such as 1s or 500ms..2s.
    pub think_time: Option<Lazy<ThinkTime>>,
    /// How many processes of a stdio server share the load.
    pub processes: Option<Lazy<Processes>>,
    /// Keep opening new sessions, and end the old ones this way.
    pub churn: Option<Lazy<ChurnName>>,
    /// Under churn, the operations in each session. The default is 1.
    pub session_length: Option<Lazy<SessionLength>>,
    /// Such as p95<200ms, errors<1%, rps>500 or NAME:p99<1s.
    pub thresholds: Option<Lazy<Vec<Bound>>>,
}

/// One kind of operation.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct MixEntry {
    /// A tool to call. It need not be marked read-only.
    pub call: Option<Lazy<Text>>,
    /// The URI of a resource to read.
    pub read: Option<Lazy<Text>>,
    /// A prompt to get.
    pub prompt: Option<Lazy<Text>>,
    /// A list whose first page is asked for.
    pub list: Option<Lazy<ListName>>,
    /// A scenario file, or a folder of them, to run whole.
    pub scenario: Option<Lazy<FilePath>>,
    /// The arguments. ${column} is a value from the row.
    pub with: Option<Lazy<Arguments>>,
    /// A CSV or JSON Lines file, whose rows are used in turn.
    pub rows: Option<Lazy<FilePath>>,
    /// Its share of the operations, beside the others' weights. The default is 1.
    pub weight: Option<Lazy<Weight>>,
    /// What reports and thresholds call it.
    pub name: Option<Lazy<Text>>,
}

/// Moves evenly from the level before to this one.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct StageEntry {
    /// How long that takes, such as 30s.
    pub duration: Option<Lazy<Pause>>,
    /// The connections in use at its end.
    pub connections: Option<Lazy<StageConnections>>,
    /// The operations a second at its end.
    pub rate: Option<Lazy<StageRate>>,
}

parser!(Entry -> (Node, MixEntry), with(of::<MixEntry>(), just_one_of(&ACTIONS)), |node, vars| {
    Ok((node.clone(), from_node(node, vars)?))
});
parser!(Stages -> (Node, Vec<(Node, StageEntry)>), stages_schema(), |node, vars| {
    let stages = node.items()?.into_iter().map(|item| Ok((item.clone(), from_node(&item, vars)?)));
    Ok((node.clone(), stages.collect::<Result<_, FileError>>()?))
});
parser!(pub Bound -> (Node, Threshold), string(), |node, vars| {
    Ok((node.clone(), vars.parse(node, str::parse)?))
});
parser!(pub ListName -> List, choice(List::ALL.map(list_word)), |node, vars| {
    let word = vars.text(node)?;
    let list = List::ALL.into_iter().find(|it| [list_word(*it), it.method()].contains(&&*word));
    list.ok_or_else(|| node.unknown("list", &List::ALL.map(list_word)))
});
parser!(pub Connections -> usize, amount(), flag = |it| whole(it, 1, MAX_CONNECTIONS));
parser!(pub StageConnections -> usize, amount(), flag = |it| whole(it, 0, MAX_CONNECTIONS));
parser!(pub Processes -> usize, amount(), flag = |it| whole(it, 1, MAX_PROCESSES));
parser!(pub SessionLength -> usize, amount(), flag = |it| whole(it, 1, MAX_SESSION));
parser!(pub Weight -> usize, amount(), flag = |it| whole(it, 1, MAX_WEIGHT));
parser!(pub Rate -> f64, amount(), flag = rate);
parser!(pub StageRate -> f64, amount(), flag = |it| if it == "0" { Ok(0.0) } else { rate(it) });
parser!(pub Pause -> Duration, amount(), flag = pause);
parser!(pub ThinkTime -> (Duration, Duration), amount(), flag = think_time);
parser!(pub ChurnName -> Churn, choice(Churn::WORDS.map(|(word, _)| word)), flag = churn);

fn just_one_of(keys: &[&str]) -> Value {
    json!({"oneOf": Value::from_iter(keys.iter().map(|key| json!({"required": [key]})))})
}

fn stages_schema() -> Value {
    let stage = with(of::<StageEntry>(), just_one_of(&["connections", "rate"]));
    json!({"type": "array", "items": with(stage, json!({"required": ["duration"]}))})
}

/// How the project file names a list.
pub fn list_word(list: List) -> &'static str {
    if list == List::Templates { "resource_templates" } else { list.member() }
}

pub fn whole(text: &str, least: usize, most: usize) -> Result<usize, String> {
    let number = text.parse().ok().filter(|number| (least..=most).contains(number));
    number
        .ok_or_else(|| format!("expected a whole number from {least} to {}", text::thousands(most)))
}

pub fn rate(text: &str) -> Result<f64, String> {
    let rate = text.strip_suffix("/s").unwrap_or(text).parse().ok();
    rate.filter(|rate| (0.001..=MAX_RATE).contains(rate))
        .ok_or_else(|| "expected a number a second, from 0.001 to 100,000,000".to_owned())
}

/// A duration that may be zero.
pub fn pause(text: &str) -> Result<Duration, String> {
    if ["0", "0s", "0ms"].contains(&text) { Ok(Duration::ZERO) } else { duration(text) }
}

pub fn think_time(text: &str) -> Result<(Duration, Duration), String> {
    let (least, most) = text.split_once("..").unwrap_or((text, text));
    let range = pause(least.trim()).ok().zip(pause(most.trim()).ok());
    range
        .filter(|(least, most)| least <= most)
        .ok_or_else(|| "expected a duration such as 1s, or a range such as 500ms..2s".to_owned())
}

pub fn churn(text: &str) -> Result<Churn, String> {
    let found = Churn::WORDS.iter().find(|(word, _)| *word == text);
    found.map(|(_, churn)| *churn).ok_or_else(|| "expected close, abandon or both".to_owned())
}
