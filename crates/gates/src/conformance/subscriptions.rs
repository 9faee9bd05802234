//! Opening and ending subscriptions, in either era.

use std::sync::Arc;
use std::time::Duration;

use mcpassay_engine::listing::is_denied;
use mcpassay_engine::passive::listening::{self, ACK_FIRST, ACKNOWLEDGED, ENDS_GRACEFULLY, LISTEN};
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_model::Transport;
use mcpassay_wire::{Client, Closing, Event, Exchange, List, Pending, Received, Tap, code};

/// How much longer a notification may take, once a later request has been answered.
pub const OVERTAKEN: Duration = Duration::from_secs(2);
pub const LISTS: [List; 3] = [List::Tools, List::Prompts, List::Resources];

rules! {
    gate: CONFORMANCE;
    SERVED: "resources-subscribe-served", Warning, LEGACY, ANY => {
        source: "2025-11-25/server/resources#subscriptions",
        expects: "A server that declares `resources.subscribe` serves `resources/subscribe` and `resources/unsubscribe`.",
        why: "Hosts subscribe on the strength of the capability, and show the user the error.",
        repair: "Handle both methods, or take `subscribe` out of the capability.",
    }
}

/// A listen request that the server has taken up.
pub struct Subscription {
    pending: Pending,
    pub acknowledgment: Arc<Received>,
}

impl Subscription {
    /// Gives the exchange back if the server rejected the request or ignored it.
    pub async fn open(
        prober: &Prober<'_>,
        client: &Client,
        filter: Value,
    ) -> Result<Self, Exchange> {
        let mut tap = client.tap();
        let pending = client.send(client.request(LISTEN, json!({"notifications": filter})).probe());
        let is_acknowledgment = |message: &Received| message.method() == Some(ACKNOWLEDGED);
        let found = tokio::select! {
            biased;
            found = await_message(prober, client, &mut tap, is_acknowledgment) => found,
            _ = pending.settled() => None,
        };
        match found {
            Some(acknowledgment) => Ok(Self { pending, acknowledgment }),
            None => Err(pending.give_up_after(Duration::ZERO).await),
        }
    }

    /// Over HTTP, dropping the request closes its stream.
    pub async fn cancel(self, client: &Client) {
        let is_open = self.pending.outcome().is_none();
        if let Some(notice) = client.cancellation(self.pending.sent()).filter(|_| is_open) {
            client.exchange(notice.probe()).await;
        }
    }
}

/// Waits for a message that the server owes us. Its absence is proved by a later request.
pub async fn await_message(
    prober: &Prober<'_>,
    client: &Client,
    tap: &mut Tap,
    is_it: impl Fn(&Received) -> bool,
) -> Option<Arc<Received>> {
    let pick = |event: &Event| match event {
        Event::Received(message) if is_it(message) => Some(message.clone()),
        _ => None,
    };
    if let Some(message) = tap.find(Duration::from_millis(250), pick).await {
        return Some(message);
    }
    let later = client.send(prober.heartbeat(client));
    let overtaken = async {
        let later = later.give_up_after(prober.run.server.options().timeout / 4).await;
        tokio::time::sleep(OVERTAKEN + later.elapsed.min(OVERTAKEN)).await;
    };
    tokio::select! {
        biased;
        found = tap.find(Duration::MAX, pick) => found,
        () = overtaken => None,
    }
}

pub fn declares(prober: &Prober, list: List, feature: &str) -> bool {
    prober.opening.capabilities[list.capability()][feature] == true
}

/// A listen filter that asks for changes to these lists.
pub fn filter(lists: &[List]) -> Value {
    lists.iter().map(|list| (format!("{}ListChanged", list.capability()), true)).collect()
}

/// Asks for one kind alone, so that a server which sends every kind shows it.
fn narrow_filter(prober: &Prober) -> Value {
    let changing = LISTS.into_iter().find(|list| declares(prober, *list, "listChanged"));
    filter(&[changing.unwrap_or(List::Tools)])
}

pub async fn run(prober: &Prober<'_>) {
    if prober.revision.has(MODERN) { listen(prober).await } else { subscribe(prober).await }
}

async fn listen(prober: &Prober<'_>) {
    let Some(client) = prober.main(listening::RULES).await else { return };
    let subscription = match Subscription::open(prober, &client, narrow_filter(prober)).await {
        Ok(subscription) => subscription,
        Err(rejection) => return check_rejection(prober, &rejection),
    };
    prober.has_listened.set(true);
    // Other traffic gives whatever trails the acknowledgment time to arrive, and progress a chance to stray.
    let reporting = prober.baseline.behavior.reporting.clone();
    if let Some(call) = reporting {
        prober.ask(&client, client.request("tools/call", call.params())).await;
    }
    prober.ask(&client, prober.heartbeat(&client)).await;
    subscription.cancel(&client).await;
}

