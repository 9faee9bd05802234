//! Exercising the running server, and keeping what was seen. Nothing is checked here.

mod effects;
mod health;
mod session;
mod strace;
mod upstream;

use std::time::{Duration, Instant};

use mcpassay_engine::context::{GateContext, Tool};
use mcpassay_engine::prelude::*;
use mcpassay_mock::Received;
use mcpassay_model::{Surface, Transport};
use mcpassay_source::code::secrets::is_credential_name;
use mcpassay_wire::{Exchange, List};

pub use self::effects::{Kind, Prompt, SyscallEffect};
pub use self::health::Health;
pub use self::session::Output;
use self::session::{AuditConnection, ObservedServer};
pub use self::upstream::{BURST, Burst, Outage, OutageTest, OutageTests, REASON, RETRY_AFTER};

/// So that a server with many tools, or slow ones, is still audited within a minute.
const TIME_FOR_CALLS: Duration = Duration::from_secs(15);
const TIME_FOR_ONE: Duration = Duration::from_secs(8);
const MAX_CALLS: usize = 100;
const MAX_BAD_CALLS: usize = 5;
const MAX_REPLY_KEPT_BYTES: usize = 1 << 20;

pub struct Call {
    pub tool: String,
    pub is_read_only: bool,
    pub exchange: Exchange,
    /// What the mock upstreams received meanwhile.
    pub requests: Vec<Received>,
    /// What the server logged meanwhile.
    pub log: String,
}

pub struct Observed {
    pub transport: Transport,
    pub server_info: Value,
    pub tools: Vec<Value>,
    pub surface: Option<Surface>,
    /// One ordinary call to each tool that may be called.
    pub calls: Vec<Call>,
    /// Calls that leave out a required argument.
    pub bad_calls: Vec<Call>,
    pub uncalled: Vec<String>,
    /// None for a server that we did not start.
    pub output: Option<Output>,
    /// Or why the process was not traced.
    pub effects: Result<Vec<SyscallEffect>, String>,
    /// Or what would let the upstream be tested.
    pub trials: Result<OutageTests, String>,
    /// The credentials that the server holds, each with what to call it.
    pub credentials: Vec<(String, String)>,
}

pub async fn observe(cx: &GateContext<'_>) -> Observed {
    let observed_server = ObservedServer::new(cx).await;
    let tools = cx.tools();
    let mut observed = Observed {
        transport: cx.run.server.transport(),
        server_info: cx.opening.server_info.clone(),
        tools: cx.listings.entries(List::Tools).to_vec(),
        surface: cx.surface(),
        calls: Vec::new(),
        bad_calls: Vec::new(),
        uncalled: Vec::new(),
        output: None,
        effects: Err("the server could not be opened again".to_owned()),
        trials: Err(String::new()),
        credentials: Vec::new(),
    };
    cx.run.plan.mocks.reset();
    if let Some((session, tracing)) = observed_server.open_traced().await {
        exercise(cx, &session, tracing, &tools, &mut observed).await;
        session.close().await;
    }
    observed.uncalled = tools.iter().map(|tool| tool.name.to_owned()).collect();
    observed.uncalled.retain(|name| observed.calls.iter().all(|call| call.tool != *name));
    observed.trials = upstream::try_faults(&observed_server, &tools, &observed.calls).await;
    cx.run.plan.mocks.reset();
    observed.output = observed_server.output();
    observed.credentials = credentials(cx, &observed.calls);
    for (_, value) in &observed.credentials {
        cx.run.plan.redactor.learn_late(value);
    }
    observed
}

