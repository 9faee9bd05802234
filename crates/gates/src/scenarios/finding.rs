//! A failed step as a finding: each failure under its line of the file, with expected beside actual.

use std::collections::HashSet;
use std::sync::Arc;

use mcpassay_engine::context::GateContext;
use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_engine::shell_word;
use mcpassay_model::Origin;
use mcpassay_scenario::compare::MAX_DIFFERENCES;
use mcpassay_scenario::matchers::{Mismatch, MismatchKind};
use mcpassay_scenario::outcome::{Outcome, Phase, StepOutcome};
use mcpassay_scenario::step::Scenario;
use mcpassay_scenario::view::pointer_in_message;
use mcpassay_wire::List;

use super::acceptance::{Acceptance, Group};
use crate::scenarios::ScenariosGate;

rules! {
    gate: SCENARIOS;
    PASSES: "scenario-passes", Error, ALL, ANY => {
        source: "2026-07-28/server/index",
        expects: "Every step of a scenario or golden fixture gets the reply that its file expects.",
        why: "The file says what the server must do, and those who rely on the server rely on that.",
        repair: "Fix the server, or the expectation if the new behaviour is intended.",
    }
}

const FAILURES_SHOWN: usize = 50;
/// Characters of the file's line that are shown on each side of the marked part.
const CONTEXT: usize = 100;
/// With more scenarios to name than this, a command repeats the whole run.
const MAX_FILTERS: usize = 8;

/// Reports each failed step, and gives the fingerprints of those findings.
pub fn report(
    recorder: &CheckRecorder,
    cx: &GateContext,
    scenario: &Scenario,
    outcome: &Outcome,
    read_only_tools: &HashSet<&str>,
) -> Vec<String> {
    let acceptance = Acceptance::new(&cx.run.plan, scenario);
    let groups = outcome.steps.iter().enumerate().flat_map(|(index, step)| {
        acceptance.groups(&outcome.steps, index).into_iter().map(move |group| (step, group))
    });
    let mut fingerprints = Vec::new();
    for (step, Group { cause, failures, .. }) in groups {
        fingerprints.push(acceptance.fingerprint(&cause));
        let first = failures[0];
        let mut draft =
            FindingDraft::new(named("scenario", &scenario.name), message(step, &failures))
                .cause(cause)
                .located(first.place.location())
                .shown_by(command(cx, scenario, read_only_tools))
                .evidence(failures.into_iter().take(FAILURES_SHOWN).map(evidence))
                .evidence(unrouted(cx));
        if let Some(exchange) = &step.exchange {
            draft = draft.exchange(exchange, pointer_in_message(&first.spot.pointer, exchange));
        }
        recorder.fail(
            &PASSES,
            match help(cx, step) {
                Some(help) => draft.help(help),
                None => draft,
            },
        );
    }
    if outcome.has_passed() {
        recorder.pass(&PASSES);
    }
    fingerprints
}

/// Runs the scenario, after those of its file that may have changed the server for it.
fn command(cx: &GateContext, scenario: &Scenario, read_only_tools: &HashSet<&str>) -> String {
    let (plan, file) = (&cx.run.plan, &scenario.place.file);
    let of_file = || {
        plan.gate::<ScenariosGate>().scenarios.iter().filter(|it| Arc::ptr_eq(&it.place.file, file))
    };
    let earlier = of_file().take_while(|it| !std::ptr::eq(*it, scenario));
    let earlier = earlier.filter(|it| it.skip.is_none() && it.may_write(read_only_tools));
    let needed: Vec<_> = earlier.take(MAX_FILTERS).chain([scenario]).collect();
    let lead = if file.shown.starts_with('-') { "./" } else { "" };
    let whole_file = format!("test {lead}{}", shell_word(&file.shown));
    // With a filter or a tag given, the file may hold scenarios that this run does not know of.
    let knows_all = !plan.invocation.command.contains(" --");
    match needed.len() {
        count if knows_all && (count > MAX_FILTERS || of_file().nth(1).is_none()) => whole_file,
        count if count > MAX_FILTERS => plan.invocation.command.clone(),
        _ => needed.iter().fold(whole_file, |command, it| {
            format!("{command} --filter={}", shell_word(&format!("^{}$", it.name)))
        }),
    }
}

