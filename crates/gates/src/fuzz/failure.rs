//! What is wrong with one reply.

use mcpassay_engine::call_outcome;
use mcpassay_engine::passive::node::without_indices;
use mcpassay_engine::prelude::*;
use mcpassay_schema::{Case, Problem, Verdict};
use mcpassay_wire::{Exchange, Failure};

use super::connection::Reply;
use super::target::FuzzTarget;
use super::{
    INVALID_REJECTED, NO_CRASH, NO_HANG, NO_INTERNAL_ERROR, OUTPUT_CONFORMS, exception, fidelity,
    leniency,
};

#[derive(Clone)]
pub struct FuzzFailure {
    pub rule: &'static Rule,
    /// The same for every showing of one bug, whatever the arguments.
    pub key: String,
    /// Whether the key alone tells this bug from others. If not, the argument that sets it off does.
    pub is_distinct: bool,
    pub severity: Severity,
    /// A clause that says what happened.
    pub what: String,
    /// The place in the reply that shows it.
    pub mark: String,
    /// What the server logged during the call, if that shows it.
    pub traceback: Option<Evidence>,
}

impl FuzzFailure {
    pub fn new(rule: &'static Rule, key: &str, what: String) -> Self {
        let key = format!("{} {key}", rule.id);
        Self {
            rule,
            key,
            is_distinct: false,
            severity: rule.severity,
            what,
            mark: String::new(),
            traceback: None,
        }
    }

    pub fn distinct(self) -> Self {
        Self { is_distinct: true, ..self }
    }

    pub fn at_most_if(self, is_milder: bool, severity: Severity) -> Self {
        if is_milder { Self { severity, ..self } } else { self }
    }

    pub fn is(&self, rule: &Rule) -> bool {
        self.rule.id == rule.id
    }

    pub fn is_disguised(&self) -> bool {
        self.is(&INVALID_REJECTED) && self.key.ends_with(leniency::DISGUISED)
    }

    /// Whether the tool failed to cope, as opposed to giving a wrong result.
    pub fn is_breakdown(&self) -> bool {
        [&NO_CRASH, &NO_HANG, &NO_INTERNAL_ERROR].iter().any(|rule| self.is(rule))
    }
}

/// The result of a call that succeeded.
pub fn acceptance(exchange: &Exchange) -> Option<&Value> {
    exchange.result().filter(|result| {
        !exchange.is_tool_error() && result.get("resultType").is_none_or(|kind| kind == "complete")
    })
}

/// Whether a result without `isError` says in its own words that the call failed.
pub fn is_disguised(target: &FuzzTarget, case: &Case, exchange: &Exchange) -> bool {
    match case.valid {
        true => call_outcome::is_disguised_failure(exchange),
        false => {
            call_outcome::is_disguised_rejection(exchange, &target.tool.definition["inputSchema"])
        }
    }
}

/// Each symptom of a call that is over, the gravest first. Slowness is checked apart.
pub fn all<'r>(
    target: &FuzzTarget,
    case: &Case,
    reply: &'r Reply,
) -> Option<(Vec<FuzzFailure>, &'r Exchange)> {
    let exchange = match reply {
        Reply::Crashed(exchange) => return Some((vec![crash(exchange)], exchange)),
        Reply::Ended(exchange) => exchange,
        _ => return None,
    };
    let mut symptoms = Vec::new();
    match (exchange.failure(), acceptance(exchange)) {
        (Some(failure), _) => symptoms.extend(no_reply(exchange, failure)),
        (None, None) => symptoms.extend(exception::fuzz_failure(exchange, case.valid)),
        (None, Some(result)) => {
            let is_disguised = is_disguised(target, case, exchange);
            symptoms.extend(
                is_disguised.then(|| exception::fuzz_failure(exchange, case.valid)).flatten(),
            );
            if case.valid {
                symptoms.extend(output(target, exchange, result));
            } else if !is_disguised {
                symptoms.extend(leniency::fuzz_failure(target, case));
            } else if symptoms.is_empty() {
                symptoms.push(leniency::disguised(exchange));
            }
        }
    }
    if case.valid {
        symptoms.extend(fidelity::symptoms(&case.value, exchange));
    }
    Some((symptoms, exchange))
}

fn crash(exchange: &Exchange) -> FuzzFailure {
    let Some(Failure::Exited(exit)) = exchange.failure() else {
        return FuzzFailure::new(
            &NO_CRASH,
            "",
            format!("the server {}, and was gone", exchange.outcome()),
        );
    };
    let frames =
        exit.stderr.as_ref().map(|stderr| call_outcome::frames(&stderr.text)).unwrap_or_default();
    FuzzFailure {
        is_distinct: !frames.is_empty(),
        ..FuzzFailure::new(&NO_CRASH, &format!("{exit} {frames}"), format!("the server {exit}"))
    }
}

fn no_reply(exchange: &Exchange, failure: &Failure) -> Option<FuzzFailure> {
    let what = format!("the server {}", exchange.outcome());
    match (failure, exchange.status()) {
        // The passive rules report it.
        (Failure::NoReply(Some(body)), _) if body.is_garbled_message() => None,
        (Failure::NoReply(_), Some(500..)) => {
            Some(FuzzFailure::new(&NO_INTERNAL_ERROR, "status", what))
        }
        (Failure::NoReply(_), Some(300..)) => None,
        (Failure::NoReply(_), _) => Some(FuzzFailure::new(&NO_HANG, "no reply", what)),
        // A proxy may do this to a request that it dislikes.
        (Failure::Broken(_), _) => Some(
            FuzzFailure::new(&NO_INTERNAL_ERROR, "dropped", what)
                .at_most_if(true, Severity::Warning),
        ),
        _ => None,
    }
}

/// The keys are the causes that the passive rules give to the same problems.
fn output(target: &FuzzTarget, exchange: &Exchange, result: &Value) -> Vec<FuzzFailure> {
    let is_whole = exchange.message().is_some_and(|message| message.parsed.cut.is_none());
    let Some([plain, with_formats]) = target.output.as_ref().filter(|_| is_whole) else {
        return Vec::new();
    };
    let Some(structured) = result.get("structuredContent") else {
        let what = "the result has no structuredContent, though the tool has an outputSchema";
        return vec![FuzzFailure::new(&OUTPUT_CONFORMS, "", what.to_owned()).distinct()];
    };
    let Verdict::Invalid(with_formats) = with_formats.check(structured) else { return Vec::new() };
    let (problems, is_format) = match plain.check(structured) {
        Verdict::Invalid(problems) => (problems, false),
        _ => (with_formats, true),
    };
    let fuzz_failure = |Problem { pointer, keyword, message }| {
        let place = format!("/structuredContent{pointer}");
        // The keys of a map may come from the arguments, and are then no part of the cause.
        let schema = target.tool.definition["outputSchema"].to_string();
        let is_named = |step: &&str| schema.contains(&format!("\"{step}\":"));
        let steps =
            pointer.split('/').skip(1).map(|step| Some(step).filter(is_named).unwrap_or("*"));
        let path: String = steps.flat_map(|step| ["/", step]).collect();
        let key = format!("/structuredContent{} {keyword}", without_indices(&path));
        let what = format!("in the result, {}", message.replace("the schema", "outputSchema"));
        FuzzFailure {
            mark: format!("/result{place}"),
            ..FuzzFailure::new(&OUTPUT_CONFORMS, &key, what)
        }
        .distinct()
        .at_most_if(is_format, Severity::Warning)
    };
    problems.into_iter().map(fuzz_failure).collect()
}
