//! What steps run on: the server, the user's rules for it, and the host that answers it.

use std::sync::Arc;

use mcpassay_engine::CallPlanner;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::interruption::Interruption;
use mcpassay_mock::Mocks;
use mcpassay_model::secrets::is_secret_name;
use mcpassay_model::{Era, Redactor, Revision, RunError, revision};
use mcpassay_wire::{Client, Host, List, Server};
use serde_json::Value;

use super::snapshot::Snapshots;
use super::step::Scenario;

/// All that steps need beside a connection.
#[derive(Clone)]
pub struct ScenarioContext<'a> {
    /// For further connections, and to replace a dead one. Without it, neither is done.
    pub server: Option<&'a Server>,
    /// As the server lists them.
    pub tools: &'a [Value],
    pub calls: &'a CallPlanner,
    pub mocks: &'a Mocks,
    pub redactor: &'a Redactor,
    /// Answers the questions that a step has no answers for.
    pub host: Arc<dyn Host>,
    pub snapshots: Snapshots,
    pub interruption: Interruption,
    /// Whether steps that pass keep their exchange too.
    pub keeps_exchanges: bool,
}

impl<'a> ScenarioContext<'a> {
    pub fn of(cx: &'a GateContext<'_>) -> Self {
        let (run, plan) = (cx.run, &cx.run.plan);
        Self {
            server: Some(&run.server),
            tools: cx.listings.entries(List::Tools),
            calls: &plan.calls,
            mocks: &plan.mocks,
            redactor: &plan.redactor,
            // Some servers would give up the user's folders for ours.
            host: Arc::new(run.host.rootless()),
            snapshots: Snapshots::Compare,
            interruption: plan.interruption.clone(),
            keeps_exchanges: false,
        }
    }

    /// Why a scenario is not to be run here, if it is not.
    pub fn reason_to_skip(&self, scenario: &Scenario, revision: Revision) -> Option<String> {
        let banned = || {
            let calls = scenario.requests().filter(|request| request.method == "tools/call");
            calls.map(|call| call.name_in(List::Tools)).find_map(|name| {
                let skip_reason = self.calls.skip_reason_if_named(name.unwrap_or_default());
                let skip_reason = skip_reason.filter(|_| name.is_some() || self.calls.no_calls)?;
                Some(format!("it calls {}: {}", name.unwrap_or("a tool"), skip_reason.reason))
            })
        };
        let elicits = || scenario.requests().any(|request| !request.answers.elicitation.is_empty());
        if !scenario.revisions.is_empty() && !scenario.revisions.contains(&revision) {
            Some(format!("it is not for revision {revision}"))
        } else if !revision.has(revision::ELICITATION) && elicits() {
            Some(format!("revision {revision} has no elicitation"))
        } else {
            scenario.skip.clone().or_else(banned)
        }
    }

    /// A new connection, which for stdio is a new process.
    pub async fn open(&self, revision: Revision) -> Result<Client, RunError> {
        let server =
            self.server.ok_or_else(|| RunError::new("no further connection can be made"))?;
        let with_host = |client: &Client| client.set_host(self.host.clone());
        let client = match revision.era() {
            // A legacy server may ask for roots as soon as the handshake is over.
            Era::Legacy => server.open_with(revision, with_host, |opener| opener).await,
            Era::Modern => server.open(revision).await.inspect(with_host),
        };
        let client = client.map_err(|rejection| rejection.run_error)?;
        Ok(client)
    }

    /// A value that is saved as a token or a password is as secret as one that the user gave.
    pub(super) fn learn(&self, name: &str, value: &Value) {
        if let Some(secret) = value.as_str().filter(|_| is_secret_name(name))
            && self.snapshots != Snapshots::Ignore
        {
            self.redactor.learn_late(secret);
        }
    }
}
