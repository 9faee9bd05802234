//! Finding out which transport and era a server speaks.

use std::time::Duration;

use mcpassay_model::{Era, Revision, RunError, Transport, text};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::{
    Client, Closing, Exchange, Failure, Opening, Pending, Purpose, Rejection, Server, diagnose,
    lock, meta,
};

/// How long a server that has read `server/discover` may say nothing before we try `initialize` too.
const WAIT_LIMIT: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(20);

/// The first connection to a server, and what it took to get it.
pub struct Detection {
    pub client: Client,
    /// From starting the process, or sending the first request, to the answer that opened it.
    pub startup: Duration,
    /// A `server/discover` that a legacy server met by dying or by going silent for good.
    pub fatal_discovery: Option<Exchange>,
}

/// What is known once discovery has had its chance.
enum DiscoveryResult {
    Discovery(Exchange),
    /// Discovery went unanswered, and this is what became of the `initialize` sent after it.
    Handshake(Exchange),
}

impl Server {
    /// Opens the newest revision that the server speaks, or else exactly the one given.
    pub async fn detect(&self, forced: Option<Revision>) -> Result<Detection, RunError> {
        let launched = Instant::now();
        self.start().await?;
        let launch_time = launched.elapsed();
        self.sign_in().await;
        let outcome = match forced {
            Some(revision) => self.open_exactly(revision).await,
            None if self.transport() == Transport::Sse => self.open_legacy(None).await,
            None => self.open_newest().await,
        };
        match self.admitted(outcome).await {
            Ok(detection) => {
                Ok(Detection { startup: detection.startup + launch_time, ..detection })
            }
            Err(rejection) => Err(diagnose::with_path_advice(self, rejection).await),
        }
    }

    async fn open_exactly(&self, revision: Revision) -> Result<Detection, Rejection> {
        let detection = match revision.era() {
            Era::Modern => self.open(revision).await.map(detected)?,
            Era::Legacy => self.open_legacy(Some(revision)).await?,
        };
        let offered = detection.client.revision();
        if offered == revision {
            return Ok(detection);
        }
        let evidence = detection
            .client
            .opening()
            .exchange
            .as_ref()
            .map(|exchange| exchange.evidence("/result/protocolVersion"));
        detection.client.close(Closing::Brief).await;
        let run_error = RunError::new(format!(
            "the server does not speak revision {revision}; it offered {offered}"
        ));
        Err(run_error
            .help("Leave out --revision to test what it speaks.")
            .evidence(evidence.into_iter().flatten())
            .into())
    }

    async fn open_newest(&self) -> Result<Detection, Rejection> {
        let client = self.connect(Revision::NEWEST).await?;
        let discovery = client.send(client.opener(Revision::NEWEST));
        let asked_at = discovery.sent().at;
        let (lead, is_tainted) = first_lead(&client, &discovery).await;
        let (discovery, handshake) = match lead {
            DiscoveryResult::Discovery(exchange)
                if exchange.agreed_revision().is_some() && is_tainted =>
            {
                // A dual-era process may have taken our `initialize` as its choice of era.
                client.close(Closing::Brief).await;
                let startup = exchange.elapsed;
                return self
                    .open(Revision::NEWEST)
                    .await
                    .map(|client| Detection { startup, ..detected(client) });
            }
            DiscoveryResult::Discovery(exchange) if client.accept(&exchange) => {
                return Ok(detected(client));
            }
            DiscoveryResult::Discovery(exchange) if is_final(&client, &exchange) => {
                return Err(client.give_up(exchange).await);
            }
            DiscoveryResult::Discovery(exchange) if is_tainted || client.failure().is_some() => {
                (Some(exchange), None)
            }
            DiscoveryResult::Discovery(exchange) => (
                Some(exchange),
                Some(client.exchange(client.opener(Revision::NEWEST_LEGACY)).await),
            ),
            DiscoveryResult::Handshake(exchange) => (discovery.outcome(), Some(exchange)),
        };
        if let Some(handshake) = handshake.as_ref().filter(|handshake| client.accept(handshake)) {
            client.confirm().await;
            let startup = (handshake.sent.at + handshake.elapsed).saturating_sub(asked_at);
            return Ok(Detection { startup, ..detected(client) });
        }
        client.close(Closing::Brief).await;

        // Whatever went wrong may have been discovery's doing, so start afresh as a legacy client would.
        let was_fatal = client.stdio().is_some()
            && handshake.as_ref().is_none_or(|handshake| handshake.reply.is_err());
        let fatal_discovery = discovery.clone().or(handshake).filter(|_| was_fatal);
        match self.open_legacy(None).await {
            Ok(detection) => Ok(Detection { fatal_discovery, ..detection }),
            Err(rejection) if discovery.is_some_and(|discovery| discovery.reply.is_ok()) => {
                self.open_undiscoverable().await.ok_or(rejection)
            }
            Err(rejection) => Err(rejection),
        }
    }

