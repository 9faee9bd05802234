//! Several requests in flight at once, and those still in flight when stdin closes.

use std::time::Duration;

use mcpassay_engine::listing::is_denied;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::{Closing, Event, Exchange, Failure, List};

/// How long we stay for the replies of a server whose stdin is closed.
const LAST_WORDS: Duration = Duration::from_secs(1);

rules! {
    gate: CONFORMANCE;
    EACH_ANSWERED: "rpc-overlapping-requests", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#messages",
        covers: [],
        expects: "Requests that are sent without waiting each get their own answer.",
        why: "Hosts fetch all lists at once and call tools in parallel, so some calls hang or get another call's result.",
        repair: "Keep each request's id and state with that request, not in a shared variable, and handle every line that one read returns.",
    }
    INTERLEAVING: "stateless-interleaving", Warning, MODERN, ANY => {
        source: "2026-07-28/basic/index#statelessness",
        expects: "A request is not rejected because another is under way.",
        why: "One connection carries the requests of many conversations, and they fail at random.",
        repair: "Serve requests side by side, or queue them.",
    }
    ANSWERS_BEFORE_EXIT: "stdio-answers-before-exit", Note, ALL, STDIO => {
        source: "2026-07-28/basic/transports/stdio#shutdown",
        covers: [],
        expects: "Requests that came before the end of stdin are answered before the server exits.",
        why: "A script that pipes requests in loses replies at random, and cannot tell whether the work was done.",
        repair: "At the end of stdin, wait for the handlers that are running and flush stdout, then exit.",
    }
}

pub async fn run(prober: &Prober<'_>) {
    let (recorder, rules) = (&prober.recorder, [&EACH_ANSWERED, &INTERLEAVING]);
    let Some(client) = prober.scratch(&rules).await else { return };
    let lists =
        prober.served_lists().into_iter().map(|list| client.request(list.method(), Value::Null));
    let requests = lists.chain([prober.plain(&client, Value::Null), prober.heartbeat(&client)]);
    let pending: Vec<_> = requests.map(|request| client.send(request.probe())).collect();

    for each in &pending {
        let exchange = prober.await_reply(&client, each).await;
        if is_served(&exchange) {
            continue;
        }
        let Some(client) = prober.scratch(&rules).await else { return };
        let alone = prober.ask(&client, client.request(exchange.sent.method(), Value::Null)).await;
        if is_denied(&exchange) {
            let reason = "the server limits the rate of requests";
            return rules.iter().for_each(|rule| recorder.not_tested(rule, reason));
        }
        if !is_served(&alone) {
            continue;
        }
        let what = match exchange.result() {
            Some(_) => "answered with another request's result".to_owned(),
            None => exchange.outcome(),
        };
        let message = format!(
            "{} works alone, but among {} sent at once the server {what}",
            exchange.sent.method(),
            text::count(pending.len(), "request")
        );
        let is_rejected = exchange.error().is_some() || exchange.status() == Some(503);
        let rule =
            if is_rejected && prober.revision.has(MODERN) { &INTERLEAVING } else { &EACH_ANSWERED };
        let draft = FindingDraft::server(message)
            .exchange(&exchange, if is_rejected { "/error" } else { "/result" });
        return prober.fail_as_unanswered_or(
            rule,
            &exchange,
            draft.at_most_if(is_rejected, Severity::Warning),
        );
    }
    rules.iter().for_each(|rule| recorder.pass(rule));
}

/// Whether it has a result, and one of its own method.
fn is_served(exchange: &Exchange) -> bool {
    let own = List::of_method(exchange.sent.method());
    exchange.result().is_some_and(|result| {
        own == List::ALL.into_iter().find(|list| result[list.member()].is_array())
    })
}

/// Comes last, since it is the end of the scratch connection.
pub async fn end(prober: &Prober<'_>) {
    let Some(client) = prober.scratch(&[&ANSWERS_BEFORE_EXIT]).await else { return };
    if prober.control(&client, &[&ANSWERS_BEFORE_EXIT]).await.is_none() {
        return;
    }
    // A tool is the likeliest thing to be still at work.
    let call = prober.repeatable_calls().into_iter().next().map(|(name, arguments)| {
        client.request("tools/call", json!({"name": name, "arguments": arguments}))
    });
    let mut tap = client.tap();
    let requests =
        [prober.heartbeat(&client), prober.plain(&client, Value::Null)].into_iter().chain(call);
    let pending: Vec<_> = requests.map(|request| client.send(request.probe())).collect();
    client.close_stdin();
    let endings = pending.iter().map(|each| each.give_up_after(LAST_WORDS));
    let exchanges = futures_util::future::join_all(endings).await;
    client.close(Closing::Brief).await;

    // A tool that asks us for something can no longer get it.
    let has_asked = tap.so_far().iter().any(|event| {
        matches!(event, Event::Received(message) if message.method().and(message.json().get("id")).is_some())
    });
    let is_dropped = |exchange: &&Exchange| {
        matches!(exchange.failure(), Some(Failure::Exited(_) | Failure::Broken(_)))
            && !(has_asked && exchange.sent.method() == "tools/call")
    };
    let dropped: Vec<_> = exchanges.iter().filter(is_dropped).collect();
    let Some(first) = dropped.first() else { return prober.recorder.pass(&ANSWERS_BEFORE_EXIT) };
    let message = format!(
        "sent {} and then the end of stdin, the server exited with {} unanswered",
        text::count(exchanges.len(), "request"),
        dropped.len()
    );
    prober
        .recorder
        .fail(&ANSWERS_BEFORE_EXIT, FindingDraft::server(message).evidence(first.evidence("")));
}
