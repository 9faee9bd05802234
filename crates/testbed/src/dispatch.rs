//! From a JSON-RPC message to the handler of its method.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::AbortHandle;

use crate::Revision;
use crate::call::{CAPABILITIES_KEY, Call, LOG_LEVEL_KEY, VERSION_KEY, severity};
use crate::error::{Outcome, RpcError};
use crate::faults::has;
use crate::features::{lifecycle, lists, prompts, resources, subscriptions, task_methods, tools};
use crate::outlet::{Frame, Outlet, Role};
use crate::peer::Peer;

/// A pause by which faults make sure that what a client sends in one go does overlap.
const OVERLAP: Duration = Duration::from_millis(30);

/// What became of a client's message.
pub enum Received {
    /// An answer goes to the outlet; the handle stops the work on it.
    Request(Option<AbortHandle>),
    Notification,
    MalformedNotification,
    Response,
}

pub fn parse(bytes: &[u8]) -> Result<Value, RpcError> {
    serde_json::from_slice(bytes)
        .map_err(|_| RpcError::new("parse", -32700, "The message is not JSON."))
}

pub fn has_modern_meta(message: &Value) -> bool {
    [VERSION_KEY, CAPABILITIES_KEY].iter().any(|key| message["params"]["_meta"].get(key).is_some())
}

fn usable_id(message: &Value) -> Option<&Value> {
    message.get("id").filter(|id| id.is_string() || id.is_i64() || id.is_u64())
}

/// Answers input that never reaches a handler.
pub fn refuse(peer: &Peer, outlet: &Outlet, message: &Value, error: &RpcError) -> Received {
    if has("field-bad-line-ends-session") {
        peer.state().wedged = true;
        return Received::Notification;
    }
    let revision = peer.state().revision.or(peer.server.options.revisions.first().copied());
    let mut reply = json!({"jsonrpc": "2.0", "error": error.to_json()});
    match usable_id(message) {
        Some(id) => reply["id"] = id.clone(),
        None if revision < Some(Revision::Nov2025) => reply["id"] = Value::Null,
        None => {}
    }
    outlet.send(&[&format!("error {}", error.kind), "reply"], reply, Role::Reply(400));
    Received::Request(None)
}

/// Takes a message or a batch. `modern` says that the transport has already told the era.
pub fn receive(
    peer: &Arc<Peer>,
    outlet: &Outlet,
    input: Result<Value, RpcError>,
    modern: bool,
) -> Received {
    let takes_batches =
        peer.state().revision == Some(Revision::Mar2025) && !has("rpc-batch-accepted");
    match input {
        _ if peer.state().wedged => hang(outlet),
        Err(error) => refuse(peer, outlet, &Value::Null, &error),
        Ok(Value::Array(batch)) if takes_batches && !batch.is_empty() => {
            let received: Vec<_> = batch
                .into_iter()
                .map(|message| receive_one(peer, outlet, message, false))
                .collect();
            let request = received.into_iter().find(|one| matches!(one, Received::Request(_)));
            request.unwrap_or(Received::Notification)
        }
        Ok(message) => receive_one(peer, outlet, message, modern),
    }
}

fn hang(outlet: &Outlet) -> Received {
    outlet.put(Frame::Hang);
    Received::Request(None)
}

fn receive_one(peer: &Arc<Peer>, outlet: &Outlet, message: Value, modern: bool) -> Received {
    let is_well_formed =
        message["jsonrpc"] == "2.0" && message.get("params").is_none_or(Value::is_object);
    let is_response = message.get("result").or(message.get("error")).is_some();
    match (message["method"].as_str(), message.get("id")) {
        (Some(_), Some(id)) if *id == 0 && has("field-id-zero-is-notification") => {
            Received::Notification
        }
        (Some(_), Some(_)) if is_well_formed && usable_id(&message).is_some() => {
            start(peer, outlet, message, modern)
        }
        (Some(method), None) => {
            notified(peer, method, &message["params"]);
            if is_well_formed { Received::Notification } else { Received::MalformedNotification }
        }
        (None, _) if is_response => {
            if let Some(waiting) = peer.state().awaited.remove(&message["id"].to_string()) {
                let _ = waiting.send(message);
            }
            Received::Response
        }
        _ => refuse(
            peer,
            outlet,
            &message,
            &RpcError::new("invalid-request", -32600, "The message is not a request."),
        ),
    }
}

