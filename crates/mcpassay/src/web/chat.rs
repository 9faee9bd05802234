//! Chat: one or two models, each with its own connection, given the same words.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mcpassay_agent::{Caps, Chat, Model, ModelClient, ToolOutput, Toolbox};
use mcpassay_engine::{CallPlanner, Run, shell_word};
use mcpassay_gates::eval::{EvalEnvironment, Profile, ToolExecutor};
use mcpassay_model::eval::{CallOutcome, Entry};
use mcpassay_model::{Redactor, RunError};
use mcpassay_wire::lock;
use serde_json::{Value, json};

use super::actions::JobCommand;
use super::job::{Job, JobCommands};
use super::save::ChatTranscript;
use super::servers::Choice;
use crate::cli::CommandError;

const MAX_MODELS: usize = 2;

/// What the conversations share.
#[derive(Clone, Copy)]
struct ChatSession<'a> {
    job: &'a Job,
    environment: &'a EvalEnvironment<'a>,
    redactor: &'a Redactor,
    policy: &'a CallPlanner,
}

/// Asks the person before a call that would otherwise be rejected for not being read-only.
struct ApprovingExecutor<'a> {
    room: ChatSession<'a>,
    model: &'a str,
    executor: ToolExecutor<'a>,
    /// How long the person took over the last call, which is no part of its time.
    waited: Rc<Cell<Duration>>,
}

pub async fn run(
    job: &Job,
    server: &Choice,
    names: &[String],
    host: &str,
    orders: JobCommands,
) -> Result<Option<RunError>, CommandError> {
    let (app, setup) = (&job.app, job.app.setup(&job.app.run_inputs(server)?, "check")?);
    let project = app.project()?;
    let profile =
        Profile::named(host).ok_or_else(|| CommandError::usage("there is no such host"))?;
    if !(1..=MAX_MODELS).contains(&names.len()) || names.first() == names.get(1) {
        return Err(CommandError::usage("pick one or two models"));
    }
    let resolve = |name| app.model(name, project.as_ref(), &setup);
    let models = names.iter().map(resolve).collect::<Result<Vec<_>, _>>()?;
    let flags = |model: &Model| {
        let base_url = app.base_url(&model.name);
        let base_url = base_url.map(|url| {
            format!("--base-url {}", setup.redactor.mask_command(&shell_word(url.as_str())))
        });
        let own = [format!("--model {}", shell_word(&model.name))].into_iter().chain(base_url);
        own.chain(setup.plan.invocation.target.clone()).collect()
    };
    let chats = models
        .iter()
        .map(|it| (it.name.clone(), ChatTranscript { flags: flags(it), entries: Vec::new() }));
    *lock(&job.tab.chats) = chats.collect();

    let (redactor, policy) = (setup.redactor.clone(), setup.plan.calls.clone());
    let mut run_error = None;
    let work = async |run: &Run| {
        let Some(environment) = EvalEnvironment::open(run, profile).await else {
            return run_error = run.stop_reason();
        };
        let room =
            ChatSession { job, environment: &environment, redactor: &redactor, policy: &policy };
        run_error = room.converse(&models, orders).await.err();
        environment.close().await;
    };
    job.drive_until_told(setup, work).await?;
    run_error.iter_mut().for_each(|run_error| redactor.mask_run_error(run_error));
    Ok(run_error)
}

impl<'a> ChatSession<'a> {
    async fn converse(self, models: &'a [Model], mut orders: JobCommands) -> Result<(), RunError> {
        let mut seats = Vec::new();
        for model in models {
            let executor = ApprovingExecutor {
                room: self,
                model: &model.name,
                executor: self.environment.connect().await?,
                waited: Rc::default(),
            };
            seats.push((self.environment.chat(ModelClient::live(model)), executor));
        }
        let talk = async {
            while let Some(order) = orders.recv().await {
                if let JobCommand::Say(words) = order {
                    join_all(
                        seats.iter_mut().map(|(chat, executor)| self.turn(chat, executor, &words)),
                    )
                    .await;
                }
            }
        };
        tokio::select! {
            () = talk => {}
            () = self.job.stopped() => {}
        }
        join_all(seats.into_iter().map(|(_, supervised)| supervised.executor.close())).await;
        Ok(())
    }

    async fn turn(self, chat: &mut Chat<'_>, executor: &mut ApprovingExecutor<'_>, words: &str) {
        // The caps count over the whole chat, and a person may go on for as long as they like.
        let (model, usual) = (executor.model, Caps::default());
        chat.caps.tokens = chat.line.usage.total() + usual.tokens;
        chat.caps.time += usual.time;
        let waited = executor.waited.clone();
        let mut report = |mut entry: Entry| {
            if let Entry::Result(result) = &mut entry {
                result.duration_ms =
                    result.duration_ms.saturating_sub(waited.take().as_millis() as u64);
            }
            let mut entry = json!(entry);
            self.redactor.mask_json(&mut entry);
            self.job.tell("entry", json!({"model": model, "entry": entry.to_string()}));
            let mut chats = lock(&self.job.tab.chats);
            chats
                .entry(model.to_owned())
                .or_default()
                .entries
                .extend(serde_json::from_value::<Entry>(entry).ok());
        };
        let halt = chat.say(words, executor, &mut report).await.err();
        let halt = halt.map(|halt| self.redactor.mask(&halt.to_string()).into_owned());
        let tokens = chat.line.usage.total();
        self.job.tell("turn_ended", json!({"model": model, "halt": halt, "tokens": tokens}));
    }
}

impl Toolbox for ApprovingExecutor<'_> {
    async fn call(&mut self, tool: usize, arguments: &Value) -> ToolOutput {
        let ChatSession { job, environment, redactor, policy } = self.room;
        // Leave is given for one call.
        self.executor.requested[tool] = false;
        let (output, name) =
            (self.executor.call(tool, arguments).await, &environment.tools[tool].own_name);
        if output.outcome != CallOutcome::Refused || policy.skip_reason_if_named(name).is_some() {
            return output;
        }
        let about = json!({"model": self.model, "tool": name, "arguments": arguments});
        let asked = Instant::now();
        let answer = job.tab.ask("permission", about, redactor).await;
        self.waited.set(asked.elapsed());
        if answer != true {
            return ToolOutput::new(CallOutcome::Refused, "The user did not allow this call.");
        }
        self.executor.requested[tool] = true;
        self.executor.call(tool, arguments).await
    }
}
