//! The load gate's metrics in words and tables, for the terminal and for Markdown.

use mcpassay_model::load::{Capacity, Latency, LoadDetails, figure, milliseconds, percent};
use mcpassay_model::text::{count, thousands};

/// The first column holds names, and the others metrics.
pub type Table = Vec<Vec<String>>;

pub fn pace(details: &LoadDetails) -> String {
    let connections = count(details.connections, "connection");
    let pace = match details.rate {
        Some(rate) => format!("a rate of {} a second, on up to {connections}", figure(rate)),
        None => connections,
    };
    let mut phrases = vec![format!("{pace}, for {} s", figure(details.duration_s))];
    if details.warm_up_requests > 0 {
        phrases.push(format!(
            "after a warm-up of {}",
            count(details.warm_up_requests as usize, "request")
        ));
    }
    if details.unsent > 0 {
        phrases.push(format!("{} not sent", thousands(details.unsent as usize)));
    }
    phrases.join(", ")
}

fn times(latency: &Latency) -> [String; 4] {
    let shown = |ms| if latency.count == 0 { "-".to_owned() } else { milliseconds(ms) };
    [latency.p50, latency.p95, latency.p99, latency.max].map(shown)
}

fn heading(names: &[&str]) -> Vec<String> {
    names.iter().chain(&["p50", "p95", "p99", "max"]).map(|name| (*name).to_owned()).collect()
}

pub fn operations(details: &LoadDetails) -> Table {
    let row = |name: &str, counts: Option<(u64, u64, f64)>, latency| {
        let counts = counts.map(|(requests, errors, rps)| {
            [thousands(requests as usize), thousands(errors as usize), figure(rps)]
        });
        [name.to_owned()]
            .into_iter()
            .chain(counts.unwrap_or_default())
            .chain(times(latency))
            .collect()
    };
    let mut table = vec![heading(&["operation", "requests", "errors", "rps"])];
    let each = details.operations.iter();
    table.extend(
        each.map(|it| row(&it.name, Some((it.requests, it.errors, it.rps)), &it.latency_ms)),
    );
    if details.operations.len() > 1 {
        table.push(row(
            "all",
            Some((details.requests, details.errors, details.rps)),
            &details.latency_ms,
        ));
    }
    let apart = [
        ("(first event)", details.first_event_ms.as_ref()),
        ("(connecting)", details.connect_ms.as_ref()),
        ("(opening a session)", details.sessions.as_ref().map(|sessions| &sessions.open_ms)),
    ];
    table.extend(apart.into_iter().filter_map(|(name, latency)| Some(row(name, None, latency?))));
    table
}

/// With what became of each rate as its last column.
pub fn steps(capacity: &Capacity) -> Table {
    let mut table = vec![[heading(&["rate", "rps", "errors"]), vec![String::new()]].concat()];
    for step in &capacity.steps {
        let outcome = match (&step.broken, step.recovery) {
            (None, false) if capacity.knee == Some(step.rate) => "holds: the knee".to_owned(),
            (None, false) => "holds".to_owned(),
            (None, true) => "has recovered".to_owned(),
            (Some(why), false) => why.clone(),
            (Some(why), true) => format!("has not recovered: {why}"),
        };
        let counts = [figure(step.rate), figure(step.rps), thousands(step.errors as usize)];
        table.push(counts.into_iter().chain(times(&step.latency_ms)).chain([outcome]).collect());
    }
    table
}

/// Such as `12 tool, 3 timeout (1.5% of requests)`.
pub fn errors(details: &LoadDetails) -> Option<String> {
    let kinds = details.errors_by_kind.iter().filter(|(_, count)| **count > 0);
    let kinds: Vec<_> =
        kinds.map(|(kind, count)| format!("{} {kind}", thousands(*count as usize))).collect();
    let share = figure(percent(details.errors, details.requests));
    (!kinds.is_empty()).then(|| format!("{} ({share}% of requests)", kinds.join(", ")))
}

/// Further facts, each with its label.
pub fn facts(details: &LoadDetails) -> Vec<(&'static str, String)> {
    let server = details.server.as_ref().map(|it| {
        let [start, end, peak] =
            [it.memory_start_mib, it.memory_end_mib, it.memory_peak_mib].map(figure);
        let processes = if it.processes > 1 {
            format!(", in {} processes", it.processes)
        } else {
            String::new()
        };
        format!(
            "{:.0}% of a core; memory from {start} to {end} MiB, at most {peak}{processes}",
            it.cpu_percent
        )
    });
    let sessions = details.sessions.as_ref().map(|it| {
        let [opened, closed, abandoned] =
            [it.opened, it.closed, it.abandoned].map(|it| thousands(it as usize));
        format!("{opened} opened, {closed} closed, {abandoned} abandoned")
    });
    [("Server", server), ("Sessions", sessions)]
        .into_iter()
        .filter_map(|(label, it)| Some((label, it?)))
        .collect()
}
