//! Sending one input to both servers in turn. OLD goes first and last, so that whatever
//! changes with time differs between its own answers too.

use std::time::{Duration, Instant};

use mcpassay_wire::{Closing, Exchange};

use super::inputs::{Input, Script};
use crate::latency::{in_ms, setback};
use crate::scenarios::{Scenario, Session, Snapshots, Stage};
use crate::visit::Visit;

/// A host that is not local gets about ten requests a second.
const REMOTE_PAUSE: Duration = Duration::from_millis(100);
/// Replies that add up to more than this are not fetched more often than they must be.
const MOST_KEPT: usize = 8 << 20;

pub struct Reply {
    pub exchange: Exchange,
    pub ms: f64,
    /// What the server did instead of giving a result.
    pub setback: Option<String>,
    /// The first expectation of a scenario's step that it broke.
    pub broken: Option<String>,
}

/// One request, and each server's replies to it in their order.
pub struct Pair {
    pub name: String,
    pub olds: Vec<Reply>,
    pub news: Vec<Reply>,
}

impl Reply {
    fn new(exchange: Exchange, elapsed: Duration, broken: Option<String>) -> Self {
        Self { setback: setback(&exchange), ms: in_ms(elapsed), exchange, broken }
    }
}

/// The requests of one input: one, or as many as a scenario has steps.
pub struct Replay<'a> {
    input: &'a Input<'a>,
    sides: [&'a Visit<'a>; 2],
    pub pairs: Vec<Pair>,
    /// Why a scenario was not run.
    pub skipped: Option<String>,
    pub rounds: usize,
}

impl<'a> Replay<'a> {
    pub async fn begin(input: &'a Input<'a>, old: &'a Visit<'a>, new: &'a Visit<'a>) -> Self {
        let mut replay =
            Self { input, sides: [old, new], pairs: Vec::new(), skipped: None, rounds: 0 };
        replay.send(0).await;
        replay.round().await;
        replay
    }

    pub async fn round(&mut self) {
        self.rounds += 1;
        self.send(1).await;
        self.send(0).await;
    }

    /// Whether another round would be cheap and could tell more.
    pub fn can_go_on(&self) -> bool {
        let replies = || self.pairs.iter().flat_map(|pair| pair.olds.iter().chain(&pair.news));
        let size: usize = replies().filter_map(|it| Some(it.exchange.message()?.raw.len())).sum();
        !self.pairs.is_empty() && size < MOST_KEPT && replies().all(|it| it.exchange.reply.is_ok())
    }

    async fn send(&mut self, side: usize) {
        let visit = self.sides[side];
        if !visit.run.server.is_local() {
            tokio::time::sleep(REMOTE_PAUSE).await;
        }
        let (exchange, elapsed) = match &self.input.script {
            Script::Scenario(scenario) => return self.play(side, scenario).await,
            Script::Call(call) => {
                let Some(client) = visit.client().await else { return };
                timed(call.send(visit, &client)).await
            }
            Script::Request(method, params) => {
                let Some(client) = visit.client().await else { return };
                timed(client.call(method, params.clone())).await
            }
        };
        visit.note_failure(&exchange).await;
        self.keep(side, self.input.name.clone(), Reply::new(exchange, elapsed, None));
    }

    async fn play(&mut self, side: usize, scenario: &Scenario) {
        let visit = self.sides[side];
        let stage = Stage {
            keeps_exchanges: true,
            interruption: self.sides[1].run.plan.scenarios.interruption.clone(),
            calls: &self.sides[1].run.plan.calls,
            mocks: &self.sides[1].run.plan.mocks,
            keeps_going: true,
            snapshots: Snapshots::Ignore,
            ..Stage::of(visit)
        };
        visit.leave().await;
        let mut session = match stage.open(visit.revision).await {
            Ok(client) => Session::new(&stage, client),
            Err(obstacle) => return visit.run.ledger.obstruct(obstacle),
        };
        let outcome = session.run(scenario).await;
        session.client().close(Closing::Brief).await;
        self.skipped = outcome.skipped.or(self.skipped.take());
        for (index, step) in outcome.steps.into_iter().enumerate() {
            let Some(exchange) = step.exchange else { continue };
            let name = format!("{}, step {}: {}", self.input.name, index + 1, step.label);
            let broken =
                step.failures.first().map(|failure| format!("{}: {failure}", failure.place));
            self.keep(side, name, Reply::new(exchange, step.elapsed, broken));
        }
    }

    fn keep(&mut self, side: usize, name: String, reply: Reply) {
        let index = self.pairs.iter().position(|pair| pair.name == name).unwrap_or_else(|| {
            self.pairs.push(Pair { name, olds: Vec::new(), news: Vec::new() });
            self.pairs.len() - 1
        });
        let pair = &mut self.pairs[index];
        if side == 0 { pair.olds.push(reply) } else { pair.news.push(reply) }
    }
}

async fn timed(work: impl Future<Output = Exchange>) -> (Exchange, Duration) {
    let began = Instant::now();
    (work.await, began.elapsed())
}
