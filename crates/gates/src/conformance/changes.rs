//! Whether a change is announced. This alters the server's lists, so it follows all that compares them.

use std::collections::BTreeSet;
use std::sync::Arc;

use mcpassay_engine::baseline::behavior::is_success;
use mcpassay_engine::draft::named;
use mcpassay_engine::fixtures::{Role, ToolCall};
use mcpassay_engine::host::{ReplyMode, ScriptedClient};
use mcpassay_engine::passive::listening::{self, UPDATED};
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_model::Transport;
use mcpassay_wire::{Client, Exchange, List, Purpose, Received, Stop, Tap};

use super::subscriptions::{self, LISTS, OVERTAKEN, Subscription, await_message, declares};

rules! {
    gate: CONFORMANCE;
    TOOLS: "tools-list-changed-sent", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#list-changed-notification",
        expects: "A server that declares `tools.listChanged` announces a change to its tools.",
        why: "Hosts list the tools once and trust the notification, so the model keeps an outdated set.",
        repair: "Send `notifications/tools/list_changed` after every change, or take `listChanged` out of the capability.",
    }
    PROMPTS: "prompts-list-changed-sent", Warning, ALL, ANY => {
        source: "2026-07-28/server/prompts#list-changed-notification",
        expects: "A server that declares `prompts.listChanged` announces a change to its prompts.",
        why: "The host's menu goes on showing the old prompts until it reconnects.",
        repair: "Send `notifications/prompts/list_changed` after every change, or take `listChanged` out of the capability.",
    }
    RESOURCES: "resources-list-changed-sent", Warning, ALL, ANY => {
        source: "2026-07-28/server/resources#list-changed-notification",
        expects: "A server that declares `resources.listChanged` announces a resource that comes or goes.",
        why: "The host offers resources that are gone, and misses new ones, until it reconnects.",
        repair: "Send `notifications/resources/list_changed` after every change, or take `listChanged` out of the capability.",
    }
    UPDATE: "resources-updated-sent", Warning, ALL, ANY => {
        source: "2026-07-28/server/resources#subscriptions",
        expects: "A change to a resource is announced to those who subscribed to it.",
        why: "The host keeps giving the model the old contents.",
        repair: "Send `notifications/resources/updated` with the URI to every subscriber, from wherever the resource is written.",
    }
}

/// A notification that the change should bring.
struct ExpectedNotification {
    rule: &'static Rule,
    method: String,
    subject: String,
    /// What shows that there was a change.
    change: String,
    uri: Option<String>,
}

/// The rules of [`LISTS`], in its order.
static LIST_RULES: [&Rule; 3] = [&TOOLS, &PROMPTS, &RESOURCES];

pub async fn run(prober: &Prober<'_>) {
    let recorder = &prober.recorder;
    let (watched, unwatched): (Vec<_>, Vec<_>) =
        LISTS.into_iter().zip(LIST_RULES).partition(|it| declares(prober, it.0, "listChanged"));
    for (_, rule) in unwatched {
        recorder.not_applicable(rule, "the server does not declare listChanged for that list");
    }
    let mut rules: Vec<_> = watched.iter().map(|(_, rule)| *rule).collect();
    let mut uri = prober.run.plan.fixtures.changing_resource.as_deref();
    if !declares(prober, List::Resources, "subscribe") {
        recorder.not_applicable(&UPDATE, "the server does not declare resources.subscribe");
        uri = None;
    } else if uri.is_none() {
        let reason = "name a resource under fixtures.changing_resource in mcpassay.yaml, and the call that changes it under fixtures.change";
        recorder.not_tested(&UPDATE, reason);
    } else {
        rules.push(&UPDATE);
    }
    let calls = prober.fixtures(Role::Change, &rules);
    let wanted = [&rules[..], listening::RULES].concat();
    for call in calls {
        let Some(client) = prober.main(&wanted).await else { return };
        if let Err(reason) = change(prober, &client, call, &watched, uri).await {
            rules.iter().for_each(|rule| recorder.not_tested(rule, &reason));
        }
    }
}

