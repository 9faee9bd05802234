//! The fuzzing loop: whose turn it is, and what to do about each reply.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use mcpassay_model::Gate;
use mcpassay_schema::Case;
use mcpassay_wire::Exchange;

use super::finding::Found;
use super::link::{Gone, Link, Reply};
use super::specimen::Specimen;
use super::symptom::{self, Symptom, acceptance};
use super::{INVALID_REFUSED, NO_CRASH, OUTPUT_CONFORMS, TEXT_INTACT};
use super::{budget, fidelity, inquiry, slowness, summary};
use crate::call_outcome;
use crate::fault::named;
use crate::passive::node::without_indices;
use crate::prelude::*;
use crate::visit::{Tool, Visit};

/// A tool that is quicker than this never misses a turn, so the order of cases does not hang on timing.
const QUICK: Duration = Duration::from_millis(25);
/// How far back we look for the call behind a crash that came late.
const RECENT: usize = 12;
const MOST_LATE_CRASHES: usize = 4;
const MOST_DENIALS: usize = 8;
const MOST_LAX_PLACES: usize = 8;

/// Reports when it is dropped, so that an interruption loses nothing.
pub struct Campaign<'a> {
    link: Link<'a>,
    /// Callable tools whose first turn has not come.
    waiting: VecDeque<Tool<'a>>,
    specimens: Vec<Specimen<'a>>,
    recent: VecDeque<(usize, Case)>,
    late_crashes: usize,
    sent: usize,
    gone: Option<Gone>,
}

