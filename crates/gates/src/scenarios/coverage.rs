//! Which tools, resources and prompts the scenarios use, and the names in them that the server lacks.

use std::collections::HashSet;

use mcpassay_model::scenarios::{Coverage, Share};
use mcpassay_wire::List;

use super::outcome::Outcome;
use super::step::Scenario;
use crate::fault::named;
use crate::passive::uri_template::Template;
use crate::prelude::*;
use crate::visit::Visit;

rules! {
    gate: Scenarios;
    COVERAGE: "scenario-coverage", Error, ALL, ANY => {
        source: "2026-07-28/server/index",
        expects: "Scenarios use at least the share of tools, resources and prompts that `--min-coverage` asks for.",
        why: "What no scenario uses can break without any test failing.",
        repair: "Add a scenario for each of them. `mcpassay generate` writes a first version.",
    }
    LISTED: "scenario-name-listed", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#error-handling",
        expects: "A step that expects an error does not get it merely by mistyping the name of a tool or prompt.",
        why: "The server refuses any name that it does not know, so the step passes without reaching what it was written to test.",
        repair: "Correct the name. To test an unknown name on purpose, choose one that is unlike any that the server lists.",
    }
}

const NAMES_SHOWN: usize = 10;
/// The most characters in which a name may differ from a listed one, and be taken for a slip.
const SLIP: usize = 2;

/// The names and URIs that scenarios use.
#[derive(Default)]
pub struct Usage(HashSet<(List, String)>);

impl Usage {
    /// Steps that a failure kept from running count too, so that one cause gives one finding.
    pub fn add(&mut self, scenario: &Scenario, outcome: &Outcome) {
        if outcome.skipped.is_none() {
            for list in List::ALL {
                self.0.extend(scenario.names(list).map(|name| (list, name.to_owned())));
            }
            self.0.extend(outcome.steps.iter().filter_map(|step| step.used.clone()));
        }
    }

    /// None if a list did not arrive whole.
    pub fn coverage(&self, visit: &Visit) -> Option<Coverage> {
        let is_used = |list, name: &str| match list {
            List::Templates => Template::parse(name).is_ok_and(|template| {
                self.0.iter().any(|(of, uri)| *of == List::Resources && template.could_give(uri))
            }),
            _ => self.0.contains(&(list, name.to_owned())),
        };
        let share = |lists: &[List]| {
            let mut share = Share::default();
            for &list in lists {
                for (name, _) in visit.offer.named(list) {
                    share.total += 1;
                    share
                        .uncovered
                        .extend((!is_used(list, name)).then(|| text::shorten(name, 300).into()));
                }
            }
            Share { covered: share.total - share.uncovered.len(), ..share }
        };
        let (tools, prompts) = (share(&[List::Tools]), share(&[List::Prompts]));
        let resources = share(&[List::Resources, List::Templates]);
        let covered = tools.covered + resources.covered + prompts.covered;
        let total = tools.total + resources.total + prompts.total;
        let percent = (covered * 1000).checked_div(total).unwrap_or(1000) as f64 / 10.0;
        (!visit.offer.is_incomplete()).then_some(Coverage { percent, tools, resources, prompts })
    }
}

pub fn judge(sheet: &Sheet, coverage: Option<&Coverage>, least: Option<f64>, command: &str) {
    let Some(least) = least else {
        return sheet.not_applicable(&COVERAGE, "no --min-coverage was given");
    };
    let Some(coverage) = coverage else {
        let message = "the coverage is unknown, because a list did not arrive whole";
        return sheet.fail(&COVERAGE, Fault::server(message).help("Mend the list first."));
    };
    let (covered, total) =
        coverage.shares().fold((0, 0), |sum, (_, it)| (sum.0 + it.covered, sum.1 + it.total));
    sheet.check(&COVERAGE, covered as f64 * 100.0 >= least * total as f64, || {
        let all = coverage.shares().flat_map(|(noun, it)| it.uncovered.iter().map(move |name| named(noun, name)));
        let mut names: Vec<_> = all.take(NAMES_SHOWN).collect();
        if total - covered > NAMES_SHOWN {
            names.push(format!("and {} more", text::thousands(total - covered - NAMES_SHOWN)));
        }
        let (percent, names) = (coverage.percent, names.join(", "));
        let message = format!("coverage is {percent}%, below the {least}% that was asked for; no scenario uses {names}");
        Fault::server(message).shown_by(command)
    });
}

pub fn judge_names(sheet: &Sheet, visit: &Visit, scenario: &Scenario) {
    sheet.not_applicable(&LISTED, "no step expects an error of a tool or a prompt");
    for step in scenario.all_steps().filter(|step| step.invites_error()) {
        for list in [List::Tools, List::Prompts] {
            let Some(name) = step.request().and_then(|request| request.name_in(list)) else {
                continue;
            };
            let listed = || visit.offer.named(list).map(|(name, _)| name);
            let near = text::nearest(name, listed()).filter(|near| is_slip(name, near));
            match near.filter(|_| listed().all(|listed| listed != name)) {
                None => sheet.pass(&LISTED),
                Some(near) => {
                    let (place, noun) = (&step.place, list.noun());
                    let (quoted, near) = (text::quote(name), text::quote(near));
                    let message = format!(
                        "{place}: the server lists no {noun} {quoted}, so any error may be for that; did you mean {near}?"
                    );
                    let fault = Fault::new(named("scenario", &scenario.name), message);
                    sheet.fail(&LISTED, fault.cause(name).located(place.location()));
                }
            }
        }
    }
}

fn is_slip(name: &str, listed: &str) -> bool {
    let (name, listed) = (name.to_lowercase(), listed.to_lowercase());
    let common =
        |pairs: &mut dyn Iterator<Item = (u8, u8)>| pairs.take_while(|(a, b)| a == b).count();
    let start = common(&mut name.bytes().zip(listed.bytes()));
    let end = common(&mut name.bytes().rev().zip(listed.bytes().rev()));
    start + end + SLIP >= name.len().max(listed.len())
}
