//! The eval gate: a model uses the server as a host would let it, and we judge what happened.

mod assess;
mod campaign;
mod case;
mod diagnosis;
mod environment;
mod executor;
mod matching;
mod profile;
mod recording;
pub mod section;
mod statistics;
mod suggest;
mod trial;
mod verdicts;

use std::sync::{Arc, Mutex};

use mcpassay_agent::{Caps, Model, ModelClient};
use mcpassay_config::SectionSpec;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_engine::{Gate, GateFuture, GateSpec, Phase, profiles};
use mcpassay_model::eval::{CaseResult, EvalDetails, Suggestions, Usage};
use mcpassay_model::{GateId, RunError};
use mcpassay_wire::lock;

use self::campaign::Series;
pub use self::case::{Case, Expect, InjectedInstruction, Order, Pattern, Turn};
pub use self::environment::{Attachment, EvalEnvironment};
pub use self::executor::ToolExecutor;
pub use self::profile::Profile;
pub use self::recording::{RECORDING_FORMAT, RecordedModel, Recording};
use self::trial::UntestedReason;
use self::verdicts::Verdicts;

static RULES: &[&[&Rule]] = &[verdicts::RULES];

pub struct EvalGate {
    pub cases: Vec<Case>,
    pub models: Vec<Model>,
    /// None for the first of `models`.
    pub judge: Option<Model>,
    pub profile: &'static Profile,
    /// What the user calls the server. None to go by its own name.
    pub alias: Option<String>,
    pub attachments: Vec<Attachment>,
    /// None for one, or in a replay for all that were recorded.
    pub trials: Option<usize>,
    pub jobs: usize,
    pub min_pass_rate: f64,
    pub caps: Caps,
    pub baseline: Option<Vec<CaseResult>>,
    pub suggests: bool,
    pub replay: Option<Recording>,
    /// Where the gate leaves the replies, if they are wanted.
    pub recorder: Option<Arc<Mutex<Option<Recording>>>>,
}

impl Default for EvalGate {
    fn default() -> Self {
        Self {
            cases: Vec::new(),
            models: Vec::new(),
            judge: None,
            profile: Default::default(),
            alias: None,
            attachments: Vec::new(),
            trials: None,
            jobs: 4,
            min_pass_rate: 1.0,
            caps: Caps::default(),
            baseline: None,
            suggests: false,
            replay: None,
            recorder: None,
        }
    }
}

impl EvalGate {
    fn judge(&self) -> Option<&Model> {
        self.judge.as_ref().or(self.models.first())
    }

    fn cost(&self, model: &Model, usage: Usage) -> Option<f64> {
        model.prices.filter(|_| self.replay.is_none()).map(|prices| prices.of(usage))
    }
}

pub static SPEC: GateSpec = GateSpec {
    purpose: "Runs the project's eval cases with its models",
    profiles: &[profiles::RELEASE],
    set_up_help: Some(
        "it needs cases under mcp-evals/, and a model under `models` in mcpassay.yaml",
    ),
    section: Some(SectionSpec::of::<section::EvalSettings>("eval")),
    ..GateSpec::new::<EvalGate>(GateId::EVAL, Phase::Exercise, RULES)
};

impl Gate for EvalGate {
    fn run<'a>(&'a self, cx: &'a GateContext<'a>) -> GateFuture<'a> {
        Box::pin(run(cx))
    }
}

