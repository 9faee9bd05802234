//! The keys of `_meta` objects, and the identifiers of extensions, which have the same form.

use mcpassay_wire::meta;

use crate::passive::node::Node;
use crate::prelude::*;

const OFFICIAL_PREFIX: &str = "io.modelcontextprotocol";
/// The names under that prefix that the specification and its official extensions define.
const OFFICIAL_NAMES: [&str; 10] = [
    "protocolVersion",
    "clientCapabilities",
    "clientInfo",
    "logLevel",
    "serverInfo",
    "subscriptionId",
    "related-task",
    "model-immediate-response",
    "tasks",
    "ui",
];
const COMMON_DOMAINS: [&str; 8] = ["com", "org", "net", "io", "dev", "ai", "co", "edu"];

rules! {
    gate: CONFORMANCE;
    PREFIX: "meta-key-prefix-syntax", Error, revision::META_KEY_RULES, ANY => {
        source: "2026-07-28/basic/index#meta",
        expects: "The prefix of a `_meta` key is labels joined by dots, each of letters, digits and inner hyphens, starting with a letter.",
        why: "A client or gateway that checks keys may drop the entry, or the whole message.",
        repair: "Write the key as `com.example/name`.",
    }
    NAME: "meta-key-name-syntax", Error, revision::META_KEY_RULES, ANY => {
        source: "2026-07-28/basic/index#meta",
        expects: "The name in a `_meta` key has a letter or digit at each end, and only those, `-`, `_` and `.` between.",
        why: "A client or gateway that checks keys may drop the entry, or the whole message.",
        repair: "Rename the key, with no spaces, no second slash and no leading underscore.",
    }
    REVERSE_DNS: "meta-key-reverse-dns", Warning, revision::REVERSE_DNS_KEYS, ANY => {
        source: "2026-07-28/basic/index#meta",
        expects: "The prefix of a `_meta` key is a domain name in reverse.",
        why: "Keys stay apart only if everyone writes their domain the same way round.",
        repair: "Write `com.example/name`, not `example.com/name`.",
    }
    RESERVED: "meta-reserved-prefix", Note, revision::META_KEY_RULES, ANY => {
        source: "2026-07-28/basic/index#meta",
        expects: "A `_meta` key under one of MCP's own prefixes is one that MCP defines.",
        why: "A later revision may give that key another meaning.",
        repair: "Move the key under your own domain, or correct its spelling.",
    }
    TRACE_CONTEXT: "meta-trace-context-format", Error, MODERN, ANY => {
        source: "2026-07-28/basic/index#meta",
        expects: "`traceparent`, `tracestate` and `baggage` in `_meta` have their W3C formats.",
        why: "Tracing libraries discard what they cannot parse, and the trace breaks at this server.",
        repair: "Let your OpenTelemetry propagator write these keys, and put ids of your own under another key.",
    }
    SERVER_INFO: "meta-server-info", Warning, MODERN, ANY => {
        source: "2026-07-28/basic/index#meta",
        covers: ["meta-server-info", "discover-server-info"],
        expects: "Every result, and above all that of discovery, names the server in its `_meta`.",
        why: "With no handshake, hosts and logs have no other way to tell which server and version answered.",
        repair: "Add `\"io.modelcontextprotocol/serverInfo\": {\"name\": \"...\", \"version\": \"...\"}` to the `_meta` of each result.",
    }
    EXTENSION_ID: "discover-extension-id-syntax", Error, MODERN, ANY => {
        source: "2026-07-28/basic/versioning#extension-negotiation",
        expects: "Each key of `capabilities.extensions` has the form of a `_meta` key, with a prefix.",
        why: "Without a prefix, two vendors' extensions of one name are taken for each other.",
        repair: "Name the extension as `com.example/name`.",
    }
}

/// Checks the keys of a `_meta` object. One key is one finding, however many things carry it.
pub fn check(holder: &Node) {
    let (recorder, revision) = (holder.seen.recorder, holder.seen.revision);
    let object = holder.optional("_meta").about("server");
    for (key, value) in object.value().and_then(Value::as_object).into_iter().flatten() {
        let check = |rule, holds, complaint: &str| {
            recorder.check(rule, holds, || {
                let message = format!("the _meta key {} {complaint}", text::quote(key));
                object.optional(key).draft_saying(message, "").cause(text::shorten(key, 200))
            })
        };
        let (prefix, name) = split(key);
        check(&NAME, is_name(name), "has a name that is not allowed");
        check(
            &TRACE_CONTEXT,
            is_trace_context(key, value),
            "holds a value that is not in its W3C format",
        );
        let Some(prefix) = prefix else { continue };
        if !check(&PREFIX, is_prefix(prefix), "has a malformed prefix") {
            continue;
        }
        let labels: Vec<_> = prefix.split('.').collect();
        let is_domain =
            |label: Option<&&str>| label.is_some_and(|label| COMMON_DOMAINS.contains(label));
        let is_forwards =
            is_domain(labels.last()) && !is_domain(labels.first()) && labels[0].len() > 2;
        check(&REVERSE_DNS, !is_forwards, "has its domain name the usual way round");
        let telling = if revision.has(revision::REVERSE_DNS_KEYS) {
            labels.get(1..2)
        } else {
            labels.get(..labels.len() - 1)
        };
        let is_reserved = telling
            .unwrap_or_default()
            .iter()
            .any(|label| matches!(*label, "modelcontextprotocol" | "mcp"));
        let is_official = prefix == OFFICIAL_PREFIX && OFFICIAL_NAMES.contains(&name);
        check(
            &RESERVED,
            !is_reserved || is_official,
            "has a prefix of MCP's, which defines no such key",
        );
    }
}

