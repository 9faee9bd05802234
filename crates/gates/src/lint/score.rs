//! The publishability score. It is made only of problems, so no wording can add to it.

use mcpassay_engine::prelude::*;
use mcpassay_engine::store::Tally;
use mcpassay_engine::{baseline, catalogue};
use mcpassay_model::GateId;
use mcpassay_model::lint::{Axis, Deduction, LintDetails};

use super::{
    LintGate, LintInput, arguments, calls, descriptions, effects, package, similarity, tokens,
};
use crate::shared::host_limits::host_rules;

rules! {
    gate: LINT;
    MIN_SCORE: "lint-min-score", Error, ALL, ANY => {
        source: "2026-07-28/server/tools",
        expects: "The score reaches the minimum set with `--min-score` or `lint.min_score`.",
        why: "The minimum keeps a release from being worse than its authors agreed to ship.",
        repair: "Make the changes that the report lists as worth most.",
    }
}

/// What a rule costs if every tool breaks it, in hundredths of its axis: as a warning or worse, and
/// as a note. Then how much of that, in hundredths, falls due with the first tool.
#[derive(Clone, Copy)]
struct Penalty(&'static Rule, u8, u8, u8);

/// A description that is stuffed costs as much as none, and more than any other problems together.
static DESCRIPTIONS: &[Penalty] = &[
    Penalty(&descriptions::MISSING, 80, 80, 0),
    Penalty(&descriptions::PLACEHOLDER, 80, 80, 0),
    Penalty(&descriptions::STUFFED, 80, 80, 0),
    Penalty(&descriptions::CUT_OFF, 35, 35, 0),
    Penalty(&descriptions::THIN, 35, 35, 0),
    Penalty(&similarity::ALIKE, 30, 30, 0),
    Penalty(&similarity::NAMES_COLLIDE, 40, 40, 30),
    Penalty(&arguments::UNDESCRIBED, 40, 40, 0),
    Penalty(&host_rules::TEXT_LENGTH, 15, 15, 30),
    Penalty(&tokens::TOOL_HEAVY, 30, 10, 30),
];

/// One rejected tool can cost a user all of them, so hosts' limits are dear from the first.
static SCHEMAS: &[Penalty] = &[
    Penalty(&arguments::UNTYPED, 50, 50, 0),
    Penalty(&arguments::SHAPELESS, 20, 20, 0),
    Penalty(&arguments::REQUIRED_UNDECLARED, 50, 50, 30),
    Penalty(&arguments::CHOICES_IN_PROSE, 20, 20, 0),
    Penalty(&calls::VAGUE, 20, 20, 50),
    Penalty(&calls::FAILURE_AS_SUCCESS, 30, 30, 50),
    Penalty(&calls::ACCEPTED, 40, 40, 50),
    Penalty(&calls::LOOSE_SCHEMA, 40, 40, 30),
    Penalty(&host_rules::NAME, 40, 5, 50),
    Penalty(&host_rules::NAME_LENGTH, 40, 5, 50),
    Penalty(&host_rules::ARGUMENT_NAME, 40, 5, 50),
    Penalty(&host_rules::ARRAY_ITEMS, 40, 40, 50),
    Penalty(&host_rules::ROOT_COMBINATOR, 40, 40, 50),
    Penalty(&host_rules::ROOT_PROPERTIES, 20, 20, 50),
    Penalty(&host_rules::BOOLEAN_SCHEMA, 40, 40, 50),
    Penalty(&host_rules::PATTERN, 20, 5, 50),
    Penalty(&host_rules::SUBSET, 15, 5, 30),
    Penalty(&host_rules::OUTPUT_DIALECT, 10, 10, 100),
    Penalty(&host_rules::OUTPUT_ROOT, 20, 20, 50),
    Penalty(&host_rules::TOOL_COUNT, 15, 15, 100),
    Penalty(&host_rules::RESULT_SIZE, 30, 30, 50),
];

static SIDE_EFFECTS: &[Penalty] =
    &[Penalty(&effects::UNSTATED, 70, 70, 0), Penalty(&effects::CONTRADICTED, 100, 100, 20)];

static DISTRIBUTION: &[Penalty] = &[
    Penalty(&package::METADATA, 25, 25, 100),
    Penalty(&package::README, 25, 25, 100),
    Penalty(&package::JSON_MISSING, 50, 50, 100),
    Penalty(&package::JSON_INVALID, 30, 30, 100),
    Penalty(&package::JSON_DISAGREES, 20, 20, 100),
];

/// The rules that every run with lint checks. Conformance's probes are not among them: a probe can be
/// left out, and the score would then rise.
pub fn scored_rules() -> impl Iterator<Item = &'static Rule> {
    let rules = [baseline::RULES, super::RULES].into_iter().flatten().copied().flatten().copied();
    catalogue::passive_rules().chain(rules)
}

fn protocol_penalties(tally: &Tally) -> Vec<Penalty> {
    let mut rules: Vec<_> = scored_rules().filter(|rule| rule.gate != GateId::LINT).collect();
    rules.sort_by_key(|rule| rule.id);
    rules.dedup_by_key(|rule| rule.id);
    let penalty = |rule: &'static Rule| {
        let is_error =
            tally.get(rule.id)?.values().any(|(severity, _)| *severity == Severity::Error);
        Some(Penalty(rule, if is_error { 40 } else { 10 }, 0, 100))
    };
    rules.into_iter().filter_map(penalty).collect()
}

