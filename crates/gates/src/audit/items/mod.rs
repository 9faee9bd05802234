//! The fifteen items, a file each, with their rules.

mod configuration;
mod container;
pub mod controls;
mod credentials;
pub mod degradation;
mod dependencies;
mod documentation;
pub mod errors;
mod logging;
mod permissions;
mod provenance;
pub mod rate_limits;
mod stdout;
mod tests;
pub mod trust;
mod versioning;

use mcpassay_engine::prelude::Rule;
use mcpassay_source::code::indicators::NETWORK;

use super::Facts;
use super::part::Part;
use super::watch::OutageTests;

pub const NAMES: [&str; 15] = [
    "Source verification",
    "Permission scope",
    "Clean stdout",
    "Authentication",
    "Rate limiting",
    "Error handling",
    "Structured logging",
    "Tests",
    "Versioning",
    "Dependencies",
    "Container",
    "Graceful degradation",
    "Configuration",
    "Documentation",
    "Trust level",
];

pub static RULES: [&[&Rule]; 15] = [
    provenance::RULES,
    permissions::RULES,
    stdout::RULES,
    credentials::RULES,
    rate_limits::RULES,
    errors::RULES,
    logging::RULES,
    tests::RULES,
    versioning::RULES,
    dependencies::RULES,
    container::RULES,
    degradation::RULES,
    configuration::RULES,
    documentation::RULES,
    trust::RULES,
];

/// The first fourteen. The last rests on their answers.
pub const MEASURED: [fn(&Facts) -> Vec<Part>; 14] = [
    provenance::assess,
    permissions::assess,
    stdout::assess,
    credentials::assess,
    rate_limits::assess,
    errors::assess,
    logging::assess,
    tests::assess,
    versioning::assess,
    dependencies::assess,
    container::assess,
    degradation::assess,
    configuration::assess,
    documentation::assess,
];

const NOT_REPEATED: &str =
    "the repeated call did not reach the mock upstream; turn off any cache for the audit";

/// What the upstream's faults showed, or else the whole answer to an item that needs them.
fn trials<'f>(facts: &'f Facts, rules: &[&'static Rule]) -> Result<&'f OutageTests, Vec<Part>> {
    use super::part::all_untested;
    let reason = match facts.live.map(|live| &live.trials) {
        Ok(Ok(trials)) => return Ok(trials),
        Ok(Err(reason)) => reason.as_str(),
        Err(reason) => reason,
    };
    let Some(place) = &facts.settings.no_upstream else { return Err(all_untested(rules, reason)) };
    let effects = facts.live.ok().and_then(|live| live.effects.as_ref().ok());
    let has_seen_all = effects.is_some()
        && facts.live.is_ok_and(|live| {
            live.calls.iter().filter(|call| call.is_success()).count() >= live.tools.len()
        });
    // The claim may be a stranger's, so where the server was not watched, its code is read.
    let sign = facts.source.filter(|_| !has_seen_all).and_then(|it| NETWORK.find(&it.code()));
    let part = match (
        effects.into_iter().flatten().find(|action_text| action_text.is_connection()),
        sign,
    ) {
        (Some(action_text), _) => {
            let seen = format!(
                "the project says that there is no upstream, but {}",
                action_text.sentence()
            );
            Part::ask(rules[0], seen, "Does the server depend on that host?")
                .shown([action_text.evidence()])
        }
        (None, Some(sign)) => {
            let seen = "the project says that there is no upstream, but the code shows outbound connections";
            Part::ask(rules[0], seen, "Does the server depend on another service?").at(&sign)
        }
        (None, None) if !has_seen_all && !facts.source.is_some_and(has_readable_code) => {
            let seen = "the project says that there is no upstream, but neither a trace nor the code confirms it";
            Part::ask(rules[0], seen, "Does the server depend on another service?")
        }
        (None, None) => Part::pass(rules[0], "the project says that the server has no upstream"),
    };
    Err(vec![part.at(place)])
}

/// Finding no sign in a bundle or a compiled program means nothing, since those are not searched.
fn has_readable_code(source: &super::Source) -> bool {
    let code = source.code();
    !code.is_empty() && !code.iter().any(|file| file.is_bundle())
}

/// What nearly every item's file needs.
mod prelude {
    pub(super) use mcpassay_model::audit::Answer;

    pub(super) use crate::audit::part::{NO_SOURCE, ONLY_PUBLISHED, Part, all_untested, listed};
    pub(super) use crate::audit::watch::{Call, Observed};
    pub(super) use crate::audit::{Facts, Source};
    pub(super) use mcpassay_engine::prelude::*;
}
