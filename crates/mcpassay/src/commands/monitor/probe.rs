//! One probe of a monitored server: connect, list, the chosen calls and the scenarios.

use std::time::Instant;

use mcpassay_engine::Run;
use mcpassay_engine::chosen_call::{ChosenCall, failure_text};
use mcpassay_engine::context::GateContext;
use mcpassay_engine::listing::list_all;
use mcpassay_engine::prelude::*;
use mcpassay_engine::timing::HANDSHAKE;
use mcpassay_engine::timing::samples::in_ms;
use mcpassay_gates::security::watch::SECRET;
use mcpassay_model::Surface;
use mcpassay_scenario::{Scenario, ScenarioContext, ScenarioRunner};
use mcpassay_wire::{Closing, Detection, List, Stop};

const LISTING: &str = "listing";
/// Resources are left out: they come and go with a server's data, and may be very many.
const LISTS: [List; 3] = [List::Tools, List::Prompts, List::Templates];
const MAX_PROBLEM_LENGTH: usize = 500;

/// All its text is masked.
#[derive(Debug, Default)]
pub struct Probe {
    /// Why the server could not be connected to or listed.
    pub down: Option<String>,
    /// In milliseconds, of each operation that succeeded.
    pub timings: Vec<(String, f64)>,
    pub calls: Vec<Attempt>,
    pub scenarios: Vec<Attempt>,
    /// Each call that was not made, and why.
    pub skipped_calls: Vec<(String, String)>,
    /// Each scenario that was not run, and why.
    pub skipped: Vec<(String, String)>,
    pub surface: Option<Surface>,
}

#[derive(Debug)]
pub struct Attempt {
    pub name: String,
    pub failure: Option<String>,
}

impl Probe {
    /// The first thing that went wrong.
    pub fn problem(&self) -> Option<String> {
        let failed = |it: &Attempt| Some(format!("{}: {}", it.name, it.failure.as_ref()?));
        self.down.clone().or_else(|| self.calls.iter().chain(&self.scenarios).find_map(failed))
    }
}

/// `calls` are those that the policy allows, each with its name.
pub async fn probe(run: &Run, calls: &[(String, ChosenCall)], suite: &[Scenario]) -> Probe {
    let mut probe = Probe::default();
    match connect_once(run).await {
        Ok(detection) => {
            probe.timings.push((HANDSHAKE.to_owned(), in_ms(detection.startup)));
            let mut cx = GateContext::new(run, detection.client, true);
            probe.down = list(&mut cx, &mut probe).await.err();
            if probe.down.is_none() {
                call(&cx, calls, &mut probe).await;
            }
            cx.session.close().await;
            if probe.down.is_none() {
                scenarios(&cx, suite, &mut probe).await;
            }
        }
        Err(why) => probe.down = Some(why),
    }
    let leak = run.store.entries().findings.get(SECRET.id).and_then(|leaks| {
        let mut leaks = leaks.kept.iter().map(|(leak, _)| leak);
        let leak = leaks.find(|leak| leak.severity == mcpassay_model::Severity::Error)?;
        Some(format!("{}: {}", leak.subject, leak.message))
    });
    probe
        .calls
        .extend(leak.map(|leak| Attempt { name: SECRET.id.to_owned(), failure: Some(leak) }));
    let attempts = probe.calls.iter_mut().chain(&mut probe.scenarios);
    for problem in attempts.filter_map(|it| it.failure.as_mut()).chain(&mut probe.down) {
        let masked = run.plan.redactor.mask_log(problem);
        *problem = text::one_line(&text::shorten(&masked, MAX_PROBLEM_LENGTH)).into_owned();
    }
    probe
}

