//! One virtual user: it waits for its turn, carries out an operation, and counts what came of it.

use std::time::{Duration, Instant};

use mcpassay_model::Transport;
use mcpassay_model::load::ErrorKind;
use mcpassay_scenario::ScenarioContext;
use mcpassay_wire::http::lean::{FIRST_ID, IDS, Line};
use mcpassay_wire::{Client, Closing, Exchange};
use tokio::time::{sleep, sleep_until, timeout};

use super::request_error::RequestError;
use super::shared_state::Job;
use super::worker::WorkerThread;
use super::{Action, Churn, Request, scenario_iteration};

/// Keeps a server that rejects connections from making us spin.
const PAUSE_AFTER_REJECTION: Duration = Duration::from_millis(50);
const MAX_CLOSE_WAIT: Duration = Duration::from_secs(5);

pub struct User<'a> {
    worker: &'a WorkerThread,
    /// Only on the run's own thread.
    scenario_context: Option<&'a ScenarioContext<'a>>,
    number: usize,
    random: fastrand::Rng,
    client: Option<Client>,
    line: Option<Line>,
    /// Ids differ between users too, so that a reply on the wrong connection shows.
    id: u64,
    sessions: usize,
    session_age: u32,
}

/// Times are counted from `due`, which without a rate is when the operation began.
#[derive(Clone, Copy)]
pub struct Turn {
    pub due: Instant,
    pub is_measured: bool,
}

impl<'a> User<'a> {
    pub async fn run(
        worker: &'a WorkerThread,
        scenario_context: Option<&'a ScenarioContext<'a>>,
        number: usize,
    ) {
        let (field, shared_state) = (&worker.field, &worker.field.shared_state);
        let mut user = Self {
            worker,
            scenario_context,
            number,
            random: fastrand::Rng::with_seed(shared_state.seed.wrapping_add((number as u64) << 32)),
            client: None,
            line: None,
            id: number as u64,
            sessions: 0,
            session_age: 0,
        };
        if number < field.first_connections {
            Box::pin(user.arrive()).await;
        }
        let start = field.started().await;
        worker.begin(start);
        // A thread of lean users is stopped from outside, and need not look.
        let is_halted = || scenario_context.is_some() && *field.is_halted.borrow();
        while let Some(turn) = user.next_turn(start).await.filter(|_| !is_halted()) {
            user.take(turn, start).await;
        }
        let _ = Box::pin(timeout(MAX_CLOSE_WAIT, user.leave())).await;
    }

    /// Connects before the clock starts. A failure is counted when it happens again.
    async fn arrive(&mut self) {
        let field = &self.worker.field;
        let connecting = async {
            let _permit = field.door.acquire().await;
            self.connect(Instant::now()).await
        };
        tokio::select! {
            _ = connecting => field.arrived.add_permits(1),
            _ = field.started() => {}
        }
    }

    async fn next_turn(&mut self, start: Instant) -> Option<Turn> {
        let (profile, pacer) = (&self.worker.field.profile, &self.worker.field.pacer);
        let due = if let Some(pacer) = pacer {
            let arrival = pacer.next(self.number, self.client.is_some()).await?;
            let due = profile.due(arrival.number);
            if arrival.was_awaited && due >= profile.warm_up {
                self.worker.tally().lag.record((start + due).elapsed());
            }
            due
        } else {
            loop {
                let now = start.elapsed();
                match profile.next_use(self.number, now)? {
                    next if next <= now => break now,
                    next => Box::pin(sleep_until((start + next).into())).await,
                }
            }
        };
        Some(Turn { due: start + due, is_measured: due >= profile.warm_up })
    }

    async fn take(&mut self, mut turn: Turn, start: Instant) {
        let (worker, shared_state) = (self.worker, &self.worker.field.shared_state);
        let (job, has_rate) =
            (&shared_state.jobs[shared_state.pick(&mut self.random)], worker.field.pacer.is_some());
        let mut began = if has_rate { Instant::now() } else { turn.due };
        let taken_at = began;
        let connected = self.connect(began).await;
        if matches!(connected, Ok(true)) {
            began = Instant::now();
            turn.due = if has_rate { turn.due } else { began };
        }
        let request_error = match (connected, &job.operation.action) {
            (Err(request_error), _) => {
                // In a scenario it is the first step that could not be sent.
                if job.rows > 1 {
                    worker.count_story(job.row, turn, Some(&request_error));
                }
                worker.count(job.row + usize::from(job.rows > 1), turn, Some(&request_error), None);
                Some(request_error)
            }
            (Ok(_), Action::Requests(requests)) => {
                let variant = if requests.len() > 1 { job.next_turn() % requests.len() } else { 0 };
                let (request_error, sample) =
                    self.request(job, variant, &requests[variant], turn, began).await;
                worker.count(job.row, turn, request_error.as_ref(), sample);
                request_error
            }
            (Ok(_), Action::Scenarios { .. }) => {
                match self.scenario_context.zip(self.client.as_ref()) {
                    Some((scenario_context, client)) => {
                        Box::pin(scenario_iteration::tell(
                            worker,
                            scenario_context,
                            client,
                            job,
                            self.number,
                            turn,
                        ))
                        .await
                    }
                    None => None,
                }
            }
        };

        // A quick error says nothing of how long the work takes.
        if has_rate && request_error.as_ref().is_none_or(|it| it.kind == ErrorKind::Timeout) {
            let profile = &worker.field.profile;
            let is_later = taken_at >= start + (profile.warm_up + profile.end) / 2;
            worker.tally().service[job.row].record(turn.due - start, taken_at.elapsed(), is_later);
        }
        if let Some(line) = &mut self.line {
            line.tidy().await;
        }
        if request_error.is_some()
            || shared_state.churn.is_some()
            || shared_state.think_time.is_some()
        {
            Box::pin(self.rest(request_error, start + worker.field.profile.end)).await;
        }
    }

