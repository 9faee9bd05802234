//! The load that the user asked for.

use std::sync::Arc;
use std::time::Duration;

use mcpassay_engine::prelude::*;
use mcpassay_scenario::{Saved, Scenario};
use mcpassay_wire::List;

use super::Threshold;

const DURATION: Duration = Duration::from_secs(10);
const CAPACITY_STEP: Duration = Duration::from_secs(3);
const CONNECTIONS: usize = 10;
/// At a fixed rate. All but the first few are made only when they are needed.
const CONNECTION_CAP: usize = 256;

/// Hears the number of each second as it ends, with a line that describes it.
pub type Watcher = Box<dyn Fn(u64, &str)>;

#[derive(Default)]
pub struct LoadGate {
    /// If there are none, the tools with working arguments and the listing.
    pub operations: Vec<Operation>,
    pub connections: Option<usize>,
    /// With `finds_capacity`, the highest to try.
    pub rate: Option<f64>,
    /// With `finds_capacity`, of each step.
    pub duration: Option<Duration>,
    /// In place of `duration`. All have the same kind of pace.
    pub stages: Vec<Stage>,
    pub warm_up: Duration,
    /// The shortest and the longest pause after each operation.
    pub think_time: Option<(Duration, Duration)>,
    /// Of a stdio server.
    pub processes: Option<usize>,
    pub threads: Option<usize>,
    pub churn: Option<Churn>,
    /// Under churn, the operations in each session.
    pub session_length: Option<u32>,
    pub thresholds: Vec<Threshold>,
    pub finds_capacity: bool,
    pub watcher: Option<Watcher>,
}

/// Moves evenly from the level before to this one.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    pub duration: Duration,
    pub pace: Pace,
}

#[derive(Clone, Copy, Debug)]
pub enum Pace {
    Connections(usize),
    Rate(f64),
}

/// How sessions end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Churn {
    Close,
    Abandon,
    /// Each way in turn.
    Both,
}

#[derive(Clone)]
pub struct Operation {
    /// What reports and thresholds call it.
    pub name: String,
    pub weight: u32,
    pub action: Action,
}

#[derive(Clone)]
pub enum Action {
    /// They are sent in turn, and all have the same method.
    Requests(Arc<[Request]>),
    /// They are run in turn, each time with the next of the `rows` as variables.
    Scenarios { scenarios: Arc<[Scenario]>, rows: Arc<[Saved]> },
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: &'static str,
    /// The name of a tool or a prompt, or a URI.
    pub subject: Option<String>,
    /// A JSON object, in the spelling in which it is sent.
    pub arguments: Option<String>,
    /// The arguments come from a CSV file, so the tool's schema has to tell their types.
    pub is_untyped: bool,
}

impl Request {
    pub fn call(tool: &str, arguments: String) -> Self {
        let (subject, arguments) = (Some(tool.to_owned()), Some(arguments));
        Self { method: "tools/call", subject, arguments, is_untyped: false }
    }

    pub fn list(method: &'static str) -> Self {
        Self { method, subject: None, arguments: None, is_untyped: false }
    }

    pub fn tool(&self) -> Option<&str> {
        self.subject.as_deref().filter(|_| self.method == "tools/call")
    }

    pub(super) fn params(&self) -> Value {
        let Some(subject) = &self.subject else { return Value::Null };
        let key = if self.method == "resources/read" { "uri" } else { "name" };
        let mut params = json!({key: subject});
        if let Some(arguments) = &self.arguments {
            params["arguments"] = serde_json::from_str(arguments).unwrap_or_default();
        }
        params
    }
}

impl Operation {
    /// Named after its tool, prompt or resource, or else its method.
    pub fn of(requests: Vec<Request>) -> Self {
        let name = requests.first().map(|first| first.subject.as_deref().unwrap_or(first.method));
        let name = name.unwrap_or_default().to_owned();
        Self { name, weight: 1, action: Action::Requests(requests.into()) }
    }

    pub fn requests(&self) -> &[Request] {
        match &self.action {
            Action::Requests(requests) => requests,
            Action::Scenarios { .. } => &[],
        }
    }

