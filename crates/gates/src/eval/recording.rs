//! The models' replies of one run, stored so that it can be run again without them.

use std::collections::BTreeMap;

use mcpassay_agent::ModelClient;
use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_model::{MASK, Redactor};
use serde::{Deserialize, Serialize};

use super::campaign::Series;
use super::verdicts::REPLAY_CURRENT;
use super::{EvalEnvironment, EvalGate};

pub const RECORDING_FORMAT: u64 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recording {
    pub format: u64,
    pub host: String,
    /// What the server was called, which is part of the tools' names under most hosts.
    pub alias: String,
    /// A digest of the system prompt, which holds the servers' instructions.
    pub instructions: String,
    /// By tool, digests of what the models saw of it.
    pub tools: BTreeMap<String, SeenTool>,
    pub models: Vec<RecordedModel>,
    pub judge: Option<RecordedModel>,
    pub cases: Vec<RecordedCase>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeenTool {
    description: String,
    input_schema: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedModel {
    pub name: String,
    pub provider: String,
    pub model: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedCase {
    pub name: String,
    pub model: String,
    /// A digest of what the case tells the models: its prompts, planted text and rubric.
    pub script: String,
    pub trials: Vec<RecordedTrial>,
}

/// The raw replies of one trial.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RecordedTrial {
    pub agent: Vec<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub judge: Vec<Value>,
}

/// The order of an object's members does not count.
pub(super) fn digest(value: impl Into<Value>) -> String {
    let mut value = value.into();
    value.sort_all_objects();
    text::digest(&value.to_string(), 8)
}

impl RecordedModel {
    fn of(model: &mcpassay_agent::Model) -> Self {
        let provider = model.provider.name().to_owned();
        Self { name: model.name.clone(), provider, model: model.id.clone() }
    }
}

impl RecordedTrial {
    fn masked(mut self, redactor: &Redactor) -> Self {
        for reply in self.agent.iter_mut().chain(&mut self.judge) {
            // The Responses API repeats the request in each reply.
            if let Some(members) = reply.as_object_mut() {
                members.retain(|key, _| !matches!(key.as_str(), "tools" | "instructions"));
            }
            redactor.replace_json(reply, &mut |secret| {
                redactor
                    .variable_holding(secret)
                    .map_or_else(|| MASK.to_owned(), ModelClient::stand_in)
            });
        }
        self
    }
}

impl Recording {
    /// With no models or cases yet.
    fn of(environment: &EvalEnvironment) -> Self {
        let seen = |tool: &mcpassay_agent::Tool| {
            let (description, input_schema) =
                (digest(tool.description.as_str()), digest(tool.schema.clone()));
            let label = environment.run.plan.redactor.mask(&environment.label(tool)).into_owned();
            (label, SeenTool { description, input_schema })
        };
        Self {
            format: RECORDING_FORMAT,
            host: environment.profile.name.to_owned(),
            alias: environment
                .run
                .plan
                .redactor
                .mask(&environment.eval_servers[0].name)
                .into_owned(),
            instructions: digest(environment.system.as_str()),
            tools: environment.tools.iter().map(seen).collect(),
            ..Self::default()
        }
    }

    /// The trials that came to a result. None if none did.
    pub(super) fn of_run(
        environment: &EvalEnvironment,
        settings: &EvalGate,
        all: &[Series],
    ) -> Option<Self> {
        let redactor = &environment.run.plan.redactor;
        let case = |series: &Series| {
            let whole = series.reports.iter().filter(|report| report.untested_reason.is_none());
            let takes = whole.map(|report| &report.take).filter(|take| !take.agent.is_empty());
            RecordedCase {
                name: redactor.mask(series.case.name()).into_owned(),
                model: series.model.name.clone(),
                script: series.case.script(),
                trials: takes.map(|take| take.clone().masked(redactor)).collect(),
            }
        };
        let cases: Vec<_> = all.iter().map(case).filter(|case| !case.trials.is_empty()).collect();
        (!cases.is_empty()).then(|| Self {
            models: settings.models.iter().map(RecordedModel::of).collect(),
            judge: settings.judge().map(RecordedModel::of),
            cases,
            ..Self::of(environment)
        })
    }

    pub(super) fn case(&self, name: &str, model: &str) -> Option<&RecordedCase> {
        self.cases.iter().find(|case| case.name == name && case.model == model)
    }

    /// Reports each way in which a model would now be shown something else.
    pub(super) fn check_staleness(&self, environment: &EvalEnvironment, recorder: &CheckRecorder) {
        let now = Self::of(environment);
        let stale = |subject: String, change: &str| {
            let draft = FindingDraft::new(subject, format!("the recording is stale: {change}"));
            let proof = Evidence::observed(format!("since the replies were saved, {change}"));
            recorder.fail(&REPLAY_CURRENT, draft.evidence([proof]));
        };
        recorder.pass(&REPLAY_CURRENT);
        if now.instructions != self.instructions {
            stale("server".to_owned(), "the server's instructions have changed");
        }
        let added = now.tools.keys().filter(|tool| !self.tools.contains_key(*tool));
        for tool in self.tools.keys().chain(added) {
            let change = match (self.tools.get(tool), now.tools.get(tool)) {
                (then, now) if then == now => continue,
                (None, _) => format!("{tool} has been added"),
                (_, None) => format!("{tool} is no longer offered"),
                (Some(then), Some(now)) if then.input_schema == now.input_schema => {
                    format!("the description of {tool} has changed")
                }
                _ => format!("the input schema of {tool} has changed"),
            };
            stale(named("tool", tool), &change);
        }
    }
}