pub fn message(step: &StepOutcome, failures: &[&Mismatch]) -> String {
    let phase = match step.phase {
        Phase::Setup => "in setup, ",
        Phase::Steps => "",
        Phase::Cleanup => "in cleanup, ",
    };
    let attempts = match step.attempts {
        0 | 1 => String::new(),
        attempts => format!(" after {}", text::count(attempts, "attempt")),
    };
    let others = match failures.len() {
        1 => String::new(),
        all => format!(" (and {})", text::count(all - 1, "more failure")),
    };
    let (first, label) = (failures[0], text::shorten(&step.label, 120));
    let failure = match first.nature {
        MismatchKind::Snapshot if first.differences.is_empty() => {
            "its snapshot is missing".to_owned()
        }
        MismatchKind::Snapshot => {
            format!("{} differs from the snapshot", first.differences[0].path)
        }
        _ => first.to_string(),
    };
    format!("{}: {phase}{label}{attempts}: {failure}{others}", first.place)
}

fn evidence(failure: &Mismatch) -> Evidence {
    let (line, covered) = failure.place.line();
    let before = &line[..covered.start];
    let before = match before.char_indices().nth_back(CONTEXT) {
        Some((cut, _)) => format!("{}{}", text::ELLIPSIS, &before[cut..]),
        None => before.to_owned(),
    };
    let mut text = format!("{}\n{} | {before}", failure.place, failure.place.position().0);
    let start = text.len();
    text += &text::shorten(&line[covered.clone()], 2 * CONTEXT);
    let mark = Some([start, text.len()]);
    text += &text::shorten(&line[covered.end..], CONTEXT);

    let mut field = |label: &str, value: &str| {
        text += &format!("\n{label:10}{}", text::one_line(&text::shorten(value, 1000)));
    };
    if !failure.spot.path.is_empty() {
        field("path:", &failure.spot.path);
    }
    field("expected:", &failure.expected);
    field("actual:", &failure.actual);
    failure.hint.iter().for_each(|hint| field("note:", hint));
    if !failure.differences.is_empty() {
        text += "\ndiff (- expected, + actual):";
    }
    for difference in &failure.differences {
        text += &format!("\n{difference}");
    }
    if failure.differences.len() >= MAX_DIFFERENCES {
        text += "\nand perhaps more";
    }
    Evidence { origin: Origin::Observed, at_ms: None, text, mark }
}

/// A mock's missing route is a likely cause of a failure, and the mock is reset before long.
fn unrouted(cx: &GateContext) -> Vec<Evidence> {
    let strays = cx.run.plan.mocks.iter().filter_map(|mock| {
        let requests = mock.requests();
        let stray = requests.iter().rfind(|request| !request.is_routed && !request.is_faulted)?;
        let (name, path) = (mock.name(), text::shorten(stray.path(), 200));
        Some(Evidence::observed(format!(
            "the mock {name} has no route for {} {path}, and answered 404",
            stray.method
        )))
    });
    strays.collect()
}

fn help(cx: &GateContext, step: &StepOutcome) -> Option<String> {
    let has = |nature| step.failures.iter().any(|failure| failure.nature == nature);
    let unlisted = step.used.as_ref().filter(|(list, name)| {
        *list != List::Resources && cx.listings.named(*list).all(|(listed, _)| listed != name)
    });
    if let Some((list, name)) = unlisted.filter(|_| has(MismatchKind::Error)) {
        let near = text::nearest(name, cx.listings.named(*list).map(|(listed, _)| listed));
        let advice = near.map_or("`mcpassay list` shows those that it has.".to_owned(), |near| {
            format!("Did you mean {}?", text::quote(near))
        });
        Some(format!("The server lists no {} {}. {advice}", list.noun(), text::quote(name)))
    } else if has(MismatchKind::Snapshot) {
        Some("If this result is right, run again with --update to store it. If a part of it varies, name that under `mask`.".to_owned())
    } else if has(MismatchKind::Unanswered) {
        Some(
            "Have the server answer every request. If it is only slow, raise the step's `timeout`."
                .to_owned(),
        )
    } else {
        None
    }
}
