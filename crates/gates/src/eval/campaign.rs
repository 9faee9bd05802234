//! Running every trial of every case on every model, a few at a time.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use futures_util::StreamExt;
use mcpassay_agent::Model;
use mcpassay_engine::prelude::*;
use mcpassay_model::eval::{CaseResult, Entry, TrialOutcome, Usage};
use mcpassay_model::{RunError, Transport};
use tokio::sync::RwLock;

use super::recording::RecordedTrial;
use super::trial::{Attempt, Report, UntestedReason, interrupted};
use super::{Case, EvalEnvironment, EvalGate, statistics};

/// After this many failures in a row, a provider is left alone.
const MAX_PROVIDER_FAILURES: usize = 3;
/// Once a run's traces hold this much, further results are kept only in part.
const MAX_TRACES_BYTES: usize = 128 << 20;
const KEPT_OF_A_RESULT: usize = 1000;

/// One case on one model.
pub struct Series<'a> {
    pub case: &'a Case,
    pub model: &'a Model,
    pub reports: Vec<Report>,
}

struct Campaign<'a> {
    environment: &'a EvalEnvironment<'a>,
    settings: &'a EvalGate,
    /// By model, how many trials in a row have been lost, and the last cause.
    outages: RefCell<HashMap<&'a str, (usize, UntestedReason)>>,
    /// Held alone by a serial case.
    floor: RwLock<()>,
    trace_size: Cell<usize>,
}

/// `purpose` starts each line of progress.
pub async fn run<'a>(
    environment: &EvalEnvironment<'_>,
    settings: &'a EvalGate,
    purpose: &str,
) -> Vec<Series<'a>> {
    let (outages, floor, trace_size) = Default::default();
    let campaign = &Campaign { environment, settings, outages, floor, trace_size };
    let mut series = Vec::new();
    let mut jobs = Vec::new();
    for case in &settings.cases {
        for model in &settings.models {
            let takes = campaign.takes(case, model).into_iter();
            jobs.extend(takes.map(|take| (series.len(), case, model, take)));
            series.push(Series { case, model, reports: Vec::new() });
        }
    }
    let total = jobs.len();
    let trials = jobs.into_iter().enumerate().map(async |(number, (place, case, model, take))| {
        let step = format!("{purpose} {}/{total}: {} on {}", number + 1, case.name(), model.name);
        let report = match take {
            Ok(recorded) => {
                campaign.trial(Attempt { environment, case, model, recorded }, &step).await
            }
            Err(untested_reason) => Report::untested(untested_reason),
        };
        (number, place, report)
    });
    let trials = futures_util::stream::iter(trials).buffer_unordered(settings.jobs);
    let mut reports: Vec<_> = trials.collect().await;
    reports.sort_by_key(|(number, ..)| *number);
    reports.into_iter().for_each(|(_, place, report)| series[place].reports.push(report));
    series
}

