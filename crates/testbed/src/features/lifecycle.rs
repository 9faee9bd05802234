//! The handshake, discovery, and the settings of a session.

use std::sync::Arc;

use serde_json::{Value, json};

use super::task::EXTENSION;
use crate::call::{Call, severity};
use crate::error::{Outcome, RpcError};
use crate::faults::{edited, has};
use crate::{Revision, Transport};

const INSTRUCTIONS: &str =
    "Looks up and reports on the orders of a small shop. Use get_order to read one order.";

pub fn initialize(call: &Call) -> Outcome {
    let (Some(requested), true) =
        (call.params["protocolVersion"].as_str(), call.params["capabilities"].is_object())
    else {
        return Err(RpcError::invalid(
            "bad-initialize",
            "initialize needs protocolVersion and capabilities.",
        ));
    };
    let served: Vec<_> = call.server.legacy().collect();
    let known = served.iter().find(|revision| revision.as_str() == requested);
    let chosen = match known {
        Some(known) if has("life-version-echoed") => served.iter().find(|other| *other != known),
        Some(known) => Some(known),
        None if has("life-version-counteroffer-latest") => served.last(),
        None => served.first(),
    };
    let revision = chosen.copied().unwrap_or(call.revision);
    {
        let mut state = call.peer.state();
        state.capabilities = call.params["capabilities"].clone();
        if state.revision.replace(revision).is_none() {
            let sessions = &mut call.server.shared().sessions;
            sessions.retain(|session| session.strong_count() > 0);
            sessions.push(Arc::downgrade(&call.peer));
        }
    }
    Ok(json!({
        "protocolVersion": if has("life-version-counteroffer") { requested } else { revision.as_str() },
        "capabilities": capabilities(call, revision),
        "serverInfo": call.server.info(),
        "instructions": INSTRUCTIONS,
    }))
}

pub fn discover(call: &Call) -> Value {
    json!({
        "supportedVersions": call.server.versions(),
        "capabilities": capabilities(call, call.revision),
        "instructions": INSTRUCTIONS,
    })
}

/// Tasks are listed only where the server can tell whose they are.
pub fn lists_tasks(call: &Call) -> bool {
    let options = &call.server.options;
    options.transport == Transport::Stdio
        || options.bearer.is_some()
        || has("task-list-needs-identity")
}

fn capabilities(call: &Call, revision: Revision) -> Value {
    if !call.server.is_full() {
        return edited("capabilities", json!({"tools": {}}));
    }
    let mut capabilities = json!({
        "tools": {"listChanged": true},
        "resources": {"listChanged": true, "subscribe": true},
        "prompts": {"listChanged": true},
        "logging": {},
    });
    if revision >= Revision::Mar2025 {
        capabilities["completions"] = json!({});
    }
    if revision.is_modern() {
        capabilities["extensions"] = json!({EXTENSION: {}});
    } else if revision == Revision::Nov2025 {
        capabilities["tasks"] = json!({"cancel": {}, "requests": {"tools": {"call": {}}}});
        if lists_tasks(call) {
            capabilities["tasks"]["list"] = json!({});
        }
    }
    edited("capabilities", capabilities)
}

pub fn set_log_level(call: &Call) -> Outcome {
    call.peer.state().log_floor = Some(severity(&call.params["level"])?);
    Ok(json!({}))
}
