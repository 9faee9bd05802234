//! What the run record says of the fuzzing: findings, verdicts, gaps and metrics.

use mcpassay_engine::context::Tool;
use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_model::{GateId, RunError};
use serde_json::Map;

use super::connection::{FuzzConnection, ServerUnreachable};
use super::slowness::UNDECIDED;
use super::target::{FuzzTarget, Shortfall};
use super::{
    INTEGERS_EXACT, INVALID_REJECTED, NO_CRASH, NO_HANG, NO_INTERNAL_ERROR, OUTPUT_CONFORMS, RULES,
    TEXT_INTACT, finding,
};

const MORE: &str = "Raise --cases or --duration.";

/// Says why nothing could be tested, or why the rest could not.
pub fn conclude(link: &FuzzConnection, targets: &[FuzzTarget], gone: Option<&ServerUnreachable>) {
    let (cx, store) = (link.cx, &link.cx.run.store);
    if let Some(ServerUnreachable(run_error)) = gone {
        let message = format!("the server could not be reached again: {}", run_error.message);
        let run_error = RunError { message, ..run_error.clone() };
        let help = "Start it again. Give its command after the URL, as in `URL -- COMMAND`, and mcpassay restarts it by itself.";
        return store.stop_with(if link.can_restart() { run_error } else { run_error.help(help) });
    }
    let was_tested =
        |target: &FuzzTarget| target.answering.get().is_some() || !target.found.is_empty();
    if targets.iter().any(was_tested) {
        return;
    }
    let tools = cx.tools();
    let (reason, help) = match tools
        .iter()
        .map(|tool| tool.skip_reason.as_ref())
        .collect::<Option<Vec<_>>>()
        .as_deref()
    {
        Some([]) => (
            "the server lists no tools".to_owned(),
            "Fuzzing is for tools; `mcpassay check` tests the rest.",
        ),
        Some([skip_reason, ..]) => {
            (format!("no tool may be called ({})", skip_reason.reason), skip_reason.help)
        }
        None => {
            ("no tool answered a generated call".to_owned(), "See what was not tested, and why.")
        }
    };
    cx.recorder.not_tested_all(RULES, &reason);
    if cx.run.plan.needs_only_tools() {
        store.stop_with(RunError::new(format!("nothing to fuzz: {reason}")).help(help));
    }
}

pub fn publish<'t>(
    link: &FuzzConnection,
    targets: &[FuzzTarget],
    unreached: impl Iterator<Item = &'t Tool<'t>>,
    is_gone: bool,
) {
    let (recorder, store) = (&link.cx.recorder, &link.cx.run.store);
    let more = if is_gone { "Fix the errors above, and run again." } else { MORE };
    for tool in unreached {
        store.untested(
            GateId::FUZZ,
            named("tool", tool.name),
            "fuzzing ended before its turn",
            None,
            more,
        );
    }
    for target in targets {
        target.found.iter().for_each(|found| finding::report(recorder, target, found));
        passes(target).for_each(|rule| recorder.pass(rule));
        if let Some((reason, detail, help)) = gap(target, more) {
            store.untested(GateId::FUZZ, named("tool", target.tool.name), reason, detail, help);
        }
    }
    if targets.iter().any(|target| target.counts.cases > 0) {
        explain_the_rest(recorder, targets);
    }
    describe(link, targets);
}

fn passes<'s>(target: &'s FuzzTarget) -> impl Iterator<Item = &'static Rule> + 's {
    let counts = target.counts;
    let survived = [&NO_CRASH, &NO_HANG, &NO_INTERNAL_ERROR];
    let survived = survived.into_iter().filter(move |_| counts.accepted + counts.refused > 0);
    // A rejection shows nothing unless the tool accepts something.
    let refuses = (counts.worked > 0 && counts.rightly_rejected > 0).then_some(&INVALID_REJECTED);
    survived.chain(refuses).chain(target.exercised.iter().copied())
}

fn gap(
    target: &FuzzTarget,
    more: &'static str,
) -> Option<(&'static str, Option<String>, &'static str)> {
    match &target.shortfall {
        Some(Shortfall { reason, detail, help }) => Some((reason, detail.clone(), help)),
        None if !target.put_off.is_empty() => Some((UNDECIDED, None, more)),
        None if target.counts.worked == 0 && target.counts.refused > 0 => Some((
            "barely tested: it rejected every valid case",
            target.first_rejection.clone(),
            "Put arguments that work under tools.examples in mcpassay.yaml, and fuzzing starts from them.",
        )),
        None if target.is_walking && !target.is_done => {
            let detail = format!("it got {}", text::count(target.counts.cases, "case"));
            Some(("fuzzing ended before its systematic cases did", Some(detail), more))
        }
        None => None,
    }
}

/// A pass or a failure outweighs these.
fn explain_the_rest(recorder: &CheckRecorder, targets: &[FuzzTarget]) {
    let example = "put arguments that work under tools.examples";
    for rule in [&NO_CRASH, &NO_HANG, &NO_INTERNAL_ERROR] {
        recorder.not_tested(rule, "no tool answered a generated call");
    }
    if targets.iter().any(|target| target.output.is_some()) {
        recorder.not_tested(
            &OUTPUT_CONFORMS,
            &format!("no tool with an outputSchema gave a result; {example}"),
        );
    } else {
        recorder.not_applicable(&OUTPUT_CONFORMS, "no fuzzed tool has an outputSchema");
    }
    if targets.iter().all(|target| target.counts.valid == target.counts.cases) {
        recorder.not_applicable(&INVALID_REJECTED, "no case broke a tool's inputSchema");
    } else {
        recorder.not_tested(
            &INVALID_REJECTED,
            &format!("no tool both accepted and rejected a case; {example}"),
        );
    }
    recorder.not_applicable(&INTEGERS_EXACT, "no tool repeated a 64-bit integer in its reply");
    recorder.not_applicable(&TEXT_INTACT, "no tool repeated text outside ASCII in its reply");
}

fn describe(link: &FuzzConnection, targets: &[FuzzTarget]) {
    let cases: usize = targets.iter().map(|target| target.counts.cases).sum();
    let rate = (cases as f64 / link.clock.elapsed().as_secs_f64().max(0.001) * 10.0).round() / 10.0;
    let counts = |target: &FuzzTarget| (target.tool.name.to_owned(), json!(target.counts));
    let tools: Map<_, _> = targets.iter().map(counts).collect();
    let summary = format!(
        "{} on {}, {} a second",
        text::count(cases, "case"),
        text::count(tools.len(), "tool"),
        text::thousands(rate.round() as usize)
    );
    let details = json!({"cases": cases, "cases_per_second": rate, "restarts": link.restarts, "tools": tools});
    link.cx.run.store.describe(GateId::FUZZ, summary, details);
}
