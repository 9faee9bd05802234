//! What is remembered of a server between probes, and when that opens or resolves an incident.

use std::collections::BTreeMap;

use mcpassay_engine::timing::tracker::{SlowThreshold, Tracker, Turn};
use mcpassay_model::diff::{Change, Class};
use mcpassay_model::latency::millis;
use mcpassay_model::monitor::{Incident, Kind};
use mcpassay_model::text;
use serde::{Deserialize, Serialize};

use super::history::ProbeSchedule;
use super::probe::Probe;

const CHANGES_NAMED: usize = 3;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Watch {
    /// By kind and subject, the probes in a row that disagree with whether an incident is open.
    streaks: BTreeMap<String, Streak>,
    pub trackers: BTreeMap<String, Tracker>,
    pub drift: Drift,
    pub cadence: ProbeSchedule,
}

#[derive(Serialize, Deserialize)]
struct Streak {
    probes: usize,
    since: i64,
}

/// How the last surface that was seen differs from the accepted one.
#[derive(Default, Serialize, Deserialize)]
pub struct Drift {
    pub digest: String,
    /// The worst first, each with its changes in words.
    classes: Vec<(Class, String)>,
}

pub enum Event {
    Open { kind: Kind, subject: String, message: String, since: i64 },
    Resolve(i64),
}

/// What one probe says about one thing that can go wrong.
type Sign<'a> = (Kind, &'a str, Option<&'a str>);

impl Drift {
    pub fn new(digest: String, changes: &[Change]) -> Self {
        let words = |class: &Class| {
            let changes: Vec<_> = changes.iter().filter(|it| it.class == *class).collect();
            let phrase =
                |it: &&Change| format!("{}: {}", it.subject, text::shorten(&it.message, 200));
            let mut phrases: Vec<_> = changes.iter().take(CHANGES_NAMED).map(phrase).collect();
            if changes.len() > CHANGES_NAMED {
                phrases.push(format!("and {} more", changes.len() - CHANGES_NAMED));
            }
            let words = text::one_line(&phrases.join("; ")).into_owned();
            (!changes.is_empty()).then_some((*class, words))
        };
        Self { digest, classes: Class::ALL.iter().rev().filter_map(words).collect() }
    }

    /// Only the worst class alerts, so one deploy is one incident, and a worse change later is another.
    fn signs(&self) -> impl Iterator<Item = Sign<'_>> {
        Class::ALL.iter().filter_map(|class| {
            match self.classes.iter().position(|(present, _)| present == class) {
                None => Some((Kind::Drift, class.as_str(), None)),
                Some(0) => Some((Kind::Drift, class.as_str(), Some(self.classes[0].1.as_str()))),
                Some(_) => None,
            }
        })
    }
}

impl Watch {
    pub fn forget_what_is_normal(&mut self) {
        (self.trackers, self.drift) = Default::default();
    }

    /// `open` are the server's open incidents.
    pub fn observe(
        &mut self,
        probe: &Probe,
        at: i64,
        open: &[Incident],
        wait_limit: &SlowThreshold,
    ) -> Vec<Event> {
        let find = |kind, subject: &str| {
            open.iter().find(|it| it.kind == kind && it.subject == subject).map(|it| it.id)
        };
        let mut events = Vec::new();
        for (kind, subject, failure) in signs(probe, &self.drift, open) {
            let (key, incident) = (format!("{kind} {subject}"), find(kind, subject));
            if failure.is_some() == incident.is_some() {
                self.streaks.remove(&key);
                continue;
            }
            let streak = self.streaks.entry(key.clone()).or_insert(Streak { probes: 0, since: at });
            streak.probes += 1;
            events.push(match (incident, failure) {
                (Some(id), _) if streak.probes >= wait_limit.recover_after => Event::Resolve(id),
                (_, Some(message)) if streak.probes >= wait_limit.alert_after => {
                    let (subject, message) = (subject.to_owned(), message.to_owned());
                    Event::Open { kind, subject, message, since: streak.since }
                }
                _ => continue,
            });
            self.streaks.remove(&key);
        }
        for (name, ms) in probe.timings.iter().filter(|_| probe.down.is_none()) {
            let (tracker, incident) =
                (self.trackers.entry(name.clone()).or_default(), find(Kind::Latency, name));
            match tracker.observe(*ms, at, incident.is_some(), wait_limit) {
                Some(Turn::Slowed { since, p95_ms, limit_ms, baseline_ms }) => {
                    let message = slowness(p95_ms, limit_ms, baseline_ms);
                    events.push(Event::Open {
                        kind: Kind::Latency,
                        subject: name.clone(),
                        message,
                        since,
                    });
                }
                Some(Turn::Recovered) => events.extend(incident.map(Event::Resolve)),
                None => {}
            }
        }
        events
    }
}

/// While a server is down nothing else can be known, so one outage is one incident.
fn signs<'a>(probe: &'a Probe, drift: &'a Drift, open: &'a [Incident]) -> Vec<Sign<'a>> {
    let mut signs = vec![(Kind::Down, "", probe.down.as_deref())];
    if probe.down.is_some() {
        return signs;
    }
    for (kind, attempts) in [(Kind::Call, &probe.calls), (Kind::Scenario, &probe.scenarios)] {
        signs.extend(attempts.iter().map(|it| (kind, it.name.as_str(), it.failure.as_deref())));
    }
    signs.extend(drift.signs().filter(|_| probe.surface.is_some()));
    // An incident about something that is no longer probed would otherwise stay open for ever.
    let is_probed = |name: &String| {
        probe.timings.iter().any(|(timed, _)| timed == name)
            || probe.calls.iter().chain(&probe.scenarios).any(|it| it.name == *name)
    };
    let has_subject = |it: &&Incident| !matches!(it.kind, Kind::Down | Kind::Drift);
    let orphans = open.iter().filter(has_subject).filter(|it| !is_probed(&it.subject));
    signs.extend(orphans.map(|it| (it.kind, it.subject.as_str(), None)));
    signs
}

fn slowness(p95_ms: f64, limit_ms: f64, baseline_ms: Option<f64>) -> String {
    let (p95, limit) = (millis(p95_ms), millis(limit_ms));
    match baseline_ms {
        Some(baseline) => format!(
            "p95 latency is {p95}, {:.1} times the baseline of {} (the limit is {limit})",
            p95_ms / baseline,
            millis(baseline)
        ),
        None => format!("p95 latency is {p95}, above the fixed limit of {limit}"),
    }
}
