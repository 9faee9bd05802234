//! The fuzzing loop: whose turn it is, and what to do about each reply.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use mcpassay_engine::call_outcome;
use mcpassay_engine::context::{GateContext, Tool};
use mcpassay_engine::draft::named;
use mcpassay_engine::passive::node::without_indices;
use mcpassay_engine::prelude::*;
use mcpassay_model::GateId;
use mcpassay_schema::Case;
use mcpassay_wire::Exchange;

use super::connection::{FuzzConnection, Reply, ServerUnreachable};
use super::failure::{self, FuzzFailure, acceptance};
use super::finding::Found;
use super::target::FuzzTarget;
use super::{
    INVALID_REJECTED, NO_CRASH, OUTPUT_CONFORMS, TEXT_INTACT, budget, diagnosis, fidelity,
    slowness, summary,
};
use crate::fuzz::FuzzGate;

/// A tool that is quicker than this never misses a turn, so the order of cases does not hang on timing.
const QUICK: Duration = Duration::from_millis(25);
/// How far back we look for the call behind a crash that came late.
const RECENT: usize = 12;
const MAX_LATE_CRASHES: usize = 4;
const MAX_DENIALS: usize = 8;
const MAX_LAX_PLACES: usize = 8;

/// Reports when it is dropped, so that an interruption loses nothing.
pub struct Campaign<'a> {
    link: FuzzConnection<'a>,
    /// Callable tools whose first turn has not come.
    waiting: VecDeque<Tool<'a>>,
    targets: Vec<FuzzTarget<'a>>,
    recent: VecDeque<(usize, Case)>,
    late_crashes: usize,
    sent: usize,
    gone: Option<ServerUnreachable>,
}

impl<'a> Campaign<'a> {
    pub fn new(cx: &'a GateContext<'a>) -> Self {
        let is_callable = |tool: &Tool| {
            let (reason, help) = match &tool.skip_reason {
                Some(skip_reason) => (skip_reason.reason, skip_reason.help),
                None if cx.needs_task(tool) => ("runs only as a task", "Test it with a scenario."),
                None => return true,
            };
            // The smoke gate lists the same tools.
            if !cx.run.plan.gates.contains(&GateId::SMOKE) {
                cx.run.store.untested(GateId::FUZZ, named("tool", tool.name), reason, None, help);
            }
            false
        };
        Self {
            link: FuzzConnection::new(cx),
            waiting: cx.tools().into_iter().filter(is_callable).collect(),
            targets: Vec::new(),
            recent: VecDeque::new(),
            late_crashes: 0,
            sent: 0,
            gone: None,
        }
    }

    pub async fn run(mut self) {
        let clock = self.link.clock;
        let outcome = tokio::select! {
            outcome = self.take_turns() => Some(outcome),
            () = clock.run_out() => None,
        };
        if outcome.is_none() {
            self.note_unfinished();
        }
        self.gone = outcome.and_then(Result::err);
        self.link.close().await;
        summary::conclude(&self.link, &self.targets, self.gone.as_ref());
    }

    /// Lists the tools that time cut short as not tested, so that an accepted finding which was not
    /// reached is not called stale.
    fn note_unfinished(&mut self) {
        let run = self.link.cx.run;
        let is_cut_short = |target: &&mut FuzzTarget| {
            let is_short = run.plan.gate::<FuzzGate>().budget.cases.is_some()
                || target.counts.random < budget::random_cases(run);
            is_short && !target.is_done && target.shortfall.is_none()
        };
        if run.plan.gate::<FuzzGate>().budget.is_default() || !run.plan.needs_only_tools() {
            for target in self.targets.iter_mut().filter(is_cut_short) {
                let help = "Raise --duration, or fuzz.duration in mcpassay.yaml.";
                target.retire("time ran out before its cases did", None, help);
            }
        }
    }