async fn change(
    prober: &Prober<'_>,
    client: &Client,
    call: &ToolCall,
    watched: &[(List, &'static Rule)],
    uri: Option<&str>,
) -> Result<(), String> {
    let lists: Vec<_> = watched.iter().map(|(list, _)| *list).collect();
    let mut before = Vec::new();
    for list in &lists {
        before.push(contents(client, *list).await);
    }
    let (held, uri) = start_listening(prober, client, &lists, uri).await?;
    let mut taps: Vec<_> = (0..=watched.len()).map(|_| client.tap()).collect();
    client.set_host(Arc::new(ScriptedClient::new(&prober.run.host, ReplyMode::Helpful)));
    let made = client.call_with("tools/call", call.params(), |request| request.probe()).await;
    client.set_host(Arc::new(prober.run.host.clone()));
    prober.session.note_failure(&made).await;

    let mut owed = Vec::new();
    for (&(list, rule), before) in watched.iter().zip(before).filter(|_| is_success(&made)) {
        let after = contents(client, list).await;
        let differing = before.zip(after).and_then(|(before, after)| {
            before.symmetric_difference(&after).next().map(|(name, _)| named(list.noun(), name))
        });
        match differing {
            Some(entry) => owed.push(ExpectedNotification {
                rule,
                method: format!("notifications/{}/list_changed", list.capability()),
                subject: list.method().to_owned(),
                change: format!("the call changed {entry} in the list"),
                uri: None,
            }),
            None => prober
                .recorder
                .not_tested(rule, "the call under fixtures.change left that list as it was"),
        }
    }
    owed.extend(uri.filter(|_| is_success(&made)).map(|uri| ExpectedNotification {
        rule: &UPDATE,
        method: UPDATED.to_owned(),
        subject: named("resource", uri),
        change: "the call changes this resource, to which we had subscribed".to_owned(),
        uri: Some(uri.to_owned()),
    }));
    let waits =
        owed.iter().zip(&mut taps).map(|(owed, tap)| owed.check(prober, client, tap, &made));
    futures_util::future::join_all(waits).await;

    for subscription in held {
        subscription.cancel(client).await;
    }
    if let Some(uri) = uri.filter(|_| prober.revision.has(LEGACY)) {
        prober.ask(client, client.request("resources/unsubscribe", json!({"uri": uri}))).await;
    }
    if is_success(&made) {
        return Ok(());
    }
    Err(format!("the call under fixtures.change did not succeed: the server {}", made.outcome()))
}

/// Gives the subscriptions to hold, and the URI back if the server agreed to watch it.
async fn start_listening<'u>(
    prober: &Prober<'_>,
    client: &Client,
    lists: &[List],
    uri: Option<&'u str>,
) -> Result<(Vec<Subscription>, Option<&'u str>), String> {
    let (mut held, mut is_watched) = (Vec::new(), false);
    if prober.revision.has(MODERN) {
        let mut filter = subscriptions::filter(lists);
        if let Some(uri) = uri {
            filter["resourceSubscriptions"] = json!([uri]);
        }
        let subscription = Subscription::open(prober, client, filter).await;
        let subscription =
            subscription.map_err(|it| format!("asked to listen, the server {}", it.outcome()))?;
        let granted = &subscription.acknowledgment.json()["params"]["notifications"];
        is_watched = granted["resourceSubscriptions"].get(0).is_some();
        held.push(subscription);
        // A bystander, which asked for none of this and must hear none of it.
        let bystander = json!({"resourceSubscriptions": []});
        held.extend(Subscription::open(prober, client, bystander).await);
    } else if let Some(uri) = uri {
        let request = client.request("resources/subscribe", json!({"uri": uri}));
        is_watched = prober.ask(client, request).await.result().is_some();
    }
    if uri.is_some() && !is_watched {
        prober
            .recorder
            .not_tested(&UPDATE, "the server would not watch fixtures.changing_resource");
    }
    if let Some(stream) = client.stream() {
        stream.response(OVERTAKEN).await;
    }
    Ok((held, uri.filter(|_| is_watched)))
}

/// Each entry's name and definition. A resource's size or date may change without the list changing.
async fn contents(client: &Client, list: List) -> Option<BTreeSet<(String, String)>> {
    let listing = client.list(list, Purpose::Probe).await;
    let describe = |mut entry: Value| {
        entry.sort_all_objects();
        let name = entry[list.key()].as_str().unwrap_or_default().to_owned();
        (name, if list == List::Resources { String::new() } else { entry.to_string() })
    };
    matches!(listing.stop, Stop::LastPage)
        .then(|| listing.entries.into_iter().map(describe).collect())
}

impl ExpectedNotification {
    async fn check(&self, prober: &Prober<'_>, client: &Client, tap: &mut Tap, made: &Exchange) {
        if !prober.recorder.wants(self.rule) {
            return;
        }
        let is_it = |message: &Received| {
            let named = message.json()["params"]["uri"].as_str().unwrap_or_default();
            message.method() == Some(&self.method)
                && self.uri.as_ref().is_none_or(|uri| listening::covers(uri, named))
        };
        let has_come = await_message(prober, client, tap, is_it).await.is_some();
        let is_mute = client.transport() == Transport::Http
            && client.stream().is_some_and(|stream| stream.outcome().is_some());
        if is_mute && !has_come {
            let reason = "the server keeps no GET stream open on which to send the notification";
            return prober.recorder.not_tested(self.rule, reason);
        }
        prober.recorder.check(self.rule, has_come, || {
            let silence = format!("no {} came", self.method);
            FindingDraft::new(&self.subject, format!("{}, but {silence}", self.change))
                .exchange(made, "")
                .evidence([Evidence::observed(format!(
                    "{silence}, though a later request was answered"
                ))])
        });
    }
}
