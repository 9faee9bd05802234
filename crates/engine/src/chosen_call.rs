//! A tool call that the user chose, as `latency`, `canary` and `monitor` make it.

use std::sync::Arc;

use mcpassay_config::parsers::Call;
use mcpassay_config::schema::of;
use mcpassay_config::{ShortOr, parser};
use mcpassay_wire::{Client, Exchange, List};

use crate::call_outcome;
use crate::context::GateContext;
use crate::draft::named;
use crate::host::DefaultHost;
use crate::prelude::*;

#[derive(Clone, Debug, PartialEq)]
pub struct ChosenCall {
    pub tool: String,
    /// A JSON object, which is sent in this spelling.
    pub arguments: String,
}

impl ChosenCall {
    pub fn new(tool: &str, arguments: &Value) -> Self {
        Self { tool: tool.to_owned(), arguments: arguments.to_string() }
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(&self.arguments).unwrap_or_default()
    }

    /// `tool NAME` for each call, numbered from the second call of a tool on.
    pub fn names<'a>(calls: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        let mut counts = std::collections::HashMap::new();
        let name = |call: &'a Self| {
            let count = counts.entry(&call.tool).and_modify(|count| *count += 1).or_insert(1);
            let name = named("tool", &call.tool);
            if *count == 1 { name } else { format!("{name} ({count})") }
        };
        calls.into_iter().map(name).collect()
    }

    /// If the server does not list the tool, that, to go on with a sentence about the server.
    pub fn unlisted(&self, cx: &GateContext) -> Option<String> {
        let names = || cx.listings.named(List::Tools).map(|(name, _)| name);
        let near = text::nearest(&self.tool, names())
            .map(|near| format!("; did you mean {}?", text::quote(near)));
        names()
            .all(|name| name != self.tool)
            .then(|| format!(", and lists no such tool{}", near.unwrap_or_default()))
    }

    /// A task is awaited.
    pub async fn send(&self, cx: &GateContext<'_>, client: &Client) -> Exchange {
        let (calls, mut listed) = (&cx.run.plan.calls, cx.listings.entries(List::Tools).iter());
        let definition = listed.find(|tool| tool["name"] == self.tool).unwrap_or(&Value::Null);
        let accepts_forms = calls.is_read_only(&self.tool);
        client.set_host(Arc::new(DefaultHost { accepts_forms, ..cx.run.host.clone() }));
        let params = json!({"name": self.tool, "arguments": self.value()});
        client
            .call_tool(definition, params, |outgoing| {
                outgoing.verbatim_arguments(&self.arguments).permit(calls.permit(&self.tool))
            })
            .await
    }
}

/// What the server did instead of the work, to complete a sentence that begins "the server".
pub fn failure_text(exchange: &Exchange) -> Option<String> {
    let is_disguised =
        exchange.sent.method() == "tools/call" && call_outcome::is_disguised_failure(exchange);
    match exchange.result() {
        Some(_) if exchange.is_tool_error() || is_disguised => {
            Some(call_outcome::tool_error(exchange))
        }
        Some(_) if exchange.needs_input() => {
            Some("asked for input that mcpassay cannot give".to_owned())
        }
        Some(_) => None,
        None => Some(exchange.outcome()),
    }
}

parser!(pub CallEntry -> ChosenCall, of::<ShortOr<Call>>(), |node, vars| {
    ShortOr::<Call>::read(node, vars).map(|it| ChosenCall::new(&it.call, &it.with))
});
