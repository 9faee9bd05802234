//! Cases by models, what to fix, and each trace.

use mcpassay_model::RunRecord;
use mcpassay_model::eval::{CaseResult, EvalDetails, Trial, TrialOutcome};
use mcpassay_model::text::shorten;

use super::markup::{Html, badge, each, folded, left_out, list, plain, table};
use super::regression::side_by_side;
use crate::summary::elapsed;
use crate::terminal::eval::words::{self, Standing};

/// For each case and model. The record has them all.
const MAX_TRIALS: usize = 10;

pub fn cases(record: &RunRecord) -> Option<Html> {
    let details = &EvalDetails::of(record)?;
    let (models, rows) = words::table(&details.cases);
    let headings: Vec<_> = ["Case"].into_iter().chain(models).collect();
    let cell = |case: &CaseResult| {
        let tone = match words::standing(case, details) {
            Standing::Passed => "good",
            Standing::Failed => "bad",
            Standing::Mixed => "warn",
        };
        html!(r#"<span class="badge {}">{}</span>"#, tone, words::cell(case))
    };
    let rows = rows
        .iter()
        .map(|(name, results)| [plain(name)].into_iter().chain(results.iter().map(cell)).collect());
    let suggestions = details.suggestions.as_ref().map(|it| {
        let texts = it.descriptions.iter().map(|it| {
            html!("<b>{}</b>{}", it.tool, side_by_side(Some(&it.before), Some(&it.after)))
        });
        html!(
            "{}{}",
            list("Suggested descriptions (model-written)", texts),
            list("Trials passed, with those swapped in", words::rerun(details, it))
        )
    });
    Some(html!(
        r#"<p class="quiet">{}</p>{}{}{}{}{}{}<h3>Traces</h3>{}"#,
        words::setting(details),
        table("Cases by models", &headings, rows),
        list("Tools chosen wrongly", details.confusions.iter().map(words::confusion)),
        list("Invalid arguments", details.invalid_arguments.iter().map(words::invalid)),
        list(
            "Changed by the host",
            details.host_changes.iter().map(|it| format!("{}: {}", it.subject, it.change))
        ),
        suggestions,
        list("Token use", details.models.iter().map(|it| words::usage(it, details))),
        each(&details.cases, |case| traces(case, !details.attached.is_empty())),
    ))
}

fn traces(case: &CaseResult, names_server: bool) -> Html {
    let mut trials: Vec<_> = case.runs.iter().zip(1usize..).collect();
    trials.sort_by_key(|(trial, _)| trial.outcome == TrialOutcome::Pass);
    let shown = each(trials.iter().take(MAX_TRIALS), |(trial, number)| {
        let word = trial.outcome.as_str().replace('-', " ");
        let summary = html!(
            r#"{} <b>{}</b> <span class="quiet">{} · trial {} · {}</span>"#,
            badge(&word),
            case.name,
            case.model,
            number,
            elapsed(trial.duration_ms)
        );
        folded(summary, trace(trial, names_server))
    });
    html!("{}{}", shown, left_out(trials.len(), MAX_TRIALS))
}

fn trace(trial: &Trial, names_server: bool) -> Html {
    let lines = trial.trace.iter().map(|entry| entry.line(names_server));
    let judged = trial.verdict.iter().map(|verdict| ("judge", verdict.reasons.clone()));
    let lines = each(lines.chain(judged).filter(|(_, said)| !said.is_empty()), |(who, said)| {
        html!(
            r#"<div class="bytes"><span>{}</span><pre>{}</pre></div>"#,
            who,
            &*shorten(&said, 8000)
        )
    });
    html!("{}{}", lines, list("Why it did not pass", &trial.reasons))
}
