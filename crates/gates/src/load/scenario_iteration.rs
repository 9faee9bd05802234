//! A whole scenario as one turn of a virtual user.

use std::future::pending;
use std::time::{Duration, Instant};

use mcpassay_engine::context::GateContext;
use mcpassay_engine::interruption::Interruption;
use mcpassay_model::load::ErrorKind;
use mcpassay_scenario::{MismatchKind, ScenarioContext, ScenarioRunner, Snapshots, StepOutcome};
use mcpassay_wire::Client;

use super::Action;
use super::request_error::RequestError;
use super::settings::Row;
use super::shared_state::{Job, SharedLoadState};
use super::user::Turn;
use super::worker::WorkerThread;

/// Scenarios can keep their data apart with these numbers, which count from 1.
pub const USER_VARIABLE: &str = "load.user";
pub const TURN_VARIABLE: &str = "load.turn";
/// How long a scenario may go on after Ctrl-C. A step that is cut off saves nothing for `cleanup` to use.
const GRACE: Duration = Duration::from_secs(2);

pub fn scenario_context<'a>(
    cx: &'a GateContext<'_>,
    shared_state: &SharedLoadState,
) -> ScenarioContext<'a> {
    ScenarioContext {
        // A connection may be shared, so it is not the scenario's to replace.
        server: None,
        host: shared_state.host.clone(),
        snapshots: Snapshots::Ignore,
        keeps_exchanges: true,
        ..ScenarioContext::of(cx)
    }
}

/// Runs the job's next scenario and counts its steps. Gives the first thing that went wrong.
pub async fn tell(
    worker: &WorkerThread,
    scenario_context: &ScenarioContext<'_>,
    client: &Client,
    job: &Job,
    user: usize,
    turn: Turn,
) -> Option<RequestError> {
    let Action::Scenarios { scenarios, rows } = &job.operation.action else { return None };
    let mut is_halted = worker.field.is_halted.subscribe();
    if *is_halted.borrow() {
        return None;
    }
    let number = job.next_turn();
    let scenario = &scenarios[number % scenarios.len()];
    let _delay = (!scenario.cleanup.is_empty()).then(|| scenario_context.interruption.delay());
    // The run's own would allow no grace, and wake every other user at each start and end.
    let scenario_context =
        ScenarioContext { interruption: Interruption::default(), ..scenario_context.clone() };
    let cut_short = async {
        drop(is_halted.wait_for(|is_halted| *is_halted).await);
        tokio::time::sleep(GRACE).await;
        scenario_context.interruption.wind_down(pending::<()>()).await;
        pending().await
    };
    let mut session = ScenarioRunner::new(&scenario_context, client.clone());
    session.saved = number.checked_rem(rows.len()).map(|at| rows[at].clone()).unwrap_or_default();
    session.saved.insert(USER_VARIABLE.to_owned(), (user + 1).into());
    session.saved.insert(TURN_VARIABLE.to_owned(), (number + 1).into());
    let mut queued = turn.due.elapsed();
    let outcome = tokio::select! {
        outcome = session.run(scenario) => outcome,
        never = cut_short => never,
    };

    let (now, names) = (Instant::now(), &worker.field.shared_state.rows[job.row..][..job.rows]);
    let mut first_mishap = None;
    for step in outcome.steps.into_iter().filter(|step| step.skipped.is_none()) {
        let (request_error, name) =
            (mishap_of(&step), Row::of_step(&job.operation.name, &step.label));
        if let Some(row) = names.iter().position(|row| row.name == name).map(|at| job.row + at) {
            let latency = step.elapsed + std::mem::take(&mut queued);
            for _ in 1..step.attempts {
                worker.count_request(row, turn.is_measured, now, step.elapsed, None, None);
            }
            let sample = step.exchange.filter(|_| worker.wants_sample(row, now)).map(Box::new);
            worker.count_request(
                row,
                turn.is_measured,
                now,
                latency,
                request_error.as_ref(),
                sample,
            );
        } else if let Some(request_error) = request_error.as_ref().filter(|_| turn.is_measured) {
            // A `wait` or a `parallel` block sends nothing of its own, but its failure is an error.
            let (mut tally, last) = (worker.tally(), job.row + job.rows - 1);
            tally.blame(job.row, request_error);
            tally.rows[last].errors += 1;
        }
        first_mishap = first_mishap.or(request_error);
    }
    if !outcome.is_interrupted {
        worker.count_story(job.row, turn, first_mishap.as_ref());
    }
    worker.count_turn(job.row, turn, now, first_mishap.as_ref().is_some_and(RequestError::is_loss));
    first_mishap
}

/// An error that the step expects is none.
fn mishap_of(step: &StepOutcome) -> Option<RequestError> {
    let failure = step.failures.first()?;
    let is_rejected = matches!(failure.nature, MismatchKind::Error | MismatchKind::Unanswered);
    let refused = step.exchange.as_ref().and_then(RequestError::of);
    refused.filter(|it| is_rejected || it.kind != ErrorKind::Tool).or_else(|| {
        Some(RequestError {
            kind: ErrorKind::Expectation,
            code: failure.place.span.start as i64,
            exchange: step.exchange.clone().map(Box::new),
            words: Some(format!("the step failed at {}: {failure}", failure.place)),
        })
    })
}
