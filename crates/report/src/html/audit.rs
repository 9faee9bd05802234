//! The 15 items, each opening onto its evidence, and the trust framework's controls.

use mcpassay_model::RunRecord;
use mcpassay_model::audit::{Answer, AuditDetails, Item};

use super::markup::{Html, badge, code, each, folded, plain, prose, table};

pub fn checklist(record: &RunRecord) -> Option<Html> {
    let details = AuditDetails::of(record)?;
    let source = details.source.as_ref().map(|source| {
        let commit = details.commit.as_ref().map(|commit| html!(", at commit {}", code(commit)));
        html!(r#"<p class="quiet">Source: {}{}</p>"#, code(source), commit)
    });
    let controls = details.trust.controls.iter().map(|it| {
        vec![
            badge(it.outcome.word()),
            html!("<b>{}</b> {}", it.id, it.name),
            plain(usize::from(it.level)),
            plain(&it.reason),
        ]
    });
    let trust = folded(
        html!(
            "<b>Trust framework:</b> level {}, by self-assessment",
            usize::from(details.trust.level)
        ),
        table("Controls", &["Outcome", "Control", "Level", "Reason"], controls),
    );
    Some(html!(
        r#"<p><b>{}</b></p>{}<div class="checklist">{}</div>{}"#,
        details.conclusion(),
        source,
        each(&details.items, item),
        trust
    ))
}

fn item(item: &Item) -> Html {
    let attested = item
        .attested
        .as_ref()
        .map(|it| html!("<p>Attested by {} on {}: {}</p>", it.name, it.date, it.reason));
    let parts = item.parts.iter().map(|part| {
        let proofs = each(&part.evidence, |it| {
            html!(
                r#"<span class="message">{} {}</span>"#,
                it.label(),
                (!it.text.is_empty()).then(|| code(&it.text))
            )
        });
        vec![badge(part.outcome.word()), html!("{}{}", prose(&part.message), proofs)]
    });
    let decisive =
        item.parts.iter().find(|part| part.outcome == item.outcome && item.outcome != Answer::Pass);
    let summary = html!(
        r#"{} <b>{}. {}</b><span class="message">{}</span>"#,
        badge(item.word()),
        usize::from(item.number),
        item.name,
        decisive.map(|part| prose(&part.message)),
    );
    folded(
        summary,
        html!("{}{}", attested, table("Evidence", &["Outcome", "What was seen"], parts)),
    )
}
