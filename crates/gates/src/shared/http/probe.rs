//! Sending a request that works, with one thing changed, and noticing if the server dies of it.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use mcpassay_engine::listing::is_denied;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::http::{Method, SESSION_HEADER, is_loopback};
use mcpassay_wire::{Client, Closing, Exchange, Failure, Outgoing, Sent};
use tokio::sync::OnceCell;

/// For something that a server has no reason to be slow about.
pub const WAIT_LIMIT: Duration = Duration::from_secs(2);
/// After this many probes without any response, the rest are left untested.
const MAX_SILENCES: u32 = 3;

rules! {
    gate: CONFORMANCE;
    SURVIVES: "http-survives-bad-requests", Error, ALL, WEB => {
        source: "2026-07-28/basic/transports/streamable-http#server-validation",
        covers: [],
        expects: "The server keeps serving after a request with a missing, wrong or unusual header.",
        why: "Anyone who can reach the port can then take the server away from all of its users.",
        repair: "Catch errors around the whole request handler, and answer with status 400 or 500.",
    }
}

pub struct HttpProbe<'a> {
    prober: &'a Prober<'a>,
    control: OnceCell<Option<Exchange>>,
    has_legacy: OnceCell<bool>,
    /// The last probe, which may be to blame if the next finds the server gone.
    previous: RefCell<Option<Arc<Sent>>>,
    silences: Cell<u32>,
}

impl<'a> Deref for HttpProbe<'a> {
    type Target = Prober<'a>;

    fn deref(&self) -> &Prober<'a> {
        self.prober
    }
}

impl<'a> HttpProbe<'a> {
    pub fn new(prober: &'a Prober<'a>) -> Self {
        Self {
            prober,
            control: OnceCell::new(),
            has_legacy: OnceCell::new(),
            previous: RefCell::default(),
            silences: Cell::new(0),
        }
    }

    pub fn is_loopback(&self) -> bool {
        self.run.server.target().endpoint().is_some_and(|endpoint| is_loopback(&endpoint.url))
    }

