//! The fuzz gate: does each tool survive what its own schema allows, and reject the rest?

mod budget;
mod campaign;
mod connection;
mod diagnosis;
mod exception;
mod failure;
mod fidelity;
mod finding;
mod leniency;
mod section;
mod slowness;
mod summary;
mod target;

use mcpassay_config::SectionSpec;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::passive::shapes::tool_results::{
    STRUCTURED_CONFORMS, STRUCTURED_FORMATS, STRUCTURED_PRESENT,
};
use mcpassay_engine::passive::{answers, excess};
use mcpassay_engine::prelude::*;
use mcpassay_engine::{Gate, GateFuture, GateSpec, Phase, profiles};
use mcpassay_model::GateId;

pub use self::budget::Budget;
use self::campaign::Campaign;

rules! {
    gate: FUZZ;
    NO_CRASH: "fuzz-no-crash", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#error-handling",
        expects: "No arguments, valid or not, end the server's process.",
        why: "One odd argument from a model takes every tool away from the user, until the host is restarted.",
        repair: "Fix the handler for these arguments, and catch errors around every handler so that they become error results.",
    }
    NO_HANG: "fuzz-no-hang", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#messages",
        expects: "Every call is answered, or reports progress while it works.",
        why: "The host waits for its timeout, and the model never learns what was wrong with its arguments.",
        repair: "Answer on every path. If the work really takes this long, send progress notifications, or bound the argument in the schema.",
    }
    NO_INTERNAL_ERROR: "fuzz-no-internal-error", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#error-handling",
        expects: "No arguments bring an internal error, an unhandled exception or a stack trace.",
        why: "A model cannot correct its call from such a reply, and a stack trace shows the server's insides to strangers.",
        repair: "Handle these arguments, or return a result with `isError: true` that says what to change. Keep stack traces in the log.",
    }
    OUTPUT_CONFORMS: "fuzz-output-conforms", Error, revision::STRUCTURED_OUTPUT, ANY => {
        source: "2026-07-28/server/tools#output-schema",
        expects: "For all valid arguments, a result has `structuredContent` that fits `outputSchema`.",
        why: "The official clients validate it and fail the call, so the tool breaks on just the inputs that nobody tried.",
        repair: "Change the value or the schema so that they agree on this path too.",
    }
    INVALID_REJECTED: "fuzz-invalid-refused", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#security-considerations",
        expects: "Arguments that break `inputSchema` are rejected.",
        why: "Hosts do not validate for the server, so a model's mistake is acted on and passes for success.",
        repair: "Validate the arguments against the schema before the handler runs, or loosen the schema to what the tool accepts.",
    }
    INTEGERS_EXACT: "fuzz-integers-exact", Warning, ALL, ANY => {
        source: "https://www.rfc-editor.org/rfc/rfc8259#section-6",
        expects: "An integer that the schema allows is not rounded on its way through the tool.",
        why: "A 64-bit id silently becomes its neighbour, and the tool acts on another record.",
        repair: "Take large ids as strings, parse integers exactly, or give the argument a `maximum` of 9007199254740991.",
    }
    TEXT_INTACT: "fuzz-text-intact", Error, ALL, ANY => {
        source: "2026-07-28/basic/transports/index#messages",
        expects: "Text outside ASCII, sent as raw UTF-8, reaches the tool unchanged.",
        why: "Hosts send such text unescaped, so names and words in most languages are corrupted.",
        repair: "Read and write UTF-8 whatever the locale. In Python use `sys.stdin.buffer`, or reconfigure the streams with `encoding=\"utf-8\"`.",
    }
}

/// Passive rules that rest while we fuzz. The first five would report what this gate reports, unshrunk. The last two
/// would blame a server for producing as much as a case asked for.
static SUPERSEDED: [&Rule; 7] = [
    &excess::NO_CRASH,
    &answers::ANSWERED,
    &STRUCTURED_PRESENT,
    &STRUCTURED_CONFORMS,
    &STRUCTURED_FORMATS,
    &excess::NO_FLOOD,
    &excess::WITHIN_LIMITS,
];

pub static SPEC: GateSpec = GateSpec {
    purpose: "Calls tools with generated arguments",
    profiles: &[profiles::CI, profiles::RELEASE],
    is_harmless: false,
    generates_arguments: true,
    needs_only_tools: true,
    section: Some(SectionSpec::of::<section::FuzzSection>("fuzz")),
    ..GateSpec::new::<FuzzGate>(GateId::FUZZ, Phase::Exercise, &[RULES])
};

#[derive(Default)]
pub struct FuzzGate {
    pub budget: Budget,
}

impl Gate for FuzzGate {
    fn run<'a>(&'a self, cx: &'a GateContext<'a>) -> GateFuture<'a> {
        Box::pin(run(cx))
    }

    fn configure(&mut self, project: &mcpassay_config::Sections) {
        self.budget = project.get::<section::FuzzSection>().clone().into();
    }
}

/// Takes over the context's connection, and closes it.
async fn run(cx: &GateContext<'_>) {
    if !cx.is_first {
        let reason = "only the newest revision is fuzzed; choose another with --revision";
        return cx.recorder.not_applicable_all(RULES, reason);
    }
    cx.run.store.suspend(&SUPERSEDED);
    cx.run.store.tools.set_paused(true);
    Campaign::new(cx).run().await;
    cx.run.store.tools.set_paused(false);
    cx.run.store.suspend(&[]);
}
