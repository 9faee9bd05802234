//! The CPU and memory of a server that we started, and whether they keep growing.

use std::collections::{HashMap, HashSet};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_model::load::{LoadDetails, Second, ServerUsage, figure, milliseconds};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::metrics::rounded;
use super::round::Round;

/// A short run needs close readings, and a long one few.
const EARLY_INTERVAL: Duration = Duration::from_millis(200);
const EARLY_READINGS: usize = 300;
const LATER_INTERVAL: Duration = Duration::from_secs(1);
/// Looking for new children means reading every process of the machine.
const READINGS_PER_SEARCH: usize = 5;
const WINDOWS: usize = 5;
const MIN_READINGS: usize = 13;
const NOTABLE_MIB: f64 = 8.0;
/// Node's heap grows for a while under any load, so modest growth in a shorter run is only a note.
const WARMING: Duration = Duration::from_secs(60);
const LARGE_MIB: f64 = 100.0;
const MIB: f64 = (1 << 20) as f64;

rules! {
    gate: LOAD;
    NO_GROWTH: "load-no-steady-growth", Warning, ALL, ANY => {
        source: "2026-07-28/basic/index#messages",
        expects: "Under an even load, the server's memory and its CPU time for a request level off.",
        why: "What grows with every request or session ends in a server that is killed for its memory, or slows to a halt.",
        repair: "Run longer to rule out a heap that is still warming up. Then find what is kept for each request or session: a cache with no bound, a listener, a session that never expires.",
    }
}

#[derive(Clone, Copy)]
struct Reading {
    at: Instant,
    /// Since the first reading.
    cpu_ms: u64,
    mib: f64,
    processes: usize,
}

/// Reads a tree of processes on a thread of its own.
pub struct Meter {
    running: mpsc::Sender<()>,
    thread: JoinHandle<Vec<Reading>>,
}

impl Meter {
    pub fn start(roots: Vec<u32>) -> Option<Self> {
        if roots.is_empty() {
            return None;
        }
        let (mut tree, (running, stop)) = (Tree::new(roots)?, mpsc::channel());
        let read = move || {
            let mut readings = Vec::new();
            loop {
                readings.extend(tree.read(readings.len().is_multiple_of(READINGS_PER_SEARCH)));
                let interval =
                    if readings.len() < EARLY_READINGS { EARLY_INTERVAL } else { LATER_INTERVAL };
                if stop.recv_timeout(interval) != Err(RecvTimeoutError::Timeout) {
                    readings.extend(tree.read(false));
                    return readings;
                }
            }
        };
        let thread = std::thread::Builder::new().name("meter".into()).spawn(read).ok()?;
        Some(Self { running, thread })
    }

    fn stop(self) -> Vec<Reading> {
        drop(self.running);
        self.thread.join().unwrap_or_default()
    }
}

struct Tree {
    system: System,
    members: HashSet<Pid>,
    /// The CPU time of each member at the last reading.
    spent: HashMap<Pid, u64>,
    cpu_ms: u64,
}

impl Tree {
    fn new(roots: Vec<u32>) -> Option<Self> {
        let members = roots.into_iter().map(Pid::from_u32).collect();
        Some(Self { system: System::new().ok()?, members, spent: HashMap::new(), cpu_ms: 0 })
    }

    fn read(&mut self, is_search: bool) -> Option<Reading> {
        let little = ProcessRefreshKind::nothing().without_tasks();
        if is_search {
            self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, little);
            let mut before = 0;
            while std::mem::replace(&mut before, self.members.len()) < self.members.len() {
                for (id, process) in self.system.processes() {
                    if process.parent().is_some_and(|parent| self.members.contains(&parent)) {
                        self.members.insert(*id);
                    }
                }
            }
        }
        let ids: Vec<_> = self.members.iter().copied().collect();
        let wanted = little.with_cpu().with_memory();
        self.system.refresh_processes_specifics(ProcessesToUpdate::Some(&ids), true, wanted);
        let living: Vec<_> = ids.iter().filter_map(|id| self.system.process(*id)).collect();
        let spent: HashMap<_, _> =
            living.iter().map(|it| (it.pid(), it.accumulated_cpu_time())).collect();
        let earlier = |id| self.spent.get(id).copied().unwrap_or_default();
        if !self.spent.is_empty() {
            self.cpu_ms +=
                spent.iter().map(|(id, now)| now.saturating_sub(earlier(id))).sum::<u64>();
        }
        (self.members, self.spent) = (spent.keys().copied().collect(), spent);
        let mib = living.iter().map(|process| process.memory()).sum::<u64>() as f64 / MIB;
        (mib > 0.0).then(|| Reading {
            at: Instant::now(),
            cpu_ms: self.cpu_ms,
            mib,
            processes: living.len(),
        })
    }
}

