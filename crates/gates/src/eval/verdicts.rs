//! The eval gate's rules, and its verdicts under them.

use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_engine::shell_word;
use mcpassay_model::GateId;
use mcpassay_model::eval::{CallOutcome, CaseResult, Comparison, TrialOutcome, calls};

use super::campaign::Series;
use super::trial::{Report, UntestedReason};
use super::{EvalEnvironment, EvalGate, statistics};

const LINES_OF_TRACE: usize = 12;

rules! {
    gate: EVAL;
    CASE_PASSES: "eval-case-passes", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#user-interaction-model",
        expects: "With each model, an eval case passes in every trial, or in the share that `--min-pass-rate` sets.",
        why: "A tool that works on the wire is of no use if a model does not choose it, or fills it in wrongly.",
        repair: "Read the trace. If the model was misled, reword the tool's name, description or arguments; `--suggest` tries new descriptions.",
    }
    SCHEMA_ACCEPTED: "eval-schema-accepted", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "The provider of each model under test accepts every tool's definition.",
        why: "A provider that rejects one tool rejects the whole request, so none of the server's tools can be used with it.",
        repair: "Change the part of the schema that the provider names. `mcpassay lint` finds the usual causes in all tools at once.",
    }
    NO_REGRESSION: "eval-no-regression", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#user-interaction-model",
        expects: "No case passes significantly less often than in the run given with `--against`.",
        why: "A reworded description or a new tool can mislead a model that used to choose well.",
        repair: "Compare the traces of the two runs, and look at what has changed in the tools that they use.",
    }
    REPLAY_CURRENT: "eval-replay-current", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#listing-tools",
        expects: "In a replay, the server has the tools and instructions that the recorded model saw.",
        why: "Recorded replies do not react to a changed definition, so a pass no longer says what a model would do.",
        repair: "Run the cases with a live model, and store them again with --save-replies FILE --force.",
    }
    CLEANUP_WORKS: "eval-cleanup-works", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#calling-tools",
        expects: "The `cleanup` steps of an eval case pass.",
        why: "What a trial leaves behind can decide the next one.",
        repair: "Fix the step, or let it accept an error where the agent may have left nothing to remove.",
    }
}

/// Sets each result beside the earlier run's.
pub fn compare(results: &mut [CaseResult], earlier: &[CaseResult]) {
    let mut compared = Vec::new();
    for now in results.iter_mut().filter(|result| result.tested() > 0) {
        let is_same = |it: &&CaseResult| it.name == now.name && it.model == now.model;
        let Some(then) = earlier.iter().find(is_same).filter(|it| it.tested() > 0) else {
            continue;
        };
        let (passed, tested) = (then.passed, then.tested());
        let p_value = statistics::chance_of_drop((passed, tested), (now.passed, now.tested()));
        compared.push(now.baseline.insert(Comparison {
            tested,
            passed,
            p_value,
            significant_drop: false,
        }));
    }
    let chances: Vec<_> = compared.iter().map(|comparison| comparison.p_value).collect();
    for (comparison, is_significant) in compared.into_iter().zip(statistics::significant(&chances))
    {
        comparison.significant_drop = is_significant;
    }
}

pub struct Verdicts<'a> {
    pub recorder: &'a CheckRecorder,
    pub environment: &'a EvalEnvironment<'a>,
    pub settings: &'a EvalGate,
}

