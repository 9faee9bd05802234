//! The eval gate's metrics in words, for every format.

use mcpassay_model::eval::{
    CaseResult, Confusion, EvalDetails, InvalidArguments, ModelTotal, Suggestions,
};
use mcpassay_model::text::{count, thousands};

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Passed,
    Failed,
    /// Not every trial passed, but too few failed to fail the case.
    Mixed,
}

/// A case's name, and its result on each model.
pub type Row<'a> = (String, &'a [CaseResult]);

/// The models, and a row for each case.
pub fn table(cases: &[CaseResult]) -> (Vec<&str>, Vec<Row<'_>>) {
    let rows: Vec<_> =
        cases.chunk_by(|a, b| a.name == b.name).map(|it| (title(&it[0]), it)).collect();
    let models = rows.first().into_iter().flat_map(|(_, results)| *results);
    (models.map(|result| result.model.as_str()).collect(), rows)
}

fn title(case: &CaseResult) -> String {
    let mark = if case.written_by.is_some() { " (model-written)" } else { "" };
    format!("{}{mark}", case.name)
}

pub fn standing(case: &CaseResult, details: &EvalDetails) -> Standing {
    let has_dropped = case.baseline.as_ref().is_some_and(|then| then.significant_drop);
    if has_dropped || case.falls_below(details.min_pass_rate) {
        Standing::Failed
    } else if case.passed < case.trials {
        Standing::Mixed
    } else {
        Standing::Passed
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// `8/10 (49%-94%), pass^3 47%, was 10/10`.
pub fn cell(case: &CaseResult) -> String {
    let Some([low, high]) = case.interval else { return "not tested".to_owned() };
    let mut cell = format!("{}/{}", case.passed, case.tested());
    if case.tested() > 1 {
        cell += &format!(" ({}-{})", percent(low), percent(high));
    }
    let k = case.pass_k.len().min(3);
    if let Some(chance) = case.pass_k.get(k.wrapping_sub(1)).filter(|_| k > 1) {
        cell += &format!(", pass^{k} {}", percent(*chance));
    }
    if case.untested > 0 {
        cell += &format!(", {} not tested", case.untested);
    }
    if let Some(then) = &case.baseline {
        let is_lower = case.passed * then.tested < then.passed * case.tested();
        let verdict = match then.significant_drop {
            true => " (significant drop)",
            false if is_lower => " (within chance)",
            false => "",
        };
        cell += &format!(", was {}/{}{verdict}", then.passed, then.tested);
    }
    cell
}

/// What a reader must know before trusting the table.
pub fn setting(details: &EvalDetails) -> String {
    let mut facts = Vec::new();
    if details.replayed {
        facts.push("a replay of recorded replies; no model was asked".to_owned());
    }
    if details.host != "plain" {
        facts.push(format!("an approximation of {}", details.host));
    }
    if !details.attached.is_empty() {
        facts.push(format!("with {} attached", details.attached.join(", ")));
    }
    if details.cases.iter().any(|case| case.tested() > 1) {
        facts.push("trials passed, with a 95% interval".to_owned());
    }
    facts.join(" · ")
}

fn occasion(model: &str, times: usize) -> String {
    format!("({model}, {})", count(times, "time"))
}

pub fn confusion(Confusion { model, expected, chosen, count }: &Confusion) -> String {
    let deed = match (chosen, expected) {
        (Some(chosen), Some(expected)) => format!("{chosen} in place of {expected}"),
        (None, Some(expected)) => format!("no tool in place of {expected}"),
        (chosen, None) => {
            format!("{} where it was not wanted", chosen.as_deref().unwrap_or("a tool"))
        }
    };
    format!("{deed} {}", occasion(model, *count))
}

pub fn invalid(InvalidArguments { model, tool, problem, count }: &InvalidArguments) -> String {
    format!("{tool}: {problem} {}", occasion(model, *count))
}

pub fn usage(model: &ModelTotal, details: &EvalDetails) -> String {
    let [input, cached, output] =
        [model.tokens.input, model.tokens.cached_input, model.tokens.output]
            .map(|tokens| thousands(tokens as usize));
    let cached = if cached == "0" { String::new() } else { format!(" ({cached} cached)") };
    let cost = match model.cost {
        _ if details.replayed => ", as recorded".to_owned(),
        Some(cost) => format!(", cost {cost:.4}"),
        None => String::new(),
    };
    format!("{}: {input} tokens in{cached}, {output} out{cost}", model.name)
}

/// Both pass rates in all, and then for each case where they differ.
pub fn rerun(details: &EvalDetails, suggestions: &Suggestions) -> Vec<String> {
    let rate = |cases: &[CaseResult]| {
        let (passed, tested) = (cases.iter())
            .fold((0, 0), |(passed, tested), it| (passed + it.passed, tested + it.tested()));
        match tested {
            0 => "not tested".to_owned(),
            _ => format!("{passed}/{tested} ({})", percent(passed as f64 / tested as f64)),
        }
    };
    let both = |name: &str, before, after| {
        format!("{name}: {} before, {} after", rate(before), rate(after))
    };
    let pairs = details.cases.chunks(1).zip(suggestions.cases.chunks(1));
    let changed = pairs.filter(|(before, after)| before[0].pass_rate != after[0].pass_rate);
    let each =
        changed.map(|(it, after)| both(&format!("{} on {}", it[0].name, it[0].model), it, after));
    [both("all cases", &details.cases, &suggestions.cases)].into_iter().chain(each).collect()
}
