//! The connections that probes use, and the two ways of waiting for a probe's answer.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::time::Duration;

use mcpassay_wire::{Client, Closing, Exchange, Failure, List, Outgoing, Pending};

use crate::context::GateContext;
use crate::fixtures::{Role, ToolCall};
use crate::passive::answers::ANSWERED;
use crate::prelude::*;

/// How much longer a request may take once a later one has been answered, beyond what that one took.
const OVERTAKEN: Duration = Duration::from_secs(2);
/// Nearly every answer is here by then, before a follow-up would be worth sending.
const PROMPT: Duration = Duration::from_millis(250);
/// A list with more entries than this is too dear to serve as a plain request.
const SHORT_LIST: usize = 200;

pub struct Prober<'a> {
    cx: &'a GateContext<'a>,
    scratch: RefCell<Option<Client>>,
    ignores_heartbeat: Cell<bool>,
    /// The server's count of connections when the main session was last known to be alive.
    connections_seen: Cell<u32>,
    /// The same for the scratch connection.
    scratch_seen: Cell<u32>,
    /// Whether the server has acknowledged a subscription.
    pub has_listened: Cell<bool>,
    tried: RefCell<Vec<&'static str>>,
}

impl<'a> Deref for Prober<'a> {
    type Target = GateContext<'a>;

    fn deref(&self) -> &GateContext<'a> {
        self.cx
    }
}

/// What came of a message that the server need not answer.
pub struct Reaction {
    /// Its reply, its HTTP response, or the lack of either.
    pub exchange: Exchange,
    /// The request that was sent behind it. If that failed, the message has harmed the connection.
    pub follow_up: Exchange,
}

impl<'a> Prober<'a> {
    pub fn new(cx: &'a GateContext<'a>) -> Self {
        Self {
            cx,
            scratch: RefCell::default(),
            ignores_heartbeat: Cell::new(false),
            connections_seen: Cell::new(0),
            scratch_seen: Cell::new(0),
            has_listened: Cell::new(false),
            tried: RefCell::default(),
        }
    }

    /// Whether any of these rules is to be checked here. Include the passive rules that need the traffic.
    pub fn wants(&self, rules: &[&Rule]) -> bool {
        let wanted = rules.iter().find(|rule| self.recorder.wants(rule));
        wanted.inspect(|rule| self.step(rule.id)).is_some()
    }

    /// The main connection, for well-formed probes. None if the rules are unwanted or the server is lost.
    pub async fn main(&self, rules: &[&Rule]) -> Option<Client> {
        if !self.wants(rules) {
            return None;
        }
        let client = self.cx.session.client().await?;
        match self.has_session(&client, &self.connections_seen).await {
            true if client.failure().is_none() => Some(client),
            _ => self.cx.session.client().await,
        }
    }

    /// Some servers drop a session when another is opened, for which no later probe is to blame.
    /// Closes a client that has lost its own. `seen` is the count of connections when it last had it.
    async fn has_session(&self, client: &Client, seen: &Cell<u32>) -> bool {
        let connections = self.run.server.connections();
        let may_be_lost = client.session().is_some() && seen.replace(connections) != connections;
        let is_lost = may_be_lost && self.follow_up(client).await.status() == Some(404);
        if is_lost {
            client.close(Closing::Brief).await;
        }
        !is_lost
    }

    /// A second connection, for probes that may spoil it. It is replaced only when one has.
    pub async fn scratch(&self, rules: &[&Rule]) -> Option<Client> {
        if !self.wants(rules) {
            return None;
        }
        let kept = self.scratch.borrow().clone();
        if let Some(client) = kept.filter(|client| client.failure().is_none())
            && self.has_session(&client, &self.scratch_seen).await
        {
            return Some(client);
        }
        self.cx.session.client().await?;
        let client = self.session.open().await.ok()?;
        self.adopt(client.clone()).await;
        Some(client)
    }

    pub fn has_scratch(&self) -> bool {
        self.scratch.borrow().is_some()
    }

    /// True once for each rule, for a probe that is too slow to repeat.
    pub fn is_first_time(&self, rule: &Rule) -> bool {
        let mut tried = self.tried.borrow_mut();
        let is_first = !tried.contains(&rule.id);
        tried.push(rule.id);
        is_first
    }

    /// Keeps a connection that a probe had to open for itself as the scratch connection, to save a start.
    pub async fn adopt(&self, client: Client) {
        self.scratch_seen.set(self.run.server.connections());
        if let Some(earlier) = self.scratch.replace(Some(client)) {
            earlier.close(Closing::Brief).await;
        }
    }

    /// The lists that the server serves, the shortest first.
    pub fn served_lists(&self) -> Vec<List> {
        let mut lists: Vec<_> =
            List::ALL.into_iter().filter(|list| self.listings.pages(*list).is_some()).collect();
        lists.sort_by_key(|list| self.listings.entries(*list).len());
        lists
    }

    /// A cheap request that is known to work, and that a server has no reason to treat specially.
    pub fn plain(&self, client: &Client, params: Value) -> Outgoing {
        let heartbeat = self.heartbeat(client);
        let short = self
            .served_lists()
            .into_iter()
            .find(|list| self.listings.entries(*list).len() <= SHORT_LIST);
        let method = short.map(List::method).or(heartbeat.json["method"].as_str());
        client.request(method.unwrap_or_default(), params).probe()
    }