pub fn server_info(result: &Node) {
    let Some(value) = result.with(MODERN).value() else { return };
    let info = value["_meta"].get(meta::SERVER_INFO);
    let seen = result.seen;
    let method = seen.request().map(|request| request.method()).unwrap_or_default();
    seen.recorder.check(&SERVER_INFO, info.is_some(), || {
        let message = format!(
            "the result of {} has no {} in its _meta",
            text::shorten(method, 80),
            meta::SERVER_INFO
        );
        FindingDraft::server(message).at(
            seen.message,
            if value.get("_meta").is_some() { "/result/_meta" } else { "/result" },
        )
    });
}

pub fn extension_ids(extensions: &Node) {
    for key in
        extensions.value().and_then(Value::as_object).into_iter().flat_map(|each| each.keys())
    {
        let (prefix, name) = split(key);
        let is_valid = prefix.is_some_and(is_prefix) && is_name(name);
        extensions.seen.recorder.check(&EXTENSION_ID, is_valid, || {
            let message = format!("the extension {} is not named as prefix/name", text::quote(key));
            extensions.optional(key).draft_saying(message, "")
        });
    }
}

fn split(key: &str) -> (Option<&str>, &str) {
    key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name))
}

/// Letters and digits, with `inner` characters allowed anywhere but at the ends.
fn is_word(word: &str, inner: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    word.starts_with(is_plain)
        && word.ends_with(is_plain)
        && word.chars().all(|c| is_plain(c) || inner.contains(c))
}

fn is_name(name: &str) -> bool {
    name.is_empty() || is_word(name, "-_.")
}

fn is_prefix(prefix: &str) -> bool {
    prefix
        .split('.')
        .all(|label| label.starts_with(|c: char| c.is_ascii_alphabetic()) && is_word(label, "-"))
}

/// True of any key but the three that W3C defines.
fn is_trace_context(key: &str, value: &Value) -> bool {
    let is_pairs = |list: &str| {
        list.split(',').map(str::trim).filter(|member| !member.is_empty()).all(|member| {
            member.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t'))
                && member
                    .split_once('=')
                    .is_some_and(|(key, _)| !key.is_empty() && !key.trim_end().contains(' '))
        })
    };
    match key {
        "traceparent" => value.as_str().is_some_and(is_traceparent),
        "tracestate" | "baggage" => value.as_str().is_some_and(is_pairs),
        _ => true,
    }
}

fn is_traceparent(text: &str) -> bool {
    let is_hex = |field: &str, length| {
        field.len() == length && field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    let is_id =
        |field: &str, length| is_hex(field, length) && field.bytes().any(|byte| byte != b'0');
    let fields: Vec<_> = text.splitn(5, '-').collect();
    let [version, trace, parent, flags, rest @ ..] = &fields[..] else { return false };
    // Later versions may add fields.
    is_hex(version, 2)
        && *version != "ff"
        && is_id(trace, 32)
        && is_id(parent, 16)
        && is_hex(flags, 2)
        && (rest.is_empty() || *version != "00")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_follow_the_grammar() {
        let is_key = |key| matches!(split(key), (prefix, name) if prefix.is_none_or(is_prefix) && is_name(name));
        for key in
            ["progressToken", "openai/outputTemplate", "com.my-shop2/a_b.c", "com.example/", "7"]
        {
            assert!(is_key(key), "{key}");
        }
        for key in ["_private", "a b", "/name", "com..shop/a", "9shop/a", "shop-/a", "a/b/c", "é"]
        {
            assert!(!is_key(key), "{key}");
        }
    }

    #[test]
    fn trace_context_follows_w3c() {
        let ids = format!("{}-{}", "a1".repeat(16), "b2".repeat(8));
        for (key, value, is_valid) in [
            ("traceparent", format!("00-{ids}-01"), true),
            ("traceparent", format!("01-{ids}-01-more"), true),
            ("traceparent", format!("00-{ids}-01-more"), false),
            ("traceparent", format!("00-{}-01", ids.to_uppercase()), false),
            ("traceparent", format!("00-{}-{}-01", "0".repeat(32), "b2".repeat(8)), false),
            ("tracestate", "shop=1, ,other@vendor=x".to_owned(), true),
            ("baggage", "user = ada;private".to_owned(), true),
            ("baggage", "just words".to_owned(), false),
        ] {
            assert_eq!(is_trace_context(key, &json!(value)), is_valid, "{key}: {value}");
        }
    }
}
