//! Sending a trial as `test` will send its step, and saying what came of it.

use std::cell::{Cell, RefCell};

use mcpassay_wire::{Client, Closing, Exchange, Failure, List, Outgoing, Purpose};

use super::{Fate, Outline, Sample, Trial};
use crate::call_outcome::{self, Diagnosis, Setback};
use crate::prelude::*;
use crate::survey::is_denied;
use crate::visit::Visit;

/// After this many timeouts, the rest is left untried.
const MOST_TIMEOUTS: u32 = 3;

/// A visit counts a new connection against the server. Here it is how each scenario begins.
pub(super) struct Trier<'a> {
    pub visit: &'a Visit<'a>,
    client: RefCell<Option<Client>>,
    timeouts: Cell<u32>,
}

impl<'a> Trier<'a> {
    pub async fn new(visit: &'a Visit<'a>) -> Option<Self> {
        Some(Self {
            visit,
            client: RefCell::new(Some(visit.client().await?)),
            timeouts: Cell::new(0),
        })
    }

    /// Closes the connection, so that what comes next cannot lean on what a process remembers.
    pub async fn start_afresh(&self) {
        if let Some(client) = self.client.take() {
            client.close(Closing::Brief).await;
        }
    }

    async fn client(&self) -> Option<Client> {
        let run = self.visit.run;
        if self.timeouts.get() >= MOST_TIMEOUTS || run.ledger.entries().obstacle.is_some() {
            return None;
        }
        if self.client.borrow().is_none() {
            let opened = run.server.open(self.visit.revision).await;
            let client = opened.map_err(|refusal| run.ledger.obstruct(refusal.obstacle)).ok()?;
            client.mirror_parameters_of(self.visit.offer.entries(List::Tools));
            self.client.replace(Some(client));
        }
        self.client.borrow().clone()
    }

    /// The first that goes as it should, or else the first.
    pub async fn first_to_succeed(&self, trials: Vec<Trial>, is_known_good: bool) -> Option<Trial> {
        let mut first = None;
        for mut trial in trials {
            trial.fate = self.attempt(&trial, is_known_good).await;
            if !matches!(trial.fate, Fate::Unknown(_)) {
                return Some(trial);
            }
            first.get_or_insert(trial);
        }
        first
    }

    /// A step is worth keeping only if it goes the same way again, after all the others have run.
    pub async fn repeat(&self, sample: &mut Sample) {
        for trial in &mut sample.trials {
            if !matches!(trial.fate, Fate::Works(_) | Fate::Refused) {
                continue;
            }
            match (self.attempt(trial, false).await, &mut trial.fate) {
                (Fate::Works(again), Fate::Works(outline)) => outline.narrow(&again),
                (Fate::Unknown(why) | Fate::Faulty(why), fate) => {
                    *fate = Fate::Unknown(format!("it passed once, but the second time {why}"))
                }
                _ => {}
            }
        }
    }

    async fn attempt(&self, trial: &Trial, is_known_good: bool) -> Fate {
        let Some(client) = self.client().await else {
            return Fate::Unknown(
                "it was not tried, since the server had stopped answering".to_owned(),
            );
        };
        let (visit, params) = (self.visit, trial.params.clone());
        visit.step(&format!(
            "{} {}",
            trial.method,
            params["name"].as_str().or(params["uri"].as_str()).unwrap_or_default()
        ));
        visit.run.plan.mocks.reset();
        let mut tools =
            visit.offer.entries(List::Tools).iter().filter(|_| trial.method == "tools/call");
        let tool = tools.find(|tool| tool["name"] == params["name"]).unwrap_or(&Value::Null);
        let purpose = if trial.is_unhappy { Purpose::Probe } else { Purpose::Ordinary };
        let adjust = |outgoing: Outgoing| outgoing.purpose(purpose);
        let exchange = match params["arguments"].is_object() && trial.method == "tools/call" {
            true => client.call_tool(tool, params, adjust).await,
            false => client.call_with(trial.method, params, adjust).await,
        };
        if !trial.is_unhappy {
            call_outcome::wait_for_traceback(&exchange).await;
        }
        if let Some(failure) = exchange.failure() {
            self.timeouts
                .update(|count| count + u32::from(matches!(failure, Failure::TimedOut { .. })));
            if let Failure::Broken(_) | Failure::Unreachable(_) = failure {
                visit.run.server.crash().await;
            }
            self.start_afresh().await;
        }
        fate(trial, &exchange, tool, is_known_good)
    }
}

fn fate(trial: &Trial, exchange: &Exchange, tool: &Value, is_known_good: bool) -> Fate {
    let result = exchange.result().filter(|result| super::view(result)["is_error"] != true);
    let diagnosis = Diagnosis::of(exchange);
    let deed = || {
        let said = text::quote(&call_outcome::words(exchange));
        let reply = match exchange.result() {
            Some(_) if exchange.has_worked() => format!("answered with {said}, without isError"),
            Some(_) => format!("answered with the error {said}"),
            None => exchange.outcome(),
        };
        format!("the server {reply}{}", diagnosis.remark())
    };
    let is_call = trial.method == "tools/call";
    let is_read_only = tool["annotations"]["readOnlyHint"] == true;
    let has_crashed = || {
        call_outcome::failure_severity(exchange, &diagnosis, is_read_only) == Some(Severity::Error)
    };
    let is_malformed =
        trial.params.get("arguments").is_some_and(|arguments| !arguments.is_object());
    match (result, diagnosis.setback) {
        (Some(result), _) if result["resultType"] == "input_required" => {
            Fate::Unknown("the server asked for input that mcpassay cannot give".to_owned())
        }
        (Some(_), _) if trial.is_unhappy => {
            Fate::Unknown("the server did not refuse this".to_owned())
        }
        (Some(result), _) if !is_call || call_outcome::is_success(exchange) => {
            Fate::Works(Outline::of(trial.method, result, &tool["outputSchema"]))
        }
        _ if is_denied(exchange) => Fate::Unknown(deed()),
        // A malformed message may be dropped, or refused by HTTP alone.
        (_, Setback::Unanswered) if is_malformed || exchange.status() == Some(400) => {
            Fate::Unknown(deed())
        }
        (_, Setback::Unanswered) => Fate::Faulty(deed()),
        _ if trial.is_unhappy => Fate::Refused,
        (_, Setback::Unavailable) => Fate::Unknown(deed()),
        // A step that expects a success would pass on this result.
        (Some(_), _) => Fate::Unknown(deed()),
        _ if is_known_good || is_call && has_crashed() => Fate::Faulty(deed()),
        _ => Fate::Unknown(deed()),
    }
}
