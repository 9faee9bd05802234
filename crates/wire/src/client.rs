//! One connection to a server: building correct messages for its revision, and sending any message.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use mcpassay_model::{Era, Evidence, Revision, RunError, Transport, revision, text};
use serde_json::{Value, json};

use crate::http::{
    self, EVENT_STREAM, Headers, HttpLink, JSON, METHOD_HEADER, Method, MirroredParameter,
    NAME_HEADER, RequestHead, SESSION_HEADER, VERSION_HEADER,
};
use crate::router::Router;
use crate::stdio::StdioLink;
use crate::{
    Answer, Ending, Event, Exchange, Failure, Host, LimitExceeded, Opening, Options, Outgoing,
    Pending, Purpose, Received, Sent, Server, Tap, Target, lock, meta,
};

/// A server that floods us with requests over HTTP gets no more answers at once than this.
const ANSWERS_UNDER_WAY: usize = 64;
pub(crate) const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a stdio server gets to exit by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Closing {
    /// Long enough to check it by.
    Patient,
    /// Just long enough to tidy up.
    Brief,
}

/// By tool, the arguments that are repeated in headers. All connections to a server share the latest listing.
pub(crate) type Mirrored = Arc<Mutex<HashMap<String, Vec<MirroredParameter>>>>;

pub(crate) enum Link {
    Stdio(StdioLink),
    Http(HttpLink),
}

#[derive(Clone)]
pub struct Client(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub link: Link,
    pub router: Arc<Router>,
    pub options: Options,
    pub state: Mutex<State>,
    pub mirrored: Mirrored,
    headers: Vec<(String, String)>,
    next_id: AtomicU64,
}

pub(crate) struct State {
    pub revision: Revision,
    pub opening: Option<Arc<Opening>>,
    pub session: Option<Vec<u8>>,
    /// The GET stream, which stays open for as long as this is held.
    pub stream: Option<Arc<Pending>>,
    /// The memory that each list took, since they share one allowance.
    pub list_weights: [usize; 4],
    host: Arc<dyn Host>,
}

impl Server {
    /// A fresh process or HTTP client that will speak `revision`, with no handshake or discovery yet.
    pub async fn connect(&self, revision: Revision) -> Result<Client, RunError> {
        self.start().await?;
        let client = self.unconnected(revision)?;
        if client.transport() == Transport::Sse {
            client.find_endpoint().await?;
        }
        Ok(client)
    }

    pub(crate) fn unconnected(&self, revision: Revision) -> Result<Client, RunError> {
        let router = Arc::new(Router::new(self.recorder(), self.options.limits));
        router.recorder.record(Event::Connected(self.transport()));
        let link = match &self.target {
            Target::Stdio(launch) => Link::Stdio(StdioLink::start(launch, &router)?),
            Target::Http { endpoint, .. } => Link::Http(HttpLink::new(
                self.transport(),
                endpoint.url.clone(),
                self.connector.clone(),
            )),
        };
        let host = self.options.host.clone();
        let inner = Arc::new(Inner {
            link,
            router: router.clone(),
            options: self.options.clone(),
            state: Mutex::new(State {
                revision,
                opening: None,
                session: None,
                stream: None,
                list_weights: [0; 4],
                host,
            }),
            headers: self
                .target
                .endpoint()
                .map(|endpoint| endpoint.headers.clone())
                .unwrap_or_default(),
            mirrored: self.mirrored.clone(),
            next_id: AtomicU64::new(1),
        });
        let weak = Arc::downgrade(&inner);
        let _ = router.responder.set(Box::new(move |message| {
            if let Some(inner) = weak.upgrade() {
                Client(inner).respond(message);
            }
        }));
        Ok(Client(inner))
    }
}

impl Client {
    pub fn revision(&self) -> Revision {
        lock(&self.0.state).revision
    }

