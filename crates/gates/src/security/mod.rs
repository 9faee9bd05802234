//! The security gate: an error for a flaw whose effect was observed, and a warning for a suspicion.
//!
//! Conformance rules that name a CWE are a part of it too. When the conformance gate is not planned,
//! their probes are run from here.

pub mod arguments;
mod changes;
pub mod dry_run;
mod exfiltration;
mod given_secrets;
pub mod issuer;
mod jwt;
mod poison;
mod resource_limits;
pub mod section;
mod settings;
mod strings;
mod tokens;
mod transport;
pub mod watch;

use std::sync::Arc;
use std::time::Duration;

use mcpassay_config::SectionSpec;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_engine::store::FindingStore;
use mcpassay_engine::{Gate, GateFuture, GateSpec, Phase, Plan, Run, profiles};
use mcpassay_model::security::SecurityDetails;
use mcpassay_model::{GateId, Transport};
use mcpassay_wire::{Observer, Target};
use serde_json::Map;

pub use self::dry_run::{Planned, dry_run};
pub use self::settings::{Callback, HostPattern, SecurityGate};
use self::watch::Watch;
use crate::shared;

static RULES: &[&[&Rule]] = &[
    arguments::commands::RULES,
    arguments::echo::RULES,
    arguments::paths::RULES,
    arguments::queries::RULES,
    arguments::urls::RULES,
    changes::RULES,
    issuer::RULES,
    poison::RULES,
    exfiltration::RULES,
    resource_limits::RULES,
    tokens::RULES,
    transport::RULES,
    watch::RULES,
];

/// Before each probe to a server that is not local.
const REMOTE_PAUSE: Duration = Duration::from_millis(200);

pub static SPEC: GateSpec = GateSpec {
    purpose: "Looks for poisoned descriptions, leaks and injection",
    also_probes: &[&shared::http::concurrent_clients::NOT_CROSSED],
    profiles: &[profiles::CHECK, profiles::CI, profiles::RELEASE, profiles::PRODUCTION],
    passive_rules: &[&watch::SECRET],
    section: Some(SectionSpec::of::<section::SecuritySection>("security")),
    ..GateSpec::new::<SecurityGate>(GateId::SECURITY, Phase::Inspect, RULES)
};

impl Gate for SecurityGate {
    fn run<'a>(&'a self, cx: &'a GateContext<'a>) -> GateFuture<'a> {
        Box::pin(run(cx))
    }

    fn run_unconnected<'a>(&'a self, run: &'a Run) -> GateFuture<'a> {
        Box::pin(async move {
            if run.server.denial().is_some() {
                let transport = Some(run.server.transport());
                issuer::run(
                    run,
                    &CheckRecorder { store: run.store.clone(), revision: None, transport },
                )
                .await;
            }
            if !run.plan.gates.contains(&GateId::CONFORMANCE) {
                shared::auth::run_locked_out(run).await;
            }
        })
    }

    fn observer(
        &self,
        plan: &Plan,
        target: &Target,
        store: &Arc<FindingStore>,
    ) -> Option<Arc<dyn Observer>> {
        Some(self.watch.get_or_init(|| Arc::new(Watch::new(plan, target, store))).clone())
    }

    fn needs_first_calls(&self, rule: &Rule) -> bool {
        rule.id != poison::LOOK_ALIKE.id
    }

    fn untested_part(&self, _: &FindingStore, details: &Map<String, Value>) -> Option<String> {
        let count = |key: &str| details.get(key).and_then(Value::as_u64);
        (count("probed_tools") == Some(0) && count("tools_with_arguments") > Some(0))
            .then(|| "no tool's arguments were probed".to_owned())
    }
}

async fn run(cx: &GateContext<'_>) {
    let (run, prober) = (cx.run, &Prober::new(cx));
    let once = &CheckRecorder { revision: None, ..cx.recorder.clone() };
    let definitions = poison::run(cx, once);
    if cx.is_first {
        exfiltration::check(cx, once);
        let probed = arguments::run(cx, once).await;
        describe(cx, &probed, definitions);
    }
    changes::run(cx, once).await;
    if cx.recorder.transport != Some(Transport::Stdio) {
        let is_alone = !run.plan.gates.contains(&GateId::CONFORMANCE);
        if is_alone {
            prober.try_heartbeat().await;
            shared::auth::run(prober).await;
        }
        tokens::run(prober).await;
        transport::run(prober).await;
        if is_alone {
            shared::http::run(prober).await;
        }
        shared::http::concurrent_clients::check_marked_calls(prober, |marks| {
            arguments::marked_calls(cx, marks)
        })
        .await;
        tokens::check_passthrough(cx, once);
    }
    if cx.is_first {
        issuer::run(run, once).await;
        resource_limits::run(prober, once).await;
    }
    prober.close().await;
    watch_of(run).into_iter().for_each(|watch| watch.conclude());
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

async fn pause_if_remote(run: &Run) {
    if !run.server.is_local() {
        tokio::time::sleep(REMOTE_PAUSE).await;
    }
}

/// Why the gate sends only passive and transport checks, if that is so.
fn restraint(run: &Run) -> Option<&'static str> {
    let settings = run.plan.gate::<SecurityGate>();
    if settings.is_harmless {
        return Some("this profile is harmless; without it, `mcpassay security` sends the rest");
    }
    (!settings.is_thorough && !run.server.is_local()).then_some(
            "check sends a remote server only passive and transport checks; `mcpassay security` sends the rest",
        )
}

fn watch_of(run: &Run) -> Option<&Arc<Watch>> {
    run.plan.gate::<SecurityGate>().watch.get()
}

/// The names of the server's own secrets that are in a text.
fn secrets_in(run: &Run, text: &str) -> Vec<String> {
    watch_of(run).map(|watch| watch.secrets_in(text)).unwrap_or_default()
}
