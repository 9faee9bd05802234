//! Finding out whether the two servers share their data, so that NEW gets each write as a repeat.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::Duration;

use mcpassay_engine::chosen_call::ChosenCall;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_model::Transport;
use mcpassay_wire::{Client, Closing};
use regex::Regex;
use serde_json::Map;

use super::content::Content;
use super::inputs::{Input, Script};
use super::noise::Noise;
use super::replay::ask;
use super::similarity::Likeness;

const MAX_READS: usize = 4;
const READ_TIMEOUT: Duration = Duration::from_secs(2);

static REPEAT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?i-u)already|duplicate|conflict|\bexists\b|unique constraint|\btaken\b|EEXIST|ENOENT",
        r"|not found|no such|not exist|not find|nothing to|no changes",
    ))
    .ok()
});

/// Whether a reply reads as the answer to a write that has been done before.
pub fn sounds_like_repeat(reply: &str) -> bool {
    REPEAT.as_ref().is_some_and(|words| words.is_match(reply))
}

/// Read-only calls that may show the effect of a write, with what one server answered before it.
pub struct Watch<'a> {
    cx: &'a GateContext<'a>,
    client: Client,
    /// Whether the connection was opened for this alone.
    owns_client: bool,
    reads: Vec<(Script<'static>, [Answer; 2])>,
}

struct Answer {
    result: Value,
    is_error: bool,
}

impl<'a> Watch<'a> {
    /// Asks all the reads twice, to learn their noise and what they do to each other.
    pub async fn begin(
        cx: &'a GateContext<'a>,
        write: &Input<'_>,
        calls: &[ChosenCall],
    ) -> Option<Self> {
        // A scenario closes the main connection.
        let owns_client = matches!(write.script, Script::Scenario(_));
        let client = match owns_client {
            _ if calls.is_empty() => return None,
            false => cx.session.client().await?,
            true => {
                cx.session.close().await;
                cx.session.open().await.ok()?
            }
        };
        let (mut firsts, mut reads) = (Vec::new(), Vec::new());
        for script in calls.iter().cloned().map(Script::Call) {
            firsts.extend(answer(&script, cx, &client).await.map(|first| (script, first)));
        }
        for (script, first) in firsts {
            let second =
                answer(&script, cx, &client).await.filter(|it| it.is_error == first.is_error);
            reads.extend(second.map(|second| (script, [first, second])));
        }
        Some(Self { cx, client, owns_client, reads })
    }

    /// Whether it can run beside the write. A scenario starts a command anew, which may need its lock.
    pub fn can_accompany(cx: &GateContext, write: &Input) -> bool {
        !matches!(write.script, Script::Scenario(_))
            || cx.run.server.transport() != Transport::Stdio
    }

    /// Whether the server now answers any of the reads otherwise.
    pub async fn end(self, noise: &Noise<'_>) -> bool {
        let mut has_changed = false;
        for (script, before) in &self.reads {
            let Some(after) = answer(script, self.cx, &self.client).await else { continue };
            let contents = before.each_ref().map(|it| Content::of(&it.result));
            let likeness = || Likeness::of(&contents, &Content::of(&after.result), noise);
            has_changed |= after.is_error != before[0].is_error
                || !after.is_error && likeness().has_real_change();
        }
        if self.owns_client {
            self.client.close(Closing::Brief).await;
        }
        has_changed
    }
}

async fn answer(script: &Script<'_>, cx: &GateContext<'_>, client: &Client) -> Option<Answer> {
    let (exchange, _) =
        tokio::time::timeout(READ_TIMEOUT, ask(script, cx, client)).await.ok()??;
    let is_usable = exchange.message()?.parsed.cut.is_none() && exchange.status() != Some(429);
    let result = exchange.result().cloned().unwrap_or_default();
    is_usable.then(|| Answer { result, is_error: !exchange.has_worked() })
}

/// The read-only tools that need no argument but the write's own, those that take most of them first.
pub fn reads_for(write: &Input, new: &GateContext, read_only: &HashSet<&str>) -> Vec<ChosenCall> {
    let given: Vec<Value> = match &write.script {
        Script::Call(call) => vec![call.value()],
        Script::Scenario(scenario) => {
            let params = scenario.requests().filter_map(|request| request.params.fixed());
            params.map(|params| params["arguments"].clone()).collect()
        }
        Script::Request(..) => Vec::new(),
    };
    let call_of = |name: &str, schema: &Value| {
        let declared = schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key);
        let value_of =
            |key: &String| Some((key.clone(), given.iter().find_map(|it| it.get(key))?.clone()));
        let arguments: Map<_, _> = declared.filter_map(value_of).collect();
        let mut required = schema["required"].as_array().into_iter().flatten();
        required
            .all(|key| key.as_str().is_some_and(|key| arguments.contains_key(key)))
            .then(|| (Reverse(arguments.len()), ChosenCall::new(name, &arguments.into())))
    };
    let tools = new
        .tools()
        .into_iter()
        .filter(|it| it.skip_reason.is_none() && read_only.contains(it.name));
    let mut calls: Vec<_> =
        tools.filter_map(|it| call_of(it.name, &it.definition["inputSchema"])).collect();
    calls.sort_by_key(|(matched, _)| *matched);
    calls.into_iter().take(MAX_READS).map(|(_, call)| call).collect()
}
