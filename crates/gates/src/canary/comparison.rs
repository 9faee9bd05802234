//! Taking each input through both servers to its verdict.

use std::collections::HashSet;

use mcpassay_engine::context::GateContext;
use mcpassay_model::canary::Compared;
use mcpassay_model::{GateId, RunError};
use mcpassay_scenario::view;

use super::inputs::{self, Input, Script};
use super::noise::History;
use super::processes::{Processes, varying_places};
use super::replay::{Pair, Replay, Reply};
use super::rules::{CONTENT, ERRORS, LATENCY, SCENARIO, SHAPE};
use super::shared_data::{Watch, reads_for, sounds_like_repeat};
use super::verdict::{Comparer, InputContext};
use crate::canary::CanaryGate;

const MIN_ROUNDS: usize = 3;
const MAX_ROUNDS: usize = 7;
/// After this many writes, no more reads are spent on finding a shared store.
const MAX_WATCHED_WRITES: usize = 20;

const SHARED: &str = "the two share their data, and OLD got this write first";
const MAYBE_SHARED: &str =
    "if the two share their data, that may be because OLD got this write first";

pub struct Comparison<'a> {
    old: &'a GateContext<'a>,
    new: &'a GateContext<'a>,
    comparer: &'a Comparer<'a>,
    read_only: &'a HashSet<&'a str>,
    history: History,
    processes: Processes,
    writes: usize,
    /// Why the run is no pass, although it can go on.
    incomplete: Option<RunError>,
}

