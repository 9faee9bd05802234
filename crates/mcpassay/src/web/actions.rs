//! All that the page can ask for. Nothing here takes a command or a path.

use std::sync::Arc;

use mcpassay_model::Gate;
use serde::Deserialize;
use serde_json::{Value, json};

use super::explore::Request;
use super::job::{Job, Jobs, Kind, Orders};
use super::servers::Choice;
use super::tab::Tab;
use super::{Site, chat, explore, keep, runs};
use crate::cli::Problem;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    Connect {
        server: Choice,
    },
    Explore(Order),
    OpenChat {
        server: Choice,
        models: Vec<String>,
        host: String,
    },
    Chat(Order),
    Run {
        server: Choice,
        gates: Vec<Gate>,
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
pub enum Order {
    Send(Request),
    List,
    Say(String),
    /// The request with this id.
    Cancel(u64),
}

pub async fn carry_out(site: &Arc<Site>, tab: &Arc<Tab>, action: Action) -> Result<Value, Problem> {
    match action {
        Action::Connect { server } => {
            let holds = site.holds(&server)?;
            let work =
                async move |job: &Job, orders: Orders| explore::run(job, &server, orders).await;
            Jobs::start(site, tab, Kind::Explore, holds, work).await?;
        }
        Action::OpenChat { server, models, host } => {
            let holds = site.holds(&server)?;
            let work = async move |job: &Job, orders: Orders| {
                chat::run(job, &server, &models, &host, orders).await
            };
            Jobs::start(site, tab, Kind::Chat, holds, work).await?;
        }
        Action::Run { server, gates } => {
            let holds = site.holds(&server)?;
            let work = async move |job: &Job, _: Orders| runs::run(job, &server, gates).await;
            Jobs::start(site, tab, Kind::Run, holds, work).await?;
        }
        Action::Explore(order) => site.jobs.order(tab, Kind::Explore, order)?,
        Action::Chat(order) => site.jobs.order(tab, Kind::Chat, order)?,
        Action::Stop(kind) => site.jobs.stop(|job| job.tab == tab.id && job.kind == kind).await,
        Action::Answer { question, answer } => {
            tab.answer(question, serde_json::from_str(&answer).map_err(Problem::usage)?);
        }
        Action::KeepCalls { name, calls } => {
            return keep::scenario(tab, &name, &calls, site.project()?.as_ref());
        }
        Action::KeepChat { model } => return keep::case(tab, &model, site.project()?.as_ref()),
    }
    Ok(json!({}))
}