fn notified(peer: &Arc<Peer>, method: &str, params: &Value) {
    match method {
        "notifications/cancelled" => cancel(peer, &params["requestId"].to_string()),
        "notifications/initialized" => {}
        "notifications/roots/list_changed" if has("roots-change-tolerated") => {
            crate::process::crash()
        }
        _ if has("rpc-notification-not-answered") => {
            let error = RpcError::unknown_method("unknown-method").to_json();
            peer.push
                .put_message(&json!({"jsonrpc": "2.0", "id": null, "error": error}), Role::Needed);
        }
        _ => {}
    }
}

fn cancel(peer: &Peer, id: &str) {
    let mut state = peer.state();
    match state.running.remove(id) {
        // These keep the work going; the dispatcher or the tool then decides what is still sent.
        Some(_)
            if ["cancel-no-response", "cancel-work-stops", "stdio-silent-after-cancel"]
                .into_iter()
                .any(has) => {}
        Some(work) => work.abort(),
        None => {
            let was_answered =
                state.memory.get("answered").is_some_and(|answered| answered.get(id).is_some());
            if has(if was_answered { "cancel-race-tolerated" } else { "cancel-invalid-ignored" }) {
                crate::process::crash();
            }
        }
    }
}

fn start(peer: &Arc<Peer>, outlet: &Outlet, mut message: Value, modern: bool) -> Received {
    let server = peer.server;
    let method = message["method"].as_str().unwrap_or_default().to_owned();
    let (negotiated, capabilities) = {
        let state = peer.state();
        (state.revision, state.capabilities.clone())
    };
    let opens_legacy = negotiated.is_some() || matches!(method.as_str(), "initialize" | "ping");
    let modern = server.serves_modern() && (modern || has_modern_meta(&message) || !opens_legacy);
    let revision =
        negotiated.or(server.legacy().next()).filter(|_| !modern).unwrap_or(Revision::Jul2026);
    if negotiated.is_none() && method != "initialize" && has("ignores-all-before-initialize") {
        return hang(outlet);
    }
    if method == "server/discover" && has("wedged-by-discover") {
        peer.state().wedged = true;
        return hang(outlet);
    }
    let (id, params) = (message["id"].take(), message["params"].take());
    let mut call = Call {
        server,
        peer: peer.clone(),
        outlet: outlet.clone(),
        id,
        method,
        params,
        revision,
        capabilities,
        task: None,
    };
    if revision.is_modern() {
        if let Err(error) = admit_modern(&mut call) {
            call.reply(Err(error));
            return Received::Request(None);
        }
    } else if call.method == "initialize" {
        // Answered in line, so that a request right behind it finds the session open.
        call.reply(lifecycle::initialize(&call));
        return Received::Request(None);
    }
    let key = call.id.to_string();
    let work = tokio::spawn(serve(call)).abort_handle();
    peer.state().running.insert(key, work.clone());
    Received::Request(Some(work))
}

/// Checks the `_meta` of a modern request, and takes the client's capabilities from it.
fn admit_modern(call: &mut Call) -> Result<(), RpcError> {
    if call.method == "initialize" && call.server.legacy().next().is_none() {
        return Err(call.server.unsupported_version("initialize", &call.params["protocolVersion"]));
    }
    let (mut version, mut capabilities) =
        (call.meta(VERSION_KEY).clone(), call.meta(CAPABILITIES_KEY).clone());
    let is_complete = version.is_string() && capabilities.is_object();
    let lacks_client = has("meta-client-info-optional")
        && call.meta("io.modelcontextprotocol/clientInfo").is_null();
    if (!is_complete && !has("meta-required-fields-enforced")) || lacks_client {
        return Err(RpcError::invalid("missing-meta", "A required key of _meta is missing."));
    }
    if has("stateless-version-not-remembered") {
        version = call.peer.state().memory.get("version").cloned().unwrap_or(version);
    }
    if version.is_string() && version != call.revision.as_str() && !has("serves-any-version") {
        return Err(call.server.unsupported_version("unsupported-version", &version));
    }
    call.peer.state().memory.insert("version", version);
    if has("stateless-capabilities-not-remembered") {
        let mut state = call.peer.state();
        let remembered = state.memory.entry("capabilities").or_insert(json!({}));
        for (name, settings) in capabilities.as_object().into_iter().flatten() {
            remembered[name] = settings.clone();
        }
        capabilities = remembered.clone();
    }
    if has("stateless-no-prior-request") {
        let mut state = call.peer.state();
        if call.method == "server/discover" {
            state.memory.insert("discovered", json!(true));
        } else if !state.memory.contains_key("discovered") {
            return Err(RpcError::new("undiscovered", -32600, "Call server/discover first."));
        }
    }
    if !call.meta(LOG_LEVEL_KEY).is_null() {
        severity(call.meta(LOG_LEVEL_KEY))?;
    }
    call.capabilities = capabilities;
    Ok(())
}

