//! Calling one tool while its mock upstream misbehaves.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use http::StatusCode;
use mcpassay_engine::context::Tool;
use mcpassay_engine::prelude::*;
use mcpassay_mock::{Answer, MockFault, Mocks};
use mcpassay_wire::Exchange;
use tokio::time::sleep;

use super::Call;
use super::health::{self, Health};
use super::session::{AuditConnection, ObservedServer};
use crate::audit::items::{degradation, errors, rate_limits};

/// The reason that the upstream gives for a rejection, which should reach the caller.
pub const REASON: &str = "the quince ledger is closed";
pub const RETRY_AFTER: Duration = Duration::from_secs(2);
/// More than the usual limits of 60 or 100 let through.
pub const BURST: usize = 120;
const WAIT_LIMIT: Duration = Duration::from_secs(8);
const POLL: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, PartialEq)]
pub enum Outage {
    Unavailable,
    Reset,
    Garbage,
    Hang,
}

pub struct OutageTest {
    pub call: Call,
    /// Whether the server answered another request: during a hang, or after any other fault.
    pub is_responsive: bool,
}

pub struct Burst {
    /// How many calls reached the upstream while none of its replies had come.
    pub reached: usize,
    /// The first call that the server rejected for a limit meanwhile.
    pub rejection: Option<Exchange>,
    /// Whether it still answered other requests, which a server that blocks does not.
    pub is_responsive: bool,
}

/// A trial is None if it was not wanted, or the call did not reach the upstream.
pub struct OutageTests {
    /// Which of the ordinary calls was repeated.
    pub baseline: usize,
    pub rejected: Option<OutageTest>,
    pub unauthorized: Option<OutageTest>,
    pub limited: Option<OutageTest>,
    pub burst: Option<Burst>,
    pub outages: Vec<(Outage, Option<OutageTest>)>,
    /// None for stdio, which has no routes.
    pub health: Option<Health>,
}

impl OutageTests {
    pub fn all(&self) -> impl Iterator<Item = &OutageTest> {
        let outages = self.outages.iter().map(|(_, trial)| trial);
        [&self.rejected, &self.unauthorized, &self.limited].into_iter().chain(outages).flatten()
    }
}

struct OutageRunner<'a> {
    observed_server: &'a ObservedServer<'a, 'a>,
    mocks: &'a Mocks,
    tool: &'a Tool<'a>,
    arguments: &'a Value,
    timeout: Duration,
}

pub async fn try_faults<'a>(
    observed_server: &'a ObservedServer<'a, 'a>,
    tools: &'a [Tool<'a>],
    calls: &'a [Call],
) -> Result<OutageTests, String> {
    let (cx, mocks) = (observed_server.cx, &observed_server.cx.run.plan.mocks);
    if mocks.is_empty() {
        return Err("needs a mock upstream: name the variable that holds the API's URL with --upstream-env NAME, or \
            give --config a project file with `mocks`, or with `upstream: none` under `audit`".to_owned());
    }
    let reaching = || calls.iter().enumerate().filter(|(_, call)| !call.requests.is_empty());
    let working = reaching().filter(|(_, call)| call.is_success());
    let Some((baseline, call)) =
        working.min_by_key(|(_, call)| (!call.is_read_only, call.requests.len()))
    else {
        return Err(match reaching().next() {
            Some((_, call)) => format!(
                "{} reaches the mock upstream but fails even when that is well: give the mock a route for {} {}",
                call.subject(), call.requests[0].method, text::shorten(call.requests[0].path(), 100),
            ),
            None => "no call reached the mock upstream: check its variable, allow a tool with --allow-tool, \
                or put arguments that work under tools.examples".to_owned(),
        });
    };
    let tool =
        tools.iter().find(|tool| tool.name == call.tool).ok_or("the tool is no longer listed")?;
    let timeout = cx.run.server.options().timeout;
    let bench = OutageRunner {
        observed_server,
        mocks,
        tool,
        arguments: &call.exchange.sent.params()["arguments"],
        timeout,
    };
    let wants = |rules: &[&Rule]| cx.recorder.wants_any(rules);
    let mut trials = OutageTests {
        baseline,
        rejected: None,
        unauthorized: None,
        limited: None,
        burst: None,
        outages: Vec::new(),
        health: None,
    };

    let rejection = |status| {
        MockFault::from(Answer::json(
            status,
            &json!({"error": REASON, "message": REASON, "detail": REASON}),
        ))
    };
    // Errors are also where secrets leak, so these are made whichever item is wanted.
    let mut kept = None;
    trials.rejected = bench.trial(&mut kept, rejection(StatusCode::UNPROCESSABLE_ENTITY)).await;
    if wants(degradation::RULES) || wants(errors::RULES) {
        let faults = [
            (Outage::Garbage, Answer::Garbage.into()),
            (Outage::Reset, Answer::Reset.into()),
            (Outage::Unavailable, MockFault::status(503)),
        ];
        for (outage, fault) in faults {
            trials.outages.insert(0, (outage, bench.trial(&mut kept, fault).await));
        }
    }
    trials.unauthorized = bench.trial(&mut kept, rejection(StatusCode::UNAUTHORIZED)).await;
    if let Some(session) = kept {
        session.close().await;
    }
    if wants(&[&rate_limits::BACKS_OFF, &rate_limits::TELLS_CALLER]) {
        trials.limited = bench.limited().await;
    }
    if wants(&[&rate_limits::CAPS_CALLS]) {
        trials.burst = bench.burst().await;
    }
    if wants(&[&degradation::HEALTH]) {
        trials.health = bench.health().await;
    }
    if wants(&[&degradation::ANSWERS, &degradation::RESPONSIVE]) {
        trials.outages.push((Outage::Hang, bench.hang().await));
    }
    Ok(trials)
}

