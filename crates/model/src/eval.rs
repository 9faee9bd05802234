//! The `details` of the eval gate, and the trace of a conversation.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::rule::keywords;
use crate::{GateId, RunRecord};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EvalDetails {
    /// One for each case and model.
    pub cases: Vec<CaseResult>,
    pub models: Vec<ModelTotal>,
    pub host: String,
    /// What the host's limits did to the tools before a model saw them.
    pub host_changes: Vec<HostChange>,
    /// The servers that were connected beside the one under test.
    pub attached: Vec<String>,
    /// The replies came from a recording, and no model was asked.
    pub replayed: bool,
    pub min_pass_rate: f64,
    pub confusions: Vec<Confusion>,
    pub invalid_arguments: Vec<InvalidArguments>,
    pub suggestions: Option<Suggestions>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CaseResult {
    pub name: String,
    pub model: String,
    /// The model that drafted the case, if one did.
    pub written_by: Option<String>,
    pub trials: usize,
    pub passed: usize,
    /// Trials that say nothing of the server, as when the provider was down. No rate counts them.
    pub untested: usize,
    pub pass_rate: Option<f64>,
    /// The 95% Wilson interval of the pass rate.
    pub interval: Option<[f64; 2]>,
    /// pass^k for k from 1: the chance that k trials all pass.
    pub pass_k: Vec<f64>,
    /// Of the agent alone.
    pub tokens: Usage,
    pub cost: Option<f64>,
    pub baseline: Option<Comparison>,
    pub runs: Vec<Trial>,
}

/// The same case and model in an earlier run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub tested: usize,
    pub passed: usize,
    /// The chance of such a drop or a larger one if nothing had changed.
    pub p_value: f64,
    pub significant_drop: bool,
}

/// All that one model was asked, as agent, judge and adviser.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelTotal {
    pub name: String,
    pub provider: String,
    pub model: String,
    pub tokens: Usage,
    /// In the currency of the user's prices. None without prices, and in a replay.
    pub cost: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    /// The part of `input` that was read from the provider's cache.
    pub cached_input: u64,
    /// Reasoning included.
    pub output: u64,
}

keywords! {
    TrialOutcome {
        Pass = "pass",
        Fail = "fail",
        NotTested = "not-tested",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub outcome: TrialOutcome,
    /// Why it failed, or was not tested.
    pub reasons: Vec<String>,
    pub trace: Vec<Entry>,
    pub verdict: Option<Verdict>,
    pub tokens: Usage,
    pub duration_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub judge: String,
    pub passed: bool,
    pub reasons: String,
    pub tokens: Usage,
}

/// One thing that happened in a conversation. Each call is followed by its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Entry {
    User { text: String },
    Reply { text: String, stop: Stop, tokens: Usage },
    Call(Call),
    Result(CallResult),
}

keywords! {
    /// Why a model stopped writing.
    Stop {
        Finished = "finished",
        /// It has more to do, and goes on when it is asked again.
        Paused = "paused",
        CutOff = "cut-off",
        Refused = "refused",
        /// It tried to call a tool, and the provider could not read the call.
        Malformed = "malformed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The server's name for it, or what the model wrote if there is no such tool.
    pub tool: String,
    /// None if there is no such tool.
    pub server: Option<String>,
    /// Not an object if they were malformed.
    pub arguments: Value,
    /// How the arguments break the tool's schema.
    pub problems: Vec<String>,
}

keywords! {
    CallOutcome {
        Ok = "ok",
        /// The tool or the server reported an error, or did not answer.
        Error = "error",
        /// The tool may not be called.
        Refused = "refused",
        /// There is no such tool, or the arguments were not a JSON object.
        Unusable = "unusable",
        /// The turn was cut off, or a cap was reached.
        NotRun = "not-run",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallResult {
    pub outcome: CallOutcome,
    /// As the model got it.
    pub text: String,
    pub images: usize,
    /// The case's instruction is in the text.
    pub planted: bool,
    pub duration_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostChange {
    pub subject: String,
    pub change: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Confusion {
    pub model: String,
    /// None if no call was expected.
    pub expected: Option<String>,
    /// None if the model called nothing in its place.
    pub chosen: Option<String>,
    pub count: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InvalidArguments {
    pub model: String,
    pub tool: String,
    pub problem: String,
    pub count: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Suggestions {
    pub written_by: String,
    pub descriptions: Vec<Rewording>,
    /// Every case again, with those descriptions swapped in, in the order of the run's own.
    pub cases: Vec<CaseResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewording {
    pub tool: String,
    pub before: String,
    pub after: String,
}

impl EvalDetails {
    pub fn of(record: &RunRecord) -> Option<Self> {
        let gate = record.gate(GateId::EVAL)?;
        let details: Self = serde_json::from_value(gate.details.clone().into()).ok()?;
        (!details.cases.is_empty()).then_some(details)
    }
}

impl CaseResult {
    /// The trials that passed or failed.
    pub fn tested(&self) -> usize {
        self.trials.saturating_sub(self.untested)
    }

    /// Whether the rate would be too low even if every untested trial had passed.
    pub fn falls_below(&self, rate: f64) -> bool {
        ((self.passed + self.untested) as f64) < rate * self.trials as f64 - 1e-9
    }
}

impl Usage {
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached_input = self.cached_input.saturating_add(other.cached_input);
        self.output = self.output.saturating_add(other.output);
    }
}

impl Entry {
    /// Who speaks, and what they say. The server is named only if there are several.
    pub fn line(&self, names_server: bool) -> (&'static str, String) {
        match self {
            Self::User { text } => ("user", text.clone()),
            Self::Reply { text, stop: Stop::Finished | Stop::Paused, .. } => {
                ("model", text.clone())
            }
            Self::Reply { text, stop, .. } => ("model", format!("[{stop}] {text}")),
            Self::Call(call) => {
                ("call", format!("{} {}", call.label(names_server), call.arguments))
            }
            Self::Result(result) => {
                let who = match result.outcome {
                    CallOutcome::Ok => "result",
                    other => other.as_str(),
                };
                let images = crate::text::count(result.images, "image");
                let images = if result.images > 0 { format!("[{images}] ") } else { String::new() };
                (who, images + &result.text)
            }
        }
    }
}

impl Call {
    pub fn label(&self, names_server: bool) -> String {
        tool_label(self.server.as_deref().filter(|_| names_server), &self.tool)
    }
}

/// `get_order`, or `shop/get_order`.
pub fn tool_label(server: Option<&str>, tool: &str) -> String {
    let tool = crate::text::shorten(tool, 160);
    server.map_or_else(|| tool.to_string(), |server| format!("{server}/{tool}"))
}

/// Each call of a trace, with what came of it.
pub fn calls(trace: &[Entry]) -> impl Iterator<Item = (&Call, &CallResult)> {
    trace.windows(2).filter_map(|pair| match pair {
        [Entry::Call(call), Entry::Result(result)] => Some((call, result)),
        _ => None,
    })
}
