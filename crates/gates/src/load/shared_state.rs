//! What all virtual users share: the server, the requests, and any connections that they have in common.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::host::DefaultHost;
use mcpassay_engine::prelude::*;
use mcpassay_model::{GateId, Revision, RunError, Transport};
use mcpassay_wire::http::lean::Prepared;
use mcpassay_wire::task::Task;
use mcpassay_wire::{
    Client, Closing, Exchange, Host, List, Outgoing, Rejection, Server, allow_open_files, lock,
};

use super::settings::Row;
use super::workload::{self, definition};
use super::{Churn, LoadGate, Operation, Request};

/// For handshakes, threads, pipes and reports.
const SPARE_FILES: u64 = 100;
const FILES_OF_A_PROCESS: u64 = 6;
/// With fewer, a thread would spend its time waking up.
const CONNECTIONS_PER_THREAD: usize = 8;

pub struct SharedLoadState {
    /// Nobody checks its traffic but by samples.
    pub server: Server,
    /// For a request beside the load.
    pub control: Client,
    /// Stdio processes, or one client of a server that has no sessions. Else each user has its own.
    pub shared: Vec<Client>,
    pub jobs: Vec<Job>,
    pub rows: Vec<Row>,
    pub users: usize,
    /// Zero if the users need the general client, and so stay on the run's own thread.
    pub lean_threads: usize,
    pub churn: Option<(Churn, u32)>,
    pub think_time: Option<(Duration, Duration)>,
    pub seed: u64,
    pub host: Arc<dyn Host>,
    revision: Revision,
    calls: mcpassay_engine::CallPlanner,
    /// The definitions of those that are called.
    tools: Vec<Value>,
}

/// An operation, ready to be sent.
pub struct Job {
    pub operation: Operation,
    /// Its first row.
    pub row: usize,
    pub rows: usize,
    /// The weights of all jobs up to this one.
    weights: u64,
    /// One for each request, if the users are lean.
    pub prepared: Vec<Prepared>,
    turn: AtomicUsize,
}

impl Job {
    /// How often it has been carried out, by any user.
    pub fn next_turn(&self) -> usize {
        self.turn.fetch_add(1, Ordering::Relaxed)
    }
}

impl SharedLoadState {
    pub async fn gather(cx: &GateContext<'_>) -> Result<Self, RunError> {
        let (run, settings) = (cx.run, cx.run.plan.gate::<LoadGate>());
        let operations = workload::operations(cx).await?;
        let lost = || RunError::new("the server had crashed or hung before any load was sent");
        let control = cx.session.client().await.ok_or_else(lost)?;
        let transport = control.transport();
        let has_sessions = transport == Transport::Sse || control.session().is_some();
        let stream = control.stream().filter(|_| has_sessions);
        let files_each = match transport {
            Transport::Stdio if settings.churn.is_some() => FILES_OF_A_PROCESS,
            Transport::Stdio => 0,
            _ => 1 + u64::from(stream.is_some_and(|stream| stream.outcome().is_none())),
        };
        let users = check_open_files(settings, files_each).map_err(RunError::new)?;

        for tool in operations.iter().flat_map(Operation::tools) {
            if let Some(skip_reason) = run.plan.calls.skip_reason_if_named(tool) {
                let message =
                    format!("{} may not be called: {}", text::quote(tool), skip_reason.reason);
                return Err(RunError::new(message).help(skip_reason.help));
            }
        }
        let is_called =
            |name: &str| operations.iter().any(|operation| operation.tools().any(|it| it == name));
        let called: Vec<_> = cx.tools().into_iter().filter(|tool| is_called(tool.name)).collect();
        let is_lean = transport == Transport::Http
            && operations.iter().all(|operation| !operation.requests().is_empty())
            && !called.iter().any(|tool| cx.needs_task(tool));
        let accepts_forms = called.iter().all(|tool| tool.is_read_only);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = settings.threads.unwrap_or(cores.min(users.div_ceil(CONNECTIONS_PER_THREAD)));
        let mut shared_state = Self {
            server: run.server.unobserved(&control),
            control,
            shared: Vec::new(),
            jobs: Vec::new(),
            rows: Vec::new(),
            users,
            lean_threads: if is_lean { threads.clamp(1, users.max(1)) } else { 0 },
            churn: settings.churn.map(|churn| (churn, settings.session_length.unwrap_or(1))),
            think_time: settings.think_time,
            seed: run.plan.seed,
            calls: run.plan.calls.clone(),
            host: Arc::new(DefaultHost { accepts_forms, ..run.host.clone() }),
            revision: cx.revision,
            tools: called.iter().map(|tool| tool.definition.clone()).collect(),
        };
        operations.into_iter().try_for_each(|it| shared_state.add(it)).map_err(RunError::new)?;

        if settings.churn.is_some() && transport == Transport::Http && !has_sessions {
            let reason = "the server gave no session, so only connections came and went";
            let help = "If it has sessions in an older revision, add --revision 2025-11-25.";
            run.store.untested(GateId::LOAD, "session churn".to_owned(), reason, None, help);
        }
        if settings.churn.is_none() && !has_sessions {
            shared_state.share(cx).await?;
        }
        Ok(shared_state)
    }

