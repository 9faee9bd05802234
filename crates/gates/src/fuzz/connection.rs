//! Sending one case, and having a working server for the next whatever this one did.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use mcpassay_engine::call_outcome;
use mcpassay_engine::context::{GateContext, Tool};
use mcpassay_engine::host::DefaultHost;
use mcpassay_engine::listing::is_denied;
use mcpassay_engine::prelude::*;
use mcpassay_model::RunError;
use mcpassay_wire::{Client, Closing, Exchange, Failure, Outgoing, Sent};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::budget::Clock;
use crate::fuzz::FuzzGate;

/// Between calls to a host that is not local.
const REMOTE_GAP: Duration = Duration::from_millis(100);
/// After a 429, whatever longer wait it asks for.
const MAX_BACKOFF: Duration = Duration::from_secs(10);
/// How long a server that has just left a call unanswered gets to show that it still listens.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_millis(250);
/// How long a server that we cannot restart gets to come round.
const RECOVERY: Duration = Duration::from_secs(8);
/// After this many waits in a row for a traceback that never came, a tool gets no more.
const MAX_VAIN_WAITS: usize = 3;

pub enum Reply {
    /// With a result, an error or a bare HTTP status, or by dropping the connection and living on.
    Ended(Exchange),
    /// Something in front of the tool turned the call away.
    Denied(Exchange),
    Crashed(Exchange),
    Silent(Exchange),
    /// It was still reporting progress, asking for input or writing when we gave up.
    Busy,
}

impl Reply {
    pub fn is_slow(&self) -> bool {
        matches!(self, Self::Silent(_) | Self::Busy)
    }
}

/// The server cannot be reached again.
pub struct ServerUnreachable(pub RunError);

pub struct FuzzConnection<'a> {
    pub cx: &'a GateContext<'a>,
    pub clock: Clock,
    pub restarts: usize,
    client: Option<Client>,
    /// Whether the server must be started afresh before the next call.
    pub is_stale: bool,
    gone: Option<RunError>,
    /// For a tool that changes things, and for a read-only one.
    hosts: [Arc<DefaultHost>; 2],
    gap: Duration,
    next_call: Instant,
    /// By tool.
    vain_waits: HashMap<String, usize>,
}

impl<'a> FuzzConnection<'a> {
    pub fn new(cx: &'a GateContext<'a>) -> Self {
        let host = |accepts_forms| Arc::new(DefaultHost { accepts_forms, ..cx.run.host.clone() });
        Self {
            cx,
            clock: Clock::start(cx.run.plan.gate::<FuzzGate>().budget),
            restarts: 0,
            client: None,
            is_stale: false,
            gone: None,
            hosts: [false, true].map(host),
            gap: if cx.run.server.is_local() { Duration::ZERO } else { REMOTE_GAP },
            next_call: Instant::now(),
            vain_waits: HashMap::new(),
        }
    }

    pub fn can_restart(&self) -> bool {
        self.cx.run.server.target().launch().is_some()
    }

    /// The user's `--timeout`.
    pub fn timeout(&self) -> Duration {
        self.cx.run.server.options().timeout
    }

    pub async fn call(
        &mut self,
        tool: &Tool<'_>,
        arguments: &Value,
        wait_limit: Duration,
    ) -> Result<Reply, ServerUnreachable> {
        self.call_with(tool, arguments, wait_limit, |outgoing| outgoing).await
    }

    pub async fn call_with(
        &mut self,
        tool: &Tool<'_>,
        arguments: &Value,
        wait_limit: Duration,
        adjust: impl Fn(Outgoing) -> Outgoing,
    ) -> Result<Reply, ServerUnreachable> {
        let client = self.client().await?;
        client.set_host(self.hosts[usize::from(tool.is_read_only)].clone());
        let wait_limit = wait_limit.min(self.timeout());
        let params = || json!({"name": tool.name, "arguments": arguments});
        let mut round = params();
        for _ in 0..=self.cx.run.server.options().limits.rounds {
            self.pace().await;
            let pending =
                client.send(adjust(client.request("tools/call", round).timeout(wait_limit)));
            // Only progress keeps a request open past its own timeout.
            let Some(exchange) = pending.within(wait_limit).await else {
                cancel(&client, pending.sent()).await;
                self.is_stale = true;
                break;
            };
            let asked = exchange.result().filter(|result| result["resultType"] == "input_required");
            match asked.and_then(|result| client.retry(&params(), result)) {
                Some(retry) => round = retry,
                None => {
                    self.wait_for_traceback(tool, &exchange).await;
                    return Ok(self.conclude(&client, exchange).await);
                }
            }
        }
        Ok(Reply::Busy)
    }

    /// Gives a server that has answered a moment in which to die of it.
    pub async fn aftermath(
        &mut self,
        answered: Exchange,
        moment: Duration,
    ) -> Result<Reply, ServerUnreachable> {
        let client = self.client().await?;
        sleep(moment).await;
        let pulse = client.exchange(client.heartbeat().timeout(HEARTBEAT_TIMEOUT)).await;
        // If it dies later still, the next call must not get the blame.
        self.is_stale = true;
        Ok(match self.conclude(&client, pulse).await {
            Reply::Crashed(pulse) => Reply::Crashed(Exchange { sent: answered.sent, ..pulse }),
            _ => Reply::Ended(answered),
        })
    }

