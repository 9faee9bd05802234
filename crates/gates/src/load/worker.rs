//! The users of one thread, and the field on which all of them play one round.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use mcpassay_model::Limits;
use mcpassay_model::load::ErrorKind;
use mcpassay_scenario::ScenarioContext;
use mcpassay_wire::{Exchange, lock};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::task::LocalSet;
use tokio::time::sleep_until;

use super::pacer::Pacer;
use super::profile::Profile;
use super::request_error::RequestError;
use super::shared_state::SharedLoadState;
use super::tally::Tally;
use super::user::{Turn, User};

/// The passive rules check the first few replies of each operation, and then one every so often.
const FIRST_SAMPLES: u8 = 3;
/// Checking one costs as much as some twenty calls, so samples are kept well apart.
const SAMPLE_SPACING: Duration = Duration::from_millis(250);
/// A large reply takes long to check, so the next waits longer.
const SPACING_PER_BYTE: Duration = Duration::from_micros(2);

pub struct RoundState {
    pub shared_state: Arc<SharedLoadState>,
    pub profile: Profile,
    /// None if the connections set the pace.
    pub pacer: Option<Pacer>,
    pub first_connections: usize,
    /// Lets only so many in or out at once, since a server's backlog of connections is short.
    pub door: Semaphore,
    /// A permit for each of the first connections that has been tried.
    pub arrived: Semaphore,
    /// A permit for each worker thread that is done.
    pub finished: Semaphore,
    pub start: watch::Sender<Option<Instant>>,
    pub is_halted: watch::Sender<bool>,
    /// One for each worker thread.
    pub tallies: Vec<Mutex<Tally>>,
    pub samples: mpsc::Sender<Box<Exchange>>,
}

impl RoundState {
    pub async fn started(&self) -> Instant {
        let start = self.start.subscribe().wait_for(Option::is_some).await.ok().and_then(|it| *it);
        start.unwrap_or_else(Instant::now)
    }

    pub fn last_second(&self) -> u64 {
        (self.profile.end - self.profile.warm_up).saturating_sub(Duration::from_nanos(1)).as_secs()
    }
}

pub struct WorkerThread {
    pub field: Arc<RoundState>,
    number: usize,
    /// When the warm-up ends.
    origin: Cell<Instant>,
    first_samples: Vec<Cell<u8>>,
    next_sample: Cell<Instant>,
}

impl WorkerThread {
    pub fn new(field: Arc<RoundState>, number: usize) -> Self {
        let first_samples = vec![Cell::new(FIRST_SAMPLES); field.shared_state.rows.len()];
        let now = Cell::new(Instant::now());
        Self { field, number, origin: now.clone(), first_samples, next_sample: now }
    }

