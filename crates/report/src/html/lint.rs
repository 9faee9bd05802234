//! The host table, the score's axes and the cost in tokens.

use mcpassay_model::RunRecord;
use mcpassay_model::lint::{HostOutcome, LintDetails};

use super::chart::bar;
use super::markup::{Html, badge, code, figures, list, plain, prose, table, tiles};
use crate::lint;

const HEAVIEST: usize = 8;

pub fn hosts_and_score(record: &RunRecord) -> Option<Html> {
    let details = LintDetails::of(record)?;
    let score = details.score.map(|score| ("Score", format!("{score}/100")));
    let working = details.hosts.iter().filter(|host| host.outcome == HostOutcome::Works).count();
    let hosts = (!details.hosts.is_empty())
        .then(|| ("Hosts that take it whole", format!("{working} of {}", details.hosts.len())));
    let tokens = ("Tokens, estimated", mcpassay_model::text::thousands(details.tokens));

    let axes = details.axes.iter().map(|axis| {
        let score = f64::from(axis.score.unwrap_or(0));
        let tone = if score >= 80.0 {
            "good"
        } else if score >= 50.0 {
            "warn"
        } else {
            "bad"
        };
        let reason =
            axis.reason.as_ref().map(|reason| html!(r#"<span class="message">{}</span>"#, reason));
        vec![
            html!("{}{}", axis.name, reason),
            bar(&[(tone, score)], 100.0),
            plain(lint::axis_score(axis)),
        ]
    });
    let most = details.tool_tokens.first().map_or(0, |tool| tool.tokens) as f64;
    let tools = details.tool_tokens.iter().take(HEAVIEST).map(|it| {
        vec![code(&it.tool), bar(&[("accent", it.tokens as f64)], most), plain(it.tokens)]
    });
    let changes = details.deductions.iter().take(lint::BEST_CHANGES).map(|it| {
        html!(
            r#"<b>{}</b> {} <span class="quiet">({}, {})</span>"#,
            lint::gain(it),
            prose(&it.help),
            it.rule,
            lint::reach(it)
        )
    });
    let troubled = lint::troubled(&details).into_iter().map(|host| {
        vec![
            badge(host.outcome.as_str()),
            html!(
                "<b>{}</b> {}",
                host.name,
                html!(r#"<span class="message">{}</span>"#, lint::causes(host, 5))
            ),
        ]
    });
    let content = (working > 0).then(|| vec![badge("works"), plain(lint::content(&details))]);
    Some(html!(
        r#"{}{}<div class="pair">{}{}</div>{}"#,
        tiles(score.into_iter().chain(hosts).chain([tokens])),
        table("Hosts", &["Outcome", "Hosts and model APIs"], troubled.chain(content)),
        figures("Score by axis", &["Axis", "", "Of 100"], axes),
        figures("Heaviest tools", &["Heaviest tools", "", "Tokens"], tools),
        list("Changes worth most", changes),
    ))
}
