//! Old beside new: the schema, the speed and the answers.

use mcpassay_model::RunRecord;
use mcpassay_model::canary::{CanaryDetails, Compared};
use mcpassay_model::diff::{Change, DiffDetails};
use mcpassay_model::latency::{LatencyDetails, Operation, millis};
use mcpassay_model::text::shorten;
use similar::{ChangeTag, TextDiff};

use super::chart::bar;
use super::markup::{Html, badge, code, each, figures, left_out, plain, table, tiles};

/// Comparing words takes the square of their number.
const MAX_COMPARED_LENGTH: usize = 4000;

pub fn diff(record: &RunRecord) -> Option<Html> {
    let details = DiffDetails::of(record)?;
    let counts = [
        ("Breaking", details.breaking),
        ("Risky", details.risky),
        ("Compatible", details.compatible),
    ];
    let total = counts.iter().fold(0, |sum: usize, (_, count)| sum.saturating_add(*count));
    let counts = counts.map(|(label, count)| (label, count.to_string()));
    Some(html!(
        r#"<p class="quiet">Against {}</p>{}{}{}"#,
        code(&details.old),
        tiles(counts.into_iter().chain([("Version bump due", details.advice())])),
        changes(&details.changes),
        left_out(total, details.changes.len()),
    ))
}

fn changes(changes: &[Change]) -> Html {
    let row = |change: &Change| {
        let example = change.example.as_ref().map(|it| {
            html!(
                r#"<span class="message">For example {}</span>"#,
                code(&shorten(&it.to_string(), 400))
            )
        });
        let (before, after) = (change.before.as_deref(), change.after.as_deref());
        let texts = before.or(after).map(|_| side_by_side(before, after));
        vec![
            badge(change.class.as_str()),
            html!(r#"<b>{}</b><span class="message">{}</span>"#, change.subject, change.path),
            html!("{}{}{}", change.message, example, texts),
        ]
    };
    table("Changes", &["Class", "Where", "Change"], changes.iter().map(row))
}

/// Two texts, each with the words that the other lacks marked.
fn marked(old: Option<&str>, new: Option<&str>) -> [Html; 2] {
    let [old_text, new_text] =
        [old, new].map(|text| shorten(text.unwrap_or_default(), MAX_COMPARED_LENGTH));
    let diff = TextDiff::from_words(&*old_text, &*new_text);
    let side = |text: Option<&str>, own| match text {
        None => html!(r#"<i class="quiet">absent</i>"#),
        Some(_) => each(diff.iter_all_changes(), |word| match word.tag() {
            ChangeTag::Equal => plain(word.value()),
            tag if tag != own => Html::default(),
            ChangeTag::Delete => html!("<del>{}</del>", word.value()),
            ChangeTag::Insert => html!("<ins>{}</ins>", word.value()),
        }),
    };
    [side(old, ChangeTag::Delete), side(new, ChangeTag::Insert)]
}

pub fn side_by_side(old: Option<&str>, new: Option<&str>) -> Html {
    let [old, new] = marked(old, new);
    html!(
        r#"<div class="sides"><div class="bytes"><span>old</span><pre>{}</pre></div><div class="bytes"><span>new</span><pre>{}</pre></div></div>"#,
        old,
        new
    )
}

/// With the last cell as a badge, if it is a verdict.
fn cells(mut cells: Vec<String>, has_verdict: bool) -> Vec<Html> {
    let verdict = cells.pop_if(|_| has_verdict).map(|word| badge(&word));
    cells.iter().map(plain).chain(verdict).collect()
}

pub fn latency(record: &RunRecord) -> Option<Html> {
    let details = LatencyDetails::of(record)?;
    let rows: Vec<_> =
        details.operations.iter().map(|it| cells(it.cells(), it.comparison.is_some())).collect();
    let used = rows.iter().map(Vec::len).max()?;
    let pairs = details.operations.iter().filter_map(|it| {
        let (then, now) = (it.comparison.as_ref()?.baseline_ms.p95, it.latency_ms.p95);
        let bars = each([("mute", then), ("accent", now)], |part| bar(&[part], then.max(now)));
        Some(vec![plain(&it.name), bars, plain(millis(then)), plain(millis(now))])
    });
    Some(html!(
        "{}{}",
        figures("Latency", &Operation::COLUMNS[..used], rows),
        figures(
            "Against the baseline",
            &["p95", "Baseline above, now below", "Baseline", "Now"],
            pairs
        ),
    ))
}

pub fn canary(record: &RunRecord) -> Option<Html> {
    let details = CanaryDetails::of(record)?;
    let differences =
        each(details.inputs.iter().filter(|it| !it.differences.is_empty()), |input| {
            let rows = input.differences.iter().map(|it| {
                let sides = marked(it.old.as_deref(), it.new.as_deref())
                    .map(|side| html!("<code>{}</code>", side));
                [code(&it.path)].into_iter().chain(sides).collect()
            });
            let masked = (!input.masked.is_empty()).then(|| {
                html!(r#"<p class="quiet">Masked as noise: {}</p>"#, input.masked.join(", "))
            });
            let more = left_out(input.difference_count, input.differences.len());
            html!(
                "<h3>{}</h3>{}{}{}",
                input.name,
                table("Differences", &["Where", "OLD", "NEW"], rows),
                more,
                masked
            )
        });
    Some(html!(
        r#"<p class="quiet">OLD is {}, and NEW is {}</p>{}{}{}"#,
        code(&details.old.target),
        code(&record.server.target),
        figures(
            "Inputs",
            &Compared::COLUMNS,
            details.inputs.iter().map(|it| cells(it.cells(), true))
        ),
        differences,
        changes(&details.surface),
    ))
}