    async fn open_legacy(&self, forced: Option<Revision>) -> Result<Detection, Rejection> {
        let wanted = forced.unwrap_or(Revision::NEWEST_LEGACY);
        let rejection = match self.open(wanted).await {
            Ok(client) => return Ok(detected(client)),
            Err(rejection) => rejection,
        };
        let Some(exchange) = &rejection.exchange else { return Err(rejection) };
        if forced.is_none()
            && let Some(error) = exchange.error()
        {
            // Some servers reject a revision that they do not know, instead of offering their own.
            let older =
                mcpassay_model::revision::LEGACY.iter().rev().filter(|older| *older < wanted);
            let words = text::shorten(&error.to_string(), 2000).to_lowercase();
            let named: Vec<_> =
                older.clone().filter(|older| words.contains(older.as_str())).collect();
            let is_about_version =
                words.contains("version") && !words.contains(Revision::NEWEST.as_str());
            for revision in
                if named.is_empty() && is_about_version { older.collect() } else { named }
            {
                if let Ok(client) = self.open(revision).await {
                    return Ok(detected(client));
                }
            }
        }
        let is_undecided =
            self.target.endpoint().is_some_and(|endpoint| endpoint.transport.is_none());
        if is_undecided
            && self.transport() == Transport::Http
            && matches!(exchange.status(), Some(400 | 404 | 405 | 406 | 415 | 501))
            || is_undecided && is_endpoint_stream(exchange)
        {
            *lock(&self.transport) = Transport::Sse;
            match self.connect(wanted).await {
                Ok(client) => client.close(Closing::Brief).await,
                // Only a stream makes this the better explanation.
                Err(run_error) if run_error.message.contains("endpoint event") => {
                    return Err(run_error.into());
                }
                Err(_) => {
                    *lock(&self.transport) = Transport::Http;
                    return Err(rejection);
                }
            };
            return Box::pin(self.open_legacy(forced)).await;
        }
        Err(rejection)
    }

    /// A modern server that lacks `server/discover` can still be tested, with its capabilities unknown.
    pub(crate) async fn open_undiscoverable(&self) -> Option<Detection> {
        let client = self.connect(Revision::NEWEST).await.ok()?;
        let listing = client
            .exchange(client.request("tools/list", Value::Null).purpose(Purpose::Detection))
            .await;
        let Some(result) = listing.result().filter(|result| result.get("resultType").is_some())
        else {
            client.close(Closing::Brief).await;
            return None;
        };
        let server_info = result["_meta"][meta::SERVER_INFO].clone();
        client.take_on(Opening {
            revision: Some(Revision::NEWEST),
            server_info,
            ..Opening::default()
        });
        Some(Detection { startup: listing.elapsed, ..detected(client) })
    }
}

fn detected(client: Client) -> Detection {
    let startup =
        client.opening().exchange.as_ref().map(|exchange| exchange.elapsed).unwrap_or_default();
    Detection { client, startup, fatal_discovery: None }
}

/// Whether trying again in the legacy way could only end the same.
fn is_final(client: &Client, exchange: &Exchange) -> bool {
    match exchange.failure() {
        Some(Failure::Unreachable(_) | Failure::OverLimit(_)) => true,
        // A process that never read the request cannot have been upset by it.
        Some(Failure::TimedOut { .. }) => {
            client.stdio().is_some_and(|link| !link.has_read_everything())
        }
        _ => false,
    }
}

/// Some HTTP+SSE servers open their stream for a POST as they do for a GET.
fn is_endpoint_stream(exchange: &Exchange) -> bool {
    exchange.reply.is_err()
        && exchange
            .response
            .as_ref()
            .is_some_and(|response| response.is_success() && response.is_event_stream())
}

/// Waits for discovery, and sends `initialize` behind it if the server seems to be ignoring it. The
/// flag tells whether it did.
async fn first_lead(client: &Client, discovery: &Pending) -> (DiscoveryResult, bool) {
    let is_ignored = async {
        while client.stdio().is_some_and(|link| !link.has_read_everything()) {
            sleep(POLL).await;
        }
        sleep(WAIT_LIMIT).await;
    };
    tokio::select! {
        biased;
        exchange = discovery.settled() => return (DiscoveryResult::Discovery(exchange), false),
        () = is_ignored => {}
    }

    let began = Instant::now();
    let handshake = client.send(client.opener(Revision::NEWEST_LEGACY));
    // Old Python SDKs log that they cannot validate the request, and never read another.
    let is_wedged = async {
        while !client.stderr().is_some_and(|stderr| {
            stderr.text.contains("server/discover") && stderr.text.contains("ValidationError")
        }) {
            sleep(WAIT_LIMIT).await;
        }
        sleep(WAIT_LIMIT).await;
    };
    let lead = tokio::select! {
        biased;
        exchange = discovery.settled() => match exchange.message() {
            Some(_) if exchange.agreed_revision().is_none() => DiscoveryResult::Handshake(handshake.settled().await),
            _ => DiscoveryResult::Discovery(exchange),
        },
        exchange = handshake.settled() => {
            // A server that was only slow answers both at about the same time.
            let wait_limit = if exchange.result().is_some() { WAIT_LIMIT.max(began.elapsed()) } else { client.0.options.timeout };
            match discovery.within(wait_limit).await.filter(|late| late.agreed_revision().is_some()) {
                Some(late) => DiscoveryResult::Discovery(late),
                None => DiscoveryResult::Handshake(exchange),
            }
        }
        () = is_wedged => {
            let silence = Failure::Broken("stopped reading its input".to_owned());
            discovery.router.expire(&discovery.slot, silence);
            DiscoveryResult::Discovery(discovery.settled().await)
        }
    };
    (lead, true)
}
