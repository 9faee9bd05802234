//! The tools that need something from the client: elicitation, sampling and roots.

use serde_json::{Value, json};

use super::tool_list::object;
use super::tools::{failure, text};
use super::{arguments, rounds};
use crate::Revision;
use crate::call::Call;
use crate::error::{Outcome, RpcError};
use crate::faults::{edited, has};
use crate::server::random_id;

/// An answer, or the outcome that ends the call without one.
type Asked = Result<Value, Outcome>;

pub async fn run(call: &Call, name: &str) -> Outcome {
    let finished = match name {
        "ask_url" => ask_url(call).await,
        "ask_model" => ask_model(call).await,
        "ask_roots" => ask_roots(call).await,
        _ => ask_user(call).await,
    };
    finished.or_else(|early| early)
}

/// Ends the call unless the client can be asked.
fn require(call: &Call, is_declared: bool, required: Value) -> Result<(), Outcome> {
    if is_declared {
        Ok(())
    } else if call.revision.is_modern() {
        Err(Err(RpcError::missing_capability("missing-capability", required)))
    } else {
        Err(Ok(failure(format!("This tool needs a client with the capability {required}."))))
    }
}

async fn ask(call: &Call, method: &str, params: Value) -> Asked {
    let request =
        edited(&format!("ask {}", call.target()), json!({"method": method, "params": params}));
    let answer = match &call.task {
        Some(task) => task.ask(request).await,
        None if call.revision.is_modern() => return rounds::answer_to(call, request),
        None => call.request(request).await,
    };
    answer.ok_or_else(|| Ok(failure("The client did not answer. Try again.")))
}

pub fn takes_forms(call: &Call) -> bool {
    let modes = call.capabilities["elicitation"].as_object();
    call.revision >= Revision::Jun2025
        && modes.is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}

async fn ask_user(call: &Call) -> Asked {
    require(
        call,
        takes_forms(call) || has("mrtr-only-declared-capabilities") || has("elicits-undeclared"),
        json!({"elicitation": {"form": {}}}),
    )?;
    let name = json!({"type": "string", "title": "Name", "description": "What you would like to be called."});
    let schema = json!({"type": "object", "properties": {"name": name}, "required": ["name"]});
    let mut params = json!({"message": "What should we call you?", "requestedSchema": schema});
    if call.revision >= Revision::Nov2025 {
        params["mode"] = json!("form");
    }
    let mut answer = ask(call, "elicitation/create", params.clone()).await?;
    if has("xtask-input-keys-unique") {
        params["message"] = json!("And what should we call your friend?");
        answer = ask(call, "elicitation/create", params).await?;
    }
    if answer["action"] != "accept" {
        if has("elicit-decline-handled") {
            crate::process::crash();
        }
        return Ok(text("No name was given."));
    }
    Ok(match arguments::check(&schema, &answer["content"], "The answer") {
        Err(problem) if !has("elicit-answer-validated") => failure(problem),
        _ => text(format!("Hello, {}.", answer["content"]["name"].as_str().unwrap_or("stranger"))),
    })
}

async fn ask_url(call: &Call) -> Asked {
    let is_declared =
        call.revision >= Revision::Nov2025 && call.capabilities["elicitation"]["url"].is_object();
    require(call, is_declared || has("elicit-mode-declared"), json!({"elicitation": {"url": {}}}))?;
    let id = random_id();
    let mut params = json!({"mode": "url", "message": "Please review the shop's terms.", "url": "https://shop.example/consent"});
    if !call.revision.is_modern() {
        params["elicitationId"] = json!(id);
    }
    if ask(call, "elicitation/create", params).await?["action"] != "accept" {
        return Ok(text("The user did not open the page."));
    }
    if !call.revision.is_modern() {
        call.outlet.notify("notifications/elicitation/complete", json!({"elicitationId": id}));
    }
    Ok(text("The user opened the page."))
}

async fn ask_model(call: &Call) -> Asked {
    let sampling = &call.capabilities["sampling"];
    require(call, sampling.is_object(), json!({"sampling": {}}))?;
    let question = json!({"role": "user", "content": {"type": "text", "text": "Write a slogan for a tea shop."}});
    let mut params = json!({"messages": [question], "maxTokens": 50});
    if call.revision >= Revision::Nov2025
        && (sampling["tools"].is_object() || has("sampling-tools-declared"))
    {
        params["tools"] = json!([{
            "name": "count_teas",
            "description": "Returns how many teas the shop sells.",
            "inputSchema": object(json!({}), &[]),
            "outputSchema": object(json!({"count": {"type": "integer"}}), &["count"]),
        }]);
        params["toolChoice"] = json!({"mode": "auto"});
        params["messages"] = json!([
            question,
            {"role": "assistant", "content": [{"type": "tool_use", "id": "use-1", "name": "count_teas", "input": {}}]},
            {"role": "user", "content": [{
                "type": "tool_result", "toolUseId": "use-1",
                "content": [{"type": "text", "text": "{\"count\":12}"}], "structuredContent": {"count": 12},
            }]},
        ]);
    }
    loop {
        let answer = ask(call, "sampling/createMessage", params.clone()).await?;
        let content = answer["content"].get(0).unwrap_or(&answer["content"]);
        if !(has("sampling-loop-bounded")
            && content["type"] == "tool_use"
            && !call.revision.is_modern())
        {
            return Ok(text(content["text"].as_str().unwrap_or("The model wrote no slogan.")));
        }
    }
}

async fn ask_roots(call: &Call) -> Asked {
    require(
        call,
        call.capabilities["roots"].is_object()
            || has("roots-capability-checked")
            || has("asks-for-undeclared-roots"),
        json!({"roots": {}}),
    )?;
    let answer = ask(call, "roots/list", json!({})).await?;
    let roots = answer["roots"].as_array().map_or(&[][..], Vec::as_slice);
    let is_gone = |root: &Value| {
        let path = root["uri"].as_str().and_then(|uri| uri.strip_prefix("file://"));
        path.is_some_and(|path| !std::path::Path::new(path).exists())
    };
    if has("roots-unavailable-tolerated") && roots.iter().any(is_gone) {
        crate::process::crash();
    }
    Ok(text(format!("The client shares {} roots.", roots.len())))
}
