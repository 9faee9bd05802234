//! All that the page can ask for. Nothing here takes a command or a path.

use std::sync::Arc;

use mcpassay_model::GateId;
use serde::Deserialize;
use serde_json::{Value, json};

use super::explore::{self, Request};
use super::job::{Job, JobCommands, Jobs, Kind};
use super::servers::Choice;
use super::tab::Tab;
use super::{WebApp, chat, runs, save};
use crate::cli::CommandError;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    Connect {
        server: Choice,
    },
    Explore(JobCommand),
    OpenChat {
        server: Choice,
        models: Vec<String>,
        host: String,
    },
    Chat(JobCommand),
    Run {
        server: Choice,
        gates: Vec<GateId>,
    },
    Stop(Kind),
    /// The answer is JSON text, so that no number is rounded on the way.
    Answer {
        question: u64,
        answer: String,
    },
    KeepCalls {
        name: String,
        calls: Vec<u64>,
    },
    KeepChat {
        model: String,
    },
}

/// What a job that is under way can be told.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum JobCommand {
    Send(Request),
    List,
    Say(String),
    /// The request with this id.
    Cancel(u64),
}

pub async fn run_and_report(
    app: &Arc<WebApp>,
    tab: &Arc<Tab>,
    action: Action,
) -> Result<Value, CommandError> {
    match action {
        Action::Connect { server } => {
            let holds = app.holds(&server)?;
            let work = async move |job: &Job, orders: JobCommands| {
                explore::run(job, &server, orders).await
            };
            Jobs::start(app, tab, Kind::Explore, holds, work).await?;
        }
        Action::OpenChat { server, models, host } => {
            let holds = app.holds(&server)?;
            let work = async move |job: &Job, orders: JobCommands| {
                chat::run(job, &server, &models, &host, orders).await
            };
            Jobs::start(app, tab, Kind::Chat, holds, work).await?;
        }
        Action::Run { server, gates } => {
            let holds = app.holds(&server)?;
            let work = async move |job: &Job, _: JobCommands| runs::run(job, &server, gates).await;
            Jobs::start(app, tab, Kind::Run, holds, work).await?;
        }
        Action::Explore(order) => app.jobs.order(tab, Kind::Explore, order)?,
        Action::Chat(order) => app.jobs.order(tab, Kind::Chat, order)?,
        Action::Stop(kind) => app.jobs.stop(|job| job.tab == tab.id && job.kind == kind).await,
        Action::Answer { question, answer } => {
            tab.answer(question, serde_json::from_str(&answer).map_err(CommandError::usage)?);
        }
        Action::KeepCalls { name, calls } => {
            return save::scenario(tab, &name, &calls, app.project()?.as_ref());
        }
        Action::KeepChat { model } => return save::case(tab, &model, app.project()?.as_ref()),
    }
    Ok(json!({}))
}
