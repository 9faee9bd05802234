//! The servers of an eval, and their tools as the host shows them to a model.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpassay_agent::{Chat, ModelClient, Tool, give_safe_names};
use mcpassay_engine::context::GateContext;
use mcpassay_engine::draft::named;
use mcpassay_engine::host::DefaultHost;
use mcpassay_engine::prelude::*;
use mcpassay_engine::{CallPlanner, Run};
use mcpassay_model::eval::{HostChange, tool_label};
use mcpassay_model::hosts::{Constraint, Effect, Shape};
use mcpassay_model::{Revision, RunError};
use mcpassay_scenario::{ScenarioContext, Snapshots};
use mcpassay_wire::http::Trust;
use mcpassay_wire::oauth::Source;
use mcpassay_wire::{Closing, List, Options, Purpose, Server, Stop, Target, Transcript, lock};

use super::Profile;
use crate::eval::EvalGate;
use crate::shared::host_limits;

/// A server to connect beside the one under test. No rule judges it.
pub struct Attachment {
    pub name: String,
    pub target: Target,
    pub timeout: Duration,
    pub trust: Trust,
    pub revision: Option<Revision>,
    pub policy: CallPlanner,
    /// Taken when it is connected.
    pub credentials: Mutex<Option<Source>>,
}

pub(super) struct EvalServer {
    pub name: String,
    /// None for the server under test.
    attached: Option<Server>,
    pub revision: Revision,
    pub policy: CallPlanner,
    pub definitions: Vec<Value>,
    instructions: Option<String>,
}

/// Where a tool that the model sees comes from.
pub(super) struct Origin {
    pub eval_server: usize,
    pub definition: Value,
    pub is_read_only: bool,
}

pub struct EvalEnvironment<'r> {
    pub(super) run: &'r Run,
    pub(super) profile: &'static Profile,
    /// The server under test comes first.
    pub(super) eval_servers: Vec<EvalServer>,
    pub system: String,
    pub tools: Vec<Tool>,
    /// One for each of `tools`.
    pub(super) origins: Vec<Origin>,
    pub changes: Vec<HostChange>,
}

impl<'r> EvalEnvironment<'r> {
    /// For a chat outside any case. None if the server cannot be reached; the run's record says why.
    pub async fn open(run: &'r Run, profile: &'static Profile) -> Option<Self> {
        let cx = GateContext::connect(run, &[List::Tools]).await?;
        Self::of(&cx, profile).await.map_err(|run_error| run.store.stop_with(run_error)).ok()
    }

    pub(super) async fn of(
        cx: &GateContext<'r>,
        profile: &'static Profile,
    ) -> Result<Self, RunError> {
        let (run, settings) = (cx.run, cx.run.plan.gate::<EvalGate>());
        // Some servers cannot run twice at once, and each conversation starts its own.
        cx.session.close().await;
        let mut eval_servers = vec![EvalServer {
            name: (settings.alias.clone())
                .unwrap_or_else(|| host_limits::alias(&cx.recorder, &run.plan)),
            attached: None,
            revision: cx.revision,
            policy: run.plan.calls.clone(),
            definitions: cx.listings.entries(List::Tools).to_vec(),
            instructions: cx.opening.instructions.clone(),
        }];
        for attachment in &settings.attachments {
            cx.step(&format!("attaching {}", attachment.name));
            eval_servers.push(attach(run, attachment).await.map_err(|mut run_error| {
                let start = format!("the attached server {} cannot be used: ", attachment.name);
                run_error.message.insert_str(0, &start);
                run_error
            })?);
            if eval_servers[0].name == attachment.name {
                eval_servers[0].name += "-tested";
            }
        }
        let (tools, origins, changes) = Default::default();
        let system = profile.prompt.to_owned();
        let mut environment = Self { run, profile, eval_servers, system, tools, origins, changes };
        environment.show_instructions();
        environment.show_tools();
        Ok(environment)
    }

    pub fn chat<'a>(&'a self, line: ModelClient<'a>) -> Chat<'a> {
        Chat::new(line, &self.system, &self.tools, self.run.scratch_dir.bounds)
    }

    /// Stops the attached HTTP servers that we started.
    pub async fn close(&self) {
        for server in
            self.eval_servers.iter().filter_map(|eval_server| eval_server.attached.as_ref())
        {
            server.stop().await;
        }
    }

