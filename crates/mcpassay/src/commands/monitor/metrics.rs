//! The metrics of the running monitor, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use mcpassay_model::monitor::Kind;

use super::probe::Probe;

/// The upper bounds of the histogram, in seconds.
const BUCKETS: [f64; 12] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];

#[derive(Default)]
pub struct Metrics {
    servers: BTreeMap<String, ServerMetrics>,
    pub webhook_deliveries: u64,
    pub webhook_failures: u64,
    pub history_errors: u64,
    /// Why the history could not be used when that was last tried.
    pub history_problem: Option<String>,
}

#[derive(Default)]
struct ServerMetrics {
    last_at: i64,
    is_up: bool,
    has_passed: bool,
    /// Those that passed, that failed a call or a scenario, and that found it down.
    probes: [u64; 3],
    open: Vec<Kind>,
    durations: BTreeMap<String, Histogram>,
}

#[derive(Default)]
struct Histogram {
    at_most: [u64; BUCKETS.len()],
    count: u64,
    sum: f64,
}

impl Metrics {
    /// `open` is None if the history could not say.
    pub fn observe(&mut self, name: &str, at: i64, probe: &Probe, open: Option<Vec<Kind>>) {
        let server = self.servers.entry(name.to_owned()).or_default();
        (server.last_at, server.is_up) = (at, probe.down.is_none());
        server.has_passed = probe.problem().is_none();
        server.probes[usize::from(!server.has_passed) + usize::from(!server.is_up)] += 1;
        if let Some(open) = open {
            server.open = open;
        }
        for (operation, ms) in &probe.timings {
            let (histogram, seconds) =
                (server.durations.entry(operation.clone()).or_default(), ms / 1000.0);
            for (count, bound) in histogram.at_most.iter_mut().zip(BUCKETS) {
                *count += u64::from(seconds <= bound);
            }
            histogram.count += 1;
            histogram.sum += seconds;
        }
    }

    /// Whether each server passed its last probe, and has no open incident.
    pub fn is_all_well(&self) -> bool {
        self.servers.values().all(|server| server.has_passed && server.open.is_empty())
    }

    pub fn render(&self) -> String {
        let mut page = Page::default();
        let servers: Vec<_> =
            self.servers.iter().map(|(name, server)| (label("server", name), server)).collect();
        page.process_tree("up", "gauge", "Whether the last probe could connect and list.");
        servers.iter().for_each(|(name, it)| page.sample("", name, u8::from(it.is_up)));
        page.process_tree("probe_success", "gauge", "Whether its calls and scenarios passed too.");
        servers.iter().for_each(|(name, it)| page.sample("", name, u8::from(it.has_passed)));
        page.process_tree("last_probe_timestamp_seconds", "gauge", "When the last probe began.");
        servers.iter().for_each(|(name, it)| page.sample("", name, it.last_at as f64 / 1000.0));
        page.process_tree("probes_total", "counter", "Probes since the monitor started.");
        for (name, server) in &servers {
            for (outcome, count) in ["pass", "fail", "down"].into_iter().zip(server.probes) {
                page.sample("", &format!("{name},{}", label("outcome", outcome)), count);
            }
        }
        page.process_tree(
            "open_incidents",
            "gauge",
            "Incidents that have alerted and not recovered.",
        );
        for (name, server) in &servers {
            for kind in Kind::ALL {
                let count = server.open.iter().filter(|open| *open == kind).count();
                page.sample("", &format!("{name},{}", label("kind", kind.as_str())), count);
            }
        }
        page.process_tree("operation_duration_seconds", "histogram", "Operations that succeeded.");
        for (name, server) in &servers {
            for (operation, histogram) in &server.durations {
                page.histogram(&format!("{name},{}", label("operation", operation)), histogram);
            }
        }
        for (name, help, count) in [
            ("webhook_deliveries_total", "Alerts that a webhook took.", self.webhook_deliveries),
            ("webhook_failures_total", "Attempts to deliver that failed.", self.webhook_failures),
            ("history_errors_total", "Failures to use the history file.", self.history_errors),
        ] {
            page.process_tree(name, "counter", help);
            let _ = writeln!(page.text, "mcpassay_{name} {count}");
        }
        page.text
    }
}

#[derive(Default)]
struct Page {
    text: String,
    process_tree: &'static str,
}

impl Page {
    fn process_tree(&mut self, name: &'static str, kind: &str, help: &str) {
        self.process_tree = name;
        let _ = writeln!(self.text, "# HELP mcpassay_{name} {help}\n# TYPE mcpassay_{name} {kind}");
    }

    fn sample(&mut self, suffix: &str, labels: &str, value: impl Display) {
        let _ = writeln!(self.text, "mcpassay_{}{suffix}{{{labels}}} {value}", self.process_tree);
    }

    fn histogram(&mut self, labels: &str, histogram: &Histogram) {
        for (bound, count) in BUCKETS.iter().zip(histogram.at_most) {
            self.sample("_bucket", &format!("{labels},le=\"{bound}\""), count);
        }
        self.sample("_bucket", &format!("{labels},le=\"+Inf\""), histogram.count);
        self.sample("_sum", labels, histogram.sum);
        self.sample("_count", labels, histogram.count);
    }
}

fn label(name: &str, value: &str) -> String {
    let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("{name}=\"{value}\"")
}