async fn exercise(
    cx: &GateContext<'_>,
    session: &AuditConnection<'_>,
    mut tracing: Result<strace::Tracing, String>,
    tools: &[Tool<'_>],
    observed: &mut Observed,
) {
    let began = Instant::now();
    let mut mark = |tool: Option<&Tool>| tracing.iter_mut().for_each(|it| it.mark(tool));
    mark(None);
    let callable = || tools.iter().filter(|tool| tool.skip_reason.is_none());
    let good =
        callable().take(MAX_CALLS).filter_map(|tool| Some((tool, arguments(cx, tool)?, true)));
    let is_demanding = |tool: &&Tool| {
        tool.is_read_only && tool.definition["inputSchema"]["required"].get(0).is_some()
    };
    let bad =
        callable().filter(is_demanding).take(MAX_BAD_CALLS).map(|tool| (tool, json!({}), false));
    for (tool, arguments, is_good) in good.chain(bad) {
        if began.elapsed() > TIME_FOR_CALLS && is_good {
            continue;
        }
        if session.client.failure().is_some() {
            break;
        }
        cx.step(&format!("calling {}", tool.name));
        let call = session.call(tool, &arguments, TIME_FOR_ONE).await;
        mark(Some(tool));
        if is_good {
            cx.run.store.tools.add_call(&call.exchange);
        }
        if call.exchange.message().is_none_or(|reply| reply.raw.len() <= MAX_REPLY_KEPT_BYTES) {
            if is_good { &mut observed.calls } else { &mut observed.bad_calls }.push(call);
        }
    }
    observed.effects = tracing.and_then(|tracing| tracing.effects(cx.run));
}

fn arguments(cx: &GateContext, tool: &Tool) -> Option<Value> {
    Some(cx.arguments(tool.name, tool.definition).ok()?.into_first())
}

/// Those that it was given, and those that it showed to its upstream. A short or wordlike value
/// is left out, since a log may hold it by chance.
fn credentials(cx: &GateContext, calls: &[Call]) -> Vec<(String, String)> {
    let target = cx.run.server.target();
    let inherited = std::env::vars_os().filter(|_| target.launch().is_some());
    let inherited = inherited
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let given = target.launch().into_iter().flat_map(|launch| launch.env.clone());
    let headers = target.endpoint().into_iter().flat_map(|endpoint| endpoint.headers.clone());
    let requests = calls.iter().flat_map(|call| &call.requests);
    let shown = requests.flat_map(|request| request.headers.iter().cloned().chain(request.query()));
    let mut all: Vec<(String, String)> = Vec::new();
    for (name, value) in given.chain(inherited).chain(headers).chain(shown) {
        let is_header = name.eq_ignore_ascii_case("authorization");
        let value = if is_header { value.rsplit(' ').next().unwrap_or_default() } else { &value };
        let is_telling =
            value.len() >= 16 || value.len() >= 8 && !value.chars().all(char::is_alphabetic);
        let is_ours =
            || calls.iter().any(|call| call.exchange.sent.params().to_string().contains(value));
        let is_key_like = value.len() >= 20
            && value.contains(|c: char| c.is_ascii_digit())
            && !value.contains([' ', '/', '@']);
        if (is_header
            || is_credential_name(&name)
            || is_key_like && mcpassay_model::secrets::is_secret_name(&name))
            && is_telling
            && !value.starts_with('/')
            && !is_ours()
            && all.iter().all(|it| it.1 != value)
        {
            all.push((name, value.to_owned()));
        }
    }
    all
}

impl Call {
    pub fn is_success(&self) -> bool {
        self.exchange.has_worked()
    }

    pub fn is_error(&self) -> bool {
        self.exchange.reply.is_ok() && !self.is_success()
    }

    /// Every string of the reply that a caller would read, a line each.
    pub fn words(&self) -> String {
        fn gather(value: &Value, all: &mut Vec<String>) {
            match value {
                Value::String(text) => all.push(text.clone()),
                Value::Array(items) => items.iter().for_each(|item| gather(item, all)),
                Value::Object(members) => members
                    .iter()
                    .filter(|(key, _)| *key != "type")
                    .for_each(|(_, it)| gather(it, all)),
                _ => {}
            }
        }
        let mut all = Vec::new();
        let result = self
            .exchange
            .result()
            .into_iter()
            .flat_map(|it| [&it["content"], &it["structuredContent"]]);
        result.chain(self.exchange.error()).for_each(|value| gather(value, &mut all));
        all.join("\n")
    }

    pub fn subject(&self) -> String {
        mcpassay_engine::draft::named("tool", &self.tool)
    }
}

impl Observed {
    /// Every call that was made, with the upstream well or not.
    pub fn every_call(&self) -> impl Iterator<Item = &Call> {
        let trials = self.trials.iter().flat_map(OutageTests::all).map(|trial| &trial.call);
        self.calls.iter().chain(&self.bad_calls).chain(trials)
    }
}