    pub async fn close(&mut self) {
        match self.client.take() {
            Some(client) => drop(client.close(Closing::Brief).await),
            None => self.cx.session.close().await,
        }
    }

    async fn wait_for_traceback(&mut self, tool: &Tool<'_>, exchange: &Exchange) {
        let vain = self.vain_waits.get(tool.name).copied().unwrap_or(0);
        if vain < MAX_VAIN_WAITS && call_outcome::awaits_traceback(exchange) {
            let has_come = call_outcome::wait_for_traceback(exchange).await;
            self.vain_waits.insert(tool.name.to_owned(), if has_come { 0 } else { vain + 1 });
        }
    }

    async fn pace(&mut self) {
        if !self.gap.is_zero() {
            sleep_until(self.next_call).await;
            self.next_call = Instant::now() + self.gap;
        }
    }

    async fn conclude(&mut self, client: &Client, exchange: Exchange) -> Reply {
        if exchange.status() == Some(429) {
            let asked = exchange.response.as_ref().and_then(|response| {
                response.headers.get("retry-after")?.trim().parse().ok().map(Duration::from_secs)
            });
            self.gap = (self.gap * 2).clamp(REMOTE_GAP / 10, MAX_BACKOFF / 10);
            self.next_call = Instant::now() + asked.unwrap_or(self.gap * 10).min(MAX_BACKOFF);
        }
        match exchange.failure() {
            _ if is_denied(&exchange) => Reply::Denied(exchange),
            Some(Failure::NoReply(_)) if matches!(exchange.status(), Some(404 | 502..=504)) => {
                // The session may have expired.
                self.is_stale |= exchange.status() == Some(404);
                Reply::Denied(exchange)
            }
            None | Some(Failure::NoReply(_)) => Reply::Ended(exchange),
            Some(Failure::TimedOut { .. }) => {
                cancel(client, &exchange.sent).await;
                let pulse =
                    client.send(client.heartbeat().timeout(HEARTBEAT_TIMEOUT)).settled().await;
                self.is_stale |= pulse.reply.is_err();
                Reply::Silent(exchange)
            }
            Some(
                Failure::OverLimit(_)
                | Failure::Closed
                | Failure::Unfinished(_)
                | Failure::NotPermitted(_),
            ) => {
                self.is_stale = true;
                Reply::Busy
            }
            Some(Failure::Exited(_)) => {
                self.is_stale = true;
                Reply::Crashed(exchange)
            }
            Some(Failure::Broken(_) | Failure::Unreachable(_)) => self.after_break(exchange).await,
        }
    }

    /// Tells a dead server from one that only dropped the connection.
    async fn after_break(&mut self, exchange: Exchange) -> Reply {
        let server = &self.cx.run.server;
        self.is_stale = true;
        if let Some(exit) = server.crash().await.filter(|exit| !exit.is_success()) {
            return Reply::Crashed(Exchange { reply: Err(Failure::Exited(exit)), ..exchange });
        }
        let is_dead = match &self.client {
            _ if server.target().endpoint().is_none() => true,
            Some(client) if self.can_restart() && client.failure().is_none() => matches!(
                client.exchange(client.heartbeat().timeout(HEARTBEAT_TIMEOUT)).await.failure(),
                Some(Failure::Unreachable(_))
            ),
            _ => self.client().await.is_err(),
        };
        if is_dead { Reply::Crashed(exchange) } else { Reply::Ended(exchange) }
    }

    async fn client(&mut self) -> Result<Client, ServerUnreachable> {
        if let Some(run_error) = &self.gone {
            return Err(ServerUnreachable(run_error.clone()));
        }
        if self.client.is_none() && !self.is_stale {
            self.client = self.cx.session.client().await;
        }
        match &self.client {
            Some(client) if !self.is_stale => Ok(client.clone()),
            _ => self
                .reopen()
                .await
                .map_err(|run_error| ServerUnreachable(self.gone.insert(run_error).clone())),
        }
    }

    async fn reopen(&mut self) -> Result<Client, RunError> {
        if let Some(client) = &self.client {
            client.close(Closing::Brief).await;
        }
        self.restarts += 1;
        let wait_limit = if self.can_restart() {
            self.timeout()
        } else {
            RECOVERY.min(self.timeout()).min(self.clock.left() / 2)
        };
        let opening = self.cx.session.restart(wait_limit);
        let client = opening.await.map_err(|rejection| rejection.run_error)?;
        (self.client, self.is_stale) = (Some(client.clone()), false);
        Ok(client)
    }
}

async fn cancel(client: &Client, request: &Sent) {
    if let Some(cancellation) = client.cancellation(request) {
        let _ = timeout(HEARTBEAT_TIMEOUT, client.send(cancellation.probe()).settled()).await;
    }
}
