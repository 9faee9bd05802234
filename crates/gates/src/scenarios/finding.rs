//! A failed step as a finding: each failure under its line of the file, with expected beside actual.

use std::path::Path;

use mcpassay_model::{Origin, fingerprint};
use mcpassay_wire::List;

use super::compare::MOST_DIFFERENCES;
use super::matchers::{Mismatch, Nature};
use super::outcome::{Outcome, Phase, StepOutcome};
use super::step::Scenario;
use super::view::pointer_in_message;
use crate::fault::named;
use crate::prelude::*;
use crate::shell_word;
use crate::visit::Visit;

rules! {
    gate: Scenarios;
    PASSES: "scenario-passes", Error, ALL, ANY => {
        source: "2026-07-28/server/index",
        expects: "Every step of a scenario or golden fixture gets the reply that its file expects.",
        why: "The file says what the server must do, and those who rely on the server rely on that.",
        repair: "Mend the server, or the expectation if the new behaviour is meant.",
    }
}

const FAILURES_SHOWN: usize = 50;
/// Characters of the file's line that are shown on each side of the marked part.
const CONTEXT: usize = 100;

/// Reports each failed step, and gives the fingerprints of those findings.
pub fn report(sheet: &Sheet, visit: &Visit, scenario: &Scenario, outcome: &Outcome) -> Vec<String> {
    let (subject, file) = (named("scenario", &scenario.name), &scenario.place.file.shown);
    let failed = outcome.steps.iter().enumerate().filter(|(_, step)| !step.failures.is_empty());
    let mut fingerprints = Vec::new();
    for (index, step) in failed {
        // Not the line, which moves with every edit above it, nor the folder that we are run in.
        let file_name = Path::new(file).file_name().unwrap_or_default().to_string_lossy();
        let known_as = scenario.place.file.in_repository.as_deref().unwrap_or(&file_name);
        let cause = format!("{known_as}\0{}\0{index}", scenario.name);
        fingerprints.push(fingerprint(PASSES.id, &subject, &cause));

        let first = &step.failures[0];
        // With a filter or a tag given, the file may hold scenarios that this run does not know of.
        let all = visit.run.plan.scenarios.scenarios.iter();
        let is_alone = all.filter(|it| it.place.file.shown == *file).nth(1).is_none()
            && !visit.run.plan.invocation.command.contains(" --");
        let filter = if is_alone {
            String::new()
        } else {
            format!(" --filter={}", shell_word(&format!("^{}$", scenario.name)))
        };
        let lead = if file.starts_with('-') { "./" } else { "" };
        let mut fault = Fault::new(&subject, message(step))
            .cause(cause)
            .located(first.place.location())
            .shown_by(format!("test {lead}{}{filter}", shell_word(file)))
            .evidence(step.failures.iter().take(FAILURES_SHOWN).map(evidence))
            .evidence(unrouted(visit));
        if let Some(exchange) = &step.exchange {
            fault = fault.exchange(exchange, pointer_in_message(&first.spot.pointer, exchange));
        }
        sheet.fail(
            &PASSES,
            match help(visit, step) {
                Some(help) => fault.help(help),
                None => fault,
            },
        );
    }
    if outcome.has_passed() {
        sheet.pass(&PASSES);
    }
    fingerprints
}

fn message(step: &StepOutcome) -> String {
    let phase = match step.phase {
        Phase::Setup => "in setup, ",
        Phase::Steps => "",
        Phase::Cleanup => "in cleanup, ",
    };
    let attempts = match step.attempts {
        0 | 1 => String::new(),
        attempts => format!(" after {}", text::count(attempts, "attempt")),
    };
    let others = match step.failures.len() {
        1 => String::new(),
        all => format!(" (and {})", text::count(all - 1, "more failure")),
    };
    let (first, label) = (&step.failures[0], text::shorten(&step.label, 120));
    let failure = match first.nature {
        Nature::Snapshot if first.differences.is_empty() => "its snapshot is missing".to_owned(),
        Nature::Snapshot => format!("{} differs from the snapshot", first.differences[0].path),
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
    if failure.differences.len() >= MOST_DIFFERENCES {
        text += "\nand perhaps more";
    }
    Evidence { origin: Origin::Observed, at_ms: None, text, mark }
}

/// A mock's missing route is a likely cause of a failure, and the mock is reset before long.
fn unrouted(visit: &Visit) -> Vec<Evidence> {
    let strays = visit.run.plan.mocks.iter().filter_map(|mock| {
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

fn help(visit: &Visit, step: &StepOutcome) -> Option<String> {
    let has = |nature| step.failures.iter().any(|failure| failure.nature == nature);
    let unlisted = step.used.as_ref().filter(|(list, name)| {
        *list != List::Resources && visit.offer.named(*list).all(|(listed, _)| listed != name)
    });
    if let Some((list, name)) = unlisted.filter(|_| has(Nature::Error)) {
        let near = text::nearest(name, visit.offer.named(*list).map(|(listed, _)| listed));
        let advice = near.map_or("`mcpassay list` shows those that it has.".to_owned(), |near| {
            format!("Did you mean {}?", text::quote(near))
        });
        Some(format!("The server lists no {} {}. {advice}", list.noun(), text::quote(name)))
    } else if has(Nature::Snapshot) {
        Some("If this result is right, run again with --update to store it. If a part of it varies, name that under `mask`.".to_owned())
    } else if has(Nature::Unanswered) {
        Some(
            "Have the server answer every request. If it is only slow, raise the step's `timeout`."
                .to_owned(),
        )
    } else {
        None
    }
}