impl<'a> Campaign<'a> {
    pub fn new(visit: &'a Visit<'a>) -> Self {
        let is_callable = |tool: &Tool| {
            let (reason, help) = match &tool.ban {
                Some(ban) => (ban.reason, ban.help),
                None if visit.needs_task(tool) => {
                    ("runs only as a task", "Test it with a scenario.")
                }
                None => return true,
            };
            // The smoke gate lists the same tools.
            if !visit.run.plan.gates.contains(&Gate::Smoke) {
                visit.run.ledger.untested(Gate::Fuzz, named("tool", tool.name), reason, None, help);
            }
            false
        };
        Self {
            link: Link::new(visit),
            waiting: visit.tools().into_iter().filter(is_callable).collect(),
            specimens: Vec::new(),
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
        summary::conclude(&self.link, &self.specimens, self.gone.as_ref());
    }

    /// Lists the tools that time cut short as not tested, so that an accepted finding which was not
    /// reached is not called stale.
    fn note_unfinished(&mut self) {
        let run = self.link.visit.run;
        let is_cut_short = |specimen: &&mut Specimen| {
            let is_short =
                run.plan.fuzz.cases.is_some() || specimen.counts.random < budget::random_cases(run);
            is_short && !specimen.is_done && specimen.shortfall.is_none()
        };
        if run.plan.fuzz.is_default() || !run.plan.only_fuzzes() {
            for specimen in self.specimens.iter_mut().filter(is_cut_short) {
                let help = "Raise --duration, or fuzz.duration in mcpassay.yaml.";
                specimen.retire("time ran out before its cases did", None, help);
            }
        }
    }

    async fn take_turns(&mut self) -> Result<(), Gone> {
        while self.has_cases_left()
            && let Some(tool) = self.waiting.pop_front()
        {
            let (visit, subject) = (self.link.visit, named("tool", tool.name));
            match Specimen::new(visit, tool) {
                Ok(specimen) => {
                    self.specimens.push(specimen);
                    self.turn(self.specimens.len() - 1, true).await?;
                }
                Err(why) => {
                    let help = "Mend the schema, or put valid arguments under tools.examples in mcpassay.yaml.";
                    let reason = "no arguments could be generated";
                    visit.run.ledger.untested(Gate::Fuzz, subject, reason, Some(why), help);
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
            for specimen in &mut self.specimens {
                while let Some((case, silence)) = specimen.put_off.pop() {
                    slowness::settle(&mut self.link, specimen, &case, silence.as_ref()).await?;
                }
            }
            self.date_findings();
        }
        Ok(())
    }

    /// Notes how many cases a later run needs to reach the findings that are new.
    fn date_findings(&mut self) {
        let tools = self.specimens.len() + self.waiting.len();
        for specimen in self.specimens.iter_mut().filter(|it| it.found.len() != it.found_within.0) {
            // Without a time limit, slow tools would not have missed any turns.
            let cases = self.sent.max(specimen.counts.cases * tools);
            specimen.found_within = (specimen.found.len(), (cases + RECENT).next_multiple_of(100));
        }
    }

    fn has_cases_left(&self) -> bool {
        self.link.visit.run.plan.fuzz.cases.is_none_or(|most| self.sent < most)
    }

    /// The tools that get one case each. A slow one that has had its share of the time waits for the others.
    fn round(&self, walks_only: bool) -> Vec<usize> {
        let clock = self.link.clock;
        let share = clock.limit.map(|limit| limit.div_f64(self.specimens.len().max(1) as f64));
        let is_overdrawn = |specimen: &Specimen| {
            share.is_some_and(|share| specimen.spent >= share)
                && specimen.spent > QUICK.mul_f64(specimen.counts.cases as f64)
        };
        let due = (0..self.specimens.len()).filter(|index| {
            let specimen = &self.specimens[*index];
            !specimen.is_done && (specimen.is_walking || !walks_only)
        });
        let (overdrawn, others): (Vec<_>, Vec<_>) =
            due.partition(|index| is_overdrawn(&self.specimens[*index]));
        // One slow walk must not keep every other tool from its random cases.
        let is_late = walks_only && clock.left() < clock.whole() / 3;
        if others.is_empty() && !is_late { overdrawn } else { others }
    }

    async fn turn(&mut self, index: usize, walks_only: bool) -> Result<(), Gone> {
        let (link, specimen) = (&mut self.link, &mut self.specimens[index]);
        let Some(case) = specimen.draw() else {
            specimen.is_done = true;
            tokio::task::yield_now().await;
            return Ok(());
        };
        specimen.is_walking = case.systematic;
        if walks_only && !case.systematic {
            specimen.held = Some(case);
            return Ok(());
        }
        if self.sent < 100 || self.sent.is_multiple_of(101) {
            let name = specimen.tool.name;
            link.visit.step(&format!("fuzzing {name}, case {}", text::thousands(self.sent + 1)));
        }
        let began = Instant::now();
        let reply = link.call(&specimen.tool, &case.value, specimen.patience(link.clock)).await?;
        specimen.spent += began.elapsed();
        self.sent += 1;
        count(specimen, &case, &reply);
        let run = link.visit.run;
        specimen.is_done |=
            run.plan.fuzz.is_default() && specimen.counts.random >= budget::random_cases(run);

        match &reply {
            Reply::Silent(exchange) => {
                slowness::pursue(link, specimen, &case, Some(exchange)).await?
            }
            Reply::Busy => slowness::pursue(link, specimen, &case, None).await?,
            _ => {}
        }
        if let Some((symptoms, exchange)) = symptom::all(specimen, &case, &reply) {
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
        symptoms: Vec<Symptom>,
        exchange: &Exchange,
    ) -> Result<(), Gone> {
        if symptoms.is_empty()
            && case.valid
            && case.systematic
            && acceptance(exchange).is_none()
            && fidelity::has_foreign_text(&case.value)
            && self.specimens[index].settled.insert("raw refusal".to_owned())
            && !self.has_garbled()
        {
            fidelity::probe_refusal(&mut self.link, &mut self.specimens[index], case).await?;
        }
        for symptom in symptoms {
            // Input is decoded in one place for all tools.
            let is_repeat = symptom.is(&TEXT_INTACT) && self.has_garbled();
            let specimen = &mut self.specimens[index];
            if symptom.is(&INVALID_REFUSED)
                && symptom.severity > Severity::Note
                && !symptom.is_disguised()
            {
                note_lax_place(specimen, case);
            }
            // A rule that is not selected is pursued too. Later cases depend on what that teaches, and
            // `--only` must lead to the same ones.
            if is_repeat || !inquiry::is_news(specimen, case, &symptom) {
                continue;
            }
            let is_crash = symptom.is(&NO_CRASH);
            let found = Found::new(symptom, case, exchange);
            if inquiry::pursue(&mut self.link, specimen, found).await? || !is_crash {
                continue;
            }
            self.late_crashes += 1;
            if self.late_crashes > MOST_LATE_CRASHES {
                self.specimens[index].found.pop();
            } else {
                inquiry::blame_earlier(&mut self.link, &mut self.specimens, index, &self.recent)
                    .await?;
            }
        }
        Ok(())
    }

    fn has_garbled(&self) -> bool {
        let mut found = self.specimens.iter().flat_map(|specimen| &specimen.found);
        found.any(|found| found.symptom.is(&TEXT_INTACT))
    }
}

impl Drop for Campaign<'_> {
    fn drop(&mut self) {
        self.date_findings();
        summary::publish(&self.link, &self.specimens, self.waiting.iter(), self.gone.is_some());
    }
}

fn count(specimen: &mut Specimen, case: &Case, reply: &Reply) {
    specimen.counts.cases += 1;
    specimen.counts.random += usize::from(!case.systematic);
    specimen.counts.valid += usize::from(case.valid);
    if let Reply::Denied(exchange) = reply {
        specimen.denials_in_a_row += 1;
        if specimen.denials_in_a_row >= MOST_DENIALS {
            let help = "Give credentials with --header, or fuzz a copy of the server that has no gateway or rate limit.";
            specimen.retire("its calls were turned away", call_outcome::detail(exchange), help);
        }
    }
    let Reply::Ended(exchange) = reply else { return };
    specimen.denials_in_a_row = 0;
    specimen.answering.add(exchange.elapsed);
    if acceptance(exchange).is_some() && !symptom::is_disguised(specimen, case, exchange) {
        specimen.counts.accepted += 1;
        specimen.counts.worked += usize::from(case.valid);
        specimen.accepting.add(exchange.elapsed);
        if case.valid && specimen.output.is_some() {
            specimen.exercise(&OUTPUT_CONFORMS);
        }
    } else {
        specimen.counts.refused += 1;
        specimen.counts.rightly_refused += usize::from(!case.valid);
        if case.valid && specimen.first_refusal.is_none() {
            specimen.first_refusal = call_outcome::detail(exchange);
        }
    }
    if case.systematic
        && case.valid
        && let Some(rule) = fidelity::borne_out(&case.value, exchange)
    {
        specimen.exercise(rule);
    }
}

fn note_lax_place(specimen: &mut Specimen, case: &Case) {
    let place = case.problem.as_ref().map(|problem| without_indices(&problem.pointer));
    let is_new = |place: &String| !place.is_empty() && !specimen.lax_places.contains(place);
    let place = place.filter(|_| case.systematic && specimen.lax_places.len() < MOST_LAX_PLACES);
    let place = place.filter(is_new);
    specimen.lax_places.extend(place);
}
