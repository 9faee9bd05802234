//! What the run record says of the fuzzing: findings, verdicts, gaps and figures.

use mcpassay_model::{Gate, Obstacle};
use serde_json::Map;

use super::link::{Gone, Link};
use super::slowness::UNDECIDED;
use super::specimen::{Shortfall, Specimen};
use super::{
    INTEGERS_EXACT, INVALID_REFUSED, NO_CRASH, NO_HANG, NO_INTERNAL_ERROR, OUTPUT_CONFORMS, RULES,
    TEXT_INTACT, finding,
};
use crate::fault::named;
use crate::prelude::*;
use crate::visit::Tool;

const MORE: &str = "Raise --cases or --duration.";

/// Says why nothing could be tested, or why the rest could not.
pub fn conclude(link: &Link, specimens: &[Specimen], gone: Option<&Gone>) {
    let (visit, ledger) = (link.visit, &link.visit.run.ledger);
    if let Some(Gone(obstacle)) = gone {
        let message = format!("the server could not be reached again: {}", obstacle.message);
        let obstacle = Obstacle { message, ..obstacle.clone() };
        let help = "Start it again. Give its command after the URL, as in `URL -- COMMAND`, and mcpassay restarts it by itself.";
        return ledger.obstruct(if link.can_restart() { obstacle } else { obstacle.help(help) });
    }
    let was_tested =
        |specimen: &Specimen| specimen.answering.get().is_some() || !specimen.found.is_empty();
    if specimens.iter().any(was_tested) {
        return;
    }
    let tools = visit.tools();
    let (reason, help) =
        match tools.iter().map(|tool| tool.ban.as_ref()).collect::<Option<Vec<_>>>().as_deref() {
            Some([]) => (
                "the server lists no tools".to_owned(),
                "Fuzzing is for tools; `mcpassay check` tests the rest.",
            ),
            Some([ban, ..]) => (format!("no tool may be called ({})", ban.reason), ban.help),
            None => (
                "no tool answered a generated call".to_owned(),
                "See what was not tested, and why.",
            ),
        };
    visit.sheet.leave_all(RULES, &reason);
    if visit.run.plan.only_fuzzes() {
        ledger.obstruct(Obstacle::new(format!("nothing to fuzz: {reason}")).help(help));
    }
}

pub fn publish<'t>(
    link: &Link,
    specimens: &[Specimen],
    unreached: impl Iterator<Item = &'t Tool<'t>>,
    is_gone: bool,
) {
    let (sheet, ledger) = (&link.visit.sheet, &link.visit.run.ledger);
    let more = if is_gone { "Mend the faults above, and run again." } else { MORE };
    for tool in unreached {
        ledger.untested(
            Gate::Fuzz,
            named("tool", tool.name),
            "fuzzing ended before its turn",
            None,
            more,
        );
    }
    for specimen in specimens {
        specimen.found.iter().for_each(|found| finding::report(sheet, specimen, found));
        passes(specimen).for_each(|rule| sheet.pass(rule));
        if let Some((reason, detail, help)) = gap(specimen, more) {
            ledger.untested(Gate::Fuzz, named("tool", specimen.tool.name), reason, detail, help);
        }
    }
    if specimens.iter().any(|specimen| specimen.counts.cases > 0) {
        explain_the_rest(sheet, specimens);
    }
    describe(link, specimens);
}

fn passes<'s>(specimen: &'s Specimen) -> impl Iterator<Item = &'static Rule> + 's {
    let counts = specimen.counts;
    let survived = [&NO_CRASH, &NO_HANG, &NO_INTERNAL_ERROR];
    let survived = survived.into_iter().filter(move |_| counts.accepted + counts.refused > 0);
    // A refusal shows nothing unless the tool accepts something.
    let refuses = (counts.worked > 0 && counts.rightly_refused > 0).then_some(&INVALID_REFUSED);
    survived.chain(refuses).chain(specimen.exercised.iter().copied())
}

fn gap(
    specimen: &Specimen,
    more: &'static str,
) -> Option<(&'static str, Option<String>, &'static str)> {
    match &specimen.shortfall {
        Some(Shortfall { reason, detail, help }) => Some((reason, detail.clone(), help)),
        None if !specimen.put_off.is_empty() => Some((UNDECIDED, None, more)),
        None if specimen.counts.worked == 0 && specimen.counts.refused > 0 => Some((
            "barely tested: it refused every valid case",
            specimen.first_refusal.clone(),
            "Put arguments that work under tools.examples in mcpassay.yaml, and fuzzing starts from them.",
        )),
        None if specimen.is_walking && !specimen.is_done => {
            let detail = format!("it got {}", text::count(specimen.counts.cases, "case"));
            Some(("fuzzing ended before its systematic cases did", Some(detail), more))
        }
        None => None,
    }
}

/// A pass or a failure outweighs these.
fn explain_the_rest(sheet: &Sheet, specimens: &[Specimen]) {
    let example = "put arguments that work under tools.examples";
    for rule in [&NO_CRASH, &NO_HANG, &NO_INTERNAL_ERROR] {
        sheet.not_tested(rule, "no tool answered a generated call");
    }
    if specimens.iter().any(|specimen| specimen.output.is_some()) {
        sheet.not_tested(
            &OUTPUT_CONFORMS,
            &format!("no tool with an outputSchema gave a result; {example}"),
        );
    } else {
        sheet.not_applicable(&OUTPUT_CONFORMS, "no fuzzed tool has an outputSchema");
    }
    if specimens.iter().all(|specimen| specimen.counts.valid == specimen.counts.cases) {
        sheet.not_applicable(&INVALID_REFUSED, "no case broke a tool's inputSchema");
    } else {
        sheet.not_tested(
            &INVALID_REFUSED,
            &format!("no tool both accepted and refused a case; {example}"),
        );
    }
    sheet.not_applicable(&INTEGERS_EXACT, "no tool repeated a 64-bit integer in its reply");
    sheet.not_applicable(&TEXT_INTACT, "no tool repeated text outside ASCII in its reply");
}

fn describe(link: &Link, specimens: &[Specimen]) {
    let cases: usize = specimens.iter().map(|specimen| specimen.counts.cases).sum();
    let rate = (cases as f64 / link.clock.elapsed().as_secs_f64().max(0.001) * 10.0).round() / 10.0;
    let counts = |specimen: &Specimen| (specimen.tool.name.to_owned(), json!(specimen.counts));
    let tools: Map<_, _> = specimens.iter().map(counts).collect();
    let summary = format!(
        "{} on {}, {} a second",
        text::count(cases, "case"),
        text::count(tools.len(), "tool"),
        text::thousands(rate.round() as usize)
    );
    let details = json!({"cases": cases, "cases_per_second": rate, "restarts": link.restarts, "tools": tools});
    link.visit.run.ledger.describe(Gate::Fuzz, summary, details);
}
