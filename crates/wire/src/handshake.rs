//! Opening a connection in either era.

use std::sync::Arc;

use mcpassay_model::{Era, Revision, RunError, Transport, text};
use serde_json::{Value, json};

use crate::client::{Link, client_info};
use crate::http::{Method, SESSION_HEADER};
use crate::{Client, Closing, Event, Exchange, Outgoing, Purpose, Server, diagnose, lock, meta};

/// What a server said about itself when a connection was opened.
#[derive(Debug, Default)]
pub struct Opening {
    pub revision: Option<Revision>,
    pub server_info: Value,
    /// Null if the server did not say.
    pub capabilities: Value,
    pub instructions: Option<String>,
    /// What discovery listed, known to us or not.
    pub supported_versions: Vec<String>,
    /// The `initialize` or discovery exchange.
    pub exchange: Option<Exchange>,
}

impl Opening {
    /// What the answer to `initialize` or `server/discover` says. None if it opens nothing.
    pub(crate) fn of(exchange: &Exchange) -> Option<Self> {
        let (result, revision) = exchange.result().zip(exchange.agreed_revision())?;
        let versions = result["supportedVersions"].as_array().into_iter().flatten();
        Some(Self {
            revision: Some(revision),
            server_info: result["_meta"]
                .get(meta::SERVER_INFO)
                .filter(|_| revision.era() == Era::Modern)
                .unwrap_or(&result["serverInfo"])
                .clone(),
            capabilities: result["capabilities"].clone(),
            instructions: result["instructions"].as_str().map(str::to_owned),
            supported_versions: versions.filter_map(Value::as_str).map(str::to_owned).collect(),
            exchange: Some(exchange.clone()),
        })
    }

    pub fn declares(&self, capability: &str) -> bool {
        self.capabilities.get(capability).is_some_and(|value| !value.is_null() && *value != false)
    }
}

/// Why a connection could not be opened.
#[derive(Debug)]
pub struct Rejection {
    pub run_error: RunError,
    /// None if nothing could be sent.
    pub exchange: Option<Box<Exchange>>,
}

impl From<RunError> for Rejection {
    fn from(run_error: RunError) -> Self {
        Self { run_error, exchange: None }
    }
}

impl Server {
    /// A fresh connection, ready for requests. A legacy server may offer another revision than was asked.
    pub async fn open(&self, revision: Revision) -> Result<Client, Rejection> {
        match self.open_with(revision, |_| (), |outgoing| outgoing).await {
            Err(rejection)
                if revision.era() == Era::Modern
                    && rejection
                        .exchange
                        .as_ref()
                        .is_some_and(|exchange| exchange.error().is_some()) =>
            {
                self.open_undiscoverable().await.map(|detection| detection.client).ok_or(rejection)
            }
            outcome => outcome,
        }
    }

    /// The same, with a chance to prepare the client and to change its first request.
    pub async fn open_with(
        &self,
        revision: Revision,
        prepare: impl FnOnce(&Client),
        adjust: impl FnOnce(Outgoing) -> Outgoing,
    ) -> Result<Client, Rejection> {
        let client = self.connect(revision).await?;
        prepare(&client);
        let exchange = client.exchange(adjust(client.opener(revision))).await;
        if client.accept(&exchange) {
            client.confirm().await;
            return Ok(client);
        }
        Err(client.give_up(exchange).await)
    }
}

impl Client {
    pub fn opening(&self) -> Arc<Opening> {
        lock(&self.0.state).opening.clone().unwrap_or_default()
    }