    /// For connecting to one of the servers, and running steps on it.
    pub(super) fn scenario_context(&self, eval_server: usize) -> ScenarioContext<'_> {
        let (eval_server, plan) = (&self.eval_servers[eval_server], &self.run.plan);
        ScenarioContext {
            server: Some(eval_server.attached.as_ref().unwrap_or(&self.run.server)),
            tools: &eval_server.definitions,
            calls: &eval_server.policy,
            mocks: &plan.mocks,
            redactor: &plan.redactor,
            host: host(self.run, false),
            snapshots: Snapshots::Compare,
            interruption: plan.interruption.clone(),
            keeps_exchanges: false,
        }
    }

    pub(super) fn has_several(&self) -> bool {
        self.eval_servers.len() > 1
    }

    pub(super) fn label(&self, tool: &Tool) -> String {
        tool_label(self.has_several().then_some(tool.server.as_str()), &tool.own_name)
    }

    /// The text as far as the host passes it on.
    pub(super) fn within_length(&self, text: &str) -> String {
        let most = self.profile.limits().find_map(|limit| match limit.constraint {
            Constraint::TextLength(most) => Some(most),
            _ => None,
        });

        text.chars().take(most.unwrap_or(usize::MAX)).collect()
    }

    fn show_instructions(&mut self) {
        for eval_server in &self.eval_servers {
            let Some(whole) = eval_server.instructions.as_deref() else { continue };
            let shown = self.within_length(whole);
            self.system +=
                &format!("\n\nThe server {} says of its tools:\n{shown}", eval_server.name);
            if shown.len() < whole.len() {
                let change = format!("its instructions are cut at {}", length_of(&shown));
                self.changes
                    .push(HostChange { subject: named("server", &eval_server.name), change });
            }
        }
    }

    fn show_tools(&mut self) {
        let mut listed = Vec::new();
        let mut servers_with = HashMap::<String, usize>::new();
        for (eval_server, EvalServer { definitions, policy, .. }) in
            self.eval_servers.iter().enumerate()
        {
            let name_of = |definition: &Value| definition["name"].as_str().map(str::to_owned);
            let mut seen = HashSet::new();
            for definition in definitions {
                let Some(name) = name_of(definition).filter(|it| seen.insert(it.clone())) else {
                    continue;
                };
                *servers_with.entry(name.clone()).or_default() += 1;
                let is_read_only = policy.is_read_only(&name);
                listed.push((
                    name,
                    Origin { eval_server, definition: definition.clone(), is_read_only },
                ));
            }
        }
        for (own_name, origin) in listed {
            let server = self.eval_servers[origin.eval_server].name.clone();
            let definition = &origin.definition;
            let schema = definition["inputSchema"].clone();
            let mut tool = Tool {
                name: self.profile.tool_name(&server, &own_name, servers_with[&own_name] > 1),
                description: self.within_length(definition["description"].as_str().unwrap_or("")),
                schema: if schema.is_null() { json!({"type": "object"}) } else { schema },
                server,
                own_name,
            };
            if self.admit(&mut tool, definition) {
                self.tools.push(tool);
                self.origins.push(origin);
            }
        }
        give_safe_names(&mut self.tools);
    }

    /// Applies the host's limits, and says whether the model still sees the tool.
    fn admit(&mut self, tool: &mut Tool, definition: &Value) -> bool {
        for limit in self.profile.limits() {
            let objection = match limit.constraint {
                Constraint::ToolCount(most) => {
                    (self.tools.len() >= most).then(|| format!("the host takes only {most} tools"))
                }
                other => host_limits::objection(
                    other,
                    definition,
                    &tool.server,
                    self.run.scratch_dir.bounds,
                ),
            };
            let Some(objection) = objection else { continue };
            let reaction = match (limit.effect, limit.constraint) {
                (Effect::Refused, _) => "left out".to_owned(),
                (Effect::Cut, _) => format!("cut at {}", length_of(&tool.description)),
                (Effect::Rewritten, Constraint::No(Shape::RootCombinator)) => {
                    if let Some(schema) = tool.schema.as_object_mut() {
                        schema.retain(|key, _| !host_limits::COMBINATORS.contains(&key.as_str()));
                    }
                    "shown without its root combinator".to_owned()
                }
                _ => continue,
            };
            let subject = named("tool", &self.label(tool));
            self.changes.push(HostChange { subject, change: format!("{reaction}: {objection}") });
            if limit.effect == Effect::Refused {
                return false;
            }
        }
        true
    }
}

fn length_of(text: &str) -> String {
    text::count(text.chars().count(), "character")
}

/// Our folder is not offered as a root, since some servers would then forget the user's own.
pub(super) fn host(run: &Run, accepts_forms: bool) -> Arc<DefaultHost> {
    Arc::new(DefaultHost { accepts_forms, ..run.host.rootless() })
}

async fn attach(run: &Run, attachment: &Attachment) -> Result<EvalServer, RunError> {
    let Attachment { name, target, timeout, trust, revision, policy, credentials } = attachment;
    let limits = run.server.options().limits;
    let options = Options {
        timeout: *timeout,
        limits,
        trust: trust.clone(),
        host: host(run, false),
        guard: Arc::new(policy.clone()),
    };
    let server = Server::new(target.clone(), options, Transcript::new(Vec::new()));
    if let Some(source) = lock(credentials).take() {
        server.authorize_with(source, run.plan.redactor.clone());
    }
    let client = server.detect(*revision).await?.client;
    let listing = client.list(List::Tools, Purpose::Ordinary).await;
    client.close(Closing::Brief).await;
    if let Stop::Failed(exchange) = &listing.stop {
        let run_error = RunError::new(format!("to tools/list it {}", exchange.outcome()));
        return Err(run_error.evidence(exchange.evidence("")));
    }
    Ok(EvalServer {
        name: name.clone(),
        revision: client.revision(),
        policy: policy.clone(),
        definitions: listing.entries,
        instructions: client.opening().instructions.clone(),
        attached: Some(server),
    })
}