    /// Plays on a thread of its own, until the field is halted.
    pub fn spawn(field: Arc<RoundState>, number: usize) -> std::io::Result<()> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let play = move || {
            let (worker, tasks) = (Rc::new(Self::new(field.clone(), number)), LocalSet::new());
            let spawn = |user| {
                let worker = worker.clone();
                tasks.spawn_local(async move { User::run(&worker, None, user).await })
            };
            let users: Vec<_> = worker.users().map(spawn).collect();
            // Other worker threads may be using connections that this thread drives, so it stays to the end.
            let work = async {
                let users = async {
                    for user in users {
                        let _ = user.await;
                    }
                };
                worker.attend(users).await;
                std::future::pending::<()>().await;
            };
            let mut is_halted = field.is_halted.subscribe();
            runtime.block_on(tasks.run_until(async {
                let halted = async { drop(is_halted.wait_for(|is_halted| *is_halted).await) };
                tokio::select! { () = work => {}, () = halted => {} }
            }));
        };
        std::thread::Builder::new()
            .name("load".into())
            .stack_size(Limits::STACK_SIZE)
            .spawn(play)
            .map(drop)
    }

    /// Plays on the thread of the run.
    pub async fn play(&self, scenario_context: &ScenarioContext<'_>) {
        let users: FuturesUnordered<_> =
            self.users().map(|user| User::run(self, Some(scenario_context), user)).collect();
        self.attend(users.collect::<()>()).await;
    }

    fn users(&self) -> impl Iterator<Item = usize> {
        (self.number..self.field.shared_state.users).step_by(self.field.tallies.len())
    }

    /// Waits for the users, and measures how busy they keep the thread.
    async fn attend(&self, users: impl Future<Output = ()>) {
        let profile = &self.field.profile;
        let timing = async {
            let start = self.field.started().await;
            let at_work = || Handle::current().metrics().worker_total_busy_duration(0);
            sleep_until((start + profile.warm_up).into()).await;
            let (before, began) = (at_work(), Instant::now());
            sleep_until((start + profile.end).into()).await;
            self.tally().busy = (at_work() - before).div_duration_f64(began.elapsed());
        };
        tokio::join!(timing, users);
        self.field.finished.add_permits(1);
    }

    pub fn begin(&self, start: Instant) {
        self.origin.set(start + self.field.profile.warm_up);
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        lock(&self.field.tallies[self.number])
    }

    pub fn wants_sample(&self, row: usize, now: Instant) -> bool {
        let first = &self.first_samples[row];
        let is_wanted =
            first.replace(first.get().saturating_sub(1)) > 0 || now >= self.next_sample.get();
        if is_wanted {
            self.next_sample.set(now + SAMPLE_SPACING);
        }
        is_wanted
    }

    /// Counts a request that ends now, and the turn that it took.
    pub fn count(
        &self,
        row: usize,
        turn: Turn,
        request_error: Option<&RequestError>,
        sample: Option<Box<Exchange>>,
    ) {
        let now = Instant::now();
        self.count_request(row, turn.is_measured, now, now - turn.due, request_error, sample);
        self.count_turn(row, turn, now, request_error.is_some_and(RequestError::is_loss));
    }

    pub fn count_request(
        &self,
        row: usize,
        is_measured: bool,
        ended: Instant,
        latency: Duration,
        request_error: Option<&RequestError>,
        mut sample: Option<Box<Exchange>>,
    ) {
        if is_measured {
            let moment = ended.saturating_duration_since(self.origin.get());
            let second = moment.as_secs().min(self.field.last_second());
            if self.tally().record(row, latency, (moment, second), request_error) {
                let faulty =
                    request_error.filter(|request_error| request_error.kind == ErrorKind::Protocol);
                sample = sample.or_else(|| faulty?.exchange.clone());
            }
        } else {
            self.tally().warm_up += 1;
        }
        // A rejection under load is the load's to count, and no breach of the protocol.
        if let Some(sample) = sample.filter(|sample| sample.status().is_none_or(|it| it < 300)) {
            let size = sample.message().map_or(0, |reply| reply.raw.len());
            let spacing = SPACING_PER_BYTE * u32::try_from(size).unwrap_or(u32::MAX);
            self.next_sample.set(self.next_sample.get().max(ended + spacing));
            let _ = self.field.samples.try_send(sample);
        }
    }

    /// Counts a whole run of a scenario that ends now, in its own row alone.
    pub fn count_story(&self, row: usize, turn: Turn, request_error: Option<&RequestError>) {
        if turn.is_measured {
            self.tally().rows[row]
                .record(turn.due.elapsed(), request_error.map(|request_error| request_error.kind));
        }
    }

    pub fn count_turn(&self, row: usize, turn: Turn, ended: Instant, is_lost: bool) {
        if turn.is_measured {
            let (mut tally, profile) = (self.tally(), &self.field.profile);
            tally.turns += 1;
            let end = self.origin.get() + (profile.end - profile.warm_up);
            if ended > end && !is_lost {
                tally.overhang += ended - end;
                tally.late_turns += u64::from(ended - end > tally.rows[row].times.shortest());
            }
        }
    }
}