    /// Switches to `revision`, and gives the request that opens it: `initialize` or `server/discover`.
    pub fn opener(&self, revision: Revision) -> Outgoing {
        lock(&self.0.state).revision = revision;
        let opener = match revision.era() {
            Era::Modern => self.request("server/discover", Value::Null),
            Era::Legacy => {
                let capabilities = self.host().capabilities(revision);
                self.request("initialize", json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": client_info()}))
            }
        };
        opener.purpose(Purpose::Detection)
    }

    /// Takes on what the server answered to an [`opener`](Self::opener). False if it rejected.
    pub fn accept(&self, exchange: &Exchange) -> bool {
        let Some(opening) = Opening::of(exchange) else { return false };
        let is_modern = opening.revision.map(Revision::era) == Some(Era::Modern);
        self.take_on(opening);
        if !is_modern && self.transport() == Transport::Http {
            let session = exchange
                .response
                .as_ref()
                .and_then(|response| response.headers.bytes(SESSION_HEADER));
            lock(&self.0.state).session = session.map(<[u8]>::to_vec);
        }
        true
    }

    pub(crate) fn take_on(&self, opening: Opening) {
        let opening = Arc::new(opening);
        {
            let mut state = lock(&self.0.state);
            state.revision = opening.revision.unwrap_or(state.revision);
            state.opening = Some(opening.clone());
        }
        self.0.router.recorder.record(Event::Opened(opening));
    }

    /// Completes a legacy handshake, and opens the stream on which an HTTP server may speak first.
    pub async fn confirm(&self) {
        if self.revision().era() == Era::Legacy {
            self.exchange(self.notification("notifications/initialized", Value::Null)).await;
            if self.transport() == Transport::Http {
                let stream = self.send(self.bodiless(Method::GET));
                lock(&self.0.state).stream = Some(Arc::new(stream));
            }
        }
    }

    /// The GET that [`confirm`](Self::confirm) sent, or the stream of HTTP+SSE.
    pub fn stream(&self) -> Option<Arc<crate::Pending>> {
        lock(&self.0.state).stream.clone()
    }

    pub(crate) async fn give_up(&self, exchange: Exchange) -> Rejection {
        let run_error = diagnose::explain(&exchange, self.stderr());
        self.close(Closing::Brief).await;
        Rejection { run_error, exchange: Some(Box::new(exchange)) }
    }

    /// Opens the stream of HTTP+SSE, and learns from it where to post.
    pub(crate) async fn find_endpoint(&self) -> Result<(), RunError> {
        let Link::Http(link) = &self.0.link else { return Ok(()) };
        let (mut tap, timeout) = (self.tap(), self.0.options.timeout);
        let stream = Arc::new(self.send(self.bodiless(Method::GET).purpose(Purpose::Detection)));
        let announced = tap.find(timeout, |event| match event {
            Event::StreamEvent(_, event) if event.name.as_deref() == Some("endpoint") => {
                Some(event.clone())
            }
            _ => None,
        });
        let event = tokio::select! {
            biased;
            Some(event) = announced => event,
            exchange = stream.settled() => return Err(match &exchange.response {
                Some(response) if response.is_success() && response.is_event_stream() => {
                    RunError::new("the server opened an event stream, but sent no endpoint event on it")
                        .help("An HTTP+SSE server must begin with `event: endpoint`, whose data is the URL to post to.")
                        .evidence(exchange.evidence(""))
                }
                _ => diagnose::explain(&exchange, None),
            }),
        };
        let named = String::from_utf8_lossy(&event.data);
        let mut url = lock(&link.url);
        *url = url.join(named.trim()).ok().filter(|endpoint| endpoint.origin() == url.origin()).ok_or_else(|| {
            RunError::new(format!("the server's endpoint event names {}, which is not on its own origin", text::quote(&named)))
                .help("Credentials would follow it there, so clients reject it. Send a relative path.")
                .evidence([event.evidence()])
        })?;
        lock(&self.0.state).stream = Some(stream);
        Ok(())
    }
}

impl Exchange {
    /// The revision that this answer to `initialize` or `server/discover` opens, if it opens one.
    pub fn agreed_revision(&self) -> Option<Revision> {
        let (result, asked) = (self.result()?, self.sent.revision?);
        match self.sent.method() {
            // The passive rules report an offer that we do not know. The run goes on in the nearest revision.
            "initialize" => {
                let offered = result["protocolVersion"].as_str().unwrap_or(asked.as_str());
                let legacy = mcpassay_model::revision::LEGACY.iter();
                Some(
                    legacy
                        .rev()
                        .find(|known| known.as_str() <= offered)
                        .unwrap_or(Revision::V2024_11_05),
                )
            }
            // A lax legacy server answers any method with some result.
            "server/discover" => {
                match result["supportedVersions"].as_array().filter(|versions| !versions.is_empty())
                {
                    Some(versions) => versions.iter().any(|version| version == asked.as_str()),
                    None => ["resultType", "supportedVersions", "cacheScope"]
                        .iter()
                        .any(|key| result.get(key).is_some()),
                }
                .then_some(asked)
            }
            _ => None,
        }
    }
}