impl<'a> Campaign<'a> {
    /// For each trial, its recorded replies if this is a replay, or why it cannot be run.
    fn takes(
        &self,
        case: &Case,
        model: &Model,
    ) -> Vec<Result<Option<&'a RecordedTrial>, UntestedReason>> {
        let trials = self.settings.trials;
        let revision = self.environment.eval_servers[0].revision;
        if let Some(reason) =
            self.environment.scenario_context(0).reason_to_skip(&case.scenario, revision)
        {
            return vec![Err(UntestedReason::Skipped(reason)); trials.unwrap_or(1)];
        }
        let Some(recording) = &self.settings.replay else {
            return vec![Ok(None); trials.unwrap_or(1)];
        };
        let name = self.environment.run.plan.redactor.mask(case.name());
        let lack = match recording.case(&name, &model.name).filter(|it| !it.trials.is_empty()) {
            Some(recorded) if recorded.script == case.script() => {
                let takes = recorded.trials.iter().take(trials.unwrap_or(usize::MAX));
                return takes.map(|take| Ok(Some(take))).collect();
            }
            Some(_) => "is stale: its prompt, planted text or rubric has changed",
            None => "is missing",
        };
        let message = format!("the recording of {} on {} {lack}", text::quote(&name), model.name);
        let help = "Record the cases again with --save-replies FILE --force.";
        vec![Err(UntestedReason::RunError(RunError::new(message).help(help)))]
    }

    async fn trial(&self, attempt: Attempt<'a>, step: &str) -> Report {
        let (run, case, model) = (self.environment.run, attempt.case, attempt.model.name.as_str());
        // Over HTTP all trials share one server, where one's steps would see another's doings.
        let shares_state = || {
            run.server.transport() != Transport::Stdio && case.scenario.all_steps().next().is_some()
        };
        let has_sequences =
            || run.plan.mocks.iter().flat_map(|mock| mock.routes()).any(|it| it.replies.len() > 1);
        let is_alone = case.is_serial.unwrap_or_else(|| shares_state() || has_sequences());
        let _floor = match is_alone {
            true => (None, Some(self.floor.write().await)),
            false => (Some(self.floor.read().await), None),
        };
        if run.plan.interruption.is_raised() {
            return Report::untested(interrupted());
        }
        let judge = self.settings.judge().filter(|_| case.rubric.is_some());
        let judge = judge.map(|judge| judge.name.as_str());
        if let Some(untested_reason) = self.outage(model).or_else(|| self.outage(judge?)) {
            return Report::untested(untested_reason);
        }
        run.step(step);
        let reset_mocks = || is_alone.then(|| run.plan.mocks.reset());
        reset_mocks();
        let mut report = attempt.run().await;
        reset_mocks();
        if attempt.recorded.is_none() {
            self.note_outage(model, judge, report.untested_reason.as_ref());
        }
        self.bound(&mut report);
        report
    }

    fn outage(&self, model: &str) -> Option<UntestedReason> {
        let outages = self.outages.borrow();
        let (_, untested_reason) = outages.get(model).filter(|it| it.0 >= MAX_PROVIDER_FAILURES)?;
        Some(untested_reason.clone())
    }

    fn note_outage(
        &self,
        model: &'a str,
        judge: Option<&'a str>,
        untested_reason: Option<&UntestedReason>,
    ) {
        let mut outages = self.outages.borrow_mut();
        let (model, error, untested_reason) = match (untested_reason, judge) {
            (Some(untested_reason @ UntestedReason::Provider(error)), _) => {
                (model, error, untested_reason)
            }
            (Some(untested_reason @ UntestedReason::Judge(error)), Some(judge))
                if error.is_lasting =>
            {
                (judge, error, untested_reason)
            }
            _ => return drop(outages.remove(model)),
        };
        let earlier = outages.get(model).map_or(0, |(count, _)| *count);
        let count = if error.is_lasting { MAX_PROVIDER_FAILURES } else { earlier + 1 };
        outages.insert(model, (count, untested_reason.clone()));
    }

    fn bound(&self, report: &mut Report) {
        for entry in &mut report.trace {
            let Entry::Result(result) = entry else { continue };
            self.trace_size.set(self.trace_size.get().saturating_add(result.text.len()));
            if self.trace_size.get() > MAX_TRACES_BYTES {
                result.text = text::shorten(&result.text, KEPT_OF_A_RESULT).into_owned();
            }
        }
    }
}

impl Series<'_> {
    pub fn with_outcome(&self, outcome: TrialOutcome) -> impl Iterator<Item = &Report> {
        self.reports.iter().filter(move |report| report.outcome() == outcome)
    }

    pub fn result(&self, settings: &EvalGate) -> CaseResult {
        let passed = self.with_outcome(TrialOutcome::Pass).count();
        let tested = passed + self.with_outcome(TrialOutcome::Fail).count();
        let mut tokens = Usage::default();
        self.reports.iter().for_each(|report| tokens += report.usage);
        CaseResult {
            name: self.case.name().to_owned(),
            model: self.model.name.clone(),
            written_by: self.case.written_by.clone(),
            trials: self.reports.len(),
            passed,
            untested: self.reports.len() - tested,
            pass_rate: (tested > 0).then(|| passed as f64 / tested as f64),
            interval: (tested > 0).then(|| statistics::interval(passed, tested)),
            pass_k: statistics::pass_k(passed, tested),
            tokens,
            cost: settings.cost(self.model, tokens),
            baseline: None,
            runs: self.reports.iter().map(Report::for_record).collect(),
        }
    }
}
