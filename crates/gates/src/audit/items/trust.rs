//! Item 15: the level of the trust framework that the bundle's controls add up to.

use mcpassay_model::audit::Trust;

use super::prelude::*;

rules! {
    gate: AUDIT;
    CONTROLS: "audit-trust-controls", Warning, ALL, ANY => {
        source: "https://github.com/NimbleBrainInc/mpak-trust-framework/blob/main/MTF-0.1.md",
        expects: "By self-assessment, the server is at a level of the trust framework that its deployment needs, with no secret or malware open.",
        why: "The level is what a registry or a security team will ask for.",
        repair: "Meet the controls that block the next level. `-v` shows all 25, each with its reason.",
    }
    MIN_LEVEL: "audit-min-level", Error, ALL, ANY => {
        source: "https://github.com/NimbleBrainInc/mpak-trust-framework/blob/main/MTF-0.1.md",
        expects: "The self-assessed level is at least `--min-level`.",
        why: "You asked for that level.",
        repair: "Meet the controls that are named, or give the audit what it needs to check them.",
    }
}

pub fn assess(facts: &Facts, trust: &Trust) -> Vec<Part> {
    let blockers = || trust.controls.iter().filter(|it| trust.blockers.contains(&it.id));
    let mut seen = format!("by self-assessment the level is {}", trust.level);
    if !trust.blockers.is_empty() {
        let named = blockers().map(|it| format!("{} {} ({})", it.id, it.name, it.outcome.word()));
        seen += &format!("; level {} is blocked by {}", trust.level + 1, listed(named));
    }
    let has_open_finding = blockers()
        .any(|it| it.outcome == Answer::Fail && ["CQ-01", "CQ-02"].contains(&it.id.as_str()));
    let part = match trust.min_level {
        Some(least) if trust.level >= least => {
            Part::pass(&MIN_LEVEL, format!("level {least} is required, and {seen}"))
        }
        Some(least) => Part::fail(&MIN_LEVEL, format!("level {least} is required, but {seen}")),
        None if facts.source.is_none() => return vec![Part::untested(&CONTROLS, NO_SOURCE)],
        None if has_open_finding => Part::fail(&CONTROLS, seen),
        None => Part::ask(
            &CONTROLS,
            seen,
            "Which level does this deployment need? Give it as --min-level.",
        ),
    };
    let reasons = blockers().map(|it| Evidence::observed(format!("{}: {}", it.id, it.reason)));
    vec![part.shown(reasons)]
}
