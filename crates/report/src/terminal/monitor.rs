//! `monitor status`.

use mcpassay_model::latency::millis;
use mcpassay_model::monitor::{Incident, OperationStatus, ServerStatus, State, Status};
use mcpassay_model::text;

use super::latency::table;
use super::page::{ACCENT, BOLD, DIM, ERROR, GOOD, PLAIN, Page, WARNING};
use crate::Style;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const COLUMNS: [&str; 6] = ["Operation", "p50", "p95", "p99", "Baseline p95", "p95 trend"];
const LISTED: usize = 10;

pub fn status(status: &Status, style: Style) -> String {
    Page::write(style, |page| {
        page.line(&[(DIM, &format!("From {} to {}", time(&status.from), time(&status.to)))]);
        if status.servers.is_empty() {
            page.line(&[(PLAIN, "No server has been probed yet.")]);
        }
        status.servers.iter().for_each(|it| server(page, it));
        list(page, "Incidents", &status.incidents, incident);
        list(page, "Deploys", &status.deploys, |page, deploy| {
            let server =
                deploy.server.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
            let at = format!("  {}  ", time(&deploy.at));
            page.wrap(4, &[(DIM, &at), (PLAIN, &deploy.text), (DIM, &server)]);
        });
        if status.undelivered > 0 {
            page.gap();
            let alerts = text::count(status.undelivered, "alert");
            page.line(&[(WARNING, &format!("{alerts} not yet delivered to a webhook"))]);
        }
    })
}

fn server(page: &mut Page, server: &ServerStatus) {
    let tone = match server.state {
        State::Up => GOOD,
        State::Degraded | State::Unknown => WARNING,
        State::Down => ERROR,
    };
    page.gap();
    let state = format!("  {}", server.state);
    let seen = if server.state == State::Unknown { "last probed" } else { "as of" };
    let seen = format!("  {seen} {}", time(&server.last_probe_at));
    page.wrap(2, &[(BOLD, &server.name), (tone, &state), (DIM, &seen)]);
    page.field(2, "problem", server.problem.as_deref().unwrap_or_default());
    if let Some(percent) = server.uptime_percent {
        let (up, all) = (text::thousands(server.probes_up), text::count(server.probes, "probe"));
        let trend = bars(&server.uptime_trend, 100.0);
        let bound = if server.gaps.is_empty() { "" } else { "at least " };
        page.field(2, "uptime", &format!("{bound}{percent}% ({up} of {all})  {trend}"));
    }
    if let Some(last) = server.gaps.last() {
        let (from, to) = (time(&last.from), time(&last.to));
        let earlier = match server.gaps.len() - 1 {
            0 => String::new(),
            count => format!(", or in {}", text::count(count, "earlier gap")),
        };
        let share = server.unknown_percent;
        let words =
            format!("{share}% of the time: no probe was stored from {from} to {to}{earlier}");
        page.field(2, "unknown", &words);
    }
    table(
        page,
        &COLUMNS,
        &server.operations.iter().map(|it| (ACCENT, row(it))).collect::<Vec<_>>(),
    );
}

fn row(operation: &OperationStatus) -> Vec<String> {
    let (ms, trend) = (operation.latency_ms, &operation.p95_trend_ms);
    let mut cells = vec![operation.name.clone(), millis(ms.p50), millis(ms.p95), millis(ms.p99)];
    cells.push(operation.baseline_p95_ms.map_or_else(|| "learning".to_owned(), millis));
    cells.push(bars(trend, trend.iter().flatten().copied().fold(0.0, f64::max)));
    cells
}

/// From zero to `top`, with a dot where there is no figure.
fn bars(figures: &[Option<f64>], top: f64) -> String {
    let bar = |figure: f64| BARS[((figure / top * 7.0) as usize).min(7)];
    figures.iter().map(|figure| figure.map_or('·', bar)).collect()
}

fn incident(page: &mut Page, incident: &Incident) {
    let (tone, state, period) = match &incident.resolved_at {
        Some(end) => (GOOD, "  resolved  ", format!("{} to {}", time(&incident.since), time(end))),
        None => (ERROR, "  open      ", format!("since {}", time(&incident.since))),
    };
    let what = format!("{} {}  ", incident.server, incident.headline());
    page.wrap(state.len(), &[(tone, state), (BOLD, &what), (DIM, &period)]);
    page.paragraph(state.len(), PLAIN, &incident.message);
    if let Some(deploy) = &incident.deploy {
        page.field(state.len(), "last deploy", &format!("{} ({})", deploy.text, time(&deploy.at)));
    }
}

fn list<T>(page: &mut Page, title: &str, entries: &[T], draw: impl Fn(&mut Page, &T)) {
    if entries.is_empty() {
        return;
    }
    page.gap();
    page.line(&[(BOLD, title)]);
    let shown = page.at_most(LISTED).min(entries.len());
    entries[..shown].iter().for_each(|entry| draw(page, entry));
    if shown < entries.len() {
        page.line(&[(DIM, &format!("  and {} more; -v shows them", entries.len() - shown))]);
    }
}

/// To the second.
fn time(timestamp: &str) -> String {
    format!("{}Z", timestamp.get(..19).unwrap_or(timestamp))
}