/// Puts the server's usage during the round into `details`, and checks its growth.
pub fn check(cx: &GateContext, meter: Option<Meter>, round: &Round, details: &mut LoadDetails) {
    let (recorder, profile) = (&cx.recorder, &round.field.profile);
    let Some((readings, start)) = meter.map(Meter::stop).zip(round.start()) else {
        let reason = "only a server that mcpassay starts, and that runs throughout, can be measured; put its command after `--`";
        return recorder.not_tested(&NO_GROWTH, reason);
    };
    // From the last reading before a stretch to the first after it.
    let around = |from: Duration, to: Duration| {
        let first = readings.partition_point(|it| it.at <= start + from).saturating_sub(1);
        let past = (readings.partition_point(|it| it.at < start + to) + 1).min(readings.len());
        &readings[first..past.max(first)]
    };
    details.server = usage(around(profile.warm_up, round.end()));
    for row in &mut details.series {
        let end = profile.warm_up + Duration::from_secs(row.second);
        if let Some(usage) = usage(around(end - Duration::from_secs(1), end)) {
            row.server_cpu_percent = Some(usage.cpu_percent);
            row.server_memory_mib = Some(usage.memory_end_mib);
        }
    }

    let plateau = profile.plateau().unwrap_or_default();
    let steady = around(plateau.start, plateau.end.min(round.end()));
    if steady.len() < MIN_READINGS || details.capacity.is_some() {
        return recorder
            .not_tested(&NO_GROWTH, "it takes 3 s or more of even load; raise --duration");
    }
    recorder.pass(&NO_GROWTH);
    let steady_for = plateau.end.min(round.end()).saturating_sub(plateau.start);
    let span = text::duration(steady_for);
    let memory: Vec<_> = steady.iter().map(|reading| reading.mib).collect();
    if let Some(floors @ [first, .., last]) = rising_floors(&memory)
        && last - first >= NOTABLE_MIB.max(first / 20.0)
    {
        let may_be_warming = steady_for < WARMING && last - first < LARGE_MIB.min(first / 2.0);
        let [first, last] = [first, last].map(figure);
        let message = format!(
            "memory grew steadily, from {first} MiB to {last} MiB within {span} of even load"
        );
        let floors = floors.map(|mib| format!("{} MiB", figure(mib))).join(", ");
        let seen =
            Evidence::observed(format!("the lowest resident memory in equal stretches: {floors}"));
        let draft = FindingDraft::server(message).cause("memory").evidence([seen]);
        recorder.fail(&NO_GROWTH, draft.at_most_if(may_be_warming, Severity::Note));
    }
    let is_steady =
        |row: &&Second| plateau.contains(&(profile.warm_up + Duration::from_secs(row.second)));
    let cost = |row: &Second| Some(row.server_cpu_percent? * 10.0 / row.requests.max(1) as f64);
    let costs: Vec<_> = details.series.iter().filter(is_steady).filter_map(cost).collect();
    if let Some(floors @ [first, .., last]) = rising_floors(&costs)
        && first > 0.0
        && last >= first * 1.5
    {
        let [first, last] = [first, last].map(milliseconds);
        let message = format!(
            "CPU time for a request grew steadily, from {first} to {last} within {span} of even load"
        );
        let floors = floors.map(milliseconds).join(", ");
        let seen = Evidence::observed(format!(
            "the lowest CPU time for a request in equal stretches: {floors}"
        ));
        recorder.fail(&NO_GROWTH, FindingDraft::server(message).cause("cpu").evidence([seen]));
    }
}

fn usage(readings: &[Reading]) -> Option<ServerUsage> {
    let [first, .., last] = readings else { return None };
    let passed_ms = (last.at - first.at).as_secs_f64() * 1000.0;
    Some(ServerUsage {
        processes: readings.iter().map(|reading| reading.processes).max()?,
        cpu_percent: rounded((last.cpu_ms - first.cpu_ms) as f64 * 100.0 / passed_ms.max(1.0)),
        memory_start_mib: rounded(first.mib),
        memory_peak_mib: rounded(readings.iter().map(|reading| reading.mib).fold(0.0, f64::max)),
        memory_end_mib: rounded(last.mib),
    })
}

/// The lowest value in each of a few equal stretches, if these rise all the way and do not level
/// off. The lowest is what a garbage collector leaves. The first quarter is the heap's to warm up in.
fn rising_floors(values: &[f64]) -> Option<[f64; WINDOWS]> {
    let width = Some((values.len() - values.len() / 4) / WINDOWS).filter(|width| *width > 0)?;
    let judged = &values[values.len() - width * WINDOWS..];
    let floors: [f64; WINDOWS] = std::array::from_fn(|at| {
        judged[at * width..][..width].iter().copied().fold(f64::MAX, f64::min)
    });
    let mean_rise = (floors[WINDOWS - 1] - floors[0]) / (WINDOWS - 1) as f64;
    let is_steady = floors.windows(2).all(|pair| pair[1] - pair[0] > mean_rise / 3.0);
    (mean_rise > 0.0 && is_steady).then_some(floors)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_a_leak_from_a_heap_that_warms_up_or_is_collected() {
        let is_rising = |shape: fn(f64) -> f64| {
            rising_floors(&(0..100).map(|at| shape(f64::from(at))).collect::<Vec<_>>()).is_some()
        };
        assert!(is_rising(|at| at));
        assert!(is_rising(|at| at + at % 5.0 * 30.0));
        assert!(!is_rising(|at| at % 10.0 * 30.0));
        assert!(!is_rising(|at| at.min(60.0)));
        assert!(!is_rising(|at| 100.0 - 100.0 * (-at / 15.0).exp()));
        assert!(!is_rising(|at| if at > 50.0 { 500.0 } else { 100.0 }));
    }
}
