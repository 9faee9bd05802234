//! Multi round-trip requests: `input_required`, and the signed state that comes back.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::call::{Call, patience};
use crate::error::{Outcome, RpcError};
use crate::faults::has;

/// The key of the one question that a round asks.
const KEY: &str = "question";

/// The same in every process of this program, so that state can move between them. It guards no real secret.
pub fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    ("testbed", value).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

fn now_ms() -> u128 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis()
}

fn signature(call: &Call, claims: &str) -> String {
    let mut arguments = call.params.get("arguments").cloned().unwrap_or(json!({}));
    arguments.sort_all_objects();
    let request =
        (!has("mrtr-state-bound-to-request")).then(|| (call.target(), arguments.to_string()));
    let process = has("stateless-any-connection").then(std::process::id);
    digest((claims, request, process))
}

/// Refuses a `requestState` that is altered, stale, or from another request.
pub fn verify(call: &Call) -> Result<(), RpcError> {
    let state = &call.params["requestState"];
    if state.is_null()
        || !call.revision.is_modern()
        || has("mrtr-state-integrity")
        || has("endless-rounds")
    {
        return Ok(());
    }
    let refuse =
        |reason: &str| Err(RpcError::invalid("bad-state", format!("The requestState {reason}.")));
    let state = state.as_str().unwrap_or_default();
    let (claims, signed) = state.rsplit_once('.').unwrap_or_default();
    if signed != signature(call, claims) {
        return refuse("was not issued for this request");
    }
    let expiry = claims.split('.').next().and_then(|expiry| expiry.parse().ok()).unwrap_or(0);
    if now_ms() > expiry && !has("mrtr-state-expires") {
        return refuse("has expired");
    }
    let is_single_use = has("one-time-state") && !has("mrtr-state-single-use");
    if is_single_use && !call.server.shared().redeemed_states.insert(state.to_owned()) {
        return refuse("was already used");
    }
    Ok(())
}

/// The answer that this retry brings, or else the outcome that asks for it.
pub fn answer_to(call: &Call, request: Value) -> Result<Value, Outcome> {
    let refuse = |reason: &str| Err(Err(RpcError::invalid("bad-responses", reason)));
    let responses = &call.params["inputResponses"];
    if call.params["requestState"].is_string() {
        call.peer.state().memory.remove("open round");
        if has("mrtr-extra-responses-ignored")
            && responses.as_object().is_some_and(|all| all.len() > 1)
        {
            return refuse("inputResponses has an unexpected key.");
        }
        match responses.get(KEY) {
            Some(answer) if fits(&request, answer) || has("mrtr-responses-validated") => {
                return Ok(answer.clone());
            }
            Some(_) => {
                return refuse(
                    "An input response does not have the shape that its request calls for.",
                );
            }
            None if !responses.is_null() && !responses.is_object() => {
                return refuse("inputResponses must be an object.");
            }
            None if has("mrtr-missing-responses-reasked") => {
                return refuse("An input response is missing.");
            }
            None => {}
        }
    }
    if has("mrtr-abandon-tolerated")
        && call.peer.state().memory.insert("open round", json!(true)).is_some()
    {
        return Err(Err(RpcError::new(
            "open-round",
            -32603,
            "An earlier question is still unanswered.",
        )));
    }
    Err(Ok(input_required(call, request)))
}

fn input_required(call: &Call, request: Value) -> Value {
    let claims = format!("{}.{:08x}", now_ms() + patience().as_millis(), rand::random::<u32>());
    let state = format!("{claims}.{}", signature(call, &claims));
    json!({"resultType": "input_required", "inputRequests": {KEY: request}, "requestState": state})
}

fn fits(request: &Value, answer: &Value) -> bool {
    match request["method"].as_str() {
        Some("roots/list") => answer["roots"].is_array(),
        Some("sampling/createMessage") => {
            answer["role"].is_string() && !answer["content"].is_null()
        }
        _ => matches!(answer["action"].as_str(), Some("accept" | "decline" | "cancel")),
    }
}
