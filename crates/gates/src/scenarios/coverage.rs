//! Which tools, resources and prompts the scenarios use, and the names in them that the server lacks.

use std::collections::HashSet;

use mcpassay_engine::context::GateContext;
use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_engine::uri_template::Template;
use mcpassay_model::scenarios::{Coverage, Share};
use mcpassay_scenario::outcome::Outcome;
use mcpassay_scenario::step::Scenario;
use mcpassay_wire::List;

rules! {
    gate: SCENARIOS;
    COVERAGE: "scenario-coverage", Error, ALL, ANY => {
        source: "2026-07-28/server/index",
        expects: "Scenarios use at least the share of tools, resources and prompts that `--min-coverage` asks for.",
        why: "What no scenario uses can break without any test failing.",
        repair: "Add a scenario for each of them. `mcpassay generate` writes a first version.",
    }
    LISTED: "scenario-name-listed", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#error-handling",
        expects: "A step that expects an error does not get it merely by mistyping the name of a tool or prompt.",
        why: "The server rejects any name that it does not know, so the step passes without reaching what it was written to test.",
        repair: "Correct the name. To test an unknown name on purpose, choose one like `no_such_tool`, or expect `$.error.code`.",
    }
}

const NAMES_SHOWN: usize = 10;
/// The most characters in which a name may differ from a listed one, and be taken for a slip.
const SLIP: usize = 2;
const UNKNOWN_ON_PURPOSE: [&str; 8] =
    ["unknown", "such", "exist", "missing", "nothing", "nope", "bogus", "fake"];

/// The names and URIs that scenarios use.
#[derive(Default)]
pub struct Usage {
    sent: HashSet<(List, String)>,
    /// Named in a scenario whose failure is reported.
    blocked: HashSet<(List, String)>,
}

impl Usage {
    pub fn add(&mut self, outcome: &Outcome) {
        self.sent.extend(outcome.steps.iter().filter_map(|step| step.used.clone()));
    }

    pub fn add_blocked(&mut self, scenario: &Scenario) {
        for list in List::ALL {
            self.blocked.extend(scenario.names(list).map(|name| (list, name.to_owned())));
        }
    }

    /// None if a list did not arrive whole.
    pub fn coverage(&self, cx: &GateContext, with_blocked: bool) -> Option<Coverage> {
        let sets = || [&self.sent].into_iter().chain(with_blocked.then_some(&self.blocked));
        let is_used = |list, name: &str| match list {
            List::Templates => Template::parse(name).is_ok_and(|template| {
                sets().flatten().any(|(of, uri)| *of == List::Resources && template.could_give(uri))
            }),
            _ => sets().any(|set| set.contains(&(list, name.to_owned()))),
        };
        let share = |lists: &[List]| {
            let mut share = Share::default();
            for &list in lists {
                for (name, _) in cx.listings.named(list) {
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
        (!cx.listings.is_incomplete()).then_some(Coverage { percent, tools, resources, prompts })
    }
}

/// `coverages` are the one reached, and the one that fixing the reported failures would give.
pub fn check(
    recorder: &CheckRecorder,
    coverages: Option<(&Coverage, &Coverage)>,
    least: Option<f64>,
    command: &str,
) {
    let Some(least) = least else {
        return recorder.not_applicable(&COVERAGE, "no --min-coverage was given");
    };
    let Some((coverage, if_fixed)) = coverages else {
        let message = "the coverage is unknown, because a list did not arrive whole";
        return recorder.fail(&COVERAGE, FindingDraft::server(message).help("Fix the list first."));
    };
    let counts = |coverage: &Coverage| {
        coverage.shares().fold((0, 0), |sum, (_, it)| (sum.0 + it.covered, sum.1 + it.total))
    };
    let is_enough = |(covered, total)| covered as f64 * 100.0 >= least * total as f64;
    let (covered, total) = counts(coverage);
    if !is_enough((covered, total)) && is_enough(counts(if_fixed)) {
        return recorder
            .not_tested(&COVERAGE, "a failure that is reported kept steps from running");
    }
    recorder.check(&COVERAGE, is_enough((covered, total)), || {
        let all = coverage.shares().flat_map(|(noun, it)| it.uncovered.iter().map(move |name| named(noun, name)));
        let mut names: Vec<_> = all.take(NAMES_SHOWN).collect();
        if total - covered > NAMES_SHOWN {
            names.push(format!("and {} more", text::thousands(total - covered - NAMES_SHOWN)));
        }
        let (percent, names) = (coverage.percent, names.join(", "));
        let message = format!("coverage is {percent}%, below the {least}% that was asked for; no scenario uses {names}");
        FindingDraft::server(message).shown_by(command)
    });
}

pub fn check_names(recorder: &CheckRecorder, cx: &GateContext, scenario: &Scenario) {
    recorder.not_applicable(&LISTED, "no step expects an error of a tool or a prompt");
    for step in scenario.all_steps().filter(|step| step.invites_error()) {
        for list in [List::Tools, List::Prompts] {
            let Some(name) = step.request().and_then(|request| request.name_in(list)) else {
                continue;
            };
            let listed = || cx.listings.named(list).map(|(name, _)| name);
            let near = text::nearest(name, listed()).filter(|near| is_slip(name, near));
            // Whoever tests an unknown name on purpose says so, in the name or in what is expected.
            let is_meant = step.mentions_any(&["error", "text", "result"])
                || UNKNOWN_ON_PURPOSE.iter().any(|word| name.to_lowercase().contains(word));
            let is_sound = listed().any(|listed| listed == name) || near.is_none() && is_meant;
            recorder.check(&LISTED, is_sound, || {
                let (place, noun, quoted) = (&step.place, list.noun(), text::quote(name));
                let advice = near.map(|near| format!("; did you mean {}?", text::quote(near)));
                let message = format!(
                    "{place}: the server lists no {noun} {quoted}, so any error may be for that{}",
                    advice.unwrap_or_default()
                );
                FindingDraft::new(named("scenario", &scenario.name), message)
                    .cause(name)
                    .located(place.location())
            });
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
