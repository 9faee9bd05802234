//! What became of the requirements and of each rule, by revision.

use mcpassay_model::{Check, CheckOutcome, GateId, RunRecord};

use super::chart::bar;
use super::markup::{Html, badge, code, figures, folded, plain, prose, table};
use crate::areas;
use crate::summary::group_by;

const MAX_TOOLS: usize = 200;

fn checks(record: &RunRecord, gate: GateId) -> impl Iterator<Item = &Check> {
    record.checks.iter().filter(move |check| check.gate == gate)
}

pub fn coverage(record: &RunRecord) -> Option<Html> {
    let revisions = &record.server.revisions;
    let gate = record.gate(GateId::CONFORMANCE)?;
    let rows = revisions.iter().filter_map(|revision| {
        let own = gate.details.get("requirements")?.get(revision.as_str())?;
        let counts = ["pass", "fail", "not_tested", "not_applicable"]
            .map(|key| own[key].as_u64().unwrap_or(0) as usize);
        let [passed, failed, untested, _] = counts.map(|count| count as f64);
        let parts = [("good", passed), ("bad", failed), ("mute", untested)];
        let picture = bar(&parts, passed + failed + untested);
        let name = html!(r#"<span class="time">{}</span>"#, revision.as_str());
        Some([name, picture].into_iter().chain(counts.map(plain)).collect())
    });
    let headings =
        ["Revision", "Requirements that apply", "Met", "Not met", "Not tested", "Not applicable"];
    let by_area = areas::rows(record).into_iter().map(|(area, cells)| {
        [plain(area)].into_iter().chain(cells.into_iter().map(|cell| plain(cell.text()))).collect()
    });
    let area_headings: Vec<_> =
        ["Area"].into_iter().chain(revisions.iter().map(|it| it.as_str())).collect();
    Some(html!(
        "{}{}{}",
        figures("Coverage by revision", &headings, rows),
        figures(areas::LEGEND, &area_headings, by_area),
        folded("Every rule", checks_of(record, GateId::CONFORMANCE)?),
    ))
}

/// What each tool made of its cases, and then the rules.
pub fn fuzzing(record: &RunRecord) -> Option<Html> {
    let gate = record.gate(GateId::FUZZ)?;
    let tools = gate.details.get("tools").and_then(|it| it.as_object()).into_iter().flatten();
    let rows = tools.take(MAX_TOOLS).map(|(name, counts)| {
        let counts =
            ["cases", "accepted", "refused"].map(|key| counts[key].as_u64().unwrap_or(0) as usize);
        [code(name)].into_iter().chain(counts.map(plain)).collect()
    });
    let tools = figures("Cases by tool", &["Tool", "Cases", "Accepted", "Refused"], rows);
    Some(html!("{}{}", tools, checks_of(record, GateId::FUZZ)?))
}

/// A row for each rule, with its outcome wherever it was checked. None if the gate has no checks.
pub fn checks_of(record: &RunRecord, gate: GateId) -> Option<Html> {
    let mut rules = group_by(checks(record, gate), |check| check.rule.as_str());
    let applies = |check: &Check| check.outcome != CheckOutcome::NotApplicable;
    let has_verdict = rules.iter().flatten().any(|check| applies(check));
    let judged = rules.iter().flatten().filter(|check| !has_verdict || applies(check));
    let mut columns: Vec<_> = judged.map(|check| check.revision).collect();
    columns.sort_by(|a, b| b.cmp(a));
    columns.dedup();
    let order = [CheckOutcome::Fail, CheckOutcome::NotTested, CheckOutcome::Pass];
    rules.sort_by_key(|checks| order.map(|outcome| checks.iter().all(|it| it.outcome != outcome)));
    let row = |checks: &Vec<&Check>| {
        let cell = |revision: &_| {
            let Some(check) = checks.iter().find(|check| check.revision == *revision) else {
                return Html::default();
            };
            let word = match check.outcome {
                CheckOutcome::Fail => severity_found(record, &check.rule),
                CheckOutcome::NotApplicable => "not applicable",
                CheckOutcome::NotTested => "not tested",
                CheckOutcome::Pass => "pass",
            };
            badge(word)
        };
        let reason = html!(
            r#"<span class="quiet">{}</span>"#,
            checks
                .iter()
                .filter(|it| columns.contains(&it.revision))
                .find_map(|it| it.reason.as_deref())
                .map(prose)
        );
        [code(&checks[0].rule)]
            .into_iter()
            .chain(columns.iter().map(cell))
            .chain([reason])
            .collect()
    };
    let names = columns.iter().map(|column| column.map_or("Any revision", |it| it.as_str()));
    let headings: Vec<_> = ["Rule"].into_iter().chain(names).chain(["Reason"]).collect();
    (!rules.is_empty()).then(|| table("Rules", &headings, rules.iter().map(row)))
}

fn severity_found(record: &RunRecord, rule: &str) -> &'static str {
    let worst = record.findings.iter().find(|finding| finding.rule == rule);
    worst.map_or("accepted", |finding| finding.severity.as_str())
}
