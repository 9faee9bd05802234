//! The eval gate's section: cases by models, what to fix, and the traces.

pub mod words;

use mcpassay_model::RunRecord;
use mcpassay_model::eval::{CaseResult, Entry, EvalDetails, Suggestions, Trial, TrialOutcome};
use mcpassay_model::text::{count, shorten};

use self::words::Standing;
use super::page::{ACCENT, BOLD, DIM, ERROR, GOOD, PLAIN, Page, Tone, WARNING, columns, inert};

const LISTED: usize = 8;
/// Of one entry of a trace, in characters. The record has all of it.
const MAX_ENTRY_LENGTH: usize = 2000;

pub fn section(page: &mut Page, record: &RunRecord) {
    let Some(details) = &EvalDetails::of(record) else { return };
    if page.verbose {
        details.cases.iter().for_each(|case| traces(page, case, details));
    }
    page.gap();
    page.wrap(2, &[(BOLD, "Evals  "), (DIM, &words::setting(details))]);
    table(page, details);
    let changes = details.host_changes.iter().map(|it| format!("{}: {}", it.subject, it.change));
    list(page, "Changed by the host", changes.collect());
    list(page, "Tools chosen wrongly", details.confusions.iter().map(words::confusion).collect());
    let invalid = details.invalid_arguments.iter().map(words::invalid);
    list(page, "Invalid arguments", invalid.collect());
    if let Some(suggestions) = &details.suggestions {
        suggested(page, details, suggestions);
    }
    list(page, "Token use", details.models.iter().map(|it| words::usage(it, details)).collect());
    if !page.verbose {
        page.paragraph(2, DIM, "-v shows every trace.");
    }
}

fn marked(case: &CaseResult, details: &EvalDetails) -> (Tone, String) {
    let (tone, symbol) = match words::standing(case, details) {
        Standing::Passed => (GOOD, '✓'),
        Standing::Failed => (ERROR, '✗'),
        Standing::Mixed => (WARNING, '!'),
    };
    (tone, format!("{symbol} {}", words::cell(case)))
}

fn table(page: &mut Page, details: &EvalDetails) {
    let (models, rows) = words::table(&details.cases);
    let head = [""].into_iter().chain(models).map(|model| (BOLD, model.to_owned()));
    let mut grid = vec![Vec::from_iter(head)];
    for (name, results) in &rows {
        let cells = results.iter().map(|case| marked(case, details));
        grid.push([(PLAIN, name.clone())].into_iter().chain(cells).collect());
    }
    let width = |text: &str| columns(&inert(text));
    let widest = |column| {
        grid.iter().filter_map(|row| row.get(column)).map(|it: &(_, String)| width(&it.1)).max()
    };
    let widths: Vec<_> = (0..grid[0].len()).filter_map(widest).collect();
    if widths.iter().map(|width| width + 2).sum::<usize>() > page.width {
        for (name, results) in &rows {
            page.paragraph(2, PLAIN, name);
            for case in *results {
                let (tone, cell) = marked(case, details);
                page.wrap(6, &[(DIM, &format!("    {}  ", case.model)), (tone, &cell)]);
            }
        }
        return;
    }
    for row in &grid {
        let pad = |((tone, text), room): (&(Tone, String), &usize)| {
            (*tone, format!("  {text}{}", " ".repeat(room - width(text))))
        };
        let cells: Vec<_> = row.iter().zip(&widths).map(pad).collect();
        page.line(&cells.iter().map(|(tone, text)| (*tone, text.as_str())).collect::<Vec<_>>());
    }
}

fn list(page: &mut Page, title: &str, lines: Vec<String>) {
    if lines.is_empty() {
        return;
    }
    page.gap();
    page.line(&[(BOLD, title)]);
    let shown = page.at_most(LISTED);
    lines.iter().take(shown).for_each(|line| page.wrap(4, &[(PLAIN, "  "), (PLAIN, line)]));
    if lines.len() > shown {
        page.paragraph(2, DIM, &format!("and {} more", lines.len() - shown));
    }
}

fn suggested(page: &mut Page, details: &EvalDetails, suggestions: &Suggestions) {
    page.gap();
    let author = format!("model-written, by {}", suggestions.written_by);
    page.wrap(2, &[(BOLD, "Suggested descriptions  "), (DIM, &author)]);
    if suggestions.descriptions.is_empty() {
        return page.paragraph(
            2,
            PLAIN,
            "None: no trial failed on a tool, or no change was proposed.",
        );
    }
    for rewording in &suggestions.descriptions {
        page.paragraph(2, BOLD, &rewording.tool);
        page.field(4, "now", &shorten(&rewording.before, page.at_most(300)));
        page.field(4, "try", &shorten(&rewording.after, MAX_ENTRY_LENGTH * 2));
    }
    list(page, "Trials passed, with those swapped in", words::rerun(details, suggestions));
}

fn traces(page: &mut Page, case: &CaseResult, details: &EvalDetails) {
    for (number, trial) in (1..).zip(&case.runs) {
        let tone = match trial.outcome {
            TrialOutcome::Pass => GOOD,
            TrialOutcome::Fail => ERROR,
            TrialOutcome::NotTested => WARNING,
        };
        let tokens = count(trial.tokens.total() as usize, "token");
        let facts = format!(" on {}, trial {number}, {tokens}", case.model);
        page.gap();
        page.wrap(2, &[(tone, &format!("{} ", trial.outcome)), (BOLD, &case.name), (DIM, &facts)]);
        trace(page, trial, !details.attached.is_empty());
    }
}

fn trace(page: &mut Page, trial: &Trial, names_server: bool) {
    let mut say = |tone, who: &str, words: &str| {
        let words = shorten(words, MAX_ENTRY_LENGTH);
        // Only the first line is labelled, so no text can pose as another speaker.
        for (index, line) in words.lines().enumerate() {
            let label = format!("  {:9}", if index == 0 { who } else { "" });
            page.wrap(11, &[(tone, &label), (PLAIN, line)]);
        }
    };
    for entry in &trial.trace {
        let (who, words) = entry.line(names_server);
        say(ACCENT, who, &words);
        if let Entry::Call(call) = entry {
            call.problems.iter().for_each(|problem| say(WARNING, "invalid", problem));
        }
    }
    if let Some(verdict) = trial.verdict.as_ref().filter(|verdict| verdict.passed) {
        say(GOOD, "judge", &format!("{} ({})", verdict.reasons, verdict.judge));
    }
    trial.reasons.iter().for_each(|reason| say(ERROR, "why", reason));
}
