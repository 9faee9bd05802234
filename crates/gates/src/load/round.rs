//! One round of load, from the first connection to the last reply, watched second by second.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_model::load::{Second, milliseconds};
use mcpassay_wire::{Exchange, Failure, lock};
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::time::{sleep_until, timeout};

use super::pacer::Pacer;
use super::profile::Profile;
use super::shared_state::SharedLoadState;
use super::tally::{Count, Tally};
use super::worker::{RoundState, WorkerThread};
use crate::load::LoadGate;

const CONNECTING_AT_ONCE: usize = 32;
const WAITING_SAMPLES: usize = 64;
/// A second is collected this long after its end, when its last requests have been counted.
const COLLECTION_LAG: Duration = Duration::from_millis(50);

pub struct Round {
    pub field: Arc<RoundState>,
    /// The seconds that are over. The last of the round is never among them, since late replies join it.
    series: Vec<Second>,
    pub judged_replies: u64,
    /// When it was cut short, since its start.
    halted_at: Option<Duration>,
    samples: mpsc::Receiver<Box<Exchange>>,
}

impl Round {
    pub fn new(cx: &GateContext, shared_state: Arc<SharedLoadState>, profile: Profile) -> Self {
        let (settings, (sender, samples)) =
            (cx.run.plan.gate::<LoadGate>(), mpsc::channel(WAITING_SAMPLES));
        let tally = || Mutex::new(Tally::new(shared_state.rows.len()));
        let field = RoundState {
            pacer: settings.has_rate().then(|| Pacer::new(shared_state.users)),
            first_connections: settings.first_connections().min(shared_state.users),
            door: Semaphore::new(CONNECTING_AT_ONCE),
            arrived: Semaphore::new(0),
            finished: Semaphore::new(0),
            start: watch::Sender::new(None),
            is_halted: watch::Sender::new(false),
            tallies: std::iter::repeat_with(tally).take(shared_state.lean_threads.max(1)).collect(),
            samples: sender,
            profile,
            shared_state,
        };
        Self {
            field: Arc::new(field),
            series: Vec::new(),
            judged_replies: 0,
            halted_at: None,
            samples,
        }
    }

    /// `label` begins each line of the live view.
    pub async fn play(&mut self, cx: &GateContext<'_>, label: &str) -> std::io::Result<()> {
        let field = self.field.clone();
        (0..field.shared_state.lean_threads)
            .try_for_each(|worker| WorkerThread::spawn(field.clone(), worker))?;
        let here = async {
            if field.shared_state.lean_threads == 0 {
                WorkerThread::new(field.clone(), 0)
                    .play(&super::scenario_iteration::scenario_context(cx, &field.shared_state))
                    .await;
            }
            std::future::pending().await
        };
        let outcome = tokio::select! {
            biased;
            outcome = self.conduct(cx, label) => outcome,
            never = here => never,
        };
        self.halt();
        while let Ok(sample) = self.samples.try_recv() {
            self.check(cx, &sample);
        }
        outcome
    }

