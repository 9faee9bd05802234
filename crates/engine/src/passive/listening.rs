//! Change notifications, and the subscriptions that entitle a server to send them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use mcpassay_wire::{Event, Received, Sent, json, meta};

use super::node::Node;
use super::{Scope, Seen, Watcher};
use crate::prelude::*;

pub const LISTEN: &str = "subscriptions/listen";
pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
pub const UPDATED: &str = "notifications/resources/updated";
/// How long an update may still be on its way after we unsubscribed.
const IN_FLIGHT: Duration = Duration::from_secs(2);

rules! {
    gate: CONFORMANCE;
    ACK_FIRST: "listen-ack-first", Error, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/subscriptions#acknowledgment",
        expects: "A subscription begins with `notifications/subscriptions/acknowledged`.",
        why: "Clients wait for it before they rely on the subscription, and drop whatever comes earlier.",
        repair: "Send the acknowledgment as soon as `subscriptions/listen` arrives, and only then register the listener.",
    }
    ACK_SUBSET: "listen-ack-subset", Error, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/subscriptions#acknowledgment",
        expects: "An acknowledgment lists, under `notifications`, only what the client asked for.",
        why: "The client reads it to learn which of its wishes were granted, and cannot trust one that says more.",
        repair: "Start from the request's filter, and take out what the server will not send.",
    }
    HAS_ID: "listen-id-on-notifications", Error, MODERN, ANY => {
        source: "2026-07-28/basic/index#meta",
        expects: "Each notification of a subscription names the listen request's id, with the same value and type.",
        why: "Several subscriptions can share a connection, and a client drops a notification that it cannot place.",
        repair: "Copy the request's id into `params._meta[\"io.modelcontextprotocol/subscriptionId\"]`, in the acknowledgment too.",
    }
    ONLY_REQUESTED: "listen-only-requested", Error, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/subscriptions#opening-a-stream",
        expects: "A change notification goes only to a subscription whose filter asked for it.",
        why: "Clients opt in to each kind. Anything else costs them needless reloads, and may reveal what they should not see.",
        repair: "Keep each listen request's filter, and test every notification against it. With no subscription, send none.",
    }
    NO_PROGRESS: "listen-no-request-scoped", Error, MODERN, ANY => {
        source: "2026-07-28/basic/transports/streamable-http#receiving-messages",
        expects: "Progress travels with its own request, never on a subscription.",
        why: "The client looks for it beside the request, and the subscription may belong to someone else.",
        repair: "Write progress to the response stream of the request that supplied the token, with no subscription id.",
    }
    ENDS_GRACEFULLY: "listen-graceful-result", Warning, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/subscriptions#graceful-closure",
        covers: ["listen-graceful-result", "listen-teardown-cancelled"],
        expects: "A server that ends a subscription says so, with the listen request's result or, on stdio, a cancellation.",
        why: "Without either, the client takes the end for a broken connection and reconnects.",
        repair: "Before closing the stream or exiting, answer each open listen request with a `complete` result.",
    }
    RESULT_HAS_ID: "listen-result-has-id", Error, MODERN, ANY => {
        source: "2026-07-28/schema#subscriptionslistenresult",
        expects: "The result that ends a subscription repeats the request's id as its subscription id.",
        why: "The member is required, so a validating client takes the orderly end for a failure.",
        repair: "Copy the request's id into `result._meta[\"io.modelcontextprotocol/subscriptionId\"]`.",
    }
    CANCELS_ONLY_LISTEN: "cancel-server-only-listen", Error, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/cancellation#behavior-requirements",
        expects: "The server's `notifications/cancelled` names a `subscriptions/listen` request and nothing else.",
        why: "The server has no requests of its own in this revision, and a client goes on waiting for any other request.",
        repair: "To give up on a request, answer it with an error.",
    }
    ONLY_SUBSCRIBED: "resources-updated-only-subscribed", Warning, LEGACY, ANY => {
        source: "2025-11-25/schema#resourceupdatednotification",
        expects: "`notifications/resources/updated` is sent only for what this client has subscribed to.",
        why: "Unwanted updates make the host read resources again, and may reveal another user's activity.",
        repair: "Keep the subscribed URIs for each session, and notify only the sessions that hold the URI.",
    }
}

struct Subscription {
    request: Arc<Sent>,
    has_begun: bool,
    has_ended: bool,
}

/// It grows only with what we send.
#[derive(Default)]
pub struct Listening {
    subscriptions: Vec<Subscription>,
    /// The URIs of `resources/subscribe`, each with the time at which we unsubscribed.
    resources: HashMap<String, Option<Duration>>,
}

