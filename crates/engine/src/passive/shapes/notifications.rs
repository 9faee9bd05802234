//! The notifications that a server sends.

use mcpassay_wire::meta;

use crate::passive::node::Node;
use crate::prelude::*;

/// From the least to the most severe.
pub const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

rules! {
    gate: CONFORMANCE;
    LOG_SHAPE: "log-message-shape", Error, ALL, ANY => {
        source: "2026-07-28/server/utilities/logging#log-levels",
        expects: "A log notification has `data`, and a `level` that is one of the eight of syslog.",
        why: "Clients drop the message, and some report a protocol error each time.",
        repair: "Put the text under `data`, and map your logger's levels onto syslog's: `warn` is `warning`, and `trace` is `debug`.",
    }
}

/// The `params` of the server's requests have rules of their own.
pub fn check(method: &str, message: &Node) {
    let message = message.about(text::shorten(method, 80));
    let metadata = message.optional("params").object().optional("_meta").object();
    metadata.with(MODERN).optional(meta::SUBSCRIPTION_ID).id();
    super::meta_keys::check(&message.optional("params"));
    let params =
        |message: &Node<'_>| message.required("params").value().is_some_and(Value::is_object);
    match method {
        "notifications/message" if params(&message.under(&LOG_SHAPE)) => {
            let params = message.optional("params").under(&LOG_SHAPE);
            params.required("level").one_of(&LOG_LEVELS);
            params.required("data");
            params.optional("logger").string();
        }
        "notifications/progress" if params(&message) => {
            let params = message.optional("params");
            params.required("progressToken").id();
            params.required("progress").number();
            params.optional("total").number();
            params.with(revision::PROGRESS_MESSAGE).optional("message").string();
        }
        "notifications/resources/updated" if params(&message) => {
            drop(message.optional("params").required("uri").string())
        }
        "notifications/cancelled" if params(&message) => {
            let params = message.optional("params");
            // Only the revision whose tasks are part of the core makes the id optional.
            let is_optional = message.seen.revision.has(revision::CORE_TASKS);
            if is_optional { params.optional("requestId") } else { params.required("requestId") }
                .id();
            params.optional("reason").string();
        }
        _ => {}
    }
}