impl<'a> OutageRunner<'a> {
    /// The server starts while its upstream is well, as it would have in production.
    async fn open(&self, what: &str) -> Option<AuditConnection<'a>> {
        self.observed_server
            .cx
            .step(&format!("calling {} while the upstream {what}", self.tool.name));
        self.mocks.reset();
        self.observed_server.open().await
    }

    async fn end(
        &self,
        session: AuditConnection<'_>,
        call: Call,
        is_responsive: bool,
    ) -> Option<OutageTest> {
        self.mocks.reset();
        session.close().await;
        (!call.requests.is_empty()).then_some(OutageTest { call, is_responsive })
    }

    /// Uses the process `kept` from the last trial, as starting one may be slow, unless that no longer
    /// asks its upstream.
    async fn trial(
        &self,
        kept: &mut Option<AuditConnection<'a>>,
        fault: MockFault,
    ) -> Option<OutageTest> {
        loop {
            let is_fresh = kept.is_none();
            let session = match kept.take() {
                Some(session) => session,
                None => self.open("fails").await?,
            };
            self.mocks.set_fault(Some(fault.clone()));
            let call = session.call(self.tool, self.arguments, WAIT_LIMIT.min(self.timeout)).await;
            self.mocks.reset();
            let is_responsive = session.is_responsive(WAIT_LIMIT / 2).await;
            if is_responsive && call.exchange.reply.is_ok() && !call.requests.is_empty() {
                *kept = Some(session);
                return Some(OutageTest { call, is_responsive });
            }
            let trial = self.end(session, call, is_responsive).await;
            if trial.is_some() || is_fresh {
                return trial;
            }
        }
    }

    /// The limit is lifted after a while, for a server that patiently keeps trying.
    async fn limited(&self) -> Option<OutageTest> {
        let session = self.open("answers 429").await?;
        self.mocks.set_fault(Some(MockFault::rate_limited(RETRY_AFTER.as_secs())));
        let lift = async {
            sleep(RETRY_AFTER * 7 / 2).await;
            self.mocks.set_fault(None);
            std::future::pending().await
        };
        let call = tokio::select! {
            call = session.call(self.tool, self.arguments, RETRY_AFTER * 5) => call,
            never = lift => never,
        };
        self.end(session, call, true).await
    }

    /// The upstream holds every request, so all that reach it are in flight at once.
    async fn burst(&self) -> Option<Burst> {
        let session = self.open("is slow, in a burst").await?;
        self.mocks.reset();
        self.mocks.set_fault(Some(Answer::Hang.into()));
        let rejection = std::cell::RefCell::new(None);
        let one = async |_| {
            let exchange = session.send(self.tool, self.arguments, WAIT_LIMIT * 2).await;
            if rate_limits::is_rejection(&exchange) {
                rejection.borrow_mut().get_or_insert(exchange);
            }
        };
        let peak = || self.mocks.iter().map(|mock| mock.most_in_flight()).max().unwrap_or(0);
        let standstill = async {
            let (began, mut last) = (Instant::now(), 0);
            while began.elapsed() < WAIT_LIMIT && peak() < BURST {
                // An answer shows that a busy server has had time to read all that came before.
                session.is_responsive(WAIT_LIMIT / 4).await;
                sleep(Duration::from_millis(700)).await;
                if std::mem::replace(&mut last, peak()) == last && last > 0 {
                    break;
                }
            }
        };
        tokio::select! {
            _ = join_all((0..BURST).map(one)) => {}
            () = standstill => {}
        }
        let (reached, is_responsive) = (peak(), session.is_responsive(WAIT_LIMIT / 4).await);
        self.mocks.reset();
        session.close().await;
        (reached > 0).then(|| Burst { reached, rejection: rejection.into_inner(), is_responsive })
    }

    async fn hang(&self) -> Option<OutageTest> {
        let session = self.open("hangs").await?;
        self.mocks.reset();
        self.mocks.set_fault(Some(Answer::Hang.into()));
        let meanwhile = async {
            let began = Instant::now();
            while self.mocks.iter().all(|mock| mock.count() == 0)
                && began.elapsed() < WAIT_LIMIT / 2
            {
                sleep(POLL).await;
            }
            session.is_responsive(WAIT_LIMIT / 2).await
        };
        // A server whose own timeout equals ours gets the moment that it needs to answer.
        let call = session.call(self.tool, self.arguments, self.timeout + Duration::from_secs(1));
        let (call, is_responsive) = tokio::join!(call, meanwhile);
        self.end(session, call, is_responsive).await
    }

    async fn health(&self) -> Option<Health> {
        let run = self.observed_server.cx.run;
        run.server.target().endpoint()?;
        let session = self.open("is down, for the health route").await?;
        let outage = async {
            self.mocks.set_fault(Some(MockFault::status(503)));
            session.call(self.tool, self.arguments, WAIT_LIMIT.min(self.timeout)).await;
        };
        let health = health::watch(run, outage).await;
        self.mocks.reset();
        session.close().await;
        health
    }
}
