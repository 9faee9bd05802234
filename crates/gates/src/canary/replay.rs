//! Sending one input to both servers in turn. A write goes once to each. For a read, OLD goes
//! first and last, so that whatever changes with time differs between its own answers too.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use mcpassay_engine::chosen_call::failure_text;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::timing::samples::in_ms;
use mcpassay_scenario::{Continuation, Scenario, ScenarioContext, ScenarioRunner, Snapshots};
use mcpassay_wire::{Client, Closing, Exchange};

use super::inputs::{Input, Script};

/// A host that is not local gets about ten requests a second.
const REMOTE_PAUSE: Duration = Duration::from_millis(100);
/// Replies that take more memory than this are not fetched more often than they must be.
const MAX_KEPT: usize = 32 << 20;

pub struct Reply {
    pub exchange: Exchange,
    pub ms: f64,
    /// What the server did instead of giving a result.
    pub failure_text: Option<String>,
    /// The first expectation of a scenario's step that it broke.
    pub broken: Option<String>,
}

/// One request, and each server's replies to it in their order.
pub struct Pair {
    pub name: String,
    pub olds: Vec<Reply>,
    pub news: Vec<Reply>,
    /// Whether it is part of an input that writes.
    pub is_sent_once: bool,
    /// Whether it is a call of a tool that may write.
    pub writes: bool,
}

impl Reply {
    fn new(exchange: Exchange, elapsed: Duration, broken: Option<String>) -> Self {
        Self { failure_text: failure_text(&exchange), ms: in_ms(elapsed), exchange, broken }
    }
}

/// The requests of one input: one, or as many as a scenario has steps.
pub struct Replay<'a> {
    input: &'a Input<'a>,
    sides: [&'a GateContext<'a>; 2],
    read_only: &'a HashSet<&'a str>,
    pub pairs: Vec<Pair>,
    positions: HashMap<String, usize>,
    /// Why a scenario was not run.
    pub skipped: Option<String>,
    /// The first step of a scenario that a failure on OLD kept from running.
    pub unreached: Option<String>,
    pub rounds: usize,
}

impl<'a> Replay<'a> {
    pub fn new(
        input: &'a Input<'a>,
        sides: [&'a GateContext<'a>; 2],
        read_only: &'a HashSet<&'a str>,
    ) -> Self {
        let (pairs, positions) = Default::default();
        Self {
            input,
            sides,
            read_only,
            pairs,
            positions,
            skipped: None,
            unreached: None,
            rounds: 0,
        }
    }

    /// Sends it to OLD.
    pub async fn begin(&mut self) {
        self.send(0).await;
    }

    /// Sends it to NEW, and a read to OLD again.
    pub async fn round(&mut self) {
        self.rounds += 1;
        self.send(1).await;
        if !self.input.writes {
            self.send(0).await;
        }
    }

    /// Sends a read to NEW once more, unjudged, so that what the servers count stays equal.
    pub async fn even_out(&mut self) {
        let kept = Vec::from_iter(self.pairs.iter().map(|pair| pair.news.len()));
        self.send(1).await;
        self.pairs.truncate(kept.len());
        self.pairs.iter_mut().zip(kept).for_each(|(pair, count)| pair.news.truncate(count));
    }

    /// Whether another round would be cheap and could tell more.
    pub fn can_go_on(&self) -> bool {
        let replies = || self.pairs.iter().flat_map(|pair| pair.olds.iter().chain(&pair.news));
        let messages = replies().filter_map(|it| it.exchange.message());
        let size: usize = messages.map(|it| it.raw.len() + it.parsed.weight).sum();
        !self.input.writes
            && !self.pairs.is_empty()
            && size < MAX_KEPT
            && replies().all(|it| it.exchange.reply.is_ok())
    }

    async fn send(&mut self, side: usize) {
        let cx = self.sides[side];
        if let Script::Scenario(scenario) = &self.input.script {
            pause(cx).await;
            return self.play(side, scenario).await;
        }
        let Some(client) = cx.session.client().await else { return };
        let Some((exchange, elapsed)) = ask(&self.input.script, cx, &client).await else {
            return;
        };
        cx.session.note_failure(&exchange).await;
        self.keep(side, self.input.name.clone(), Reply::new(exchange, elapsed, None));
    }

    async fn play(&mut self, side: usize, scenario: &Scenario) {
        let cx = self.sides[side];
        let scenario_context = ScenarioContext {
            keeps_exchanges: true,
            interruption: self.sides[1].run.plan.interruption.clone(),
            calls: &self.sides[1].run.plan.calls,
            mocks: &self.sides[1].run.plan.mocks,
            snapshots: Snapshots::Ignore,
            ..ScenarioContext::of(cx)
        };
        cx.session.close().await;
        let mut session = match scenario_context.open(cx.revision).await {
            Ok(client) => ScenarioRunner::new(&scenario_context, client),
            Err(run_error) => return cx.run.store.stop_with(run_error),
        };
        let continuation =
            Continuation { is_accepted: &|_, _| true, read_only_tools: self.read_only };
        let outcome = session.run_with(scenario, &continuation).await;
        if side == 0 {
            self.unreached = outcome.unreached.as_ref().map(ToString::to_string);
        }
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
        let index = *self.positions.entry(name).or_insert_with_key(|name| {
            let sent = &reply.exchange.sent;
            let tool = sent.params()["name"].as_str().filter(|_| sent.method() == "tools/call");
            self.pairs.push(Pair {
                name: name.clone(),
                olds: Vec::new(),
                news: Vec::new(),
                is_sent_once: self.input.writes,
                writes: tool.is_some_and(|tool| !self.read_only.contains(tool)),
            });
            self.pairs.len() - 1
        });
        let pair = &mut self.pairs[index];
        if side == 0 { pair.olds.push(reply) } else { pair.news.push(reply) }
    }
}

async fn pause(cx: &GateContext<'_>) {
    if !cx.run.server.is_local() {
        tokio::time::sleep(REMOTE_PAUSE).await;
    }
}

/// Sends a single request, and times it. None for a scenario.
pub async fn ask(
    script: &Script<'_>,
    cx: &GateContext<'_>,
    client: &Client,
) -> Option<(Exchange, Duration)> {
    pause(cx).await;
    let began = Instant::now();
    let exchange = match script {
        Script::Call(call) => call.send(cx, client).await,
        Script::Request(method, params) => client.call(method, params.clone()).await,
        Script::Scenario(_) => return None,
    };
    Some((exchange, began.elapsed()))
}