    async fn take_turns(&mut self) -> Result<(), ServerUnreachable> {
        while self.has_cases_left()
            && let Some(tool) = self.waiting.pop_front()
        {
            let (cx, subject) = (self.link.cx, named("tool", tool.name));
            match FuzzTarget::new(cx, tool) {
                Ok(target) => {
                    self.targets.push(target);
                    self.turn(self.targets.len() - 1, true).await?;
                }
                Err(why) => {
                    let help = "Fix the schema, or put valid arguments under tools.examples in mcpassay.yaml.";
                    let reason = "no arguments could be generated";
                    cx.run.store.untested(GateId::FUZZ, subject, reason, Some(why), help);
                    tokio::task::yield_now().await;
                }
            }
        }
        for walks_only in [true, false] {
            while self.has_cases_left()
                && let round @ [_, ..] = &self.round(walks_only)[..]
            {
                for index in round {
                    if self.has_cases_left() {
                        self.turn(*index, walks_only).await?;
                    }
                }
            }
            for target in &mut self.targets {
                while let Some((case, silence)) = target.put_off.pop() {
                    slowness::settle(&mut self.link, target, &case, silence.as_ref()).await?;
                }
            }
            self.date_findings();
        }
        Ok(())
    }

    /// Notes how many cases a later run needs to reach the findings that are new.
    fn date_findings(&mut self) {
        let tools = self.targets.len() + self.waiting.len();
        for target in self.targets.iter_mut().filter(|it| it.found.len() != it.found_within.0) {
            // Without a time limit, slow tools would not have missed any turns.
            let cases = self.sent.max(target.counts.cases * tools);
            target.found_within = (target.found.len(), (cases + RECENT).next_multiple_of(100));
        }
    }

    fn has_cases_left(&self) -> bool {
        self.link.cx.run.plan.gate::<FuzzGate>().budget.cases.is_none_or(|most| self.sent < most)
    }

    /// The tools that get one case each. A slow one that has had its share of the time waits for the others.
    fn round(&self, walks_only: bool) -> Vec<usize> {
        let clock = self.link.clock;
        let share = clock.limit.map(|limit| limit.div_f64(self.targets.len().max(1) as f64));
        let is_overdrawn = |target: &FuzzTarget| {
            share.is_some_and(|share| target.spent >= share)
                && target.spent > QUICK.mul_f64(target.counts.cases as f64)
        };
        let due = (0..self.targets.len()).filter(|index| {
            let target = &self.targets[*index];
            !target.is_done && (target.is_walking || !walks_only)
        });
        let (overdrawn, others): (Vec<_>, Vec<_>) =
            due.partition(|index| is_overdrawn(&self.targets[*index]));
        // One slow walk must not keep every other tool from its random cases.
        let is_late = walks_only && clock.left() < clock.whole() / 3;
        if others.is_empty() && !is_late { overdrawn } else { others }
    }

    async fn turn(&mut self, index: usize, walks_only: bool) -> Result<(), ServerUnreachable> {
        let (link, target) = (&mut self.link, &mut self.targets[index]);
        let Some(case) = target.draw() else {
            target.is_done = true;
            tokio::task::yield_now().await;
            return Ok(());
        };
        target.is_walking = case.systematic;
        if walks_only && !case.systematic {
            target.held = Some(case);
            return Ok(());
        }
        if self.sent < 100 || self.sent.is_multiple_of(101) {
            let name = target.tool.name;
            link.cx.step(&format!("fuzzing {name}, case {}", text::thousands(self.sent + 1)));
        }
        let began = Instant::now();
        let reply = link.call(&target.tool, &case.value, target.wait_limit(link.clock)).await?;
        target.spent += began.elapsed();
        self.sent += 1;
        count(target, &case, &reply);
        let run = link.cx.run;
        if case.valid
            && let Reply::Ended(it) | Reply::Denied(it) | Reply::Crashed(it) | Reply::Silent(it) =
                &reply
        {
            run.store.tools.add_call(it);
        }
        target.is_done |= run.plan.gate::<FuzzGate>().budget.is_default()
            && target.counts.random >= budget::random_cases(run);

        match &reply {
            Reply::Silent(exchange) => {
                slowness::pursue(link, target, &case, Some(exchange)).await?
            }
            Reply::Busy => slowness::pursue(link, target, &case, None).await?,
            _ => {}
        }
        if let Some((symptoms, exchange)) = failure::all(target, &case, &reply) {
            self.follow_up(index, &case, symptoms, exchange).await?;
        }
        self.date_findings();
        if self.recent.len() == RECENT {
            self.recent.pop_front();
        }
        self.recent.extend(matches!(reply, Reply::Ended(_)).then_some((index, case)));
        Ok(())
    }

