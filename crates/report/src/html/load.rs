//! Latency and throughput over time, and the percentile curve.

use mcpassay_model::RunRecord;
use mcpassay_model::load::{Capacity, LoadDetails, Second, figure, milliseconds, percent};
use mcpassay_model::text::thousands;

use super::chart::{Chart, Line};
use super::markup::{Html, badge, code, each, figures, list, plain, table, tiles};
use crate::load::{self, Table};

const ELAPSED: &str = "time since the start (s)";

pub fn figures_and_charts(record: &RunRecord) -> Option<Html> {
    let details = LoadDetails::of(record)?;
    let latency = &details.latency_ms;
    let headline = tiles([
        ("Requests", thousands(details.requests as usize)),
        ("Per second", figure(details.rps)),
        (
            "Errors",
            format!(
                "{}%",
                if details.errors == 0 {
                    "0".to_owned()
                } else {
                    figure(percent(details.errors, details.requests))
                }
            ),
        ),
        ("p50", milliseconds(latency.p50)),
        ("p95", milliseconds(latency.p95)),
        ("p99", milliseconds(latency.p99)),
    ]);
    let [delays, throughput, cpu, memory] = over_time(&details.series);
    let charts = [delays, throughput, percentiles(&details)]
        .into_iter()
        .chain(details.capacity.as_ref().map(capacity))
        .chain([cpu, memory]);
    let thresholds = details.thresholds.iter().map(|it| {
        vec![
            badge(if it.holds { "holds" } else { "broken" }),
            code(&it.threshold),
            plain(it.measured.as_deref().unwrap_or("not measured")),
        ]
    });
    let errors = details.error_groups.iter().map(|it| {
        vec![
            plain(it.count as usize),
            plain(it.kind.as_str()),
            plain(&it.operation),
            plain(&it.message),
        ]
    });
    let facts =
        load::facts(&details).into_iter().map(|(label, fact)| html!("<b>{}:</b> {}", label, fact));
    Some(html!(
        r#"<p class="quiet">{}</p>{}<div class="pair">{}</div>{}{}{}{}{}"#,
        load::pace(&details),
        headline,
        each(charts, Chart::draw),
        grid("Operations", &load::operations(&details)),
        details.capacity.as_ref().map(|it| grid("Steps of the search", &load::steps(it))),
        table("Thresholds", &["Outcome", "Threshold", "Measured"], thresholds),
        table("Errors", &["Errors", "Kind", "Operation", "The first of them"], errors),
        list("Also", facts),
    ))
}

fn grid(label: &str, table: &Table) -> Option<Html> {
    let (headings, rows) = table.split_first()?;
    Some(figures(label, headings, rows.iter().map(|row| row.iter().map(plain).collect())))
}

fn over_time(series: &[Second]) -> [Chart; 4] {
    let line = |name, pick: fn(&Second) -> Option<f64>| Line {
        name,
        points: series.iter().filter_map(|it| Some((it.second as f64, pick(it)?))).collect(),
    };
    // The last second also counts all that ended later, which would show as a burst.
    let rate = |name, pick: fn(&Second) -> Option<f64>| {
        let mut line: Line = line(name, pick);
        line.points.truncate(series.len().saturating_sub(1).max(1));
        line
    };
    let chart = |title, y_label, lines| Chart {
        title,
        x_label: ELAPSED,
        y_label,
        x_ticks: Vec::new(),
        lines,
    };
    [
        chart(
            "Latency",
            "latency (ms)",
            vec![
                line("p50", |it| it.p50_ms),
                line("p95", |it| it.p95_ms),
                line("p99", |it| it.p99_ms),
            ],
        ),
        chart(
            "Throughput",
            "requests per second",
            vec![
                rate("requests", |it| Some(it.requests as f64)),
                rate("errors", |it| Some(it.errors as f64)),
            ],
        ),
        chart(
            "The server's CPU",
            "share of one core (%)",
            vec![line("CPU", |it| it.server_cpu_percent)],
        ),
        chart(
            "The server's memory",
            "memory (MiB)",
            vec![line("memory", |it| it.server_memory_mib)],
        ),
    ]
}

/// Each further nine of the percentile gets the same width, so that the tail can be seen.
fn percentiles(details: &LoadDetails) -> Chart {
    let latency = &details.latency_ms;
    let total = latency.count as f64;
    let last = total.max(10.0).log10();
    let nines = |share: f64| (-(1.0 - share).log10()).clamp(0.0, last);
    let known = [
        (0.0, latency.min),
        (0.5, latency.p50),
        (0.9, latency.p90),
        (0.95, latency.p95),
        (0.99, latency.p99),
    ];
    let mut points: Vec<_> = known.iter().map(|(share, ms)| (nines(*share), *ms)).collect();
    let mut so_far = 0.0;
    for bucket in details.histogram.iter().filter(|bucket| bucket.count > 0) {
        so_far += bucket.count as f64;
        if so_far / total > 0.99 && bucket.up_to_ms < latency.max {
            points.push((nines(so_far / total), bucket.up_to_ms));
        }
    }
    points.push((last, latency.max));
    points.retain(|_| latency.count > 0);
    let names = ["0", "90", "99", "99.9", "99.99", "99.999", "99.9999"];
    let ticks = names
        .iter()
        .zip(0..=last.ceil() as u8)
        .map(|(name, at)| (f64::from(at), (*name).to_owned()));
    Chart {
        title: "Percentiles",
        x_label: "percentile (%)",
        y_label: "latency (ms)",
        x_ticks: ticks.collect(),
        lines: vec![Line { name: "latency", points }],
    }
}

fn capacity(capacity: &Capacity) -> Chart {
    let mut steps: Vec<_> = capacity.steps.iter().filter(|step| !step.recovery).collect();
    steps.sort_by(|a, b| a.rate.total_cmp(&b.rate));
    let lines = vec![
        Line { name: "p50", points: steps.iter().map(|it| (it.rate, it.latency_ms.p50)).collect() },
        Line { name: "p95", points: steps.iter().map(|it| (it.rate, it.latency_ms.p95)).collect() },
    ];
    Chart {
        title: "Capacity",
        x_label: "offered rate (requests per second)",
        y_label: "latency (ms)",
        x_ticks: Vec::new(),
        lines,
    }
}
