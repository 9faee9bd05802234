//! Invalid input that was accepted: a missing check, or only the leniency that SDKs have?

use mcpassay_engine::call_outcome;
use mcpassay_engine::prelude::*;
use mcpassay_schema::{Case, Problem, Verdict};
use mcpassay_wire::Exchange;
use mcpassay_wire::json::key_of;

use super::INVALID_REJECTED;
use super::failure::FuzzFailure;
use super::target::FuzzTarget;

pub const DISGUISED: &str = "reported as a success";
const MAX_REPAIRS: usize = 8;
/// From here on, a server that reads numbers as doubles cannot tell a bound from its neighbour.
const INEXACT: f64 = (1u64 << 53) as f64;

pub fn fuzz_failure(target: &FuzzTarget, case: &Case) -> Option<FuzzFailure> {
    let problem = &case.problem.as_ref()?.message;
    let fuzz_failure = if is_forgivable(target, case.value.clone(), MAX_REPAIRS) {
        let what =
            format!("the tool succeeded, perhaps by converting or dropping a value: {problem}");
        FuzzFailure::new(&INVALID_REJECTED, "lenient", what).at_most_if(true, Severity::Note)
    } else {
        FuzzFailure::new(
            &INVALID_REJECTED,
            "unchecked",
            format!("the tool succeeded, though {problem}"),
        )
    };
    Some(fuzz_failure.distinct())
}

/// The tool did reject the arguments, but in a result that hosts take for a success.
pub fn disguised(exchange: &Exchange) -> FuzzFailure {
    let said = text::quote(&call_outcome::words(exchange));
    let what = format!(
        "a failure is reported as a success: the result says {said}, but isError is not set"
    );
    FuzzFailure::new(&INVALID_REJECTED, DISGUISED, what).distinct()
}

/// Whether the arguments are valid once read as a lenient validator reads them.
fn is_forgivable(target: &FuzzTarget, arguments: Value, mends: usize) -> bool {
    let Verdict::Invalid(problems) = target.check(&arguments) else { return true };
    let schema = &target.tool.definition["inputSchema"];
    let mut problems = problems.iter().filter(|problem| !is_disputed(problem, &arguments, schema));
    let Some(problem) = problems.next() else { return true };
    let mended = readings(problem, &arguments).into_iter().filter_map(|reading| {
        let mut mended = arguments.clone();
        match reading {
            Some(reading) => *mended.pointer_mut(&problem.pointer)? = reading,
            None => {
                let (parent, name) = problem.pointer.rsplit_once('/')?;
                let name = key_of(name);
                mended.pointer_mut(parent)?.as_object_mut()?.shift_remove(&name)?;
            }
        }
        Some(mended)
    });
    // A reading must cure its own place, so that conversions do not chain.
    let is_cured = |mended: &Value| match target.check(mended) {
        Verdict::Invalid(rest) => rest.iter().all(|other| other.pointer != problem.pointer),
        _ => true,
    };
    mends > 0 && { mended }
        .find(is_cured)
        .is_some_and(|mended| is_forgivable(target, mended, mends - 1))
}

/// What the offending value might be taken for. None is for leaving it out.
fn readings(problem: &Problem, arguments: &Value) -> Vec<Option<Value>> {
    if matches!(problem.keyword.as_str(), "additionalProperties" | "unevaluatedProperties") {
        return vec![None];
    }
    match arguments.pointer(&problem.pointer) {
        Some(Value::Null) => vec![None],
        Some(Value::String(text)) => {
            let words = text.trim().to_lowercase();
            let truth = match words.as_str() {
                "1" | "t" | "y" | "yes" | "on" => Some(json!(true)),
                "0" | "f" | "n" | "no" | "off" => Some(json!(false)),
                _ => None,
            };
            let number = words.replace('_', "").parse::<i64>().ok().map(Value::from);
            let parsed = [serde_json::from_str(&words).ok(), number, truth].into_iter().flatten();
            parsed.map(|value| Some(value).filter(|value| !value.is_null())).collect()
        }
        Some(Value::Bool(truth)) => {
            vec![Some(json!(u8::from(*truth))), Some(json!(truth.to_string()))]
        }
        Some(Value::Number(number)) => {
            let truth =
                number.as_u64().filter(|number| *number <= 1).map(|number| json!(number == 1));
            [json!(number.to_string())].into_iter().chain(truth).map(Some).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether validators in real use would see no problem here.
fn is_disputed(problem: &Problem, arguments: &Value, schema: &Value) -> bool {
    let value = arguments.pointer(&problem.pointer).unwrap_or(&Value::Null);
    match problem.keyword.as_str() {
        // Languages differ on what a letter is, and on how long an emoji is.
        "pattern" | "minLength" => value.as_str().is_some_and(|text| !text.is_ascii()),
        // Read into a set, an array loses its repeats.
        "uniqueItems" => true,
        "required" => lacks_only_defaults(&problem.pointer, value, schema),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
            value.as_f64().is_some_and(|number| number.abs() >= INEXACT)
        }
        _ => false,
    }
}

/// Some generators list a property as required although it has a default.
fn lacks_only_defaults(pointer: &str, object: &Value, schema: &Value) -> bool {
    let schema = pointer
        .split('/')
        .skip(1)
        .fold(schema, |schema, step| schema["properties"].get(step).unwrap_or(&schema["items"]));
    schema["required"].as_array().is_some_and(|names| {
        let mut missing = names
            .iter()
            .filter_map(Value::as_str)
            .filter(|name| object.get(name).is_none())
            .peekable();
        missing.peek().is_some()
            && missing.all(|name| schema["properties"][name].get("default").is_some())
    })
}