/// The share of its axis that a rule's problems cost.
fn loss(Penalty(rule, serious, mild, at_once): &Penalty, tally: &Tally, tools: usize) -> f64 {
    let cost = |(severity, _): &(Severity, String)| {
        f64::from(*if *severity > Severity::Note { serious } else { mild }) / 100.0
    };
    let costs = || tally.get(rule.id).into_iter().flat_map(|faults| faults.values()).map(cost);
    let (worst, at_once) = (costs().fold(0.0, f64::max), f64::from(*at_once) / 100.0);
    at_once * worst + (1.0 - at_once) * (costs().sum::<f64>() / tools.max(1) as f64).min(worst)
}

/// Rounds down, so that only a faultless server gets 100.
fn percent(share: f64) -> u8 {
    (share * 100.0 + 1e-9).clamp(0.0, 100.0) as u8
}

pub fn check(
    recorder: &CheckRecorder,
    settings: &LintGate,
    input: &LintInput,
    tools: usize,
    details: &mut LintDetails,
) {
    let tally = std::mem::take(&mut recorder.store.entries().tally);
    let protocol = protocol_penalties(&tally);
    let no_tools = (tools == 0).then_some("there are no tools to check");
    let no_package = settings
        .package
        .is_none()
        .then_some("no package was found; name its folder with --package-dir");
    let no_server =
        input.calls.is_none().then_some("a saved list shows no traffic; lint the running server");
    // With that axis left out, a malformed tool must cost its points elsewhere.
    let schemas = [SCHEMAS, if no_server.is_some() { &protocol } else { &[] }].concat();
    let axes: [(&str, u8, &[Penalty], Option<&str>); 5] = [
        ("protocol", 25, &protocol, no_server),
        ("descriptions", 25, DESCRIPTIONS, no_tools),
        ("schemas", 25, &schemas, no_tools),
        ("side-effects", 15, SIDE_EFFECTS, no_tools),
        ("distribution", 10, DISTRIBUTION, no_package),
    ];
    let weights = axes.iter().filter(|axis| axis.3.is_none()).map(|axis| f64::from(axis.1));
    let (whole, mut lost) = (weights.sum::<f64>(), 0.0);
    let is_unprobed = !input.calls.as_ref().is_some_and(|calls| calls.has_rejection);
    for (name, weight, penalties, unmeasured) in axes {
        let losses = penalties.iter().map(|penalty| (penalty.0, loss(penalty, &tally, tools)));
        let losses: Vec<_> =
            losses.filter(|(_, loss)| unmeasured.is_none() && *loss > 0.0).collect();
        let sum: f64 = losses.iter().map(|(_, loss)| loss).sum();
        for (rule, loss) in losses {
            let share = loss / sum.max(1.0) * f64::from(weight) / whole;
            lost += share;
            details.deductions.push(deduction(recorder, rule, name, share, &tally));
        }
        let partly = (name == "schemas" && is_unprobed).then_some("input validation was not tried");
        details.axes.push(Axis {
            name: name.to_owned(),
            weight,
            score: unmeasured.is_none().then(|| percent(1.0 - sum)),
            reason: unmeasured.or(partly).map(str::to_owned),
        });
    }
    details.deductions.sort_by(|a, b| b.points.total_cmp(&a.points));
    let is_whole = recorder.store.entries().run_error.is_none();
    details.score = (is_whole && whole > 0.0).then(|| percent(1.0 - lost));
    check_minimum(recorder, settings.min_score, details);
}

fn deduction(
    recorder: &CheckRecorder,
    rule: &Rule,
    axis: &str,
    share: f64,
    tally: &Tally,
) -> Deduction {
    let is_reported = |id| recorder.store.entries().findings.contains_key(id);
    let is_covered = [calls::ACCEPTED.id, calls::FAILURE_AS_SUCCESS.id].contains(&rule.id)
        && !is_reported(rule.id)
        && is_reported(calls::VALIDATED);
    let id = if is_covered { calls::VALIDATED } else { rule.id };
    Deduction {
        rule: id.to_owned(),
        axis: axis.to_owned(),
        points: (share * 10_000.0).round() / 100.0,
        subjects: tally.get(rule.id).map_or(0, |faults| faults.len()),
        help: rule.repair.to_owned(),
        skipped: !is_reported(id),
    }
}

fn check_minimum(recorder: &CheckRecorder, minimum: Option<u8>, details: &LintDetails) {
    match (minimum, details.score) {
        (None, _) => recorder.not_applicable(&MIN_SCORE, "no minimum is set with --min-score"),
        (_, None) => {
            recorder.not_tested(&MIN_SCORE, "too little was seen of the server to score it")
        }
        (Some(minimum), Some(score)) => {
            recorder.check(&MIN_SCORE, score >= minimum, || {
                let losses = details.deductions.iter().take(3);
                FindingDraft::server(format!("the score is {score}, and the minimum is {minimum}"))
                    .evidence(losses.map(|it| {
                        Evidence::observed(format!("{} costs {:.1} points", it.rule, it.points))
                    }))
            });
        }
    }
}
