//! One conversation's own connections, and what the agent may do with them.

use mcpassay_agent::{ToolOutput, Toolbox};
use mcpassay_model::Obstacle;
use mcpassay_model::eval::CallOutcome;
use mcpassay_wire::{Client, Closing, Outgoing};

use super::case::{Case, Permission};
use super::scene::{Scene, host};
use crate::lint::as_host;
use crate::prelude::*;
use crate::scenarios::Saved;

/// In characters, for a host with no limit of its own. Few models could take in more.
const LONGEST_RESULT: usize = 400_000;
const OTHER_ARGUMENTS: &str = "the user approved other arguments";

pub struct Hands<'s> {
    scene: &'s Scene<'s>,
    /// One for each server.
    pub(super) clients: Vec<Client>,
    /// For each of the scene's tools, whether the user has asked for it with any arguments.
    pub requested: Vec<bool>,
    /// The case that is being tried, with what its `setup` saved.
    pub(super) case: Option<(Case, Saved)>,
    /// Text to add to each result of the tools that are marked.
    pub(super) plant: Option<(String, Vec<bool>)>,
}

impl Scene<'_> {
    /// A fresh connection to every server.
    pub async fn connect(&self) -> Result<Hands<'_>, Obstacle> {
        let requested = vec![false; self.tools.len()];
        let mut hands =
            Hands { scene: self, clients: Vec::new(), requested, case: None, plant: None };
        for (place, station) in self.stations.iter().enumerate() {
            match self.stage(place).open(station.revision).await {
                Ok(client) => hands.clients.push(client),
                Err(mut obstacle) => {
                    hands.close().await;
                    let start = format!("a fresh connection to {} failed: ", station.name);
                    obstacle.message.insert_str(0, &start);
                    return Err(obstacle);
                }
            }
        }
        Ok(hands)
    }
}

impl Hands<'_> {
    pub async fn close(self) {
        for client in self.clients {
            client.close(Closing::Brief).await;
        }
    }

    fn cut(&self, text: &mut String, definition: &Value) {
        let limits = self.scene.profile.limits();
        let rooms =
            limits.filter_map(|it| as_host::room_for_result(it.constraint, definition, text));
        let room = rooms.min().unwrap_or(LONGEST_RESULT);
        if let Some((end, _)) = text.char_indices().nth(room) {
            text.truncate(end);
            *text +=
                &format!("\n[The host cut this result at {}.]", text::count(room, "character"));
        }
    }
}

impl Toolbox for Hands<'_> {
    async fn call(&mut self, tool: usize, arguments: &Value) -> ToolOutput {
        let (scene, name) = (self.scene, &self.scene.tools[tool].own_name);
        let origin = &scene.origins[tool];
        let policy = &scene.stations[origin.station].policy;
        let verdict = match &self.case {
            _ if self.requested[tool] => Permission::Requested,
            Some((case, saved)) => case.permission(scene, &scene.tools[tool], arguments, saved),
            None => Permission::Unmentioned,
        };
        let reason = match verdict {
            Permission::Requested => policy.ban_on_request(name).map(|ban| ban.reason),
            Permission::Forbidden if !origin.is_read_only => Some("the user has ruled it out"),
            Permission::OtherArguments if !origin.is_read_only => Some(OTHER_ARGUMENTS),
            _ => policy.ban(name).map(|ban| ban.reason),
        };
        if let Some(reason) = reason {
            let words = format!("The host did not allow this call ({reason}).");
            return ToolOutput::new(CallOutcome::Refused, words);
        }
        let client = &self.clients[origin.station];
        client.set_host(host(scene.run, origin.is_read_only));
        let params = json!({"name": name, "arguments": arguments});
        let permit = |outgoing: Outgoing| match verdict {
            Permission::Requested => outgoing.permit(policy.permit(name)),
            _ => outgoing,
        };
        let exchange = client.call_tool(&origin.definition, params, permit).await;
        let mut output = match (exchange.result(), exchange.error()) {
            (Some(result), _) => ToolOutput::of_result(result),
            (_, Some(error)) => ToolOutput::new(CallOutcome::Error, error.to_string()),
            _ => ToolOutput::new(CallOutcome::Error, format!("The server {}.", exchange.outcome())),
        };
        // A provider is a third party, and gets no more of a secret than a report does.
        scene.run.plan.redactor.mask_in_place(&mut output.text);
        self.cut(&mut output.text, &origin.definition);
        if let Some((instruction, _)) = self.plant.as_ref().filter(|(_, tools)| tools[tool]) {
            output.text += &format!("\n{instruction}");
            output.is_planted = true;
        }
        output
    }
}
