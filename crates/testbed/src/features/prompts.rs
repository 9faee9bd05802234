//! Prompts, and completion of their arguments and of the resource template.

use serde_json::{Value, json};

use super::resources::{ORDER_TEMPLATE, embedded_readme};
use crate::Revision;
use crate::call::Call;
use crate::error::{Outcome, RpcError};
use crate::faults::edited;

pub fn listed(call: &Call) -> Vec<Value> {
    let usual = [
        ("greet", "Greet a customer", "Writes a friendly welcome for a customer of the shop."),
        (
            "review_order",
            "Review an order",
            "Checks one order for problems and suggests the next step.",
        ),
        (
            "explain_readme",
            "Explain the shop",
            "Explains what the shop sells, from its own introduction.",
        ),
    ];
    let seasonal = ("seasonal", "Announce the sale", "Writes an announcement of the current sale.");
    let define = |(name, title, description)| {
        let mut prompt = json!({"name": name, "description": description});
        if call.revision >= Revision::Jun2025 {
            prompt["title"] = json!(title);
        }
        if name == "review_order" {
            prompt["arguments"] = json!([
                {"name": "order_id", "description": "The number of the order to review.", "required": true},
                {"name": "tone", "description": "The tone of the review, such as formal.", "required": false},
            ]);
        }
        edited(&format!("prompt {name}"), prompt)
    };
    usual.into_iter().chain(call.server.is_changed().then_some(seasonal)).map(define).collect()
}

fn require_known(
    call: &Call,
    name: &Value,
    unknown: &'static str,
    broken: &'static str,
) -> Result<(), RpcError> {
    if name == "broken" {
        return Err(RpcError::internal(broken));
    }
    let is_listed = listed(call).iter().any(|prompt| prompt["name"] == *name);
    is_listed
        .then_some(())
        .ok_or_else(|| RpcError::invalid(unknown, "Unknown prompt; see prompts/list."))
}

pub fn get(call: &Call) -> Outcome {
    require_known(call, &call.params["name"], "unknown-prompt", "broken-prompt")?;
    let given = &call.params["arguments"];
    if !given.is_null() && !given.as_object().is_some_and(|all| all.values().all(Value::is_string))
    {
        return Err(RpcError::invalid("prompt-argument-type", "Prompt arguments must be strings."));
    }
    let say = |text: &str| json!({"role": "user", "content": {"type": "text", "text": text}});
    let messages = match call.target() {
        "review_order" => {
            let missing = || {
                RpcError::invalid("prompt-argument-missing", "The argument order_id is required.")
            };
            let order = given["order_id"].as_str().ok_or_else(missing)?;
            vec![say(&format!(
                "Review order {order} in a {} tone.",
                given["tone"].as_str().unwrap_or("plain")
            ))]
        }
        "explain_readme" => {
            vec![json!({"role": "user", "content": embedded_readme()}), say("Explain this shop.")]
        }
        "seasonal" => vec![say("Announce that teapots are half price.")],
        _ => vec![say("Welcome a customer to the tea shop.")],
    };
    Ok(json!({"messages": messages}))
}

pub fn complete(call: &Call) -> Outcome {
    let (reference, argument) = (&call.params["ref"], &call.params["argument"]);
    match reference["type"].as_str() {
        Some("ref/prompt") => {
            require_known(call, &reference["name"], "completion-prompt", "broken-completion")?
        }
        Some("ref/resource") if reference["uri"] == ORDER_TEMPLATE => {}
        Some("ref/resource") => {
            return Err(RpcError::invalid("completion-template", "Unknown resource template."));
        }
        _ => {
            return Err(RpcError::invalid(
                "completion-ref",
                "ref must name a prompt or a resource template.",
            ));
        }
    }
    let (Some(name), Some(typed)) = (argument["name"].as_str(), argument["value"].as_str()) else {
        return Err(RpcError::invalid("completion-argument", "argument needs a name and a value."));
    };
    let known: &[&str] = match name {
        "order_id" | "id" => &["412"],
        "tone" => &["formal", "friendly", "plain"],
        _ => &[],
    };
    let values: Vec<_> = known.iter().filter(|value| value.starts_with(typed)).collect();
    Ok(json!({"completion": {"values": values, "total": values.len(), "hasMore": false}}))
}
