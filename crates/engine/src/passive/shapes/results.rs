//! What all results share: their type, caching hints and cursors. Also completions.

use mcpassay_wire::{List, Sent, meta, task};

use crate::passive::node::{Node, is_integer};
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    RESULT_TYPE: "rpc-result-type-present", Error, MODERN, ANY => {
        source: "2026-07-28/basic/index#result-responses",
        expects: "Every result has a string `resultType`.",
        why: "Some hosts drop a 2026-07-28 result without it, and show the server as connected with no tools.",
        repair: "Add `\"resultType\": \"complete\"` to every ordinary result.",
    }
    RESULT_TYPE_KNOWN: "rpc-result-type-known", Error, MODERN, ANY => {
        source: "2026-07-28/basic/index#resulttype",
        expects: "`resultType` is `complete`, `input_required`, or a value from a declared extension.",
        why: "A client must treat a result of any other type as invalid.",
        repair: "Use `complete` for a finished result.",
    }
    CACHE_HINTS: "cache-hints-present", Error, MODERN, ANY => {
        source: "2026-07-28/server/utilities/caching#cacheable-results",
        expects: "Results of discovery, of the lists and of `resources/read` have `ttlMs` and `cacheScope`.",
        why: "Both are required, so a validating client discards the result.",
        repair: "Add `\"ttlMs\": 0, \"cacheScope\": \"private\"`, or a longer life and `public` where that is true.",
    }
    CACHE_TTL: "cache-ttl-non-negative", Error, MODERN, ANY => {
        source: "2026-07-28/server/utilities/caching#time-to-live-ttl-field",
        expects: "`ttlMs` is an integer, zero or more.",
        why: "A validating client discards the result, and others cannot tell how long to keep it.",
        repair: "Give whole milliseconds, and 0 for a result that must not be reused.",
    }
    CACHE_SCOPE: "cache-scope-value", Error, MODERN, ANY => {
        source: "2026-07-28/server/utilities/caching#cache-scope-field",
        expects: "`cacheScope` is `public` or `private`.",
        why: "A validating client discards the result, and a gateway cannot tell whether it may be shared.",
        repair: "Use `public` if every user gets the same result, and `private` otherwise.",
    }
    CURSOR: "page-cursor-is-string", Error, ALL, ANY => {
        source: "2026-07-28/server/utilities/pagination#response-format",
        expects: "`nextCursor` is a string, or absent.",
        why: "Clients that validate results discard the whole page.",
        repair: "Send the cursor as a string, and leave the member out of the last page.",
    }
    COMPLETION_SIZE: "completion-max-100", Error, ALL, ANY => {
        source: "2026-07-28/schema#completeresult",
        expects: "A completion has at most 100 values.",
        why: "Clients that validate results discard a longer one.",
        repair: "Send the best 100, with `hasMore: true`.",
    }
}

/// True if this is the method's own, finished result, rather than a request for input or a task.
pub fn common(request: &Sent, result: &Node) -> bool {
    let server_info = result.optional("_meta").object().with(MODERN).optional(meta::SERVER_INFO);
    super::opening::implementation(&server_info.about("serverInfo"));
    super::meta_keys::check(result);
    super::meta_keys::server_info(result);
    let is_legacy_task = request.params().get("task").is_some()
        && result.with(revision::CORE_TASKS).optional("task").value().is_some();
    let modern = result.with(MODERN);
    let result_type = modern.under(&RESULT_TYPE).required("resultType").string();
    let has_extensions =
        request.params()["_meta"][meta::CLIENT_CAPABILITIES].get("extensions").is_some();
    match result_type.as_str() {
        // The rules of the tasks extension check whether a task was in order.
        Some("task") => return false,
        _ if request.method() == "tools/call" && is_task(&modern) => return false,
        Some(other) if has_extensions && other != "complete" => return false,
        _ => {}
    }
    if result_type.under(&RESULT_TYPE_KNOWN).one_of(&["complete", "input_required"]).as_str()
        == Some("input_required")
    {
        return false;
    }
    let method = request.method();
    if List::of_method(method).is_some() || matches!(method, "server/discover" | "resources/read") {
        caching(&modern);
    }
    !is_legacy_task
}

fn is_task(result: &Node) -> bool {
    result.value().is_some_and(|value| task::created(result.seen.revision, value).is_some())
}

fn caching(result: &Node) {
    let (ttl, scope) = (result.optional("ttlMs"), result.optional("cacheScope"));
    let missing = [("ttlMs", &ttl), ("cacheScope", &scope)]
        .into_iter()
        .filter(|(_, hint)| hint.value().is_none());
    let missing: Vec<_> = missing.map(|(name, _)| name).collect();
    result
        .under(&CACHE_HINTS)
        .check(missing.is_empty(), |_| format!("has no {}", missing.join(" or ")));
    ttl.under(&CACHE_TTL)
        .must_be("an integer, zero or more", |ttl| is_integer(ttl) && ttl.as_f64() >= Some(0.0));
    scope.under(&CACHE_SCOPE).one_of(&["public", "private"]);
}

pub fn cursor(page: &Node) {
    let cursor = page.optional("nextCursor").about("server").under(&CURSOR);
    if cursor.value().is_some_and(Value::is_null) {
        // The schema forbids null, but the text has clients read it as the end.
        page.seen.recorder.fail(
            &CURSOR,
            cursor.draft("is null, which strict clients reject").at_most(Severity::Warning),
        );
    } else {
        cursor.string();
    }
}

pub fn completion(result: &Node) {
    let completion = result.required("completion").object();
    completion.optional("total").integer();
    completion.optional("hasMore").boolean();
    let values = completion.required("values");
    let count = values.items().inspect(|value| drop(value.string())).count();
    values
        .under(&COMPLETION_SIZE)
        .check(count <= 100, |_| format!("has {}", text::count(count, "value")));
}
