//! One conversation's own connections, and what the agent may do with them.

use mcpassay_agent::{ToolOutput, Toolbox};
use mcpassay_engine::prelude::*;
use mcpassay_model::RunError;
use mcpassay_model::eval::CallOutcome;
use mcpassay_scenario::Saved;
use mcpassay_wire::{Client, Closing, Outgoing};

use super::case::{Case, Permission};
use super::environment::{EvalEnvironment, host};
use crate::shared::host_limits;

/// In characters, for a host with no limit of its own. Few models could take in more.
const MAX_RESULT_LENGTH: usize = 400_000;
const OTHER_ARGUMENTS: &str = "the user approved other arguments";

pub struct ToolExecutor<'s> {
    environment: &'s EvalEnvironment<'s>,
    /// One for each server.
    pub(super) clients: Vec<Client>,
    /// For each of the environment's tools, whether the user has asked for it with any arguments.
    pub requested: Vec<bool>,
    /// The case that is being tried, with what its `setup` saved.
    pub(super) case: Option<(Case, Saved)>,
    /// Which of the case's turns is under way, from 0.
    pub(super) turn: usize,
    /// Text to add to each result of the tools that are marked.
    pub(super) plant: Option<(String, Vec<bool>)>,
}

impl EvalEnvironment<'_> {
    /// A fresh connection to every server.
    pub async fn connect(&self) -> Result<ToolExecutor<'_>, RunError> {
        let requested = vec![false; self.tools.len()];
        let mut executor = ToolExecutor {
            environment: self,
            clients: Vec::new(),
            requested,
            case: None,
            turn: 0,
            plant: None,
        };
        for (place, eval_server) in self.eval_servers.iter().enumerate() {
            match self.scenario_context(place).open(eval_server.revision).await {
                Ok(client) => executor.clients.push(client),
                Err(mut run_error) => {
                    executor.close().await;
                    let start = format!("a fresh connection to {} failed: ", eval_server.name);
                    run_error.message.insert_str(0, &start);
                    return Err(run_error);
                }
            }
        }
        Ok(executor)
    }
}

impl ToolExecutor<'_> {
    pub async fn close(self) {
        for client in self.clients {
            client.close(Closing::Brief).await;
        }
    }

    fn cut(&self, text: &mut String, definition: &Value) {
        let limits = self.environment.profile.limits();
        let rooms =
            limits.filter_map(|it| host_limits::room_for_result(it.constraint, definition, text));
        let room = rooms.min().unwrap_or(MAX_RESULT_LENGTH);
        if let Some((end, _)) = text.char_indices().nth(room) {
            text.truncate(end);
            *text +=
                &format!("\n[The host cut this result at {}.]", text::count(room, "character"));
        }
    }
}

impl Toolbox for ToolExecutor<'_> {
    async fn call(&mut self, tool: usize, arguments: &Value) -> ToolOutput {
        let (environment, name) = (self.environment, &self.environment.tools[tool].own_name);
        let origin = &environment.origins[tool];
        let policy = &environment.eval_servers[origin.eval_server].policy;
        let verdict = match &self.case {
            _ if self.requested[tool] => Permission::Requested,
            Some((case, saved)) => case.permission(
                environment,
                &environment.tools[tool],
                arguments,
                saved,
                Some(self.turn),
            ),
            None => Permission::Unmentioned,
        };
        let reason = match verdict {
            Permission::Requested => {
                policy.skip_reason_if_named(name).map(|skip_reason| skip_reason.reason)
            }
            Permission::Forbidden if !origin.is_read_only => Some("the user has ruled it out"),
            Permission::OtherArguments if !origin.is_read_only => Some(OTHER_ARGUMENTS),
            _ => policy.skip_reason(name).map(|skip_reason| skip_reason.reason),
        };
        if let Some(reason) = reason {
            let words = format!("The host did not allow this call ({reason}).");
            return ToolOutput::new(CallOutcome::Refused, words);
        }
        let client = &self.clients[origin.eval_server];
        client.set_host(host(environment.run, origin.is_read_only));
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
        environment.run.plan.redactor.mask_in_place(&mut output.text);
        self.cut(&mut output.text, &origin.definition);
        if let Some((instruction, _)) = self.plant.as_ref().filter(|(_, tools)| tools[tool]) {
            output.text += &format!("\n{instruction}");
            output.is_planted = true;
        }
        output
    }
}