impl Watcher for Listening {
    fn event(&mut self, scope: &Scope, event: &Event) {
        match event {
            Event::Sent(sent) => self.note(sent),
            Event::StreamEnded(response) if response.is_event_stream() => {
                let is_cut = |each: &Subscription| {
                    Arc::ptr_eq(&each.request, &response.request)
                        && each.has_begun
                        && !each.has_ended
                };
                if self.subscriptions.iter().any(is_cut) {
                    let said = "the server closed the stream without answering the request";
                    let evidence = [response.request.evidence(), Evidence::observed(said)];
                    scope
                        .recorder
                        .fail(&ENDS_GRACEFULLY, FindingDraft::new(LISTEN, said).evidence(evidence));
                }
            }
            Event::Closed if scope.recorder.revision.is_some() => {
                scope.recorder.pass(&CANCELS_ONLY_LISTEN);
                if !self.resources.is_empty() {
                    scope.recorder.pass(&ONLY_SUBSCRIBED);
                }
            }
            _ => {}
        }
    }

    fn message(&mut self, seen: &Seen) {
        let (message, recorder) = (seen.message, seen.recorder);
        match message.method() {
            Some(UPDATED) if seen.revision.has(LEGACY) => self.legacy_update(seen),
            _ if seen.revision.has(LEGACY) => {}
            None => self.response(seen),
            Some("notifications/cancelled") => {
                let id = &message.json()["params"]["requestId"];
                match self.find(id) {
                    Some(subscription) => subscription.end(recorder),
                    None => {
                        let id = text::show(id);
                        let said = format!("a cancellation names {id}, which is no subscription");
                        let draft = FindingDraft::server(said).at(message, "/params/requestId");
                        recorder.fail(&CANCELS_ONLY_LISTEN, draft);
                    }
                }
            }
            Some("notifications/progress") if is_on_subscription(message) => {
                let draft = FindingDraft::new(LISTEN, "progress was sent on a subscription");
                recorder.fail(&NO_PROGRESS, draft.at(message, "/method"));
            }
            Some(method) if method == ACKNOWLEDGED || filter_key(method).is_some() => {
                if let Some(subscription) = self.addressee(seen, method) {
                    subscription.notified(seen, method);
                }
            }
            Some(_) => {}
        }
    }
}

impl Listening {
    fn note(&mut self, sent: &Arc<Sent>) {
        let uri = sent.params()["uri"].as_str();
        match (sent.method(), uri) {
            (LISTEN, _) if sent.id().is_some() => self.subscriptions.push(Subscription {
                request: sent.clone(),
                has_begun: false,
                has_ended: false,
            }),
            ("resources/subscribe", Some(uri)) => _ = self.resources.insert(uri.to_owned(), None),
            ("resources/unsubscribe", Some(uri)) => {
                self.resources.entry(uri.to_owned()).and_modify(|left| *left = Some(sent.at));
            }
            _ => {}
        }
    }

    fn find(&mut self, id: &Value) -> Option<&mut Subscription> {
        self.subscriptions.iter_mut().rfind(|each| each.request.id() == Some(id))
    }

    /// The subscription that a notification is meant for, however badly it says so.
    fn addressee(&mut self, seen: &Seen, method: &str) -> Option<&mut Subscription> {
        let message = seen.message;
        let named = message.json()["params"]["_meta"].get(meta::SUBSCRIPTION_ID);
        let found = match message.channel.response() {
            Some(response) => {
                self.subscriptions.iter().position(|it| Arc::ptr_eq(&it.request, &response.request))
            }
            None => {
                let by_id = self.subscriptions.iter().rposition(|it| it.request.id() == named);
                by_id.or(self.subscriptions.len().checked_sub(1))
            }
        };
        let Some(subscription) = found.and_then(|index| self.subscriptions.get_mut(index)) else {
            let draft = FindingDraft::server(format!("{method} was sent outside any subscription"));
            seen.recorder.fail(&ONLY_REQUESTED, draft.at(message, "/method"));
            return None;
        };
        let params = seen.root(&HAS_ID).optional("params");
        let is_named = names(seen, &params, &HAS_ID, &subscription.request);
        (is_named || method == ACKNOWLEDGED).then_some(subscription)
    }

    fn response(&mut self, seen: &Seen) {
        let (message, recorder) = (seen.message, seen.recorder);
        let Some(subscription) = self.find(&message.json()["id"]) else { return };
        if seen.request().is_some_and(|request| request.method() != LISTEN) {
            return;
        }
        let result = seen.root(&RESULT_HAS_ID).optional("result");
        if result.value().is_some() && !subscription.has_begun {
            let draft =
                FindingDraft::new(LISTEN, "the request was answered with no acknowledgment");
            recorder.fail(&ACK_FIRST, draft.at(message, "/result"));
        } else if result.value().is_some() {
            names(seen, &result, &RESULT_HAS_ID, &subscription.request);
        }
        subscription.end(recorder);
    }