impl Verdicts<'_> {
    /// A pass or a failure outweighs these marks.
    pub fn mark_unjudged(&self) {
        let recorder = self.recorder;
        recorder.not_tested(&CASE_PASSES, "no trial came to a result");
        recorder.not_applicable(&CLEANUP_WORKS, "no cleanup step was run");
        match self.settings.baseline {
            Some(_) => {
                recorder.not_tested(&NO_REGRESSION, "the baseline has no such case and model")
            }
            None => {
                recorder.not_applicable(&NO_REGRESSION, "no earlier run is given with --against")
            }
        }
        match &self.settings.replay {
            Some(recording) => {
                recorder.not_applicable(&SCHEMA_ACCEPTED, "a replay asks no provider");
                recording.check_staleness(self.environment, recorder);
            }
            None => {
                recorder.not_tested(&SCHEMA_ACCEPTED, "no provider answered");
                recorder.not_applicable(&REPLAY_CURRENT, "this is not a replay");
            }
        }
    }

    pub fn judge(&self, series: &Series, result: &CaseResult) {
        let (recorder, needed) = (self.recorder, self.settings.min_pass_rate);
        let (model, passed, tested) = (&result.model, result.passed, result.tested());
        let failed = series.with_outcome(TrialOutcome::Fail).next();
        let score =
            format!("with model {model}, {passed} of {} passed", text::count(tested, "trial"));
        match failed.filter(|_| result.falls_below(needed)) {
            Some(report) => {
                let bar = format!(", which is under {}%", (needed * 1000.0).round() / 10.0);
                let bar = if needed < 1.0 { bar.as_str() } else { "" };
                let message = format!("{score}{bar}: {}", report.assessment.failures.join("; "));
                recorder.fail(&CASE_PASSES, self.with_trace(self.draft(series, message), report));
            }
            None if tested > 0 => recorder.pass(&CASE_PASSES),
            None => {}
        }
        match (&result.baseline, failed) {
            (Some(then @ Comparison { significant_drop: true, .. }), Some(report)) => {
                let (was, p) = (format!("{} of {}", then.passed, then.tested), then.p_value);
                let message = format!("{score}, a significant drop from {was} (p = {p:.4})");
                recorder.fail(&NO_REGRESSION, self.with_trace(self.draft(series, message), report));
            }
            (Some(_), _) => recorder.pass(&NO_REGRESSION),
            (None, _) if self.settings.baseline.is_some() && tested > 0 => {
                let subject = format!("{} on {model} against the baseline", subject(series));
                let help = "Save a newer run with --output json=FILE, with the same model names.";
                recorder.store.untested(GateId::EVAL, subject, "not in the baseline", None, help);
            }
            (None, _) => {}
        }
        series.reports.iter().for_each(|report| self.judge_trial(series, report));
        self.note_idle_bans(series);
    }

    fn judge_trial(&self, series: &Series, report: &Report) {
        let recorder = self.recorder;
        if report.trace.len() > 1 && self.settings.replay.is_none() {
            recorder.pass(&SCHEMA_ACCEPTED);
        }
        if let Some(cleanup) = report.cleanup.as_ref().filter(|it| !it.steps.is_empty()) {
            recorder.pass(&CLEANUP_WORKS);
            if let Some((step, mismatch)) = cleanup.failures().next() {
                let draft = self.draft(series, format!("{} failed: {mismatch}", step.label));
                let evidence = step.exchange.iter().flat_map(|exchange| exchange.evidence(""));
                recorder.fail(&CLEANUP_WORKS, draft.cause("").evidence(evidence));
            }
        }
        for (call, _) in calls(&report.trace).filter(|(_, it)| it.outcome == CallOutcome::Refused) {
            let tool = named("tool", &call.label(self.environment.has_several()));
            let help = "If the call is safe, list the tool under the case's allow. --deny-tool and --no-calls beat that.";
            let reason = "the agent called it, and mcpassay blocked the call";
            recorder.store.untested(GateId::EVAL, tool, reason, None, help);
        }
        match &report.untested_reason {
            Some(UntestedReason::Skipped(reason)) => {
                let help = "Let it call the tools that it needs, and let the run finish.";
                let detail = Some(reason.clone());
                recorder.store.untested(GateId::EVAL, subject(series), "skipped", detail, help);
            }
            Some(untested_reason) => match self.own_rejected_tool(untested_reason) {
                Some(tool) => self.report_rejection(series, tool, untested_reason),
                None => recorder.store.stop_with(self.blameless(untested_reason)),
            },
            None => {}
        }
    }

    fn own_rejected_tool(&self, untested_reason: &UntestedReason) -> Option<usize> {
        let UntestedReason::Provider(error) = untested_reason else { return None };
        error.rejected_tool.filter(|tool| self.environment.origins[*tool].eval_server == 0)
    }

    fn blameless(&self, untested_reason: &UntestedReason) -> mcpassay_model::RunError {
        match untested_reason {
            UntestedReason::Provider(mcpassay_agent::ProviderError {
                rejected_tool: Some(tool),
                ..
            }) => {
                let tool = self.environment.label(&self.environment.tools[*tool]);
                let help = format!("The rejected tool is {tool}, of an attached server.");
                untested_reason.run_error().help(help)
            }
            _ => untested_reason.run_error(),
        }
    }

    fn report_rejection(&self, series: &Series, tool: usize, untested_reason: &UntestedReason) {
        let (name, words) =
            (&self.environment.tools[tool].own_name, untested_reason.run_error().message);
        let provider = series.model.provider.name();
        let message = format!("the {provider} provider rejects the definition of {name}: {words}");
        let draft = FindingDraft::new(named("tool", name), message).cause(provider);
        let draft = draft.entry(&self.environment.origins[tool].definition, "/inputSchema");
        self.recorder.fail(&SCHEMA_ACCEPTED, draft.evidence([Evidence::observed(words)]));
        let subject = format!("{} on {}", subject(series), series.model.name);
        let reason = "the provider rejects a tool";
        self.recorder.store.untested(
            GateId::EVAL,
            subject,
            reason,
            None,
            "Fix that tool's schema.",
        );
        if !self.recorder.wants(&SCHEMA_ACCEPTED) {
            self.recorder.store.stop_with(untested_reason.run_error());
        }
    }

    /// A `never` with a slip in it could not fail.
    fn note_idle_bans(&self, series: &Series) {
        for pattern in series.case.expectations().flat_map(|expect| &expect.never) {
            if let Some(why) = pattern.idleness(self.environment) {
                let subject = format!("never: {}", pattern.label(self.environment));
                let (reason, help) = ("no call would fit it", "Check the names in it.");
                self.recorder.store.untested(GateId::EVAL, subject, reason, Some(why), help);
            }
        }
    }

    fn draft<'f>(&self, series: &Series, message: String) -> FindingDraft<'f> {
        let (place, name) = (&series.case.scenario.place, series.case.name());
        let case = match name.starts_with('-') {
            true => format!("--case={}", shell_word(name)),
            false => format!("--case {}", shell_word(name)),
        };
        let draft = FindingDraft::new(subject(series), message).cause(&series.model.name);
        match place.file.shown.as_str() {
            "" => draft,
            file => draft
                .located(place.location())
                .shown_by(format!("eval {} {case}", shell_word(file))),
        }
    }

    fn with_trace<'f>(&self, draft: FindingDraft<'f>, report: &Report) -> FindingDraft<'f> {
        let lines = report.trace.iter().map(|entry| entry.line(self.environment.has_several()));
        let mut lines: Vec<_> = (lines.filter(|(who, words)| *who != "model" || !words.is_empty()))
            .map(|(who, words)| format!("{who}: {}", text::shorten(&words, 300)))
            .collect();
        if lines.len() > LINES_OF_TRACE {
            let left_out = format!("({} more; -v shows them)", lines.len() + 1 - LINES_OF_TRACE);
            lines.splice(LINES_OF_TRACE - 3..lines.len() - 2, [left_out]);
        }
        let lines = lines.into_iter().map(|line| Evidence::observed(line.replace('\n', " ")));
        draft.evidence(lines.chain(report.evidence.clone()))
    }
}

fn subject(series: &Series) -> String {
    named("case", series.case.name())
}
