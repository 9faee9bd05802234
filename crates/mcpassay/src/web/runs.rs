//! Running gates for the page, and serving their reports.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use mcpassay_engine::Run;
use mcpassay_model::{GateId, RunError, text};
use mcpassay_report::{Format, html_policy};
use mcpassay_wire::lock;
use serde_json::json;

use super::job::Job;
use super::log::masked;
use super::servers::{Choice, needs_project};
use super::tab::Tab;
use crate::cli::CommandError;
use crate::cli::console::Console;
use crate::cli::lint::LintArgs;
use crate::cli::setup::{self, Setup};
use crate::commands::check;

const TICK: Duration = Duration::from_millis(200);
const MAX_RECORDS: usize = 4;
/// The report gets no origin, and so nothing of the page's. Its links open in a new tab.
const SANDBOX: &str =
    "sandbox allow-scripts allow-popups allow-popups-to-escape-sandbox; frame-ancestors 'self'";

pub async fn run(
    job: &Job,
    server: &Choice,
    gates: Vec<GateId>,
) -> Result<Option<RunError>, CommandError> {
    let mut setup = set_up(job, server, gates)?;
    let (redactor, step) = (setup.redactor.clone(), Rc::new(RefCell::new(String::new())));
    let heard = step.clone();
    setup.listener = Some(Box::new(move |words| words.clone_into(&mut heard.borrow_mut())));
    let work = async |run: &Run| {
        let mut feed = run.finding_feed();
        let tell = async {
            loop {
                tokio::time::sleep(TICK).await;
                if job.tab.is_behind() {
                    continue;
                }
                let found = feed.fresh().into_iter().map(|finding| {
                    let it = masked(finding, &redactor);
                    json!({"fingerprint": it.fingerprint, "severity": it.severity, "subject": it.subject, "rule": it.rule, "message": it.message})
                });
                let step = text::shorten(&redactor.mask(&step.borrow()), 200).into_owned();
                job.tell("step", json!({"step": step, "findings": found.collect::<Vec<_>>()}));
            }
        };
        tokio::select! {
            () = run.gates() => {}
            () = tell => {}
        }
    };
    let record = job.drive(setup, work).await?;
    let mut records = lock(&job.tab.records);
    records.insert(job.number, record);
    if records.len() > MAX_RECORDS {
        records.pop_first();
    }
    job.tell("report", json!({}));
    Ok(None)
}

fn set_up(job: &Job, server: &Choice, gates: Vec<GateId>) -> Result<Setup, CommandError> {
    let run_inputs = job.app.run_inputs(server)?;
    let is_possible = |gate: &GateId| {
        mcpassay_gates::spec(*gate).is_some_and(|spec| {
            !(spec.needs_second_server || run_inputs.is_pasted && needs_project(spec))
        })
    };
    if let Some(gate) = gates.iter().find(|gate| !is_possible(gate)) {
        return Err(CommandError::usage(format!(
            "the page cannot run the {gate} gate on this server"
        )));
    }
    let project = run_inputs.project.as_ref();
    let mut profile = setup::profile(&run_inputs.args, project)?;
    // What repeats a finding is the one gate's own command, or else a `check` that has all of them.
    let is_in_check = gates.iter().all(|gate| profile.gates.contains(gate));
    let first = gates.first().copied();
    let command = match (&gates[..], &first) {
        (_, None) => return Err(CommandError::usage("pick at least one gate")),
        ([GateId::SCENARIOS], _) => "test",
        ([_], Some(gate)) => gate.as_str(),
        _ if is_in_check || profile.name.is_some() => "check",
        _ if gates.iter().all(|it| *it == GateId::FUZZ || profile.gates.contains(it)) => {
            "check --profile ci"
        }
        _ => "check --profile release",
    };
    profile.gates = gates;
    let mut setup = job.app.setup(&run_inputs, command)?;
    // The gates take their calls from the project.
    setup.plan.calls.ignores_naming = !setup.is_own_server;
    // With a name, a gate that the project has not set up is listed as skipped.
    profile.name.get_or_insert_default();
    check::join(
        &mut setup,
        &profile,
        project,
        &run_inputs.args,
        &run_inputs.tools,
        &LintArgs::default(),
    )?;
    crate::cli::args::MinToolsArgs::default().apply(&mut setup.plan)?;
    match setup.plan.skipped.first() {
        Some((gate, help)) if setup.plan.gates.is_empty() => {
            Err(CommandError::usage(format!("the {gate} gate has nothing to run\n{help}")))
        }
        _ => Ok(setup),
    }
}

/// `file` is a job's number, with `.html` or `.json`.
pub fn report(tab: &Tab, file: &str) -> Option<Response> {
    let (number, extension) = file.split_once('.')?;
    let (format, kind) = match extension {
        "html" => (Format::Html, "text/html; charset=utf-8"),
        "json" => (Format::Json, "application/json"),
        _ => return None,
    };
    let style = Console { verbose: false }.file_style();
    let text =
        mcpassay_report::render(lock(&tab.records).get(&number.parse().ok()?)?, format, style);
    let policy = format!("{}; {SANDBOX}", html_policy());
    Some(
        ([(header::CONTENT_TYPE, kind), (header::CONTENT_SECURITY_POLICY, &policy)], text)
            .into_response(),
    )
}
