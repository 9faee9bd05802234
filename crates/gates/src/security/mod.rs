//! The security gate: an error for a flaw whose effect was observed, and a warning for a suspicion.
//!
//! Conformance rules that name a CWE are a part of it too. When the conformance gate is not planned,
//! their probes are run from here.

pub mod arguments;
mod changes;
mod dry_run;
mod given;
pub mod issuer;
mod jwt;
mod poison;
mod reach;
mod settings;
mod strain;
mod strings;
mod tokens;
mod transport;
pub mod watch;

use std::time::Duration;

use mcpassay_model::security::SecurityDetails;
use mcpassay_model::{GateId, Transport};

pub use self::dry_run::Planned;
pub use self::settings::{Callback, HostPattern, Settings};
use crate::Run;
use crate::conformance::{self, Prober};
use crate::context::GateContext;
use crate::prelude::*;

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

pub(crate) async fn run(cx: &GateContext<'_>) {
    let (run, prober) = (cx.run, &Prober::new(cx));
    let once = &CheckRecorder { revision: None, ..cx.recorder.clone() };
    let definitions = poison::run(cx, once);
    if cx.is_first {
        reach::judge(cx, once);
        let probed = arguments::run(cx, once).await;
        describe(cx, &probed, definitions);
    }
    changes::run(cx, once).await;
    if cx.recorder.transport != Some(Transport::Stdio) {
        let is_alone = !run.plan.gates.contains(&GateId::CONFORMANCE);
        if is_alone {
            prober.try_heartbeat().await;
            conformance::auth::run(prober).await;
        }
        tokens::run(prober).await;
        transport::run(prober).await;
        if is_alone {
            conformance::http::run(prober).await;
        }
        tokens::judge_passthrough(cx, once);
    }
    if cx.is_first {
        issuer::run(run, once).await;
        strain::run(prober, once).await;
    }
    prober.close().await;
    run.watch.conclude();
    run.plan.mocks.reset();
}

fn describe(cx: &GateContext, probed: &arguments::Coverage, definitions: usize) {
    let (probes, arguments) = (probed.requests, probed.arguments);
    let tools_with_arguments = arguments::tools_with_arguments(cx);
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
    cx.run.store.describe(GateId::SECURITY, summary, details);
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

impl CheckRecorder {
    /// Whether a shared rule is judged for the security gate, to which any refusal is good enough.
    pub(crate) fn is_for_security(&self, rule: &Rule) -> bool {
        self.store.gate_of(rule) == GateId::SECURITY
    }
}
