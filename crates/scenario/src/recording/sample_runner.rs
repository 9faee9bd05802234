//! Sending a trial as `test` will send its step, and saying what came of it.

use std::cell::{Cell, RefCell};

use mcpassay_engine::call_outcome::{self, Diagnosis, FailureKind};
use mcpassay_engine::context::GateContext;
use mcpassay_engine::listing::is_denied;
use mcpassay_engine::prelude::*;
use mcpassay_wire::{Client, Closing, Exchange, Failure, List, Outgoing, Purpose};

use super::{Outline, Sample, SampleCall, SampleOutcome};

/// After this many timeouts, the rest is left untried.
const MAX_TIMEOUTS: u32 = 3;

/// A visit counts a new connection against the server. Here it is how each scenario begins.
pub(super) struct SampleRunner<'a> {
    pub cx: &'a GateContext<'a>,
    client: RefCell<Option<Client>>,
    timeouts: Cell<u32>,
}

impl<'a> SampleRunner<'a> {
    pub async fn new(cx: &'a GateContext<'a>) -> Option<Self> {
        Some(Self {
            cx,
            client: RefCell::new(Some(cx.session.client().await?)),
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
        let run = self.cx.run;
        if self.timeouts.get() >= MAX_TIMEOUTS || run.store.entries().run_error.is_some() {
            return None;
        }
        if self.client.borrow().is_none() {
            let opened = run.server.open(self.cx.revision).await;
            let client =
                opened.map_err(|rejection| run.store.stop_with(rejection.run_error)).ok()?;
            self.client.replace(Some(client));
        }
        self.client.borrow().clone()
    }

    /// The first that goes as it should, or else the first.
    pub async fn first_to_succeed(
        &self,
        sample_calls: Vec<SampleCall>,
        is_known_good: bool,
    ) -> Option<SampleCall> {
        let mut first = None;
        for mut sample_call in sample_calls {
            sample_call.sample_outcome = self.attempt(&sample_call, is_known_good).await;
            if !matches!(sample_call.sample_outcome, SampleOutcome::Unknown(_)) {
                return Some(sample_call);
            }
            first.get_or_insert(sample_call);
        }
        first
    }

    /// A step is worth keeping only if it goes the same way again, after all the others have run.
    pub async fn repeat(&self, sample: &mut Sample) {
        for sample_call in &mut sample.sample_calls {
            if !matches!(
                sample_call.sample_outcome,
                SampleOutcome::Works(_) | SampleOutcome::Refused
            ) {
                continue;
            }
            match (self.attempt(sample_call, false).await, &mut sample_call.sample_outcome) {
                (SampleOutcome::Works(again), SampleOutcome::Works(outline)) => {
                    outline.narrow(&again)
                }
                (SampleOutcome::Unknown(why) | SampleOutcome::Faulty(why), sample_outcome) => {
                    *sample_outcome =
                        SampleOutcome::Unknown(format!("it passed once, but the second time {why}"))
                }
                _ => {}
            }
        }
    }

    async fn attempt(&self, sample_call: &SampleCall, is_known_good: bool) -> SampleOutcome {
        let Some(client) = self.client().await else {
            return SampleOutcome::Unknown(
                "it was not tried, since the server had stopped answering".to_owned(),
            );
        };
        let (cx, params) = (self.cx, sample_call.params.clone());
        cx.step(&format!(
            "{} {}",
            sample_call.method,
            params["name"].as_str().or(params["uri"].as_str()).unwrap_or_default()
        ));
        cx.run.plan.mocks.reset();
        let mut tools =
            cx.listings.entries(List::Tools).iter().filter(|_| sample_call.method == "tools/call");
        let tool = tools.find(|tool| tool["name"] == params["name"]).unwrap_or(&Value::Null);
        let purpose = if sample_call.is_unhappy { Purpose::Probe } else { Purpose::Ordinary };
        let adjust = |outgoing: Outgoing| outgoing.purpose(purpose);
        let exchange = match params["arguments"].is_object() && sample_call.method == "tools/call" {
            true => client.call_tool(tool, params, adjust).await,
            false => client.call_with(sample_call.method, params, adjust).await,
        };
        if !sample_call.is_unhappy {
            call_outcome::wait_for_traceback(&exchange).await;
        }
        if let Some(failure) = exchange.failure() {
            self.timeouts
                .update(|count| count + u32::from(matches!(failure, Failure::TimedOut { .. })));
            if let Failure::Broken(_) | Failure::Unreachable(_) = failure {
                cx.run.server.crash().await;
            }
            self.start_afresh().await;
        }
        sample_outcome(sample_call, &exchange, tool, is_known_good)
    }
}

fn sample_outcome(
    sample_call: &SampleCall,
    exchange: &Exchange,
    tool: &Value,
    is_known_good: bool,
) -> SampleOutcome {
    let result = exchange.result().filter(|result| super::view(result)["is_error"] != true);
    let diagnosis = Diagnosis::of(exchange);
    let what_happened = || {
        let said = text::quote(&call_outcome::words(exchange));
        let reply = match exchange.result() {
            Some(_) if exchange.has_worked() => format!("answered with {said}, without isError"),
            Some(_) => format!("answered with the error {said}"),
            None => exchange.outcome(),
        };
        format!("the server {reply}{}", diagnosis.remark())
    };
    let is_call = sample_call.method == "tools/call";
    let is_read_only = mcpassay_engine::is_read_only(tool);
    let has_crashed = || {
        call_outcome::failure_severity(exchange, &diagnosis, is_read_only) == Some(Severity::Error)
    };
    let is_malformed =
        sample_call.params.get("arguments").is_some_and(|arguments| !arguments.is_object());
    match (result, diagnosis.failure_kind) {
        (Some(result), _) if result["resultType"] == "input_required" => SampleOutcome::Unknown(
            "the server asked for input that mcpassay cannot give".to_owned(),
        ),
        (Some(_), _) if sample_call.is_unhappy => {
            SampleOutcome::Unknown("the server did not reject this".to_owned())
        }
        (Some(result), _) if !is_call || call_outcome::is_success(exchange) => {
            SampleOutcome::Works(Outline::of(sample_call.method, result, &tool["outputSchema"]))
        }
        _ if is_denied(exchange) => SampleOutcome::Unknown(what_happened()),
        // A malformed message may be dropped, or rejected by HTTP alone.
        (_, FailureKind::Unanswered) if is_malformed || exchange.status() == Some(400) => {
            SampleOutcome::Unknown(what_happened())
        }
        (_, FailureKind::Unanswered) => SampleOutcome::Faulty(what_happened()),
        _ if sample_call.is_unhappy => SampleOutcome::Refused,
        (_, FailureKind::Unavailable) => SampleOutcome::Unknown(what_happened()),
        // A step that expects a success would pass on this result.
        (Some(_), _) => SampleOutcome::Unknown(what_happened()),
        _ if is_known_good || is_call && has_crashed() => SampleOutcome::Faulty(what_happened()),
        _ => SampleOutcome::Unknown(what_happened()),
    }
}