async fn connect_once(run: &Run) -> Result<Detection, String> {
    let timeout = run.server.options().timeout;
    // Detection would wait once for each era. Over stdio it is left to end its own processes.
    let detection = match run.server.target().launch() {
        Some(_) => Ok(run.detect().await),
        None => tokio::time::timeout(timeout, run.detect()).await,
    };
    match detection {
        Ok(Some(detection)) => Ok(detection),
        Ok(None) => Err(run_error(run).unwrap_or_default()),
        Err(_) => Err(format!("the server did not answer within {}", text::duration(timeout))),
    }
}

fn run_error(run: &Run) -> Option<String> {
    run.store.entries().run_error.take().map(|run_error| run_error.message)
}

async fn list(cx: &mut GateContext<'_>, probe: &mut Probe) -> Result<(), String> {
    let began = Instant::now();
    cx.listings = list_all(cx, &LISTS, false).await;
    let (elapsed, run_error) = (began.elapsed(), run_error(cx.run));
    match cx.listings.stop(List::Tools) {
        Some(Stop::LastPage) => {}
        Some(Stop::Failed(exchange)) => {
            return Err(format!("tools/list failed: the server {}", exchange.outcome()));
        }
        _ => return Err(run_error.unwrap_or_else(|| "tools/list has no end".to_owned())),
    }
    probe.timings.push((LISTING.to_owned(), in_ms(elapsed)));
    // A list that is not served counts as empty, so that losing it shows as drift.
    for list in LISTS {
        if !matches!(cx.listings.stop(list), Some(Stop::LastPage)) {
            cx.listings.take(list);
        }
    }
    // A new version number is what a deploy is meant to bring.
    probe.surface = cx.surface().map(|surface| Surface { server: Value::Null, ..surface });
    Ok(())
}

async fn call(cx: &GateContext<'_>, calls: &[(String, ChosenCall)], probe: &mut Probe) {
    for (name, call) in calls {
        let planner = &cx.run.plan.calls;
        if let Some(skip) = planner.skip_reason_if_named(&call.tool) {
            let why = planner.stop().map_or(skip.reason.to_owned(), |stop| stop.message);
            probe.skipped_calls.push((name.clone(), cx.run.plan.redactor.mask(&why).into_owned()));
            continue;
        }
        let Some(client) = cx.session.client().await else {
            let failure = Some("the server could not be reached again".to_owned());
            probe.calls.push(Attempt { name: name.clone(), failure });
            continue;
        };
        let began = Instant::now();
        let exchange = call.send(cx, &client).await;
        let failure = failure_text(&exchange).map(|what| format!("the server {what}"));
        if failure.is_none() {
            probe.timings.push((name.clone(), in_ms(began.elapsed())));
        }
        cx.session.note_failure(&exchange).await;
        probe.calls.push(Attempt { name: name.clone(), failure });
    }
}

/// Each has a connection of its own, as under `test`.
async fn scenarios(cx: &GateContext<'_>, suite: &[Scenario], probe: &mut Probe) {
    let (scenario_context, attempts) = (ScenarioContext::of(cx), &mut probe.scenarios);
    let shown = |words: &str| text::one_line(&cx.run.plan.redactor.mask(words)).into_owned();
    for scenario in suite {
        let name = shown(&scenario.name);
        if let Some(reason) = scenario_context.reason_to_skip(scenario, cx.revision) {
            probe.skipped.push((format!("scenario {}", text::quote(&name)), shown(&reason)));
            continue;
        }
        let failure = match scenario_context.open(cx.revision).await {
            Ok(client) => {
                let mut session = ScenarioRunner::new(&scenario_context, client);
                let outcome = session.run(scenario).await;
                session.client().close(Closing::Brief).await;
                outcome.first_failure()
            }
            Err(run_error) => Some(run_error.message),
        };
        // The name is what an incident goes by, so two of one name pass or fail together.
        match attempts.iter_mut().find(|attempt| attempt.name == name) {
            Some(namesake) => namesake.failure = namesake.failure.take().or(failure),
            None => attempts.push(Attempt { name, failure }),
        }
    }
}