    pub fn transport(&self) -> Transport {
        match &self.0.link {
            Link::Stdio(_) => Transport::Stdio,
            Link::Http(link) => link.transport,
        }
    }

    pub fn session(&self) -> Option<Vec<u8>> {
        lock(&self.0.state).session.clone()
    }

    /// Why nothing more can be sent, if that is so.
    pub fn failure(&self) -> Option<Failure> {
        self.0.router.failure()
    }

    /// The last lines that a stdio server wrote to stderr.
    pub fn stderr(&self) -> Option<Evidence> {
        self.stdio()?.process().stderr()
    }

    pub fn tap(&self) -> Tap {
        self.0.router.recorder.tap()
    }

    pub fn set_host(&self, host: Arc<dyn Host>) {
        lock(&self.0.state).host = host;
    }

    pub fn host(&self) -> Arc<dyn Host> {
        lock(&self.0.state).host.clone()
    }

    pub(crate) fn stdio(&self) -> Option<&StdioLink> {
        match &self.0.link {
            Link::Stdio(link) => Some(link),
            Link::Http(_) => None,
        }
    }

    /// A correct request with a fresh id. `params` is an object, or null for none.
    pub fn request(&self, method: &str, mut params: Value) -> Outgoing {
        let revision = self.revision();
        if revision.era() == Era::Modern {
            let capabilities = self.host().capabilities(revision);
            for (key, value) in [
                (meta::VERSION, revision.as_str().into()),
                (meta::CLIENT_CAPABILITIES, capabilities),
                (meta::CLIENT_INFO, client_info()),
            ] {
                if params["_meta"].get(key).is_none() {
                    params["_meta"][key] = value;
                }
            }
        }
        let id = self.0.next_id.fetch_add(1, Ordering::Relaxed);
        if method == "tools/call" && params["_meta"].get(meta::PROGRESS_TOKEN).is_none() {
            params["_meta"][meta::PROGRESS_TOKEN] = id.into();
        }
        self.envelope(json!({"jsonrpc": "2.0", "id": id, "method": method}), params)
    }

    pub fn notification(&self, method: &str, params: Value) -> Outgoing {
        self.envelope(json!({"jsonrpc": "2.0", "method": method}), params)
    }

    /// A GET, DELETE or OPTIONS on the endpoint, within the session.
    pub fn bodiless(&self, verb: Method) -> Outgoing {
        self.message(Value::Null)
            .bytes(Bytes::new())
            .verb(verb)
            .without_header("content-type")
            .header("accept", EVENT_STREAM)
    }

    fn envelope(&self, mut json: Value, params: Value) -> Outgoing {
        if !params.is_null() {
            json["params"] = params;
        }
        self.message(json)
    }

    /// Any JSON, with the headers that belong to it.
    pub fn message(&self, json: Value) -> Outgoing {
        let state = lock(&self.0.state);
        let mut outgoing = Outgoing::new(json, Some(state.revision));
        if self.stdio().is_some() {
            return outgoing;
        }
        let mut headers = vec![
            ("user-agent".to_owned(), concat!("mcpassay/", env!("CARGO_PKG_VERSION")).to_owned()),
            ("content-type".to_owned(), JSON.to_owned()),
            ("accept".to_owned(), format!("{JSON}, {EVENT_STREAM}")),
        ];
        let (method, params) = (outgoing.json["method"].as_str(), &outgoing.json["params"]);
        let is_modern = state.revision.era() == Era::Modern;
        if is_modern || state.opening.is_some() && state.revision.has(revision::VERSION_HEADER) {
            let version =
                params["_meta"][meta::VERSION].as_str().unwrap_or(state.revision.as_str());
            headers.push((VERSION_HEADER.to_owned(), version.to_owned()));
        }
        if let Some(method) = method.filter(|_| is_modern) {
            headers.push((METHOD_HEADER.to_owned(), method.to_owned()));
            headers.extend(
                http::name_of(method, params)
                    .and_then(http::header_value)
                    .map(|name| (NAME_HEADER.to_owned(), name)),
            );
            let by_tool = lock(&self.0.mirrored);
            let mirrored = params["name"]
                .as_str()
                .filter(|_| method == "tools/call")
                .and_then(|tool| by_tool.get(tool));
            for parameter in mirrored.into_iter().flatten() {
                let value =
                    params["arguments"].pointer(&parameter.pointer).and_then(http::header_value);
                headers.extend(value.map(|value| (parameter.header.clone(), value)));
            }
        }
        if let Link::Http(link) = &self.0.link {
            headers.extend(link.authorization().map(|value| ("authorization".to_owned(), value)));
        }
        for (name, value) in headers.iter().chain(&self.0.headers) {
            outgoing = outgoing.header(name, value);
        }
        state
            .session
            .iter()
            .fold(outgoing, |outgoing, session| outgoing.header(SESSION_HEADER, session))
    }

