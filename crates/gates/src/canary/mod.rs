//! The canary gate: the same inputs to two servers, of which the run's own is NEW.

mod comparison;
mod content;
mod inputs;
mod noise;
mod processes;
mod replay;
mod rules;
pub mod section;
mod shared_data;
mod similarity;
mod verdict;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpassay_config::SectionSpec;
use mcpassay_engine::chosen_call::ChosenCall;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::listing::list_all;
use mcpassay_engine::prelude::*;
use mcpassay_engine::{
    Gate, GateFuture, GateSpec, Globs, Phase, Plan, RevisionChoice, Run, Selection,
};
use mcpassay_model::canary::CanaryDetails;
use mcpassay_model::diff::{Change, Class};
use mcpassay_model::{GateId, Limits, Redactor, RunError, ServerSummary};
use mcpassay_scenario::recording::Masker;
use mcpassay_wire::http::Trust;
use mcpassay_wire::oauth::Source;
use mcpassay_wire::{List, Observer, Target, lock};

use self::comparison::Comparison;
use self::verdict::Comparer;
use crate::catalogue;

const MAX_CHANGES: usize = 500;

static RULES: &[&[&Rule]] = &[rules::RULES];

pub struct CanaryGate {
    /// Taken by the run.
    pub old: Mutex<Option<Old>>,
    pub calls: Vec<ChosenCall>,
    pub scenarios: Arc<[mcpassay_scenario::Scenario]>,
    /// The method and params of each request in a recording.
    pub recorded: Vec<(String, Value)>,
    /// Whether the user named no input, so that examples and generated arguments are used.
    pub is_automatic: bool,
    pub min_similarity: f64,
    pub max_slowdown_ms: f64,
}

impl Default for CanaryGate {
    fn default() -> Self {
        Self {
            old: Mutex::default(),
            calls: Vec::new(),
            scenarios: Arc::default(),
            recorded: Vec::new(),
            is_automatic: true,
            min_similarity: 0.85,
            max_slowdown_ms: 500.0,
        }
    }
}

/// How to reach the server that NEW is to replace.
pub struct Old {
    pub target: Target,
    /// Its URL or command, masked.
    pub described: String,
    pub timeout: Duration,
    pub limits: Limits,
    pub trust: Trust,
    pub revisions: RevisionChoice,
    pub redactor: Arc<Redactor>,
    pub calls: mcpassay_engine::CallPlanner,
    pub credentials: Option<Source>,
    pub tracer: Option<Arc<dyn Observer>>,
}

pub static SPEC: GateSpec = GateSpec {
    purpose: "Compares the answers of two servers",
    needs_second_server: true,
    section: Some(SectionSpec::of::<section::CanarySection>("canary")),
    ..GateSpec::new::<CanaryGate>(GateId::CANARY, Phase::Exercise, RULES)
};

impl Gate for CanaryGate {
    fn run<'a>(&'a self, cx: &'a GateContext<'a>) -> GateFuture<'a> {
        Box::pin(run(cx))
    }
}

async fn run(cx: &GateContext<'_>) {
    let Some(old) = lock(&cx.run.plan.gate::<CanaryGate>().old).take() else {
        let reason = "only the newest revision is compared; choose another with --revision";
        return cx.recorder.not_applicable_all(rules::RULES, reason);
    };
    let (secrets, described) = (old.redactor.clone(), old.described.clone());
    let run_error = match old.into_run() {
        Ok(old) => {
            cx.step("connecting to OLD");
            if let Some(detection) = old.detect().await {
                let mut old = GateContext::new(&old, detection.client, true);
                old.listings = list_all(&old, &List::ALL, false).await;
                compare(&old, cx, &described).await;
                old.session.close().await;
            }
            old.stop().await;
            old.store.entries().run_error.take()
        }
        Err(error) => Some(RunError::new(format!("could not make a temporary folder: {error}"))),
    };
    if let Some(mut run_error) = run_error {
        run_error.message.insert_str(0, &format!("OLD ({described}): "));
        secrets.mask_run_error(&mut run_error);
        cx.run.store.stop_with(run_error);
    }
}

impl Old {
    /// No rule checks OLD: it is the measure.
    fn into_run(self) -> std::io::Result<Run> {
        let plan = Plan {
            revisions: self.revisions,
            selection: Selection { only: Some(Globs::default()), ..Selection::default() },
            redactor: self.redactor.clone(),
            calls: self.calls,
            ..Plan::new(crate::GATES)
        };
        let Self { target, timeout, limits, trust, tracer, .. } = self;
        let run = Run::new(target, timeout, limits, trust, plan, tracer, Box::new(|_| ()))?;
        if let Some(source) = self.credentials {
            run.server.authorize_with(source, self.redactor);
        }
        Ok(run)
    }
}

async fn compare(old: &GateContext<'_>, new: &GateContext<'_>, described: &str) {
    let masker = Masker::new(new.run.plan.redactor.clone()).into();
    let comparer = Comparer { new, old_secrets: &old.run.plan.redactor, masker };
    let settings = new.run.plan.gate::<CanaryGate>();
    let surface = compare_surfaces(old, new);
    // `--only` with a passive rule needs the traffic too.
    let sends_inputs =
        rules::RULES.iter().any(|it| it.id != rules::SURFACE.id && new.recorder.wants(it))
            || new.run.plan.selection.only.is_some()
                && catalogue::passive_rules().any(|it| new.recorder.wants(it));
    let compared = match sends_inputs {
        true => Comparison::run(old, new, &comparer).await,
        false => Vec::new(),
    };
    let summary = format!(
        "{}, {} in the surface",
        text::count(compared.len(), "request"),
        text::count(surface.len(), "change")
    );
    let server = old.run.store.entries().server.clone();
    let transport = Some(old.run.server.transport());
    let mut details = json!(CanaryDetails {
        old: ServerSummary { target: described.to_owned(), transport, ..server },
        min_similarity: settings.min_similarity,
        max_slowdown_ms: settings.max_slowdown_ms,
        surface: surface.into_iter().take(MAX_CHANGES).collect(),
        inputs: compared,
    });
    comparer.old_secrets.mask_json(&mut details);
    new.run.store.describe(GateId::CANARY, summary, details);
}

fn compare_surfaces(old: &GateContext, new: &GateContext) -> Vec<Change> {
    let Some((mut before, mut after)) = old.surface().zip(new.surface()) else {
        let reason = "a list did not arrive whole; `mcpassay smoke` shows what is wrong with it";
        new.recorder.not_tested(&rules::SURFACE, reason);
        return Vec::new();
    };
    before.mask(&new.run.plan.redactor);
    after.mask(&old.run.plan.redactor);
    // Each was listed in its newest revision alone, and a newer one in NEW takes nothing away.
    if new.revision >= old.revision {
        after.unknown.push("revisions");
    }
    let changes = mcpassay_engine::surface::compare(&before, &after, new.run.scratch_dir.bounds);
    new.recorder.pass(&rules::SURFACE);
    for change in changes.iter().filter(|change| change.class > Class::Compatible) {
        let example =
            change.example.iter().map(|it| Evidence::observed(format!("for example: {it}")));
        let draft = FindingDraft::new(&change.subject, &change.message)
            .cause(format!("{} {} {}", change.kind, change.path, change.cause))
            .at_most_if(change.class == Class::Risky, Severity::Warning);
        new.recorder.fail(&rules::SURFACE, draft.evidence(example));
    }
    changes
}
