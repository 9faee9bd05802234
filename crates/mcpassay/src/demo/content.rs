//! The resources and the prompt, with completion of their arguments.

use std::collections::BTreeSet;

use mcpassay_model::text;
use rmcp::ErrorData;
use rmcp::model::{
    ArgumentInfo, CacheScope, CompletionInfo, GetPromptResult, JsonObject, Prompt, PromptArgument,
    PromptMessage, ReadResourceResult, Reference, Resource, ResourceContents, ResourceTemplate,
    Role,
};
use serde_json::json;

use super::arguments::{Arguments, Kind, Parameter};
use super::shop::Shop;

/// How long a client may keep what never changes while the server runs.
pub const FIXED_TTL_MS: u64 = 5 * 60 * 1000;

const POLICY_URI: &str = "orders://refund-policy";
const POLICY: &str =
    "# Refund policy\n\nA paid order can be refunded once, in full. A deleted order cannot.\n";
const ORDER_TEMPLATE: &str = "orders://order/{id}";
const REVIEW_PROMPT: &str = "review_orders";
const CUSTOMER: Parameter =
    Parameter::required("customer", Kind::Customer, "The customer's name, such as ada.");

pub fn resources() -> Vec<Resource> {
    vec![
        Resource::new(POLICY_URI, "refund_policy")
            .with_title("Refund policy")
            .with_description("Which orders can be refunded, and for how much.")
            .with_mime_type("text/markdown"),
    ]
}

pub fn templates() -> Vec<ResourceTemplate> {
    vec![
        ResourceTemplate::new(ORDER_TEMPLATE, "order")
            .with_title("Order")
            .with_description("One order as it stands now, by its id, such as 412.")
            .with_mime_type("application/json"),
    ]
}

pub fn read(shop: &Shop, uri: &str) -> Result<ReadResourceResult, ErrorData> {
    let (contents, mime_type, ttl_ms, scope) = if uri == POLICY_URI {
        (POLICY.to_owned(), "text/markdown", FIXED_TTL_MS, CacheScope::Public)
    } else {
        let order = uri
            .strip_prefix(ORDER_TEMPLATE.trim_end_matches("{id}"))
            .and_then(|id| shop.order(id.parse().ok()?).ok())
            // rmcp turns this code into the one that the client's revision uses.
            .ok_or_else(|| {
                ErrorData::resource_not_found("Resource not found", Some(json!({"uri": uri})))
            })?;
        (json!(order).to_string(), "application/json", 0, CacheScope::Private)
    };
    let contents = ResourceContents::text(contents, uri).with_mime_type(mime_type);
    Ok(ReadResourceResult::new(vec![contents]).with_ttl_ms(ttl_ms).with_cache_scope(scope))
}

pub fn prompts() -> Vec<Prompt> {
    let customer = PromptArgument::new(CUSTOMER.name)
        .with_description(CUSTOMER.description)
        .with_required(true);
    let description = "Summarize what one customer has bought and what can still be refunded.";
    vec![
        Prompt::new(REVIEW_PROMPT, Some(description), Some(vec![customer]))
            .with_title("Review a customer's orders"),
    ]
}

pub fn prompt(name: &str, arguments: JsonObject) -> Result<GetPromptResult, ErrorData> {
    if name != REVIEW_PROMPT {
        return Err(unknown("prompt", name));
    }
    let arguments = Arguments::check(&[CUSTOMER], arguments)
        .map_err(|problem| ErrorData::invalid_params(problem, None))?;
    // Quoted as JSON, so that a name cannot pass for part of the request.
    let customer = json!(arguments.text(CUSTOMER.name));
    let request = format!(
        "List the orders of the customer named {customer}, and say which can still be refunded."
    );
    Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, request)]))
}

pub fn complete(
    shop: &Shop,
    reference: &Reference,
    argument: &ArgumentInfo,
) -> Result<CompletionInfo, ErrorData> {
    let (name, candidates): (_, BTreeSet<String>) =
        match (reference.as_prompt_name(), reference.as_resource_uri()) {
            (Some(REVIEW_PROMPT), _) => {
                (CUSTOMER.name, shop.orders().map(|order| order.customer.clone()).collect())
            }
            (_, Some(ORDER_TEMPLATE)) => {
                ("id", shop.orders().map(|order| order.id.to_string()).collect())
            }
            (Some(name), _) => return Err(unknown("prompt", name)),
            (_, uri) => return Err(unknown("resource template", uri.unwrap_or_default())),
        };
    if argument.name != name {
        return Err(unknown("argument", &argument.name));
    }
    let typed = argument.value.to_lowercase();
    let mut values: Vec<_> =
        candidates.into_iter().filter(|candidate| candidate.starts_with(&typed)).collect();
    let total = values.len();
    values.truncate(CompletionInfo::MAX_VALUES);
    let has_more = total > values.len();
    CompletionInfo::with_pagination(values, total.try_into().ok(), has_more)
        .map_err(|problem| ErrorData::internal_error(problem, None))
}

pub fn unknown(what: &str, name: &str) -> ErrorData {
    ErrorData::invalid_params(format!("Unknown {what} {}", text::quote(name)), None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn completion_stops_at_a_hundred_values_and_says_so() {
        let mut shop = Shop::seeded();
        for _ in 0..200 {
            shop.create("ada", "pen").unwrap();
        }
        let ids = |typed| {
            complete(
                &shop,
                &Reference::for_resource(ORDER_TEMPLATE),
                &ArgumentInfo::new("id", typed),
            )
        };
        let all = ids("").unwrap();
        assert_eq!((all.values.len(), all.total, all.has_more), (100, Some(204), Some(true)));
        assert_eq!(ids("412").unwrap().values, ["412"]);
    }
}
