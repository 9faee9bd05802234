//! Chat: one or two models, each with its own connection, given the same words.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mcpassay_agent::{Caps, Chat, Line, Model, ToolOutput, Toolbox};
use mcpassay_gates::eval::{Hands, Profile, Scene};
use mcpassay_gates::{CallPolicy, Run, shell_word};
use mcpassay_model::eval::{CallOutcome, Entry};
use mcpassay_model::{Obstacle, Redactor};
use mcpassay_wire::lock;
use serde_json::{Value, json};

use super::actions::Order;
use super::job::{Job, Orders};
use super::keep::Said;
use super::servers::Choice;
use crate::cli::Problem;

const MOST_MODELS: usize = 2;

/// What the conversations share.
#[derive(Clone, Copy)]
struct Room<'a> {
    job: &'a Job,
    scene: &'a Scene<'a>,
    redactor: &'a Redactor,
    policy: &'a CallPolicy,
}

/// Asks the person before a call that would otherwise be refused for not being read-only.
struct Supervised<'a> {
    room: Room<'a>,
    model: &'a str,
    hands: Hands<'a>,
    /// How long the person took over the last call, which is no part of its time.
    waited: Rc<Cell<Duration>>,
}

pub async fn run(
    job: &Job,
    server: &Choice,
    names: &[String],
    host: &str,
    orders: Orders,
) -> Result<Option<Obstacle>, Problem> {
    let (site, setup) = (&job.site, job.site.setup(&job.site.footing(server)?, "check")?);
    let project = site.project()?;
    let profile = Profile::named(host).ok_or_else(|| Problem::usage("there is no such host"))?;
    if !(1..=MOST_MODELS).contains(&names.len()) || names.first() == names.get(1) {
        return Err(Problem::usage("pick one or two models"));
    }
    let resolve = |name| site.model(name, project.as_ref(), &setup);
    let models = names.iter().map(resolve).collect::<Result<Vec<_>, _>>()?;
    let flags = |model: &Model| {
        let base_url = site.base_url(&model.name);
        let base_url = base_url.map(|url| {
            format!("--base-url {}", setup.redactor.mask_command(&shell_word(url.as_str())))
        });
        let own = [format!("--model {}", shell_word(&model.name))].into_iter().chain(base_url);
        own.chain(setup.plan.invocation.target.clone()).collect()
    };
    let chats =
        models.iter().map(|it| (it.name.clone(), Said { flags: flags(it), entries: Vec::new() }));
    *lock(&job.tab.chats) = chats.collect();

    let (redactor, policy) = (setup.redactor.clone(), setup.plan.calls.clone());
    let mut obstacle = None;
    let work = async |run: &Run| {
        let Some(scene) = Scene::open(run, profile).await else {
            return obstacle = run.obstruction();
        };
        let room = Room { job, scene: &scene, redactor: &redactor, policy: &policy };
        obstacle = room.converse(&models, orders).await.err();
        scene.close().await;
    };
    job.drive_until_told(setup, work).await?;
    obstacle.iter_mut().for_each(|obstacle| redactor.mask_obstacle(obstacle));
    Ok(obstacle)
}

impl<'a> Room<'a> {
    async fn converse(self, models: &'a [Model], mut orders: Orders) -> Result<(), Obstacle> {
        let mut seats = Vec::new();
        for model in models {
            let hands = Supervised {
                room: self,
                model: &model.name,
                hands: self.scene.connect().await?,
                waited: Rc::default(),
            };
            seats.push((self.scene.chat(Line::live(model)), hands));
        }
        let talk = async {
            while let Some(order) = orders.recv().await {
                if let Order::Say(words) = order {
                    join_all(seats.iter_mut().map(|(chat, hands)| self.turn(chat, hands, &words)))
                        .await;
                }
            }
        };
        tokio::select! {
            () = talk => {}
            () = self.job.stopped() => {}
        }
        join_all(seats.into_iter().map(|(_, supervised)| supervised.hands.close())).await;
        Ok(())
    }

    async fn turn(self, chat: &mut Chat<'_>, hands: &mut Supervised<'_>, words: &str) {
        // The caps count over the whole chat, and a person may go on for as long as they like.
        let (model, usual) = (hands.model, Caps::default());
        chat.caps.tokens = chat.line.usage.total() + usual.tokens;
        chat.caps.time += usual.time;
        let waited = hands.waited.clone();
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
        let halt = chat.say(words, hands, &mut report).await.err();
        let halt = halt.map(|halt| self.redactor.mask(&halt.to_string()).into_owned());
        let tokens = chat.line.usage.total();
        self.job.tell("turn_ended", json!({"model": model, "halt": halt, "tokens": tokens}));
    }
}

impl Toolbox for Supervised<'_> {
    async fn call(&mut self, tool: usize, arguments: &Value) -> ToolOutput {
        let Room { job, scene, redactor, policy } = self.room;
        // Leave is given for one call.
        self.hands.requested[tool] = false;
        let (output, name) = (self.hands.call(tool, arguments).await, &scene.tools[tool].own_name);
        if output.outcome != CallOutcome::Refused || policy.ban_on_request(name).is_some() {
            return output;
        }
        let about = json!({"model": self.model, "tool": name, "arguments": arguments});
        let asked = Instant::now();
        let answer = job.tab.ask("permission", about, redactor).await;
        self.waited.set(asked.elapsed());
        if answer != true {
            return ToolOutput::new(CallOutcome::Refused, "The user did not allow this call.");
        }
        self.hands.requested[tool] = true;
        self.hands.call(tool, arguments).await
    }
}