    pub fn scenarios(&self) -> &[Scenario] {
        match &self.action {
            Action::Requests(_) => &[],
            Action::Scenarios { scenarios, .. } => scenarios,
        }
    }

    /// The tools that it names.
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        let staged = self.scenarios().iter().flat_map(|scenario| scenario.names(List::Tools));
        self.requests().first().and_then(Request::tool).into_iter().chain(staged)
    }

    /// Its own, and after that one for each step of a scenario.
    pub(super) fn rows(&self) -> Vec<Row> {
        let kind = self.requests().first().map_or(Row::SCENARIO, |first| first.method);
        let mut rows = vec![Row { name: self.name.clone(), kind: kind.to_owned() }];
        for step in self.scenarios().iter().flat_map(Scenario::all_steps) {
            let name = Row::of_step(&self.name, &step.label());
            if let Some(request) =
                step.request().filter(|_| rows.iter().all(|row| row.name != name))
            {
                rows.push(Row { name, kind: request.method.clone() });
            }
        }
        rows
    }
}

/// A line of the report, which has its own metrics.
pub(super) struct Row {
    pub name: String,
    pub kind: String,
}

impl Row {
    pub const SCENARIO: &str = "scenario";

    pub fn of_step(scenario: &str, label: &str) -> String {
        format!("{scenario} / {label}")
    }

    /// Whether it counts requests, rather than whole runs of a scenario.
    pub fn is_of_requests(&self) -> bool {
        self.kind != Self::SCENARIO
    }
}

impl Churn {
    pub const WORDS: [(&str, Self); 3] =
        [("close", Self::Close), ("abandon", Self::Abandon), ("both", Self::Both)];
}

impl Pace {
    pub(super) fn level(self) -> f64 {
        match self {
            Self::Connections(connections) => connections as f64,
            Self::Rate(rate) => rate,
        }
    }
}

impl LoadGate {
    /// Whether requests arrive by the clock, rather than as connections come free.
    pub fn has_rate(&self) -> bool {
        self.rate.is_some()
            || self.finds_capacity
            || self.stages.iter().any(|stage| matches!(stage.pace, Pace::Rate(_)))
    }

    pub fn most_connections(&self) -> usize {
        let staged = self.stages.iter().map(|stage| stage.pace.level() as usize);
        match self.has_rate() {
            true => self.connections.unwrap_or(CONNECTION_CAP),
            false => staged.chain(self.connections).max().unwrap_or(CONNECTIONS),
        }
    }

    /// How many connections are made before the clock starts.
    pub(super) fn first_connections(&self) -> usize {
        let is_ramp = !self.has_rate() && !self.stages.is_empty();
        self.connections.unwrap_or(if is_ramp { 0 } else { CONNECTIONS })
    }

    pub(super) fn step_duration(&self) -> Duration {
        self.duration.unwrap_or(if self.finds_capacity { CAPACITY_STEP } else { DURATION })
    }

    /// The user's thresholds, and the default on errors unless one of them replaces it.
    pub(super) fn all_thresholds(&self) -> Vec<Threshold> {
        let is_replaced = self.thresholds.iter().any(Threshold::bounds_all_errors);
        let default = (!is_replaced).then(Threshold::default);
        self.thresholds.iter().cloned().chain(default).collect()
    }

    /// Such as `up to 50 requests a second for 10 s`.
    pub fn describe(&self) -> String {
        let profile = super::Profile::of(self);
        let connections = text::count(self.most_connections(), "connection");
        let rate = mcpassay_model::load::figure(self.rate.unwrap_or(profile.peak()));
        match (self.finds_capacity, self.has_rate()) {
            (true, _) if self.rate.is_none() => {
                format!("ever more requests on up to {connections}, until it is overloaded")
            }
            (true, _) => format!("ever more requests, up to {rate} a second"),
            (_, true) => {
                format!("up to {rate} requests a second for {}", text::duration(profile.end))
            }
            (_, false) => format!("requests on {connections} for {}", text::duration(profile.end)),
        }
    }
}