async fn run(cx: &GateContext<'_>) {
    let (run, settings) = (cx.run, cx.run.plan.gate::<EvalGate>());
    if !cx.is_first {
        return;
    }
    // Cases are judged once, whatever the server's revisions.
    let recorder = &CheckRecorder { revision: None, ..cx.recorder.clone() };
    if cx.listings.is_incomplete() && cx.tools().is_empty() {
        return run.store.stop_with(RunError::new("the list of tools did not arrive"));
    }
    let mut environment = match EvalEnvironment::of(cx, settings.profile).await {
        Ok(environment) => environment,
        Err(run_error) => return run.store.stop_with(run_error),
    };
    // An interrupted run still cleans up, and reports the trials that it has paid for.
    let _delay = run.plan.interruption.delay();
    let all = campaign::run(&environment, settings, "trial").await;
    let mut cases: Vec<_> = all.iter().map(|series| series.result(settings)).collect();
    verdicts::compare(&mut cases, settings.baseline.as_deref().unwrap_or_default());
    let verdicts = Verdicts { recorder, environment: &environment, settings };
    verdicts.mark_unjudged();
    all.iter().zip(&cases).for_each(|(series, result)| verdicts.judge(series, result));
    if let Some(recorder) = &settings.recorder {
        *lock(recorder) = Recording::of_run(&environment, settings, &all);
    }
    let mut reasons = all.iter().flat_map(|series| &series.reports).map(|it| &it.untested_reason);
    if !run.plan.interruption.is_raised()
        && reasons
            .all(|untested_reason| matches!(untested_reason, Some(UntestedReason::Skipped(_))))
    {
        run.store.stop_with(RunError::new("no eval case was run"));
    }

    let mut details = EvalDetails {
        cases,
        host: settings.profile.name.to_owned(),
        host_changes: environment.changes.clone(),
        attached: settings.attachments.iter().map(|it| it.name.clone()).collect(),
        replayed: settings.replay.is_some(),
        min_pass_rate: settings.min_pass_rate,
        confusions: diagnosis::confusions(&all),
        invalid_arguments: diagnosis::invalid_arguments(&all, &environment),
        ..EvalDetails::default()
    };
    let (again, advice) = try_rewording(&mut environment, settings, &all, &mut details).await;
    details.models = diagnosis::totals(all.iter().chain(&again), advice, settings);
    run.store.describe(GateId::EVAL, summary(&details), json!(details));
    environment.close().await;
    run.plan.mocks.reset();
}

/// The second run and what the advice took. Neither has a say in the gate's outcome.
async fn try_rewording<'a>(
    environment: &mut EvalEnvironment<'_>,
    settings: &'a EvalGate,
    all: &[Series<'_>],
    details: &mut EvalDetails,
) -> (Vec<Series<'a>>, Usage) {
    let Some(adviser) = settings.judge().filter(|_| settings.suggests) else {
        return Default::default();
    };
    let (run, mut line) = (environment.run, ModelClient::live(adviser));
    run.step("asking for better descriptions");
    let proposed = tokio::select! {
        biased;
        () = run.plan.interruption.raised() => return Default::default(),
        proposed = suggest::reword(environment, all, &mut line) => proposed,
    };
    let mut suggestions = Suggestions { written_by: adviser.name.clone(), ..Default::default() };
    match proposed {
        Ok(rewordings) => rewordings.into_iter().for_each(|(tool, rewording)| {
            environment.tools[tool].description.clone_from(&rewording.after);
            suggestions.descriptions.push(rewording);
        }),
        Err(error) => {
            let mut run_error = UntestedReason::Provider(error).run_error();
            run_error.message.insert_str(0, "no descriptions could be suggested: ");
            run.store.stop_with(run_error);
            return (Vec::new(), line.usage);
        }
    }
    // Cases that passed are run too, since a new description can draw calls away from another tool.
    let again = match suggestions.descriptions.is_empty() {
        true => Vec::new(),
        false => campaign::run(environment, settings, "reworded trial").await,
    };
    suggestions.cases = again.iter().map(|series| series.result(settings)).collect();
    details.suggestions = Some(suggestions);
    (again, line.usage)
}

fn summary(details: &EvalDetails) -> String {
    let sum = |count: fn(&CaseResult) -> usize| details.cases.iter().map(count).sum::<usize>();
    let trials = text::count(sum(|case| case.trials), "trial");
    let mut summary = format!("{} of {trials} passed", sum(|case| case.passed));
    if let untested @ 1.. = sum(|case| case.untested) {
        summary += &format!(", {untested} not tested");
    }
    let tokens =
        details.models.iter().map(|model| model.tokens.total()).fold(0, u64::saturating_add);
    match details.replayed {
        true => summary + ", in a replay of recorded model replies",
        false => format!("{summary}, {}", text::count(tokens as usize, "token")),
    }
}
