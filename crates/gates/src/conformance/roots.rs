//! Roots that change, and a client that is slow to name them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mcpassay_engine::host::{LIST_ROOTS, ReplyMode, ScriptedClient};
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_model::Transport;
use mcpassay_wire::{Client, Closing, Event, List, Outgoing, Received, Tap};

use super::ignored_notifications;

const CHANGED: &str = "notifications/roots/list_changed";
/// How long a request must stand still before we conclude that it waits for us.
const STALL: Duration = Duration::from_secs(2);

rules! {
    gate: CONFORMANCE;
    CHANGE: "roots-change-tolerated", Warning, LEGACY, ANY => {
        source: "2025-11-25/client/roots#implementation-guidelines",
        expects: "The server goes on working when the client says that its roots have changed.",
        why: "Editors send that notification whenever the user opens another folder.",
        repair: "Ask for the roots again, or ignore the notification if you have no use for them.",
    }
    DOES_NOT_BLOCK: "roots-wait-does-not-block", Warning, LEGACY, ANY => {
        source: "2025-11-25/client/roots#implementation-guidelines",
        covers: [],
        expects: "A server that is waiting for the answer to `roots/list` still serves requests that need no roots.",
        why: "Some hosts declare roots and never answer, or answer only after their own request is served. The server then seems to hang.",
        repair: "Ask for roots in the background, with a short timeout and no lock held, and use a default until they come.",
    }
}

pub async fn run(prober: &Prober<'_>) {
    // Taken first, since a server may rightly ask after the notification below.
    let asks_unprompted = prober.run.host.was_asked_for_roots.load(Ordering::Relaxed);
    if let Some(client) = prober.main(&[&CHANGE]).await {
        let (what, notice) = ("a notice that the roots had changed", changed(&client));
        if !ignored_notifications::expect_none(prober, &client, &CHANGE, what, notice).await {
            return;
        }
    }
    let Some(client) = prober.main(&[&DOES_NOT_BLOCK]).await else { return };
    if !prober.is_first_time(&DOES_NOT_BLOCK) {
        return;
    }
    if !asks_unprompted {
        // It has served its lists without ever turning to us.
        return prober.recorder.pass(&DOES_NOT_BLOCK);
    }
    let mut tap = withhold(prober, &client);
    client.send(changed(&client).probe()).within(STALL).await;
    if check_wait(prober, &client, &mut tap).await {
        return;
    }
    let reason =
        "the server asks for roots only as it starts, and no fresh process was left to try";
    prober.recorder.not_tested(&DOES_NOT_BLOCK, reason);
    let is_stdio = client.transport() == Transport::Stdio;
    if is_stdio && prober.has_scratch() {
        return;
    }
    let mut tap = None;
    let prepare = |client: &Client| tap = Some(withhold(prober, client));
    let opened = prober.run.server.open_with(prober.revision, prepare, |opener| opener).await;
    if let Some((client, mut tap)) = opened.ok().zip(tap) {
        check_wait(prober, &client, &mut tap).await;
        if is_stdio { prober.adopt(client).await } else { drop(client.close(Closing::Brief).await) }
    }
}

/// Completes another probe's handshake, and uses the fresh session to leave `roots/list` unanswered.
pub async fn confirm(prober: &Prober<'_>, client: &Client) {
    let is_due = prober.run.host.was_asked_for_roots.load(Ordering::Relaxed)
        && prober.recorder.wants(&DOES_NOT_BLOCK);
    let tap = is_due.then(|| withhold(prober, client));
    client.confirm().await;
    if let Some(mut tap) = tap
        && check_wait(prober, client, &mut tap).await
    {
        prober.is_first_time(&DOES_NOT_BLOCK);
    }
}

fn changed(client: &Client) -> Outgoing {
    client.notification(CHANGED, Value::Null)
}

fn withhold(prober: &Prober, client: &Client) -> Tap {
    client.set_host(Arc::new(ScriptedClient::new(&prober.run.host, ReplyMode::Silent)));
    client.tap()
}

/// A read-only call that worked, of a tool that shows no sign of having to do with files.
fn rootless_call(prober: &Prober) -> Option<Value> {
    const WORDS: [&str; 8] =
        ["root", "file", "path", "dir", "folder", "workspace", "project", "repo"];
    let (calls, behavior) = (prober.repeatable_calls(), &prober.baseline.behavior);
    let tools = prober.tools();
    let (name, arguments) = calls.iter().take(20).find(|(name, _)| {
        let tool = tools.iter().find(|tool| tool.name == name);
        let words = tool.map(|tool| tool.definition.to_string().to_lowercase());
        words.is_some_and(|words| !WORDS.iter().any(|word| words.contains(word)))
            && behavior.asking.iter().chain(&behavior.slow).all(|call| call.tool != *name)
    })?;
    Some(json!({"name": name, "arguments": arguments}))
}

/// Sends requests while `roots/list` goes unanswered, and then answers it. False if it never came.
async fn check_wait(prober: &Prober<'_>, client: &Client, tap: &mut Tap) -> bool {
    let list = List::ALL.into_iter().find(|list| prober.opening.declares(list.capability()));
    let listing =
        || list.map_or(prober.heartbeat(client), |it| client.request(it.method(), Value::Null));
    let mut questions: Vec<Arc<Received>> = Vec::new();
    let mut stalled = None;
    // The question may trail the first request, and hold up only a later one.
    let call = rootless_call(prober).map(|params| client.request("tools/call", params));
    for request in [listing(), listing()].into_iter().chain(call) {
        let pending = client.send(request.probe());
        stalled = pending.within(STALL).await.is_none().then_some(pending);
        questions.extend(tap.so_far().into_iter().filter_map(|event| match event {
            Event::Received(message) if message.method() == Some(LIST_ROOTS) => Some(message),
            _ => None,
        }));
        if stalled.is_some() {
            break;
        }
    }
    client.set_host(Arc::new(prober.run.host.clone()));
    for question in questions.iter().take(8) {
        let (id, roots) = (&question.json()["id"], prober.run.host.roots());
        let answer = client.message(json!({"jsonrpc": "2.0", "id": id, "result": roots}));
        client.send(answer).within(STALL).await;
    }
    let Some(question) = questions.first() else { return false };
    let Some(pending) = stalled else {
        prober.recorder.pass(&DOES_NOT_BLOCK);
        return true;
    };
    // A request that is slow for its own reasons does not end just as we answer.
    match pending.within(STALL / 2).await {
        Some(freed) if freed.reply.is_ok() => {
            let (method, waited) = (freed.sent.method(), text::duration(freed.elapsed));
            let said = format!("{method} stood still for {waited}, until we answered roots/list");
            let draft = FindingDraft::server(said).at(question, "/method").exchange(&freed, "");
            prober.recorder.fail(&DOES_NOT_BLOCK, draft);
        }
        _ => {
            prober.recorder.not_tested_since(&DOES_NOT_BLOCK, "the server is slow even with roots")
        }
    }
    true
}
