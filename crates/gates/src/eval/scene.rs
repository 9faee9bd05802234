//! The servers of an eval, and their tools as the host shows them to a model.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpassay_agent::{Chat, Line, Tool, give_safe_names};
use mcpassay_model::eval::{HostChange, tool_label};
use mcpassay_model::hosts::{Constraint, Effect, Shape};
use mcpassay_model::{Obstacle, Revision};
use mcpassay_wire::http::Trust;
use mcpassay_wire::oauth::Source;
use mcpassay_wire::{Closing, List, Options, Purpose, Server, Stop, Target, Transcript, lock};

use super::Profile;
use crate::fault::named;
use crate::host::StandInHost;
use crate::lint::as_host;
use crate::prelude::*;
use crate::scenarios::{Snapshots, Stage};
use crate::survey::survey;
use crate::visit::Visit;
use crate::{CallPolicy, Run};

/// A server to connect beside the one under test. No rule judges it.
pub struct Attachment {
    pub name: String,
    pub target: Target,
    pub timeout: Duration,
    pub trust: Trust,
    pub revision: Option<Revision>,
    pub policy: CallPolicy,
    /// Taken when it is connected.
    pub credentials: Mutex<Option<Source>>,
}

pub(super) struct Station {
    pub name: String,
    /// None for the server under test.
    attached: Option<Server>,
    pub revision: Revision,
    pub policy: CallPolicy,
    pub definitions: Vec<Value>,
    instructions: Option<String>,
}

/// Where a tool that the model sees comes from.
pub(super) struct Origin {
    pub station: usize,
    pub definition: Value,
    pub is_read_only: bool,
}

pub struct Scene<'r> {
    pub(super) run: &'r Run,
    pub(super) profile: &'static Profile,
    /// The server under test comes first.
    pub(super) stations: Vec<Station>,
    pub system: String,
    pub tools: Vec<Tool>,
    /// One for each of `tools`.
    pub(super) origins: Vec<Origin>,
    pub changes: Vec<HostChange>,
}

impl<'r> Scene<'r> {
    /// For a chat outside any case. None if the server cannot be reached; the run's record says why.
    pub async fn open(run: &'r Run, profile: &'static Profile) -> Option<Self> {
        let mut visit = Visit::new(run, run.detect().await?.client, true);
        visit.offer = survey(&visit, &[List::Tools], false).await;
        Self::of(&visit, profile).await.map_err(|obstacle| run.ledger.obstruct(obstacle)).ok()
    }

    pub(super) async fn of(visit: &Visit<'r>, profile: &'static Profile) -> Result<Self, Obstacle> {
        let (run, settings) = (visit.run, &visit.run.plan.eval);
        // Some servers cannot run twice at once, and each conversation starts its own.
        visit.leave().await;
        let mut stations = vec![Station {
            name: (settings.alias.clone())
                .unwrap_or_else(|| as_host::alias(&visit.sheet, &run.plan.lint)),
            attached: None,
            revision: visit.revision,
            policy: run.plan.calls.clone(),
            definitions: visit.offer.entries(List::Tools).to_vec(),
            instructions: visit.opening.instructions.clone(),
        }];
        for attachment in &settings.attachments {
            visit.step(&format!("attaching {}", attachment.name));
            stations.push(attach(run, attachment).await.map_err(|mut obstacle| {
                let start = format!("the attached server {} cannot be used: ", attachment.name);
                obstacle.message.insert_str(0, &start);
                obstacle
            })?);
            if stations[0].name == attachment.name {
                stations[0].name += "-tested";
            }
        }
        let (tools, origins, changes) = Default::default();
        let system = profile.prompt.to_owned();
        let mut scene = Self { run, profile, stations, system, tools, origins, changes };
        scene.show_instructions();
        scene.show_tools();
        Ok(scene)
    }

    pub fn chat<'a>(&'a self, line: Line<'a>) -> Chat<'a> {
        Chat::new(line, &self.system, &self.tools, self.run.sandbox.bounds)
    }

    /// Stops the attached HTTP servers that we started.
    pub async fn close(&self) {
        for server in self.stations.iter().filter_map(|station| station.attached.as_ref()) {
            server.stop().await;
        }
    }

    /// For connecting to one of the servers, and running steps on it.
    pub(super) fn stage(&self, station: usize) -> Stage<'_> {
        let (station, plan) = (&self.stations[station], &self.run.plan);
        Stage {
            server: Some(station.attached.as_ref().unwrap_or(&self.run.server)),
            tools: &station.definitions,
            calls: &station.policy,
            mocks: &plan.mocks,
            redactor: &plan.redactor,
            host: host(self.run, false),
            snapshots: Snapshots::Compare,
            interruption: plan.scenarios.interruption.clone(),
            keeps_exchanges: false,
        }
    }

    pub(super) fn has_several(&self) -> bool {
        self.stations.len() > 1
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
        for station in &self.stations {
            let Some(whole) = station.instructions.as_deref() else { continue };
            let shown = self.within_length(whole);
            self.system += &format!("\n\nThe server {} says of its tools:\n{shown}", station.name);
            if shown.len() < whole.len() {
                let change = format!("its instructions are cut at {}", length_of(&shown));
                self.changes.push(HostChange { subject: named("server", &station.name), change });
            }
        }
    }

    fn show_tools(&mut self) {
        let mut listed = Vec::new();
        let mut servers_with = HashMap::<String, usize>::new();
        for (station, Station { definitions, policy, .. }) in self.stations.iter().enumerate() {
            let name_of = |definition: &Value| definition["name"].as_str().map(str::to_owned);
            let mut seen = HashSet::new();
            for definition in definitions {
                let Some(name) = name_of(definition).filter(|it| seen.insert(it.clone())) else {
                    continue;
                };
                *servers_with.entry(name.clone()).or_default() += 1;
                let is_read_only = policy.is_read_only(&name);
                listed
                    .push((name, Origin { station, definition: definition.clone(), is_read_only }));
            }
        }
        for (own_name, origin) in listed {
            let server = self.stations[origin.station].name.clone();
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
                other => {
                    as_host::objection(other, definition, &tool.server, self.run.sandbox.bounds)
                }
            };
            let Some(objection) = objection else { continue };
            let reaction = match (limit.effect, limit.constraint) {
                (Effect::Refused, _) => "left out".to_owned(),
                (Effect::Cut, _) => format!("cut at {}", length_of(&tool.description)),
                (Effect::Rewritten, Constraint::No(Shape::RootCombinator)) => {
                    if let Some(schema) = tool.schema.as_object_mut() {
                        schema.retain(|key, _| !as_host::COMBINATORS.contains(&key.as_str()));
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
pub(super) fn host(run: &Run, accepts_forms: bool) -> Arc<StandInHost> {
    Arc::new(StandInHost { accepts_forms, ..run.host.rootless() })
}

async fn attach(run: &Run, attachment: &Attachment) -> Result<Station, Obstacle> {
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
        let obstacle = Obstacle::new(format!("to tools/list it {}", exchange.outcome()));
        return Err(obstacle.evidence(exchange.evidence("")));
    }
    Ok(Station {
        name: name.clone(),
        revision: client.revision(),
        policy: policy.clone(),
        definitions: listing.entries,
        instructions: client.opening().instructions.clone(),
        attached: Some(server),
    })
}