    /// Sends it now. On stdio, a notification or response is settled at once.
    pub fn send(&self, outgoing: Outgoing) -> Pending {
        let (router, raw) = (&self.0.router, outgoing.body());
        let permission = self.check_calls(&outgoing);
        let http = match &self.0.link {
            Link::Stdio(_) => None,
            Link::Http(link) => {
                let mut url = lock(&link.url).clone();
                if let Some((name, value)) = &outgoing.query {
                    url.query_pairs_mut().append_pair(name, value);
                }
                Some(RequestHead { verb: outgoing.verb, url, headers: Headers(outgoing.headers) })
            }
        };
        let sent = Sent {
            at: router.recorder.now(),
            raw,
            json: outgoing.json,
            http,
            revision: outgoing.revision,
            purpose: outgoing.purpose,
        };
        if let Err(reason) = permission {
            return Pending::unsent(router.clone(), sent, Failure::NotPermitted(reason));
        }
        let slot = router.open(sent, outgoing.timeout.unwrap_or(self.0.options.timeout));
        let sent = &slot.sent;
        match &self.0.link {
            _ if router.failure().is_some() => {}
            Link::Http(link) => link.send(&slot, router, outgoing.upper_case),
            Link::Stdio(link) => {
                link.send(sent.raw.clone());
                if sent.id().is_none() && !sent.is_malformed() {
                    router.settle(&slot, Err(Failure::NoReply(None)));
                }
            }
        }
        Pending { router: router.clone(), slot }
    }

    /// Sends it and waits for its outcome. A request that times out is cancelled.
    pub async fn exchange(&self, outgoing: Outgoing) -> Exchange {
        let exchange = self.send(outgoing).settled().await;
        if let Some(Failure::TimedOut { .. }) = exchange.failure()
            && exchange.sent.method() != "initialize"
            && let Some(cancellation) = self.cancellation(&exchange.sent)
        {
            self.send(cancellation.probe().timeout(CLOSE_TIMEOUT)).settled().await;
        }
        exchange
    }

    /// The notification that cancels a request. Modern HTTP has none: drop the [`Pending`] instead.
    pub fn cancellation(&self, request: &Sent) -> Option<Outgoing> {
        let is_by_disconnect = self.revision().era() == Era::Modern && self.stdio().is_none();
        let id = request.id().filter(|_| !is_by_disconnect)?;
        Some(self.notification("notifications/cancelled", json!({"requestId": id})))
    }

    /// An ordinary request, followed through its `input_required` rounds to the last.
    pub async fn call(&self, method: &str, params: Value) -> Exchange {
        self.call_with(method, params, |outgoing| outgoing).await
    }