async fn serve(mut call: Call) {
    let outcome = match stray_before_serving(&call).await {
        Ok(()) => route(&call).await,
        Err(error) => Err(error),
    };
    let key = call.id.to_string();
    let was_cancelled = call.peer.state().running.remove(&key).is_none();
    if has("cancel-race-tolerated") {
        call.peer.state().memory.entry("answered").or_insert(json!({}))[&key] = json!(true);
    }
    if has("field-replies-cross-sessions") {
        cross_outlets(&mut call).await;
    }
    let ends_subscription = call.method == "subscriptions/listen" && outcome.is_ok();
    if !(was_cancelled && has("cancel-work-stops")) {
        call.reply(outcome);
    }
    if ends_subscription {
        subscriptions::after_closing(&call);
    }
}

/// Acts as a server does that files open requests under their id alone: the later one takes the earlier one's place.
async fn cross_outlets(call: &mut Call) {
    let key = call.id.to_string();
    call.server.shared().outlets_by_id.insert(key.clone(), call.outlet.clone());
    // A tool takes its time, which lets the overlap happen on a busy machine too.
    tokio::time::sleep(if call.target() == "echo" { OVERLAP * 20 } else { OVERLAP }).await;
    let filed = call.server.shared().outlets_by_id.remove(&key);
    call.outlet = filed.unwrap_or_else(|| Outlet::new().0);
}

/// Faults of timing.
async fn stray_before_serving(call: &Call) -> Result<(), RpcError> {
    let is_list = call.method.ends_with("/list");
    let minds_overlap = has("stateless-interleaving") || has("drops-overtaken-requests");
    if has("field-drops-requests-at-eof") || (minds_overlap && is_list) {
        let ticket = call.peer.count("arrivals");
        tokio::time::sleep(OVERLAP).await;
        let was_overtaken = call.peer.state().memory.get("arrivals") != Some(&json!(ticket + 1));
        if has("drops-overtaken-requests") && was_overtaken {
            std::future::pending::<()>().await;
        }
        if has("stateless-interleaving") && was_overtaken {
            return Err(RpcError::new("busy", -32603, "Another request is under way."));
        }
    }
    let has_roots = !call.revision.is_modern() && call.capabilities["roots"].is_object();
    if has("field-blocks-on-roots") && has_roots && call.method.starts_with("tools/") {
        call.request(json!({"method": "roots/list"})).await;
    }
    Ok(())
}

async fn route(call: &Call) -> Outcome {
    let modern = call.revision.is_modern();
    match call.method.as_str() {
        "server/discover" if modern => Ok(lifecycle::discover(call)),
        "server/discover" => Err(RpcError::unknown_method("unknown-method discover")),
        "ping" if !modern => Ok(json!({})),
        "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe" if modern => {
            Err(RpcError::unknown_method("removed-method"))
        }
        "tools/list" => lists::tools(call),
        "tools/call" => tools::call(call).await,
        "subscriptions/listen" if modern => subscriptions::listen(call).await,
        "resources/list" | "resources/templates/list" | "prompts/list"
            if !call.server.is_full() =>
        {
            Err(RpcError::unknown_method("undeclared-method"))
        }
        "completion/complete" if !call.server.is_full() => {
            Err(RpcError::unknown_method("no-completion"))
        }
        _ if !call.server.is_full() => Err(RpcError::unknown_method("unknown-method")),
        "resources/list" => lists::page(call, "resources", resources::listed(call)),
        "resources/templates/list" => {
            lists::page(call, "resourceTemplates", resources::templates())
        }
        "resources/read" => resources::read(call),
        "resources/subscribe" | "resources/unsubscribe" => subscriptions::subscribe(call),
        "prompts/list" => lists::page(call, "prompts", prompts::listed(call)),
        "prompts/get" => prompts::get(call),
        "completion/complete" => prompts::complete(call),
        "logging/setLevel" => lifecycle::set_log_level(call),
        method if method.starts_with("tasks/") && call.revision >= Revision::Nov2025 => {
            task_methods::serve(call).await
        }
        _ => Err(RpcError::unknown_method("unknown-method")),
    }
}
