//! Taking samples: one at a time, paced, and with the budget shared between the operations.

use std::time::{Duration, Instant};

use mcpassay_engine::chosen_call::{ChosenCall, failure_text};
use mcpassay_engine::context::GateContext;
use mcpassay_engine::listing::is_denied;
use mcpassay_engine::prelude::*;
use mcpassay_engine::timing::measurement::Measurement;
use mcpassay_engine::timing::samples::in_ms;
use mcpassay_model::RunError;
use mcpassay_wire::{Closing, Exchange, List, Purpose, Stop};

use super::{LatencyGate, WORKS};

const LOCAL_PACE: Duration = Duration::from_millis(10);
const REMOTE_PACE: Duration = Duration::from_millis(50);
const MAX_SAMPLES: usize = 5000;
/// "Slower" has to hold for this long, so that it is not one hiccup of the machine.
const MIN_SLOWDOWN: Duration = Duration::from_secs(2);

pub enum Action<'a> {
    Handshake,
    Listing,
    Call(&'a ChosenCall),
}

pub struct Subject<'a> {
    pub name: String,
    pub action: Action<'a>,
    pub measurement: Measurement,
    pub has_failed: bool,
    warm_ups: usize,
    spent: Duration,
    first_sampled: Option<Instant>,
}

impl<'a> Subject<'a> {
    pub fn new(name: String, action: Action<'a>, measurement: Measurement) -> Self {
        let (spent, first_sampled) = (Duration::ZERO, None);
        Self { name, action, measurement, has_failed: false, warm_ups: 0, spent, first_sampled }
    }

    fn wants_more(&self, settings: &LatencyGate) -> bool {
        let is_recent = self.first_sampled.is_some_and(|at| at.elapsed() < MIN_SLOWDOWN);
        !self.has_failed
            && self.measurement.samples.len() < settings.most_samples.unwrap_or(MAX_SAMPLES)
            && (!self.measurement.is_settled() || self.measurement.looks_slower() && is_recent)
    }
}

pub fn pace(cx: &GateContext) -> Duration {
    let usual = if cx.run.server.is_local() { LOCAL_PACE } else { REMOTE_PACE };
    cx.run.plan.gate::<LatencyGate>().pace.unwrap_or(usual)
}

/// Samples until every subject is settled or the deadline has passed. Each gets an equal share of the time.
pub async fn sample(cx: &GateContext<'_>, subjects: &mut [Subject<'_>], deadline: Instant) {
    let settings = cx.run.plan.gate::<LatencyGate>();
    let warm_up_time = settings.budget / 20 / subjects.len().max(1) as u32;
    while cx.run.store.entries().run_error.is_none() {
        let began = Instant::now();
        // However slow the others are, each is measured once.
        let is_due = |subject: &&mut Subject| {
            subject.wants_more(settings)
                && (began < deadline || subject.measurement.samples.is_empty())
        };
        let Some(subject) = subjects.iter_mut().filter(is_due).min_by_key(|it| it.spent) else {
            return;
        };
        cx.step(&format!(
            "timing {}, sample {}",
            subject.name,
            subject.measurement.samples.len() + 1
        ));
        // A new process is never warm, and the run has started one already.
        let starts_process = matches!(subject.action, Action::Handshake)
            && cx.run.server.target().endpoint().is_none();
        let is_warm =
            starts_process || subject.warm_ups >= settings.warm_up || subject.spent > warm_up_time;
        match measure(cx, subject).await {
            Some(elapsed) if is_warm => {
                subject.first_sampled.get_or_insert(began);
                subject.measurement.add(in_ms(elapsed));
            }
            Some(_) => subject.warm_ups += 1,
            None => subject.has_failed = true,
        }
        let next = (began + pace(cx)).min(deadline);
        if Instant::now() < next {
            tokio::time::sleep_until(next.into()).await;
        }
        subject.spent += began.elapsed();
    }
}

/// None if it failed, which is then reported: a quick error must not pass for a quick answer.
async fn measure(cx: &GateContext<'_>, subject: &Subject<'_>) -> Option<Duration> {
    let call = match subject.action {
        Action::Handshake => return shake_hands(cx, subject).await,
        Action::Listing => None,
        Action::Call(call) => Some(call),
    };
    let Some(client) = cx.session.client().await else {
        let message =
            format!("{} could not be timed: the server crashed or hung too often", subject.name);
        cx.run.store.stop_with(RunError::new(message));
        return None;
    };
    let began = Instant::now();
    let (exchange, what) = match call {
        Some(call) => {
            let exchange = call.send(cx, &client).await;
            let Some(what) = failure_text(&exchange) else { return Some(began.elapsed()) };
            (Some(exchange), what + &call.unlisted(cx).unwrap_or_default())
        }
        None => match client.list(List::Tools, Purpose::Ordinary).await.stop {
            Stop::LastPage => return Some(began.elapsed()),
            Stop::Failed(exchange) => (Some(Exchange::clone(&exchange)), exchange.outcome()),
            _ => (None, "did not list its tools to the end".to_owned()),
        },
    };
    if let Some(exchange) = &exchange {
        cx.session.note_failure(exchange).await;
    }
    report(cx, subject, format!("the server {what}"), exchange.as_ref());
    None
}

async fn shake_hands(cx: &GateContext<'_>, subject: &Subject<'_>) -> Option<Duration> {
    let began = Instant::now();
    match cx.session.open().await {
        Ok(client) => {
            let elapsed = began.elapsed();
            client.close(Closing::Brief).await;
            Some(elapsed)
        }
        Err(rejection) => {
            report(cx, subject, rejection.run_error.message, rejection.exchange.as_deref());
            None
        }
    }
}

fn report(cx: &GateContext, subject: &Subject, what: String, exchange: Option<&Exchange>) {
    let message = match subject.warm_ups + subject.measurement.samples.len() {
        0 => what,
        good => format!("after {}, {what}", text::count(good, "good answer")),
    };
    let evidence = exchange.map(|exchange| exchange.evidence("")).unwrap_or_default();
    let help = match exchange.filter(|exchange| is_denied(exchange)).and_then(Exchange::status) {
        Some(429) => "Send fewer requests a second, such as with --pace 500ms.",
        Some(_) => "Log in with `mcpassay login`, or pass credentials with --header.",
        None if cx.recorder.wants(&WORKS) => {
            return cx
                .recorder
                .fail(&WORKS, FindingDraft::new(&subject.name, message).evidence(evidence));
        }
        None => "Fix the server, or the call's arguments.",
    };
    let run_error = RunError::new(format!("{} could not be timed: {message}", subject.name));
    cx.run.store.stop_with(run_error.help(help).evidence(evidence));
}