    /// The same, with a chance to change the request of each round.
    pub async fn call_with(
        &self,
        method: &str,
        params: Value,
        adjust: impl Fn(Outgoing) -> Outgoing,
    ) -> Exchange {
        let mut round = params.clone();
        let mut rounds = 0..self.0.options.limits.rounds;
        loop {
            let exchange = self.exchange(adjust(self.request(method, round))).await;
            let Some(retry) = exchange.result().and_then(|result| self.retry(&params, result))
            else {
                return exchange;
            };
            if rounds.next().is_none() {
                let what_happened = format!(
                    "still asked for input after {} of {method}",
                    text::count(rounds.end, "round")
                );
                let exceeded = LimitExceeded {
                    evidence: exchange.evidence("/result/resultType"),
                    ..LimitExceeded::new("rounds", what_happened)
                };
                if exchange.sent.purpose == Purpose::Ordinary {
                    self.0.router.recorder.record(Event::OverLimit(exceeded.clone()));
                }
                return Exchange { reply: Err(Failure::OverLimit(exceeded)), ..exchange };
            }
            round = retry;
        }
    }

    /// The parameters that answer an `input_required` result. None for any other, or if we cannot answer.
    pub fn retry(&self, params: &Value, result: &Value) -> Option<Value> {
        let (requests, state) = (result["inputRequests"].as_object(), result.get("requestState"));
        if self.revision().era() == Era::Legacy
            || result["resultType"] != "input_required"
            || requests.is_none() && state.is_none()
        {
            return None;
        }
        let mut retry = params.clone();
        for (key, request) in requests.into_iter().flatten() {
            let Answer::Result(answer) =
                self.host().answer(request["method"].as_str()?, &request["params"])
            else {
                return None;
            };
            retry["inputResponses"][key] = answer;
        }
        if let Some(state) = state.filter(|state| !state.is_null()) {
            retry["requestState"] = state.clone();
        }
        Some(retry)
    }

    /// A request that any live server answers, and that changes nothing.
    pub fn heartbeat(&self) -> Outgoing {
        let method = if self.revision().era() == Era::Modern { "server/discover" } else { "ping" };
        self.request(method, Value::Null).probe()
    }

    /// Closes a stdio server's stdin without waiting for anything.
    pub fn close_stdin(&self) {
        self.stdio().into_iter().for_each(StdioLink::close_stdin);
    }

    /// Ends the session or the process. For a process, tells how it went.
    pub async fn close(&self, closing: Closing) -> Option<Ending> {
        let router = &self.0.router;
        lock(&self.0.state).stream = None;
        let ending = match (self.stdio(), closing) {
            (Some(link), Closing::Patient) if router.failure().is_none() => Some(
                link.close(
                    self.0.options.timeout.clamp(Duration::from_secs(3), Duration::from_secs(5)),
                    router,
                )
                .await,
            ),
            (Some(link), _) => Some(link.close(Duration::from_millis(300), router).await),
            (None, _) => None,
        };
        if self.session().is_some() && router.failure().is_none() {
            self.exchange(self.bodiless(Method::DELETE).probe().timeout(CLOSE_TIMEOUT)).await;
        }
        router.fail(Failure::Closed);
        router.recorder.record(Event::Closed);
        ending
    }

    /// Answers a request of the server's. Modern servers may not send any, but a problem should not stall the run.
    fn respond(&self, request: &Received) {
        let (Some(method), Some(id)) = (request.method(), request.json().get("id")) else { return };
        if method.starts_with("notifications/")
            || matches!(&self.0.link, Link::Http(link) if link.transfers_under_way() > ANSWERS_UNDER_WAY)
        {
            return;
        }
        let answer = if method == "ping" {
            Answer::Result(json!({}))
        } else {
            self.host().answer(method, &request.json()["params"])
        };
        let response = match answer {
            Answer::Result(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Answer::Unsupported => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}})
            }
            Answer::Silence => return,
        };
        let pending = self.send(self.message(response));
        if pending.outcome().is_none() {
            tokio::spawn(async move { pending.settled().await });
        }
    }
}

pub(crate) fn client_info() -> Value {
    json!({"name": "mcpassay", "version": env!("CARGO_PKG_VERSION")})
}
