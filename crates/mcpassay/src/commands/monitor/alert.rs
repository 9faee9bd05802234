//! An incident's opening or end, in words and in the forms that webhooks take.

use std::time::Duration;

use mcpassay_model::monitor::{Incident, Kind};
use mcpassay_model::text;
use serde_json::{Value, json};

const FORMAT: u32 = 1;

/// One line.
pub fn sentence(incident: &Incident) -> String {
    let Incident { server, message, subject, .. } = incident;
    let sentence = match &incident.resolved_at {
        None => {
            let deploy = incident.deploy.as_ref().map(|deploy| {
                let age = between(&deploy.at, &incident.alerted_at);
                format!(" Last deploy, {age} earlier: {}", deploy.text)
            });
            let (headline, message) = (incident.headline(), message.trim_end_matches('.'));
            format!("{server} {headline}: {message}.{}", deploy.unwrap_or_default())
        }
        Some(end) => {
            let what = match incident.kind {
                Kind::Down => "it is up again".to_owned(),
                Kind::Call => format!("{subject} no longer fails"),
                Kind::Scenario => format!("the scenario \"{subject}\" no longer fails"),
                Kind::Drift => format!("its {subject} drift is gone, or was accepted"),
                Kind::Latency => format!("{subject} is no longer slow"),
            };
            format!("{server} has recovered after {}: {what}.", between(&incident.since, end))
        }
    };
    text::one_line(&sentence).into_owned()
}

fn between(start: &str, end: &str) -> String {
    let [start, end] = [start, end].map(|time| humantime::parse_rfc3339(time).ok());
    let span = start.zip(end).and_then(|(start, end)| end.duration_since(start).ok());
    humantime::format_duration(Duration::from_secs(span.unwrap_or_default().as_secs())).to_string()
}

pub fn status(incident: &Incident) -> &'static str {
    if incident.resolved_at.is_some() { "resolved" } else { "firing" }
}

/// The same for every delivery of one alert, and for no other alert of any history.
pub fn id(incident: &Incident) -> String {
    let Incident { id, server, alerted_at, .. } = incident;
    super::digest(&format!("{id} {server} {alerted_at} {}", status(incident)))
}

pub fn plain(incident: &Incident) -> Value {
    json!({
        "format": FORMAT,
        "id": id(incident),
        "incident": incident.id,
        "status": status(incident),
        "server": incident.server,
        "kind": incident.kind,
        "subject": incident.subject,
        "message": incident.message,
        "text": sentence(incident),
        "since": incident.since,
        "at": incident.resolved_at.as_ref().unwrap_or(&incident.alerted_at),
        "deploy": incident.deploy,
    })
}

/// Slack reads `<!channel>` and `<URL|label>` as commands, and a server's words must give none.
pub fn slack(incident: &Incident) -> Value {
    let light = if incident.resolved_at.is_some() { "🟢" } else { "🔴" };
    let text = sentence(incident).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({"text": format!("{light} {text}"), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})
}
