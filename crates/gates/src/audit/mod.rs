//! The audit gate: the fifteen items of the production checklist, from the source and the running server.

mod artifact;
mod checklist;
mod items;
mod osv;
mod part;
pub mod section;
mod settings;
mod source;
mod watch;

use mcpassay_config::SectionSpec;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_engine::{Gate, GateFuture, GateSpec, Phase, Plan, Run, profiles};
use mcpassay_model::GateId;

pub use self::settings::{Allowed, AuditGate, Permissions, without_dots};
pub use self::source::Source;
use self::watch::Observed;

static RULES: &[&[&Rule]] = &items::RULES;

/// All that the items are checked on.
struct Facts<'a> {
    plan: &'a Plan,
    settings: &'a AuditGate,
    source: Option<&'a Source>,
    /// Or why the server was not watched.
    live: Result<&'a Observed, &'static str>,
    /// Or why there are none to go by.
    advisories: Result<source::Advisories, String>,
    /// The rebuild of `--artifact`, if one was asked for.
    rebuild: Option<Result<mcpassay_source::artifact::Comparison, String>>,
}

pub static SPEC: GateSpec = GateSpec {
    purpose: "Checks the project's source against the readiness checklist",
    profiles: &[profiles::RELEASE],
    is_harmless: false,
    set_up_help: Some("the project has not set it up"),
    section: Some(SectionSpec::of::<section::AuditSection>("audit")),
    ..GateSpec::new::<AuditGate>(GateId::AUDIT, Phase::Exercise, RULES)
};

impl Gate for AuditGate {
    fn run<'a>(&'a self, cx: &'a GateContext<'a>) -> GateFuture<'a> {
        Box::pin(run(cx))
    }
}

async fn run(cx: &GateContext<'_>) {
    if cx.is_first {
        let observed = watch::observe(cx).await;
        conclude(cx.run, Ok(&observed)).await;
    }
}

/// The `audit` command. The source is checked even if there is no server, or it will not start.
pub async fn audit(run: &Run, has_server: bool) {
    let mut why = "needs the running server: give its URL, or its command after --";
    if has_server {
        run.gates().await;
        why = "the server could not be tested";
    }
    let is_done =
        run.store.entries().gates.get(&GateId::AUDIT).is_some_and(|it| !it.details.is_empty());
    if !is_done && run.plan.gate::<AuditGate>().source.is_some() {
        run.timed(Some(GateId::AUDIT), conclude(run, Err(why))).await;
        run.store.entries().gates.entry(GateId::AUDIT).or_default().has_finished = !has_server;
    }
}

async fn conclude(run: &Run, live: Result<&Observed, &'static str>) {
    let (plan, settings) = (&run.plan, run.plan.gate::<AuditGate>());
    let source = settings.source.as_ref();
    let (advisories, rebuild) = match source {
        Some(source) => (osv::advisories(run, source).await, artifact::rebuild(run, source).await),
        None => (Err(part::NO_SOURCE.to_owned()), None),
    };
    run.step("checking the checklist");
    checklist::check(run, &Facts { plan, settings, source, live, advisories, rebuild });
}
