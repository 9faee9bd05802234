//! The audit's own connections. A server that we start gets fresh processes, so that
//! no cache or open circuit carries over, and so that a provoked crash is charged to its item alone.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpassay_engine::context::{GateContext, Tool};
use mcpassay_engine::host::DefaultHost;
use mcpassay_engine::prelude::*;
use mcpassay_wire::{
    Channel, Client, Closing, Event, Framing, List, Observer, Purpose, Server, Target, Transcript,
    lock,
};

use super::Call;
use super::strace::Tracing;
use crate::audit::AuditGate;

const MAX_LOG_LENGTH: usize = 4 << 20;
/// A log line may follow its reply by a moment.
const SETTLE_DELAY: Duration = Duration::from_millis(40);

/// What the processes wrote beside their messages.
#[derive(Clone, Default)]
pub struct Output {
    pub log: String,
    /// The first lines of stdout that are not messages, each with whether it is empty.
    pub noise: Vec<(Evidence, bool)>,
    pub messages: usize,
    pub first_message: Option<Evidence>,
}

#[derive(Default)]
struct Listener(Mutex<Output>);

impl Observer for Listener {
    fn observe(&self, _: u32, _: Duration, event: &Event) {
        let mut output = lock(&self.0);
        let noise = match event {
            Event::Stderr(bytes) if output.log.len() < MAX_LOG_LENGTH => {
                return output.log.push_str(&String::from_utf8_lossy(bytes));
            }
            Event::Stray(stray) if matches!(stray.channel, Channel::Stdout) => {
                (stray.evidence(), stray.raw.trim_ascii().is_empty())
            }
            Event::Received(message) if message.framing == Some(Framing::SharedLine) => {
                (message.evidence(""), false)
            }
            Event::Received(message) => {
                output.messages += 1;
                output.first_message.get_or_insert_with(|| message.evidence(""));
                return;
            }
            _ => return,
        };
        let is_new = output.noise.iter().all(|(known, _)| known.text != noise.0.text);
        if is_new && output.noise.len() < 20 {
            output.noise.push(noise);
        }
    }
}

pub struct ObservedServer<'v, 'r> {
    pub cx: &'v GateContext<'r>,
    listener: Arc<Listener>,
}

pub struct AuditConnection<'l> {
    pub client: Client,
    /// None if the connection is to the run's own server.
    server: Option<Server>,
    run: &'l mcpassay_engine::Run,
    listener: &'l Listener,
}

impl<'v, 'r> ObservedServer<'v, 'r> {
    /// The run's own process gives up its port, or any lock that it holds. A later gate starts it again.
    pub async fn new(cx: &'v GateContext<'r>) -> Self {
        if cx.run.server.target().launch().is_some() {
            cx.session.close().await;
            cx.run.server.stop().await;
        }
        Self { cx, listener: Arc::default() }
    }

    pub fn output(&self) -> Option<Output> {
        self.cx.run.server.target().launch().map(|_| lock(&self.listener.0).clone())
    }

    pub async fn open(&self) -> Option<AuditConnection<'_>> {
        self.open_as(self.cx.run.server.target().clone()).await
    }

    /// Under strace if it can be, and else with the reason why not.
    pub async fn open_traced(&self) -> Option<(AuditConnection<'_>, Result<Tracing, String>)> {
        let why = match Tracing::prepare(self.cx.run.server.target()).await {
            Ok((tracing, target)) => match self.open_as(target).await {
                Some(session) => return Some((session, Ok(tracing))),
                None => "the server did not start under strace".to_owned(),
            },
            Err(why) => why,
        };
        Some((self.open().await?, Err(why)))
    }

    async fn open_as(&self, mut target: Target) -> Option<AuditConnection<'_>> {
        let run = self.cx.run;
        if let Target::Http { endpoint, .. } = &mut target {
            endpoint.transport = Some(run.server.transport());
        }
        let observers = run
            .plan
            .gate::<AuditGate>()
            .tracer
            .clone()
            .into_iter()
            .chain([self.listener.clone() as Arc<dyn Observer>]);
        let is_ours = target.launch().is_some();
        let server = is_ours.then(|| {
            Server::new(target, run.server.options().clone(), Transcript::new(observers.collect()))
        });
        let speaker = server.as_ref().unwrap_or(&run.server);
        let opened = match speaker.start().await {
            Ok(()) => speaker.open(self.cx.revision).await.ok(),
            Err(_) => None,
        };
        let Some(client) = opened else {
            server?.stop().await;
            return None;
        };
        // Some servers set themselves up only when they are first asked for their tools.
        client.list(List::Tools, Purpose::Probe).await;
        Some(AuditConnection { client, server, run, listener: &self.listener })
    }
}

impl AuditConnection<'_> {
    pub async fn send(
        &self,
        tool: &Tool<'_>,
        arguments: &Value,
        wait_limit: Duration,
    ) -> mcpassay_wire::Exchange {
        let params = json!({"name": tool.name, "arguments": arguments});
        self.client
            .call_tool(tool.definition, params, |outgoing| outgoing.probe().timeout(wait_limit))
            .await
    }

    pub async fn call(&self, tool: &Tool<'_>, arguments: &Value, wait_limit: Duration) -> Call {
        let mocks = &self.run.plan.mocks;
        mocks.iter().for_each(|mock| mock.clear_requests());
        self.client.set_host(Arc::new(DefaultHost {
            accepts_forms: tool.is_read_only,
            ..self.run.host.clone()
        }));
        let logged = lock(&self.listener.0).log.len();
        let exchange = self.send(tool, arguments, wait_limit).await;
        tokio::time::sleep(SETTLE_DELAY).await;
        Call {
            tool: tool.name.to_owned(),
            is_read_only: tool.is_read_only,
            exchange,
            requests: mocks.requests(),
            log: lock(&self.listener.0).log[logged..].to_owned(),
        }
    }

    /// Whether it answers a request that needs no upstream. Any reply will do.
    pub async fn is_responsive(&self, wait_limit: Duration) -> bool {
        self.client
            .exchange(self.client.heartbeat().probe().timeout(wait_limit))
            .await
            .reply
            .is_ok()
    }

    pub async fn close(self) {
        self.client.close(Closing::Brief).await;
        if let Some(server) = self.server {
            server.stop().await;
        }
    }
}
