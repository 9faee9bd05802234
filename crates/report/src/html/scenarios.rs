//! Each scenario's outcome, and what none of them uses.

use mcpassay_model::RunRecord;
use mcpassay_model::scenarios::{Details, ScenarioOutcome};

use super::chart::bar;
use super::markup::{Html, badge, code, left_out, plain, table};
use crate::summary::{brief_list, elapsed};

const MAX_ROWS: usize = 1000;

pub fn results(record: &RunRecord) -> Option<Html> {
    let mut details = Details::of(record)?;
    details.scenarios.sort_by_key(|it| it.outcome != ScenarioOutcome::Fail);
    let rows = details.scenarios.iter().take(MAX_ROWS).map(|it| {
        vec![
            badge(it.outcome.as_str()),
            html!(r#"{}<span class="message">{}</span>"#, it.name, it.reason),
            code(&format!("{}:{}", it.file, it.line)),
            html!(r#"<span class="time">{}</span>"#, it.revision.as_str()),
            html!(r#"<span class="time">{}</span>"#, elapsed(it.duration_ms)),
        ]
    });
    let coverage = details.coverage.iter().flat_map(|it| it.shares()).map(|(noun, share)| {
        let names: Vec<_> = share.uncovered.iter().map(String::as_str).collect();
        vec![
            html!(
                r#"<span class="time">{} of {}</span>"#,
                share.covered,
                mcpassay_model::text::count(share.total, noun)
            ),
            bar(&[("good", share.covered as f64)], share.total as f64),
            plain(brief_list(&names, 40)),
        ]
    });
    Some(html!(
        "{}{}{}",
        table("Scenarios", &["Outcome", "Scenario", "File", "Revision", "Time"], rows),
        left_out(details.scenarios.len(), MAX_ROWS),
        table("Coverage", &["Coverage", "", "No scenario uses"], coverage),
    ))
}