    async fn follow_up(
        &mut self,
        index: usize,
        case: &Case,
        symptoms: Vec<FuzzFailure>,
        exchange: &Exchange,
    ) -> Result<(), ServerUnreachable> {
        if symptoms.is_empty()
            && case.valid
            && case.systematic
            && acceptance(exchange).is_none()
            && fidelity::has_foreign_text(&case.value)
            && self.targets[index].settled.insert("raw refusal".to_owned())
            && !self.has_garbled()
        {
            fidelity::probe_rejection(&mut self.link, &mut self.targets[index], case).await?;
        }
        for fuzz_failure in symptoms {
            // Input is decoded in one place for all tools.
            let is_repeat = fuzz_failure.is(&TEXT_INTACT) && self.has_garbled();
            let target = &mut self.targets[index];
            if fuzz_failure.is(&INVALID_REJECTED)
                && fuzz_failure.severity > Severity::Note
                && !fuzz_failure.is_disguised()
            {
                note_lax_place(target, case);
            }
            // A rule that is not selected is pursued too. Later cases depend on what that teaches, and
            // `--only` must lead to the same ones.
            if is_repeat || !diagnosis::is_news(target, case, &fuzz_failure) {
                continue;
            }
            let is_crash = fuzz_failure.is(&NO_CRASH);
            let found = Found::new(fuzz_failure, case, exchange);
            if diagnosis::pursue(&mut self.link, target, found).await? || !is_crash {
                continue;
            }
            self.late_crashes += 1;
            if self.late_crashes > MAX_LATE_CRASHES {
                self.targets[index].found.pop();
            } else {
                diagnosis::blame_earlier(&mut self.link, &mut self.targets, index, &self.recent)
                    .await?;
            }
        }
        Ok(())
    }

    fn has_garbled(&self) -> bool {
        let mut found = self.targets.iter().flat_map(|target| &target.found);
        found.any(|found| found.fuzz_failure.is(&TEXT_INTACT))
    }
}

impl Drop for Campaign<'_> {
    fn drop(&mut self) {
        self.date_findings();
        summary::publish(&self.link, &self.targets, self.waiting.iter(), self.gone.is_some());
    }
}

fn count(target: &mut FuzzTarget, case: &Case, reply: &Reply) {
    target.counts.cases += 1;
    target.counts.random += usize::from(!case.systematic);
    target.counts.valid += usize::from(case.valid);
    if let Reply::Denied(exchange) = reply {
        target.denials_in_a_row += 1;
        if target.denials_in_a_row >= MAX_DENIALS {
            let help = "Give credentials with --header, or fuzz a copy of the server that has no gateway or rate limit.";
            target.retire("its calls were turned away", call_outcome::detail(exchange), help);
        }
    }
    let Reply::Ended(exchange) = reply else { return };
    target.denials_in_a_row = 0;
    target.answering.add(exchange.elapsed);
    if acceptance(exchange).is_some() && !failure::is_disguised(target, case, exchange) {
        target.counts.accepted += 1;
        target.counts.worked += usize::from(case.valid);
        target.accepting.add(exchange.elapsed);
        if case.valid && target.output.is_some() {
            target.exercise(&OUTPUT_CONFORMS);
        }
    } else {
        target.counts.refused += 1;
        target.counts.rightly_rejected += usize::from(!case.valid);
        if case.valid && target.first_rejection.is_none() {
            target.first_rejection = call_outcome::detail(exchange);
        }
    }
    if case.systematic
        && case.valid
        && let Some(rule) = fidelity::borne_out(&case.value, exchange)
    {
        target.exercise(rule);
    }
}

fn note_lax_place(target: &mut FuzzTarget, case: &Case) {
    let place = case.problem.as_ref().map(|problem| without_indices(&problem.pointer));
    let is_new = |place: &String| !place.is_empty() && !target.lax_places.contains(place);
    let place = place.filter(|_| case.systematic && target.lax_places.len() < MAX_LAX_PLACES);
    let place = place.filter(is_new);
    target.lax_places.extend(place);
}