    async fn conduct(&mut self, cx: &GateContext<'_>, label: &str) -> std::io::Result<()> {
        let (field, server) = (self.field.clone(), &cx.run.server);
        cx.run.step(&format!(
            "{label}opening {}",
            text::count(field.first_connections, "connection")
        ));
        let arrivals = field.arrived.acquire_many(field.first_connections as u32);
        let _ = timeout(server.options().timeout, arrivals).await;
        // They would hold places that the load's own connections need.
        server.close_idle();

        let (start, had_exited) = (Instant::now(), server.exit().is_some());
        field.start.send_replace(Some(start));
        if field.pacer.is_some() {
            let field = field.clone();
            let pace =
                move || field.pacer.iter().for_each(|pacer| pacer.run(&field.profile, start));
            std::thread::Builder::new().name("pacer".into()).spawn(pace)?;
        }
        let warm_up = field.profile.warm_up;
        cx.run
            .step(&format!("{label}{}", if warm_up.is_zero() { "starting" } else { "warming up" }));
        let mut finished = std::pin::pin!(field.finished.acquire_many(field.tallies.len() as u32));
        let (mut second, mut was_dead) = (1, false);
        loop {
            let tick = start + warm_up + Duration::from_secs(second) + COLLECTION_LAG;
            tokio::select! {
                _ = &mut finished => return Ok(()),
                // The run is dropped as soon as the scenarios under way have cleaned up.
                () = cx.run.plan.interruption.raised() => {
                    self.halt();
                    cx.run.step("cleaning up; Ctrl-C again stops at once");
                    return std::future::pending().await;
                }
                Some(sample) = self.samples.recv() => self.check(cx, &sample),
                () = sleep_until(tick.into()) => {
                    self.tick(cx, label, second);
                    second += 1;
                    let has_exited = |client: &_| matches!(mcpassay_wire::Client::failure(client), Some(Failure::Exited(_)));
                    let shared = &field.shared_state.shared;
                    let is_dead = !had_exited && server.exit().is_some()
                        || !shared.is_empty() && shared.iter().all(has_exited);
                    // One more second shows what its clients would see.
                    if std::mem::replace(&mut was_dead, is_dead) {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn check(&mut self, cx: &GateContext, sample: &Exchange) {
        self.judged_replies += u64::from(cx.run.server.review(&cx.opening, sample));
    }

    /// Shows the `second` that has just ended, counted from 1.
    fn tick(&mut self, cx: &GateContext, label: &str, second: u64) {
        let last = self.field.last_second();
        if second > last {
            return cx.run.step(&format!("{label}waiting for the last replies"));
        }
        self.collect(second);
        let Some(latest) = self.series.last() else { return };
        let times = [("p50", latest.p50_ms), ("p95", latest.p95_ms), ("p99", latest.p99_ms)];
        let times = times
            .iter()
            .filter_map(|(name, ms)| Some(format!("  {name} {}", milliseconds((*ms)?))));
        let errors: u64 = self.series.iter().map(|second| second.errors).sum();
        let waiting =
            self.field.pacer.as_ref().map(|pacer| pacer.progress().1).filter(|it| *it > 1);
        let line = format!(
            "{label}{second}/{} s  {} rps{}  {}{}",
            last + 1,
            text::thousands(latest.requests as usize),
            times.collect::<String>(),
            text::count(errors as usize, "error"),
            waiting
                .map(|it| format!("  {} queued", text::thousands(it as usize)))
                .unwrap_or_default(),
        );
        cx.run.step(&line);
        cx.run.plan.gate::<LoadGate>().watcher.iter().for_each(|watcher| watcher(second, &line));
    }

    /// Moves the first `seconds` from the worker threads' tallies into the series.
    fn collect(&mut self, seconds: u64) {
        let mut merged = BTreeMap::<u64, Count>::new();
        for tally in &self.field.tallies {
            let over: Vec<_> =
                lock(tally).seconds.extract_if(.., |(at, _)| *at < seconds).collect();
            over.iter().for_each(|(at, count)| merged.entry(*at).or_default().add(count));
        }
        let silent = |at| Second { second: at + 1, ..Second::default() };
        self.series.extend((self.series.len() as u64..seconds).map(silent));
        for (at, count) in merged {
            let (row, latency) = (&mut self.series[at as usize], count.times.latency());
            if row.requests == 0 && latency.count > 0 {
                [row.p50_ms, row.p95_ms, row.p99_ms, row.max_ms] =
                    [latency.p50, latency.p95, latency.p99, latency.max].map(Some);
            }
            row.requests += count.requests;
            row.errors += count.errors;
        }
    }

    /// Lets no user take another turn.
    pub fn halt(&mut self) {
        self.field.is_halted.send_replace(true);
        self.field.pacer.iter().for_each(Pacer::close);
        let passed = self.start().map(|start| start.elapsed()).unwrap_or_default();
        self.halted_at.get_or_insert(passed);
    }

    pub fn start(&self) -> Option<Instant> {
        *self.field.start.borrow()
    }

    /// When the last request could begin, since the start.
    pub fn end(&self) -> Duration {
        let profile = &self.field.profile;
        self.halted_at.unwrap_or(profile.end).clamp(profile.warm_up, profile.end)
    }

    pub fn tally(&self) -> Tally {
        let mut sum = Tally::new(self.field.shared_state.rows.len());
        self.field.tallies.iter().for_each(|tally| sum.add(&lock(tally)));
        sum
    }

    /// The whole series. Nothing may be counted after this.
    pub fn close_series(&mut self) -> Vec<Second> {
        let seconds = (self.end() - self.field.profile.warm_up).as_secs_f64().ceil() as u64;
        let counted = |tally| lock::<Tally>(tally).seconds.iter().map(|(at, _)| at + 1).max();
        self.collect(self.field.tallies.iter().filter_map(counted).fold(seconds, u64::max));
        std::mem::take(&mut self.series)
    }
}