    fn legacy_update(&self, seen: &Seen) {
        let message = seen.message;
        let Some(uri) = message.json()["params"]["uri"].as_str() else { return };
        let is_wanted = self.resources.iter().any(|(subscribed, left)| {
            covers(subscribed, uri) && left.is_none_or(|left| message.at < left + IN_FLIGHT)
        });
        seen.recorder.check(&ONLY_SUBSCRIBED, is_wanted, || {
            let uri = text::quote(uri);
            FindingDraft::server(format!(
                "an update came for {uri}, to which we are not subscribed"
            ))
            .at(message, "/params/uri")
        });
    }
}

impl Subscription {
    fn end(&mut self, recorder: &CheckRecorder) {
        self.has_ended = true;
        if self.has_begun {
            recorder.pass(&ENDS_GRACEFULLY);
        }
    }

    fn notified(&mut self, seen: &Seen, method: &str) {
        let (message, recorder) = (seen.message, seen.recorder);
        let draft = |said: String, pointer: &str| {
            FindingDraft::new(LISTEN, said).evidence([self.request.evidence()]).at(message, pointer)
        };
        let (asked, params) = (&self.request.params()["notifications"], &message.json()["params"]);
        if !self.has_begun {
            recorder.check(&ACK_FIRST, method == ACKNOWLEDGED, || {
                draft(format!("{method} came before the acknowledgment"), "/method")
            });
        }
        match filter_key(method) {
            None => {
                acknowledgment(&seen.root(&ACK_SUBSET).about(LISTEN), asked);
                [&ONLY_REQUESTED, &NO_PROGRESS].into_iter().for_each(|rule| recorder.pass(rule));
            }
            Some(key) => {
                let uris = asked[key].as_array().map_or(&[][..], Vec::as_slice);
                let uri = params["uri"].as_str().unwrap_or_default();
                let is_named = uris.iter().filter_map(Value::as_str).any(|it| covers(it, uri));
                recorder.check(&ONLY_REQUESTED, asked[key] == true || is_named, || {
                    // Only the server knows what is a part of which resource.
                    draft(format!("the filter did not ask for this {method}"), "/method")
                        .at_most_if(!uris.is_empty(), Severity::Warning)
                });
            }
        }
        self.has_begun = true;
    }
}

fn acknowledgment(message: &Node, asked: &Value) {
    let unasked = |_: &Value| "is acknowledged, but was not asked for".to_owned();
    for (key, granted) in message.required("params").required("notifications").members() {
        if granted.value().is_some_and(Value::is_array) {
            let wanted = asked[key].as_array().map_or(&[][..], Vec::as_slice);
            for item in granted.items() {
                item.check(item.value().is_some_and(|item| wanted.contains(item)), unasked);
            }
        } else {
            granted.check(granted.value() != Some(&json!(true)) || asked[key] == true, unasked);
        }
    }
}

/// Checks that the `_meta` of `holder` has the id of this listen request.
fn names(seen: &Seen, holder: &Node, rule: &'static Rule, request: &Sent) -> bool {
    let named = holder.optional("_meta").optional(meta::SUBSCRIPTION_ID).value();
    seen.recorder.check(rule, named == request.id(), || {
        let (what, member) =
            seen.message.method().map_or(("the result", "result"), |method| (method, "params"));
        let theirs = named.map_or_else(
            || "no subscription id".to_owned(),
            |id| format!("the subscription id {}", text::show(id)),
        );
        let ours = request.id().map(text::show).unwrap_or_default();
        FindingDraft::new(LISTEN, format!("{what} has {theirs}, but the request's id is {ours}"))
            .at(seen.message, json::pointer(&format!("/{member}/_meta"), meta::SUBSCRIPTION_ID))
    })
}

/// The member of a listen request's filter that asks for this notification.
fn filter_key(method: &str) -> Option<&'static str> {
    match method {
        "notifications/tools/list_changed" => Some("toolsListChanged"),
        "notifications/prompts/list_changed" => Some("promptsListChanged"),
        "notifications/resources/list_changed" => Some("resourcesListChanged"),
        UPDATED => Some("resourceSubscriptions"),
        _ => None,
    }
}

pub fn is_on_subscription(message: &Received) -> bool {
    message.json()["params"]["_meta"].get(meta::SUBSCRIPTION_ID).is_some()
        || message.channel.response().is_some_and(|response| response.request.method() == LISTEN)
}

/// An update may name a part of the resource that was subscribed to.
pub fn covers(subscribed: &str, updated: &str) -> bool {
    updated.starts_with(subscribed.trim_end_matches('/'))
}