    /// A plain request that succeeded, without which a rejection would prove nothing.
    pub async fn control(&self, rules: &[&'static Rule]) -> Option<&Exchange> {
        let applies = |rule: &&Rule| {
            self.recorder.transport.is_some_and(|transport| rule.applies(self.revision, transport))
        };
        if !rules.iter().any(applies) || !self.wants(rules) && !self.recorder.wants(&SURVIVES) {
            return None;
        }
        let control = self.control.get_or_init(|| self.find_control()).await.as_ref();
        if control.is_none() {
            self.recorder.not_tested_all(
                rules,
                "even a plain request failed, so a rejection would prove nothing",
            );
        }
        control
    }

    /// That request again.
    pub fn plain(&self, client: &Client) -> Outgoing {
        match self.control.get().and_then(Option::as_ref) {
            Some(control) => client.request(control.sent.method(), Value::Null).probe(),
            None => self.heartbeat(client),
        }
    }

    /// Sends the plain request with a change. None if there is nothing to check, for a reason on record.
    pub async fn vary(
        &self,
        rules: &[&'static Rule],
        change: impl Fn(Outgoing) -> Outgoing,
    ) -> Option<Exchange> {
        self.send(rules, |client| change(self.plain(client))).await
    }

    /// The same for any request.
    pub async fn send(
        &self,
        rules: &[&'static Rule],
        build: impl Fn(&Client) -> Outgoing,
    ) -> Option<Exchange> {
        let exchange = self.send_even_if_denied(rules, build).await?;
        self.unless_denied(rules, exchange)
    }

    pub fn unless_denied(&self, rules: &[&'static Rule], exchange: Exchange) -> Option<Exchange> {
        if is_denied(&exchange) {
            self.recorder.not_tested_all(
                rules,
                &format!("the probe was denied: the server {}", exchange.outcome()),
            );
            return None;
        }
        Some(exchange)
    }

    pub async fn send_even_if_denied(
        &self,
        rules: &[&'static Rule],
        build: impl Fn(&Client) -> Outgoing,
    ) -> Option<Exchange> {
        self.control(rules).await?;
        if self.silences.get() >= MAX_SILENCES {
            self.recorder.not_tested_all(rules, "the server left earlier probes unanswered");
            return None;
        }
        let client = self.session.client().await?;
        let exchange = self.deliver(&client, build(&client)).await;
        if exchange.response.is_none() {
            self.silences.set(self.silences.get() + 1);
        }
        if client.failure().is_none() {
            self.recorder.pass(&SURVIVES);
            self.previous.replace(Some(exchange.sent.clone()));
            return Some(exchange);
        }
        self.report_death(&exchange).await;
        self.recorder.not_tested_all(rules, "the server stopped serving during the probe");
        None
    }

    /// Whether the server also takes `initialize`. It is asked only if an answer hangs on that.
    pub async fn has_legacy(&self) -> bool {
        let ask = || async {
            let legacy = mcpassay_model::Revision::NEWEST_LEGACY;
            let Ok(client) = self.run.server.connect(legacy).await else { return false };
            // It is never accepted, so that no rule checks a revision that the run is not about.
            let answer = client.exchange(client.opener(legacy).timeout(WAIT_LIMIT)).await;
            if let Some(id) =
                answer.response.as_ref().and_then(|it| it.headers.bytes(SESSION_HEADER))
            {
                glimpse(&client, client.bodiless(Method::DELETE).header(SESSION_HEADER, id)).await;
            }
            client.close(Closing::Brief).await;
            answer.result().is_some()
        };
        *self.has_legacy.get_or_init(ask).await
    }

    /// The parameters of a call that has worked and changes nothing.
    pub fn harmless_call(&self) -> Option<Value> {
        let (name, arguments) = self.repeatable_calls().into_iter().next()?;
        Some(json!({"name": name, "arguments": arguments}))
    }

    async fn find_control(&self) -> Option<Exchange> {
        let mut client = self.session.client().await?;
        let mut answer = self.ask(&client, self.heartbeat(&client)).await;
        if answer.status().is_some_and(|status| status >= 400) && client.session().is_some() {
            // The session may have been lost to an earlier probe.
            client.close(Closing::Brief).await;
            client = self.session.client().await?;
            answer = self.ask(&client, self.heartbeat(&client)).await;
        }
        if answer.result().is_none() {
            answer = self.ask(&client, client.request("tools/list", Value::Null)).await;
        }
        answer.result().is_some().then_some(answer)
    }

    /// Leaves the client closed if the server no longer serves it.
    async fn deliver(&self, client: &Client, outgoing: Outgoing) -> Exchange {
        if !outgoing.json.is_null() {
            return self.ask(client, outgoing).await;
        }
        let exchange = glimpse(client, outgoing).await;
        if exchange.response.is_none() {
            self.ask(client, self.heartbeat(client)).await;
        }
        exchange
    }

    async fn report_death(&self, probe: &Exchange) {
        let exit = self.run.server.crash().await;
        let end = exit.as_ref().map_or_else(|| "stopped serving".to_owned(), ToString::to_string);
        let was_gone = matches!(probe.failure(), Some(Failure::Unreachable(_)));
        let previous = self.previous.take().filter(|_| was_gone);
        let which = if previous.is_some() { "one of the two requests" } else { "the request" };
        let draft = FindingDraft::server(format!("after {which} shown, the server {end}"))
            .evidence(previous.map(|sent| sent.full_evidence(None)))
            .evidence(probe.http_evidence(None))
            .evidence(exit.and_then(|exit| exit.stderr));
        self.recorder.fail(&SURVIVES, draft);
    }
}

/// Sends a request without a body, and does not stay for a stream that it may open.
pub async fn glimpse(client: &Client, outgoing: Outgoing) -> Exchange {
    let pending = client.send(outgoing.probe());
    let has_end = pending.response(WAIT_LIMIT).await.is_some_and(|it| !it.is_event_stream());
    pending.give_up_after(if has_end { WAIT_LIMIT } else { Duration::ZERO }).await
}

/// `probe` says what was sent, as in "a request without Mcp-Method".
pub fn draft<'a>(probe: &str, exchange: &'a Exchange, header: Option<&'a str>) -> FindingDraft<'a> {
    let outcome = match &exchange.response {
        Some(response) if response.is_success() && exchange.error().is_some() => {
            format!("{}, under HTTP {}", exchange.outcome(), response.status_line())
        }
        Some(response) if response.is_event_stream() && exchange.sent.raw.is_empty() => {
            "opened an event stream".to_owned()
        }
        _ => exchange.outcome(),
    };
    FindingDraft::server(format!("sent {probe}, the server {outcome}"))
        .proof(move || exchange.http_evidence(header))
}