fn check_rejection(prober: &Prober, rejection: &Exchange) {
    let recorder = &prober.recorder;
    let has_promised = declares(prober, List::Resources, "subscribe")
        || LISTS.into_iter().any(|list| declares(prober, list, "listChanged"));
    let outcome = rejection.outcome();
    let draft = |said: String| FindingDraft::new(LISTEN, said).exchange(rejection, "/error");
    if rejection.result().is_some() {
        // The passive rules have checked it.
    } else if is_denied(rejection)
        || rejection.error().is_some() && rejection.error_code() != Some(code::METHOD_NOT_FOUND)
    {
        recorder.not_tested(&ACK_FIRST, &format!("asked to listen, the server {outcome}"));
    } else if rejection.error().is_none() {
        let draft = draft(format!("no acknowledgment came: the server {outcome}"));
        recorder.fail(&ACK_FIRST, draft.at_most_if(!has_promised, Severity::Warning));
    } else if has_promised {
        let draft = draft(format!("the server declares change notifications, but {outcome}")).help(
            "Serve `subscriptions/listen`, or declare neither `listChanged` nor `subscribe`.",
        );
        recorder.fail(&ACK_FIRST, draft.at_most(Severity::Warning));
    } else {
        recorder.not_applicable(&ACK_FIRST, "the server offers no subscriptions");
    }
}

async fn subscribe(prober: &Prober<'_>) {
    let recorder = &prober.recorder;
    if !declares(prober, List::Resources, "subscribe") {
        return recorder.not_applicable(&SERVED, "the server does not declare resources.subscribe");
    }
    let Some((uri, _)) = prober.listings.named(List::Resources).next() else {
        return recorder.not_tested(&SERVED, "the server lists no resource to subscribe to");
    };
    let Some(client) = prober.main(&[&SERVED, &listening::ONLY_SUBSCRIBED]).await else { return };
    for method in ["resources/subscribe", "resources/unsubscribe"] {
        let exchange = prober.ask(&client, client.request(method, json!({"uri": uri}))).await;
        let outcome = exchange.outcome();
        if exchange.result().is_some() {
            continue;
        }
        // One resource may well be closed to subscriptions.
        if is_denied(&exchange)
            || exchange.error_code().is_some_and(|code| code != code::METHOD_NOT_FOUND)
        {
            return recorder
                .not_tested(&SERVED, &format!("asked for {method}, the server {outcome}"));
        }
        let said = format!("the server declares resources.subscribe, but {outcome}");
        return recorder
            .fail(&SERVED, FindingDraft::new(method, said).exchange(&exchange, "/error"));
    }
    recorder.pass(&SERVED);
}

/// A subscription on the scratch process, whose stdin is about to be closed.
pub struct LeftOpen(Client, Tap, Subscription);

pub async fn leave_one_open(prober: &Prober<'_>) -> Option<LeftOpen> {
    if !prober.has_listened.get() || prober.recorder.transport != Some(Transport::Stdio) {
        return None;
    }
    let client = prober.scratch(&[&ENDS_GRACEFULLY, &listening::RESULT_HAS_ID]).await?;
    let tap = client.tap();
    let subscription = Subscription::open(prober, &client, narrow_filter(prober)).await.ok()?;
    Some(LeftOpen(client, tap, subscription))
}

/// Closes the process if no other probe has, and checks that it ended the subscription.
pub async fn check_end(prober: &Prober<'_>, left_open: Option<LeftOpen>) {
    let Some(LeftOpen(client, mut tap, subscription)) = left_open else { return };
    let ending = client.close(Closing::Patient).await;
    let (request, events) = (subscription.pending.sent(), tap.so_far());
    let was_told = events.iter().any(|event| {
        let Event::Received(message) = event else { return false };
        [&message.json()["id"], &message.json()["params"]["requestId"]]
            .into_iter()
            .any(|id| Some(id) == request.id())
    });
    if !was_told && ending.and_then(|ending| ending.exit).is_some_and(|exit| exit.is_success()) {
        let said = "when its stdin was closed, the server exited without ending the subscription";
        let acknowledgment = subscription.acknowledgment.evidence("");
        let evidence = [request.evidence(), acknowledgment, Evidence::observed(said)];
        // The client has left of its own accord, so little is lost.
        let draft = FindingDraft::new(LISTEN, said).evidence(evidence).at_most(Severity::Note);
        prober.recorder.fail(&ENDS_GRACEFULLY, draft);
    }
}
