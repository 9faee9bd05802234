//! Change notifications: pushed to legacy sessions, and sent on modern listen requests.

use std::sync::{Arc, Weak};

use serde_json::{Value, json};

use super::resources::COUNTER_URI;
use super::task;
use crate::Transport;
use crate::call::{Call, SUBSCRIPTION_KEY};
use crate::error::{Outcome, RpcError};
use crate::faults::has;
use crate::server::Server;

pub const LISTS: [(&str, &str); 3] = [
    ("toolsListChanged", "notifications/tools/list_changed"),
    ("promptsListChanged", "notifications/prompts/list_changed"),
    ("resourcesListChanged", "notifications/resources/list_changed"),
];

/// Serves both `resources/subscribe` and `resources/unsubscribe`.
pub fn subscribe(call: &Call) -> Outcome {
    let uri = call.params["uri"]
        .as_str()
        .ok_or_else(|| RpcError::invalid("subscribe-uri", "A uri is required."))?;
    let subscribed = &mut call.peer.state().subscribed;
    if call.method == "resources/subscribe" {
        subscribed.insert(uri.to_owned());
    } else {
        subscribed.remove(uri);
    }
    Ok(json!({}))
}

/// Stays open until it is cancelled or the connection ends.
pub async fn listen(call: &Call) -> Outcome {
    let asked = &call.params["notifications"];
    if !asked.is_object() {
        return Err(RpcError::invalid("listen-filter", "notifications must be an object."));
    }
    let mut honoured = json!({});
    if call.server.is_full() {
        if !asked["taskIds"].is_null() && !has("xtask-listen-needs-capability") {
            task::require_extension(call, "listen-needs-tasks")?;
        }
        for (filter, _) in LISTS.iter().filter(|(filter, _)| asked[filter] == true) {
            honoured[filter] = json!(true);
        }
        for filter in
            ["resourceSubscriptions", "taskIds"].iter().filter(|filter| asked[filter].is_array())
        {
            honoured[filter] = asked[filter].clone();
        }
    }
    // The list holds it weakly, so cancelling this future unsubscribes.
    let listener = Arc::new(call.clone());
    {
        let listeners = &mut call.server.shared().listeners;
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(Arc::downgrade(&listener));
    }
    tell(call, "notifications/subscriptions/acknowledged", json!({"notifications": honoured}));
    task::tell_current(call);
    if !has("ends-subscriptions") {
        call.peer.closed().await;
    }
    Ok(json!({"_meta": {SUBSCRIPTION_KEY: call.id}}))
}

/// One page of the specification asks for a closing result and another for this, so both are sent.
pub fn after_closing(call: &Call) {
    if call.server.options.transport == Transport::Stdio {
        tell(
            call,
            "notifications/cancelled",
            json!({"requestId": call.id, "reason": "The subscription has ended."}),
        );
    }
}

pub fn tell(listener: &Call, method: &str, mut params: Value) {
    params["_meta"][SUBSCRIPTION_KEY] = listener.id.clone();
    listener.outlet.notify(method, params);
}

pub fn listeners(server: &Server) -> Vec<Arc<Call>> {
    server.shared().listeners.iter().filter_map(Weak::upgrade).collect()
}

/// Whether a list in the listener's filter holds this entry.
pub fn names(listener: &Call, filter: &str, entry: &str) -> bool {
    listener.params["notifications"][filter]
        .as_array()
        .is_some_and(|all| all.iter().any(|named| named == entry))
}

/// Changes the counter and the lists, tells whoever asked, and returns the counter.
pub fn change(call: &Call) -> u64 {
    let (changes, sessions) = {
        let mut shared = call.server.shared();
        shared.changes += 1;
        (shared.changes, shared.sessions.clone())
    };
    for peer in sessions.iter().filter_map(Weak::upgrade) {
        for (_, method) in LISTS {
            peer.push.notify(method, json!({}));
        }
        if peer.state().subscribed.contains(COUNTER_URI) {
            peer.push.notify("notifications/resources/updated", json!({"uri": COUNTER_URI}));
        }
    }
    for listener in listeners(call.server) {
        for (_, method) in
            LISTS.iter().filter(|(filter, _)| listener.params["notifications"][filter] == true)
        {
            tell(&listener, method, json!({}));
        }
        if names(&listener, "resourceSubscriptions", COUNTER_URI) {
            tell(&listener, "notifications/resources/updated", json!({"uri": COUNTER_URI}));
        }
    }
    changes
}
