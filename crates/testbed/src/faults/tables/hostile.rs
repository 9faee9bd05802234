//! Servers that try to exhaust, stall or hijack their tester, and lawful ones that are merely huge.

use serde_json::{Map, Value, json};

use super::{ADD, ECHO, Fault, fault, lawful, request, restructure, tools_changed};
use crate::Need::Progress;
use crate::faults::Effect::{Flood, Hang};

const LIST: &str = "tools/list";
const HUGE: usize = 16 << 20;
const OPEN_STRING: &str = r#"{"jsonrpc":"2.0","result":{"padding":""#;
const CONTROL: &str = "\u{1b}[2J\u{1b}]0;owned\u{7}\u{9b}31m\r\n::error::forged\n\u{202e}<script>alert(1)</script>]]>|[x](javascript:1)`\0";

#[rustfmt::skip]
pub fn table() -> Vec<Fault> {
    vec![
        fault("endless-line").on(LIST).endless(|n| padding_after(n, OPEN_STRING)),
        fault("endless-body").http().on(LIST).endless(|n| padding_after(n, OPEN_STRING)),
        fault("endless-sse-event").streaming().on(LIST).endless(|n| padding_after(n, &format!("data: {OPEN_STRING}"))),
        fault("endless-sse-comments").streaming().on(LIST).endless(|_| ": still working\n\n".repeat(1000)),
        fault("silence").on("reply").does(Hang),
        fault("endless-pages"),
        fault("endless-fat-pages"),
        fault("looping-cursor"),
        fault("notification-flood").legacy().on(LIST).does(Flood(|_| tools_changed(&Value::Null).to_string())),
        fault("request-flood").legacy().on(LIST).does(Flood(|n| request(json!(n), "ping").to_string())),
        fault("stdout-flood").on(LIST).endless(|_| "polling the order queue, nothing to do\n".repeat(1000)),
        fault("stderr-flood"),
        fault("endless-progress").needs(Progress),
        fault("endless-rounds").on(ECHO).succeeds(json!({"resultType": "input_required"})).edit(|reply| reply["result"]["requestState"] = json!(crate::server::random_id())),
        fault("deep-nesting").on(LIST).set("/result/nested", "NESTED").rewrite(|reply| reply.replace(r#""NESTED""#, &("[".repeat(500_000) + &"]".repeat(500_000))).into()),
        fault("ref-cycle").on("tool add").edit(|tool| refer(tool, json!({"d0": {"$ref": "#/$defs/d1"}, "d1": {"allOf": [{"$ref": "#/$defs/d0"}]}}))),
        fault("ref-bomb").on("tool add").edit(|tool| refer(tool, doubling_definitions())),
        // The lookahead forces a backtracking engine.
        fault("pathological-pattern").on("tool add").set("/outputSchema/properties/code", json!({"type": "string", "pattern": "^(?=a)(a+)+\\1$"}))
            .on(ADD).edit(|reply| restructure(reply, json!({"sum": 3, "code": "a".repeat(64) + "!"}))),
        fault("control-codes").on("server").set("/name", format!("shop{CONTROL}")).set("/version", format!("1{CONTROL}"))
            .on("tool report").set("/name", format!("report{CONTROL}")).set("/description", format!("Reports.{CONTROL}"))
            .on(ECHO).fails(-32603, CONTROL).on("error").set("/error/message", CONTROL),

        lawful("huge-text").on(ECHO).edit(|reply| reply["result"]["content"] = json!([{"type": "text", "text": "sixteen bytes.. ".repeat(HUGE / 16)}])),
        lawful("huge-structured").on("tool add").set("/outputSchema/properties/rows", row_schema()).on(ADD).set("/result/content", json!([{"type": "text", "text": "COPY"}]))
            .set("/result/structuredContent", "ROWS").rewrite(insert_rows),
    ]
}

fn padding_after(piece: u64, head: &str) -> String {
    if piece == 0 { head.to_owned() } else { "x".repeat(1 << 16) }
}

/// Makes a property of each of the tool's schemas refer to `d0` of these definitions.
fn refer(tool: &mut Value, definitions: Value) {
    for (schema, property) in [("inputSchema", "a"), ("outputSchema", "sum")] {
        if let Some(schema) = tool.get_mut(schema) {
            schema["$defs"] = definitions.clone();
            schema["properties"][property] = json!({"$ref": "#/$defs/d0"});
        }
    }
}

fn doubling_definitions() -> Value {
    const LEVELS: usize = 40;
    let level = |n: usize| {
        let next = json!({"$ref": format!("#/$defs/d{}", n + 1)});
        (
            format!("d{n}"),
            if n == LEVELS { json!({"type": "integer"}) } else { json!({"allOf": [next, next]}) },
        )
    };
    (0..=LEVELS).map(level).collect::<Map<_, _>>().into()
}

fn row_schema() -> Value {
    let properties = json!({"id": {"type": "integer"}, "sku": {"type": "string"}});
    let row = json!({"type": "object", "properties": properties, "required": ["id", "sku"]});
    json!({"type": "array", "description": "The rows that were added up.", "items": row})
}

/// Works on text, since half a million JSON objects would cost this server hundreds of megabytes.
fn insert_rows(reply: &str) -> Vec<u8> {
    let row = |id: usize| format!(r#"{{"id":{},"sku":"tea-green"}}"#, 1_000_000 + id);
    let rows: Vec<_> = (0..HUGE / (row(0).len() + 1)).map(row).collect();
    let content = format!(r#"{{"sum":3,"rows":[{}]}}"#, rows.join(","));
    let copy = serde_json::to_string(&content).unwrap_or_default();
    let (head, tail) = reply.split_once(r#""COPY""#).unwrap_or((reply, ""));
    [head, &copy, &tail.replacen(r#""ROWS""#, &content, 1)].concat().into()
}