impl Comparison<'_> {
    pub async fn run(
        old: &GateContext<'_>,
        new: &GateContext<'_>,
        comparer: &Comparer<'_>,
    ) -> Vec<Compared> {
        let read_only = &inputs::read_only_tools(old, new);
        let (history, processes, writes, incomplete) = Default::default();
        let mut comparison =
            Comparison { old, new, comparer, read_only, history, processes, writes, incomplete };
        let (mut compared, mut has_scenarios) = (Vec::new(), false);
        for input in inputs::gather(old, new, read_only) {
            if [old, new].iter().any(|side| side.run.store.entries().run_error.is_some()) {
                break;
            }
            new.step(&format!("comparing {}", input.name));
            let pairs = comparison.input(&input).await;
            has_scenarios |= matches!(input.script, Script::Scenario(_)) && !pairs.is_empty();
            if let Script::Call(call) = &input.script
                && new.run.plan.gate::<CanaryGate>().calls.contains(call)
                && pairs.iter().all(|it| it.agrees && it.is_void())
                && let Some(unlisted) = call.unlisted(new)
            {
                let message = format!("{}: NEW gave no result to compare{unlisted}", input.name);
                comparison.incomplete = Some(RunError::new(message));
            }
            compared.extend(pairs);
        }
        comparison.processes.stop().await;
        match has_scenarios {
            true => new.recorder.pass(&SCENARIO),
            false => new.recorder.not_applicable(&SCENARIO, "no scenario was run"),
        }
        let reason = "no input gave results on both that could be compared; name one with --call";
        new.recorder.not_tested_all(&[&ERRORS, &SHAPE, &CONTENT, &LATENCY], reason);
        // An error from OLD is the better reason, and the first one given stands.
        let is_empty = compared.iter().all(|it| it.agrees && it.is_void())
            && old.run.store.entries().run_error.is_none();
        let empty = is_empty.then(|| {
            let help = "Name an input that works with --call TOOL --args JSON, --scenario or --recording. To compare only what the servers list, pass --only canary-surface.";
            RunError::new("no input gave a result to compare").help(help)
        });
        comparison.incomplete.or(empty).into_iter().for_each(|it| new.run.store.stop_with(it));
        compared
    }

    async fn input(&mut self, input: &Input<'_>) -> Vec<Compared> {
        if matches!(input.script, Script::Scenario(_)) {
            self.processes.stop().await;
        }
        let mut replay = Replay::new(input, [self.old, self.new], self.read_only);
        let (repeat, per_process) = match input.writes {
            true => (self.write(input, &mut replay).await, HashSet::new()),
            false => (None, self.read(input, &mut replay).await),
        };
        let store = &self.new.run.store;
        if replay.pairs.is_empty() {
            let (reason, help) = ("it was not sent", "See why, and run again.");
            let why = replay
                .skipped
                .or_else(|| Some("a server had crashed or hung too often".to_owned()));
            store.untested(GateId::CANARY, input.name.clone(), reason, why, help);
        }
        if let Some(place) = replay.unreached {
            let (reason, help) =
                ("a step before them fails on OLD", "Fix the scenario, so that it passes on OLD.");
            store.untested(GateId::CANARY, format!("steps from {place}"), reason, None, help);
        }
        let mut compared = Vec::new();
        for pair in &replay.pairs {
            let known = InputContext { history: &self.history, per_process: &per_process, repeat };
            let mut verdict = self.comparer.weigh(pair, &known);
            self.history.learn(std::mem::take(&mut verdict.pairs));
            if verdict.is_partial {
                let message = format!(
                    "{}: the results differ, and are too large to compare whole",
                    pair.name
                );
                let help = "Ask for less, or raise --limit message_size=SIZE, which also raises the memory for one message.";
                self.incomplete = Some(RunError::new(message).help(help));
            }
            compared.push(self.comparer.report(pair, verdict));
        }
        self.history.has_written |= input.writes && !compared.is_empty();
        compared
    }

    /// A read that looks wrong is sent again, since more of OLD's answers may show that to be noise.
    /// Gives the places that differ from one process of OLD to the next.
    async fn read(&mut self, input: &Input<'_>, replay: &mut Replay<'_>) -> HashSet<String> {
        let none = HashSet::new();
        let known = InputContext { history: &self.history, per_process: &none, repeat: None };
        let weigh = |pair: &Pair| self.comparer.weigh(pair, &known);
        replay.begin().await;
        replay.round().await;
        while replay.rounds < MAX_ROUNDS
            && replay.can_go_on()
            && (replay.rounds < MIN_ROUNDS || replay.pairs.iter().any(|it| weigh(it).wants_more()))
        {
            replay.round().await;
        }
        if replay.can_go_on() {
            replay.even_out().await;
        }
        if let [pair] = &replay.pairs[..]
            && replay.can_go_on()
            && weigh(pair).breaks(&CONTENT)
            && let Some(fresh) = self.processes.results(self.old, &input.script).await
        {
            // After a write, a new process may lack what the first one holds.
            let first = pair.olds[0].exchange.result().filter(|_| !self.history.has_written);
            let results = Vec::from_iter(first.into_iter().chain(&fresh));
            return varying_places(&results, &self.comparer.noise(&self.history, &none));
        }
        none
    }

    /// Sends a write once to each server. Gives the reason, if NEW may have got it as a repeat.
    async fn write(&mut self, input: &Input<'_>, replay: &mut Replay<'_>) -> Option<&'static str> {
        let (old, new, none) = (self.old, self.new, HashSet::new());
        // What differs before and after a write is never put down to an earlier one.
        let blank = History::default();
        let noise = self.comparer.noise(&blank, &none);
        self.writes += 1;
        let is_watched = !self.history.shares_store && self.writes <= MAX_WATCHED_WRITES;
        let reads = if is_watched { reads_for(input, new, self.read_only) } else { Vec::new() };
        let on_old = match Watch::can_accompany(old, input) {
            true => Watch::begin(old, input, &reads).await,
            false => None,
        };
        let on_new = Watch::begin(new, input, &reads).await;
        replay.begin().await;
        if let Some(watch) = on_new {
            self.history.shares_store |= watch.end(&noise).await;
        }
        let has_changed_old = match on_old {
            Some(watch) => watch.end(&noise).await,
            None => false,
        };
        replay.round().await;
        if self.history.shares_store {
            return Some(SHARED);
        }
        // Once NEW has taken a scenario's first write, what follows is its own doing.
        let first = replay.pairs.iter().find(|pair| pair.writes)?;
        let sounds_so = |reply: &Reply| {
            let said = view::of_exchange(&reply.exchange)["text"].take();
            // The protocol's own "not found" is about the tool.
            reply.exchange.error_code() != Some(mcpassay_wire::code::METHOD_NOT_FOUND)
                && sounds_like_repeat(said.as_str().unwrap_or_default())
        };
        let may_be_repeat =
            !has_changed_old && sounds_so(first.news.first()?) && !sounds_so(first.olds.first()?);
        may_be_repeat.then_some(MAYBE_SHARED)
    }
}
