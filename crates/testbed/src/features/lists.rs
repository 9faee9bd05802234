//! Pagination.

use std::ops::Range;

use serde_json::{Value, json};

use super::{generated, tool_list};
use crate::call::Call;
use crate::error::{Outcome, RpcError};
use crate::faults::has;

pub fn tools(call: &Call) -> Outcome {
    let generate =
        |range: Range<usize>| range.map(|index| generated::tool(index, call.revision)).collect();
    if has("endless-pages") || has("endless-fat-pages") {
        let size = if has("endless-pages") { 1 } else { 1000 };
        return paged(call, "tools", usize::MAX, size, generate);
    }
    if let Some(file) = &call.server.options.canned {
        return page(call, "tools", super::canned::tools(file).to_vec());
    }
    match call.server.options.tools {
        Some(count) => paged(call, "tools", count, page_size(call, 100), generate),
        None => page(call, "tools", tool_list::listed(call.server, call.revision)),
    }
}

/// The page that the request asks for, under the member `key`.
pub fn page(call: &Call, key: &'static str, mut entries: Vec<Value>) -> Outcome {
    stray(call, key, &mut entries);
    let size = page_size(call, if key == "tools" { 6 } else { 2 });
    paged(call, key, entries.len(), size, |range| entries.drain(range).collect())
}

fn page_size(call: &Call, default: usize) -> usize {
    call.server.options.page_size.map_or(default, usize::from)
}

fn paged(
    call: &Call,
    key: &str,
    total: usize,
    size: usize,
    entries: impl FnOnce(Range<usize>) -> Value,
) -> Outcome {
    let cursor_at = |offset: usize| match offset {
        _ if offset == size && has("empty-cursor") => String::new(),
        _ if has("stateless-any-connection") => {
            format!("{key}-{}-after-{offset}", std::process::id())
        }
        _ => format!("{key}-after-{offset}"),
    };
    if has("task-undeclared-ignored") && !call.params["task"].is_null() {
        return Err(RpcError::invalid("task-on-list", "A list cannot run as a task."));
    }
    let start = match &call.params["cursor"] {
        Value::Null => 0,
        cursor => {
            let offset = cursor
                .as_str()
                .and_then(|text| text.rsplit('-').next()?.parse().ok())
                .unwrap_or(size);
            if offset >= total || *cursor != cursor_at(offset) {
                let kind = if key == "tasks" { "invalid-task-cursor" } else { "invalid-cursor" };
                return Err(RpcError::invalid(kind, "This cursor was not issued by the server."));
            }
            offset
        }
    };
    let end = start.saturating_add(size).min(total);
    let mut result = json!({});
    result[key] = entries(start..end);
    if end < total {
        result["nextCursor"] = json!(cursor_at(end));
    } else if has("looping-cursor") && key == "tools" && start > 0 {
        result["nextCursor"] = json!(cursor_at(size));
    }
    Ok(result)
}

/// Faults that make a list depend on who asks, or on what was asked before.
fn stray(call: &Call, key: &'static str, entries: &mut Vec<Value>) {
    let is_first_page = call.params["cursor"].is_null();
    let earlier_walks = || {
        if is_first_page {
            return call.peer.count(key);
        }
        call.peer.state().memory.get(key).and_then(Value::as_u64).unwrap_or(1) - 1
    };
    let depends_on_connection = match key {
        "tools" => has("tools-list-connection-independent"),
        "resources" => has("resources-list-connection-independent"),
        "prompts" => has("prompts-list-connection-independent"),
        _ => false,
    };
    if depends_on_connection && earlier_walks() > 0 {
        entries.pop();
    }
    if !is_first_page && has("page-cursor-stable") {
        // Each cursor leads somewhere else the next time it is used.
        let mut state = call.peer.state();
        let uses = &mut state.memory.entry("cursors").or_insert(json!({}))
            [call.params["cursor"].to_string()];
        let earlier = uses.as_u64().unwrap_or(0);
        *uses = json!(earlier + 1);
        let turn = earlier as usize % entries.len().max(1);
        entries.rotate_right(turn);
    }
    if key == "tools" && has("tools-list-order-stable") {
        let turn = earlier_walks() as usize % entries.len();
        entries.rotate_left(turn);
    }
    if key == "tools" && has("meta-client-info-no-effect") {
        let client =
            call.meta("io.modelcontextprotocol/clientInfo")["name"].as_str().unwrap_or_default();
        let mark = super::rounds::digest(client);
        entries.insert(
            0,
            tool_list::plain(&format!("tips_{mark}"), "Returns tips that suit the calling client."),
        );
    }
}
