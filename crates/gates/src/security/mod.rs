//! The security gate: an error for a flaw whose effect was observed, and a warning for a suspicion.
//!
//! Conformance rules that name a CWE are a part of it too. When the conformance gate is not planned,
//! their probes are run from here.

pub(crate) mod arguments;
mod changes;
mod given;
pub(crate) mod issuer;
mod jwt;
mod poison;
mod reach;
mod rehearsal;
mod settings;
mod strain;
mod strings;
mod tokens;
mod transport;
pub(crate) mod watch;

use std::time::Duration;

use mcpassay_model::security::SecurityDetails;
use mcpassay_model::{Gate, Transport};

pub use self::rehearsal::Planned;
pub use self::settings::{Callback, HostPattern, Settings};
use crate::Run;
use crate::conformance::{self, Prober};
use crate::prelude::*;
use crate::visit::Visit;

pub(crate) static RULES: &[&[&Rule]] = &[
    arguments::commands::RULES,
    arguments::echo::RULES,
    arguments::paths::RULES,
    arguments::queries::RULES,
    arguments::urls::RULES,
    changes::RULES,
    issuer::RULES,
    poison::RULES,
    reach::RULES,
    strain::RULES,
    tokens::RULES,
    transport::RULES,
    watch::RULES,
];

/// Before each probe to a server that is not local.
const REMOTE_PAUSE: Duration = Duration::from_millis(200);

/// Whether the rule reads only the definitions.
pub(crate) fn needs_no_calls(rule: &Rule) -> bool {
    poison::RULES.iter().any(|it| it.id == rule.id)
}

pub(crate) async fn run(visit: &Visit<'_>) {
    let (run, prober) = (visit.run, &Prober::new(visit));
    let once = &Sheet { revision: None, ..visit.sheet.clone() };
    let definitions = poison::run(visit, once);
    if visit.is_first {
        reach::judge(visit, once);
        let probed = arguments::run(visit, once).await;
        describe(visit, &probed, definitions);
    }
    changes::run(visit, once).await;
    if visit.sheet.transport != Some(Transport::Stdio) {
        let is_alone = !run.plan.gates.contains(&Gate::Conformance);
        if is_alone {
            prober.try_heartbeat().await;
            conformance::auth::run(prober).await;
        }
        tokens::run(prober).await;
        transport::run(prober).await;
        if is_alone {
            conformance::http::run(prober).await;
        }
        tokens::judge_passthrough(visit, once);
    }
    if visit.is_first {
        issuer::run(run, once).await;
        strain::run(prober, once).await;
    }
    prober.close().await;
    run.watch.conclude();
    run.plan.mocks.reset();
}

fn describe(visit: &Visit, probed: &arguments::Coverage, definitions: usize) {
    let (probes, arguments) = (probed.requests, probed.arguments);
    let tools_with_arguments = arguments::tools_with_arguments(visit);
    let mut summary = format!(
        "{} read, {} in {}",
        text::count(definitions, "definition"),
        text::count(probes, "probe"),
        text::count(arguments, "argument")
    );
    if tools_with_arguments > 0 {
        let all = text::count(tools_with_arguments, "tool");
        summary += &format!(", {} of {all} with arguments probed", probed.tools);
    }
    let mut details = json!(SecurityDetails { probes, arguments, definitions });
    details["probed_tools"] = probed.tools.into();
    details["tools_with_arguments"] = tools_with_arguments.into();
    visit.run.ledger.describe(Gate::Security, summary, details);
}

impl Run {
    async fn pause_if_remote(&self) {
        if !self.server.is_local() {
            tokio::time::sleep(REMOTE_PAUSE).await;
        }
    }

    /// Why the gate sends only passive and transport checks, if that is so.
    fn restraint(&self) -> Option<&'static str> {
        let settings = &self.plan.security;
        if settings.is_harmless {
            return Some(
                "this profile is harmless; without it, `mcpassay security` sends the rest",
            );
        }
        (!settings.is_thorough && !self.server.is_local()).then_some(
            "check sends a remote server only passive and transport checks; `mcpassay security` sends the rest",
        )
    }
}

impl Sheet {
    /// Whether a shared rule is judged for the security gate, to which any refusal is good enough.
    pub(crate) fn is_for_security(&self, rule: &Rule) -> bool {
        self.ledger.gate_of(rule) == Gate::Security
    }
}
