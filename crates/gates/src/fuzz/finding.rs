//! From the failures of one tool to findings, one for each cause.

use mcpassay_engine::baseline::tools::TOOL_WORKS;
use mcpassay_engine::draft::named;
use mcpassay_engine::passive::node::without_indices;
use mcpassay_engine::prelude::*;
use mcpassay_schema::Case;
use mcpassay_wire::Exchange;

use super::failure::FuzzFailure;
use super::leniency::DISGUISED;
use super::target::FuzzTarget;
use super::{INVALID_REJECTED, NO_CRASH, NO_HANG, OUTPUT_CONFORMS, SUPERSEDED};

const SHOWN_ARGUMENTS: usize = 200;
const SHOWN_PLACES: usize = 5;
/// The rules of other gates that report a failure without `isError`.
const REPORT_DISGUISED: [&str; 2] = ["lint-failure-as-success", "tools-input-validated"];

#[derive(Clone)]
pub struct Found {
    pub fuzz_failure: FuzzFailure,
    pub case: Case,
    pub exchange: Exchange,
    /// False if sending the case again did not show it again.
    pub is_repeatable: bool,
    /// The server answered first, and died afterwards.
    pub is_delayed: bool,
    /// The arguments that every other case varies show it already.
    pub is_plainest: bool,
}

impl Found {
    pub fn new(fuzz_failure: FuzzFailure, case: &Case, exchange: &Exchange) -> Self {
        let (case, exchange) = (case.clone(), exchange.clone());
        Self {
            fuzz_failure,
            case,
            exchange,
            is_repeatable: true,
            is_delayed: false,
            is_plainest: false,
        }
    }

    /// What tells this bug from the tool's others, whatever seed found it.
    fn identity(&self) -> String {
        match self.fuzz_failure.is_distinct || self.is_plainest {
            true => self.fuzz_failure.key.clone(),
            false => format!("{} {}", self.fuzz_failure.key, without_indices(&self.case.pointer)),
        }
    }

    fn cause(&self) -> String {
        match () {
            () if self.fuzz_failure.is_disguised() => DISGUISED.to_owned(),
            () if self.fuzz_failure.is(&INVALID_REJECTED) => String::new(),
            () if !self.is_repeatable => "unrepeated".to_owned(),
            // However many ways it then fails, the cause is that nothing checks the arguments.
            () if !self.case.valid => "invalid input".to_owned(),
            () => self.identity(),
        }
    }

    /// Whether another gate of this run has reported it, from a call of its own.
    fn is_reported(&self, recorder: &CheckRecorder, subject: &str) -> bool {
        let [crash, unanswered, output @ .., _, _] = &SUPERSEDED;
        let has = |rule: &Rule, cause: &str| recorder.store.has_found(rule, subject, cause);
        if self.fuzz_failure.is(&OUTPUT_CONFORMS) {
            let cause = self.fuzz_failure.key[OUTPUT_CONFORMS.id.len()..].trim();
            return output.iter().any(|rule| has(rule, cause));
        }
        if self.fuzz_failure.is_disguised() {
            return REPORT_DISGUISED
                .iter()
                .any(|rule| recorder.store.tallied(rule, subject).is_some());
        }
        let twin = match () {
            () if self.fuzz_failure.is(&NO_CRASH) => crash,
            () if self.fuzz_failure.is(&NO_HANG) => unanswered,
            () => &TOOL_WORKS,
        };
        self.is_plainest && self.fuzz_failure.is_breakdown() && has(twin, "")
    }

    fn message(&self, target: &FuzzTarget) -> String {
        let json = self.case.value.to_string();
        let arguments = text::shorten(&json, SHOWN_ARGUMENTS);
        let label = if self.case.valid { "valid" } else { "invalid" };
        let mut message = format!("given the {label} arguments {arguments}");
        let culprit = self.case.value.pointer(&self.case.pointer).and_then(Value::as_str);
        if let Some(length) = culprit.map(|text| text.chars().count()).filter(|length| *length > 20)
        {
            message +=
                &format!(" ({} has {})", self.case.pointer, text::count(length, "character"));
        }
        message += &format!(", {}", self.fuzz_failure.what);
        if self.is_delayed {
            message += " just after it had answered";
        }
        if !self.is_repeatable {
            message +=
                "; these arguments alone do not do that, so earlier calls or chance play a part";
        }
        let own = self.case.problem.as_ref().map(|problem| without_indices(&problem.pointer));
        let others = target.lax_places.iter().filter(|place| Some(*place) != own.as_ref());
        let others: Vec<_> = others.take(SHOWN_PLACES).map(String::as_str).collect();
        if self.fuzz_failure.is(&INVALID_REJECTED)
            && !self.fuzz_failure.is_disguised()
            && !others.is_empty()
        {
            message += &format!("; bad values also pass at {}", others.join(", "));
        }
        message
    }
}

pub fn report(recorder: &CheckRecorder, target: &FuzzTarget, found: &Found) {
    let subject = named("tool", target.tool.name);
    let is_twin = |other: &Found| {
        other.case.valid && other.is_repeatable && other.identity() == found.identity()
    };
    let is_lesser = !(found.case.valid && found.is_repeatable) && target.found.iter().any(is_twin);
    if is_lesser || found.is_reported(recorder, &subject) {
        return;
    }
    let is_crash = found.fuzz_failure.is(&NO_CRASH);
    // Whichever call a crash by accumulation happens to fall on, it is one bug in the server.
    let subject = if is_crash && !found.is_repeatable { "server".to_owned() } else { subject };
    let mut draft = FindingDraft::new(subject, found.message(target))
        .cause(found.cause())
        .at_most(found.fuzz_failure.severity)
        .at_most_if(!found.is_repeatable && !is_crash, Severity::Warning)
        .exchange(&found.exchange, &found.fuzz_failure.mark)
        .evidence(found.fuzz_failure.traceback.clone())
        .shown_by(format!(
            "fuzz --only {} --cases {}",
            found.fuzz_failure.rule.id, target.found_within.1
        ));
    if found.fuzz_failure.is_disguised() {
        draft = draft.help("Set `isError: true` on every result that reports a failure.");
    }
    recorder.fail(found.fuzz_failure.rule, draft);
}