    fn add(&mut self, operation: Operation) -> Result<(), String> {
        let prepare = |request: &Request| {
            let outgoing = self.control.request(request.method, request.params());
            self.control.prepare(self.as_written(outgoing, request))
        };
        let lean = operation.requests().iter().filter(|_| self.lean_threads > 0);
        let (prepared, row) = (lean.map(prepare).collect::<Result<_, _>>()?, self.rows.len());
        let weights = self.jobs.last().map_or(0, |last| last.weights) + u64::from(operation.weight);
        self.rows.extend(operation.rows());
        let rows = self.rows.len() - row;
        self.jobs.push(Job { operation, row, rows, weights, prepared, turn: AtomicUsize::new(0) });
        Ok(())
    }

    async fn share(&mut self, cx: &GateContext<'_>) -> Result<(), RunError> {
        let mut count = 1;
        if self.control.transport() == Transport::Stdio {
            // Its traffic is checked in full, and it may hold a lock that another process needs.
            cx.session.close().await;
            count = cx.run.plan.gate::<LoadGate>().processes.unwrap_or(1);
            cx.step("starting the server for the load");
        }
        let opened = join_all((0..count).map(|_| self.open())).await;
        self.shared = opened.into_iter().collect::<Result<_, _>>().map_err(|it| it.run_error)?;
        if let Some(first) = self.shared.first() {
            self.control = first.clone();
        }
        Ok(())
    }

    /// A new session, which for stdio is a new process.
    pub async fn open(&self) -> Result<Client, Rejection> {
        let client = self.server.open(self.revision).await?;
        client.set_host(self.host.clone());
        Ok(client)
    }

    pub async fn close_connections(&self) {
        join_all(self.shared.iter().map(|client| client.close(Closing::Brief))).await;
    }

    pub fn pick(&self, random: &mut fastrand::Rng) -> usize {
        match &self.jobs[..] {
            [_, .., last] => {
                let drawn = random.u64(..last.weights);
                self.jobs.partition_point(|job| job.weights <= drawn)
            }
            _ => 0,
        }
    }

    /// Sends a request through the general client, and follows it to its end.
    pub async fn send(&self, client: &Client, request: &Request) -> Exchange {
        let adjust = |outgoing| self.as_written(outgoing, request);
        match request.tool() {
            None => client.call_with(request.method, request.params(), adjust).await,
            tool => client.call_tool(definition(&self.tools, tool), request.params(), adjust).await,
        }
    }

    /// Goes on with a request that was answered with a question, or with a demand for a task.
    pub async fn follow(&self, client: &Client, request: &Request, first: Exchange) -> Exchange {
        if first.demands_task() {
            let started =
                client.start_task(request.params(), |it| self.as_written(it, request)).await;
            let Some(mut task) = Task::of(client, &started) else { return started };
            return task.outcome().await;
        }
        let Some(answers) = first.result().and_then(|result| client.retry(&json!({}), result))
        else {
            return first;
        };
        // They belong to the next round alone.
        let answers = Mutex::new(answers.as_object().cloned());
        let adjust = |outgoing| {
            self.as_written(outgoing, request).edit(|json| {
                for (key, value) in lock(&answers).take().into_iter().flatten() {
                    json["params"][key] = value;
                }
            })
        };
        client.call_with(request.method, request.params(), adjust).await
    }

    fn as_written(&self, outgoing: Outgoing, request: &Request) -> Outgoing {
        let outgoing = outgoing.permit(self.calls.permit(request.tool().unwrap_or_default()));
        as_written(outgoing, request)
    }

    /// A row, with those of its steps if it is a scenario's.
    pub fn rows_under(&self, row: usize) -> std::ops::Range<usize> {
        let job = self.jobs.iter().find(|job| job.row == row);
        row..row + job.map_or(1, |job| job.rows)
    }

    /// Advice for a row that calls a tool which the server does not list.
    pub fn unlisted(&self, cx: &GateContext, row: usize) -> Option<String> {
        let job = self.jobs.iter().find(|job| job.row == row)?;
        let tool = job.operation.requests().first()?.tool()?;
        let listed = || cx.listings.named(List::Tools).map(|(name, _)| name);
        listed().all(|name| name != tool).then(|| {
            let near = text::nearest(tool, listed()).map(text::quote);
            let near =
                near.map_or_else(|| ".".to_owned(), |near| format!("; did you mean {near}?"));
            format!("The server lists no tool named {}{near}", text::quote(tool))
        })
    }
}

fn as_written(outgoing: Outgoing, request: &Request) -> Outgoing {
    match &request.arguments {
        Some(arguments) => outgoing.verbatim_arguments(arguments),
        None => outgoing,
    }
}

/// Raises the limit on open files for users that need `files_each`, and gives how many users there will be.
pub fn check_open_files(settings: &LoadGate, files_each: u64) -> Result<usize, String> {
    let wanted = settings.most_connections() as u64;
    let spare = SPARE_FILES + FILES_OF_A_PROCESS * settings.processes.unwrap_or_default() as u64;
    let needed = wanted * files_each + spare;
    // Twice that leaves room for cancellations and for sockets that are closing.
    let limit = allow_open_files(needed * 2);
    let fitting = limit.saturating_sub(spare).checked_div(files_each).unwrap_or(wanted);
    let is_only_a_cap = settings.has_rate() && settings.connections.is_none();
    if fitting >= wanted || is_only_a_cap && fitting > 0 {
        return Ok(fitting.min(wanted) as usize);
    }
    Err(format!(
        "{} need about {} file descriptors, but the limit on open files is {}; \
         raise it with `ulimit -n {needed}`, or lower --connections",
        text::count(wanted as usize, "connection"),
        text::thousands(needed as usize),
        text::thousands(limit as usize),
    ))
}