    /// Gives what went wrong, if anything did, and the exchange if it is to be checked.
    async fn request(
        &mut self,
        job: &Job,
        variant: usize,
        request: &Request,
        turn: Turn,
        began: Instant,
    ) -> (Option<RequestError>, Option<Box<Exchange>>) {
        let (worker, shared_state) = (self.worker, &self.worker.field.shared_state);
        let Some(client) = &self.client else { return (None, None) };
        let is_sampled = worker.wants_sample(job.row, began);
        let exchange =
            if let Some((line, prepared)) = self.line.as_mut().zip(job.prepared.get(variant)) {
                self.id = (self.id + shared_state.users as u64) % IDS;
                let called = line.call(prepared, FIRST_ID + self.id, began, is_sampled).await;
                if let Some(first_event) = called.first_event.filter(|_| turn.is_measured) {
                    worker.tally().first_event.record(first_event - began);
                }
                let Some(first) = called.exchange else { return (None, None) };
                Box::pin(shared_state.follow(client, request, *first)).await
            } else {
                Box::pin(shared_state.send(client, request)).await
            };
        (RequestError::of(&exchange), is_sampled.then(|| Box::new(exchange)))
    }

    /// Whether a session or a connection had to be made.
    async fn connect(&mut self, now: Instant) -> Result<bool, RequestError> {
        let is_new = self.client.is_none();
        if is_new {
            Box::pin(self.open()).await?;
        }
        let Some(line) = &mut self.line else { return Ok(is_new) };
        let took =
            line.prepare(now).await.map_err(|failure| RequestError::unreachable(&failure))?;
        if let Some(took) = took {
            self.worker.tally().connect.record(took);
        }
        Ok(is_new || took.is_some())
    }

    async fn open(&mut self) -> Result<(), RequestError> {
        let shared_state = &self.worker.field.shared_state;
        let client = match self.number.checked_rem(shared_state.shared.len()) {
            Some(index) => shared_state.shared[index].clone(),
            None => {
                let began = Instant::now();
                let client = shared_state.open().await.map_err(RequestError::unopened)?;
                self.worker.tally().session.record(began.elapsed());
                client
            }
        };
        self.line = Line::new(&client).filter(|_| shared_state.lean_threads > 0);
        (self.client, self.sessions, self.session_age) = (Some(client), self.sessions + 1, 0);
        Ok(())
    }

    /// All that may come between two operations.
    async fn rest(&mut self, request_error: Option<RequestError>, end: Instant) {
        let (field, shared_state) = (&self.worker.field, &self.worker.field.shared_state);
        let status = request_error
            .as_ref()
            .and_then(|request_error| request_error.exchange.as_ref()?.status());
        let is_over = |client: &Client| {
            client.failure().is_some() || status == Some(404) && client.session().is_some()
        };
        self.session_age += 1;
        if shared_state.shared.is_empty() && self.client.as_ref().is_some_and(is_over) {
            (self.client, self.line) = (None, None);
        } else if shared_state.churn.is_some_and(|(_, length)| self.session_age >= length) {
            self.leave().await;
        }
        let is_rejected = request_error.is_some_and(|it| it.kind == ErrorKind::Connection);
        let thought = shared_state.think_time.map(|(least, most)| {
            least + (most - least).mul_f64(f64::from(self.random.u32(..)) / f64::from(u32::MAX))
        });
        let pause =
            thought.max((is_rejected && field.pacer.is_none()).then_some(PAUSE_AFTER_REJECTION));
        match pause {
            Some(pause) => sleep(pause.min(end.saturating_duration_since(Instant::now()))).await,
            // A dead process fails a request without ever waiting.
            None if is_rejected => tokio::task::yield_now().await,
            None => {}
        }
    }

    /// Ends the user's own session, if it has one.
    async fn leave(&mut self) {
        let (field, shared_state) = (&self.worker.field, &self.worker.field.shared_state);
        self.line = None;
        let Some(client) = self.client.take().filter(|_| shared_state.shared.is_empty()) else {
            return;
        };
        let abandons = match shared_state.churn {
            Some((Churn::Abandon, _)) => true,
            Some((Churn::Both, _)) => (self.sessions + self.number).is_multiple_of(2),
            Some((Churn::Close, _)) | None => false,
        };
        // A host that quits without a word still closes its child's stdin.
        if !abandons || client.transport() == Transport::Stdio {
            let _permit = field.door.acquire().await;
            client.close(Closing::Brief).await;
        }
        let mut tally = self.worker.tally();
        tally.abandoned += u64::from(abandons);
        tally.closed += u64::from(!abandons);
    }
}