    /// Shows that a [`plain`](Self::plain) request succeeds here. If not, these rules are marked as not tested.
    pub async fn control(&self, client: &Client, rules: &[&'static Rule]) -> Option<Exchange> {
        let exchange = self.ask(client, self.plain(client, Value::Null)).await;
        if exchange.result().is_some() {
            return Some(exchange);
        }
        let reason = format!(
            "even to a correct {}, the server {}",
            exchange.sent.method(),
            exchange.outcome()
        );
        self.recorder.not_tested_all(rules, &reason);
        None
    }

    /// The client's own heartbeat, or a list for a server that ignores that.
    pub fn heartbeat(&self, client: &Client) -> Outgoing {
        match self.served_lists().first().filter(|_| self.ignores_heartbeat.get()) {
            Some(list) => client.request(list.method(), Value::Null).probe(),
            None => client.heartbeat(),
        }
    }

    /// Finds out whether the heartbeat is answered, since every proof of silence rests on that.
    pub async fn try_heartbeat(&self) {
        let Some(client) = self.cx.session.client().await else { return };
        let pending = client.send(client.heartbeat());
        self.ignores_heartbeat.set(true);
        self.ignores_heartbeat.set(self.await_reply(&client, &pending).await.reply.is_err());
    }

    /// Sends a probe that must be answered. Silence is proved by a later request that overtakes it.
    pub async fn ask(&self, client: &Client, outgoing: Outgoing) -> Exchange {
        self.await_reply(client, &client.send(outgoing.probe())).await
    }

    /// The same for a probe that has been sent already.
    pub async fn await_reply(&self, client: &Client, pending: &Pending) -> Exchange {
        if let Some(exchange) = pending.within(PROMPT).await {
            return self.heed(client, exchange).await;
        }
        let heartbeat = client.send(self.heartbeat(client));
        let exchange = tokio::select! {
            biased;
            exchange = pending.settled() => exchange,
            alive = heartbeat.settled() => pending.give_up_after(if alive.reply.is_ok() { OVERTAKEN + alive.elapsed } else { Duration::ZERO }).await,
        };
        self.heed(client, exchange).await
    }

    /// Sends a probe that may rightly get no answer, and two requests behind it in place of a sleep.
    pub async fn send_optional(&self, client: &Client, outgoing: Outgoing) -> Reaction {
        let pending = client.send(outgoing.probe());
        if pending.sent().http.is_some() {
            pending.response(self.run.server.options().timeout).await;
        }
        let mut follow_up = self.follow_up(client).await;
        if follow_up.reply.is_ok() && pending.outcome().is_none() {
            follow_up = self.follow_up(client).await;
        }
        let exchange = pending.give_up_after(Duration::ZERO).await;
        if follow_up.reply.is_err() {
            client.close(Closing::Brief).await;
        }
        Reaction { exchange, follow_up }
    }

    /// Silence breaks the requirement that each request be answered, so that is the rule to report it.
    /// `rule` names the likely cause, and lends its repair.
    pub fn fail_as_unanswered_or(
        &self,
        rule: &'static Rule,
        exchange: &Exchange,
        draft: FindingDraft,
    ) {
        if exchange.reply.is_err()
            && exchange.status() != Some(503)
            && self.recorder.wants(&ANSWERED)
        {
            self.recorder.not_tested(rule, "the probe got no response, which is reported above");
            self.recorder.fail(&ANSWERED, draft.help(rule.repair));
        } else {
            self.recorder.fail(rule, draft);
        }
    }

    /// The calls that the user named for a role. With none, these rules are marked as not tested.
    pub fn fixtures(&self, role: Role, rules: &[&'static Rule]) -> Vec<&'a ToolCall> {
        let plan = &self.cx.run.plan;
        let named = plan.fixtures.calls.get(&role).map_or(&[][..], Vec::as_slice);
        let is_listed =
            |call: &ToolCall| self.listings.named(List::Tools).any(|(name, _)| name == call.tool);
        let usable: Vec<_> = named
            .iter()
            .filter(|call| is_listed(call) && plan.calls.skip_reason_if_named(&call.tool).is_none())
            .collect();
        let reason = match named {
            _ if !usable.is_empty() => return usable,
            [] => format!(
                "name {} under fixtures.{} in mcpassay.yaml",
                role.description(),
                role.key()
            ),
            _ => format!(
                "the tool under fixtures.{} is not listed by the server, or may not be called",
                role.key()
            ),
        };
        self.recorder.not_tested_all(rules, &reason);
        usable
    }

    /// The same for rules about tools alone, which do not apply to a server that has none.
    pub fn tool_fixtures(&self, role: Role, rules: &[&'static Rule]) -> Vec<&'a ToolCall> {
        if self.opening.declares("tools") || !self.listings.entries(List::Tools).is_empty() {
            return self.fixtures(role, rules);
        }
        self.recorder.not_applicable_all(rules, "the server has no tools");
        Vec::new()
    }

    pub async fn close(&self) {
        if let Some(client) = self.scratch.take() {
            client.close(Closing::Brief).await;
        }
    }

    async fn follow_up(&self, client: &Client) -> Exchange {
        client.send(self.heartbeat(client)).give_up_after(OVERTAKEN + self.round_trip() * 4).await
    }

    /// Closes a connection that a probe has left deaf, so that the next probe gets a new one.
    async fn heed(&self, client: &Client, exchange: Exchange) -> Exchange {
        let is_doubtful = matches!(
            exchange.failure(),
            Some(Failure::TimedOut { .. } | Failure::Broken(_) | Failure::Unreachable(_))
        );
        if is_doubtful && self.follow_up(client).await.reply.is_err() {
            self.run.server.crash().await;
            client.close(Closing::Brief).await;
        }
        exchange
    }

    /// How long the opening exchange took, start-up included: a measure of how slow this server is.
    fn round_trip(&self) -> Duration {
        self.opening.exchange.as_ref().map(|exchange| exchange.elapsed).unwrap_or_default()
    }
}
