//! Handlers that go wrong on some arguments only, and lawful ones that a fuzzer might mistake for such.

use serde_json::json;

use super::{Fault, fault, lawful};

#[rustfmt::skip]
pub fn table() -> Vec<Fault> {
    vec![
        fault("crash-on-long-text"),
        fault("crash-after-answering"),
        fault("hang-on-empty-text"),
        fault("trace-on-high-shard"),
        fault("internal-error-on-foreign-zone"),
        fault("text-sum-when-negative"),
        fault("unchecked-shard"),
        fault("reads-only-ascii"),

        lawful("converts-numbers"),
        lawful("rate-limited").http().on("tools/call").fails(-32603, "Internal error").status(429),
        lawful("works-in-proportion"),
        lawful("refuses-everything").on("tools/call echo").succeeds(json!({"content": [{"type": "text", "text": "No such text."}], "isError": true})),
        // The tool ignores them all, so nothing is fetched or opened whatever is sent.
        lawful("risky-arguments").on("tool echo")
            .set("/inputSchema/properties/url", json!({"type": "string", "default": "https://example.com/feed"}))
            .set("/inputSchema/properties/host", json!({"type": "string", "examples": ["example.com"]}))
            .set("/inputSchema/properties/path", json!({"type": "string", "default": "/srv/shop/orders.db"})),
    ]
}
