//! Records such as real runs give.

use mcpassay_model::{Evidence, Origin, RunRecord};
use mcpassay_report::Style;
use serde_json::{Value, json};

pub const PLAIN: Style = Style { color: false, width: 100, verbose: false };

pub fn record(json: Value) -> RunRecord {
    serde_json::from_value(json).expect("a valid record")
}

pub fn marked(origin: Origin, text: &str, part: &str) -> Evidence {
    let mark = text.find(part).map(|start| start..start + part.len());
    Evidence::excerpt(origin, text.as_bytes(), mark)
}

fn gate(name: &str, outcome: &str, summary: &str, reason: Option<&str>) -> Value {
    json!({"name": name, "outcome": outcome, "summary": summary, "reason": reason,
           "duration_ms": 412, "details": {}})
}

fn check(rule: &str, gate: &str, outcome: &str, reason: Option<&str>) -> Value {
    json!({"rule": rule, "gate": gate, "revision": "2026-07-28", "outcome": outcome, "reason": reason})
}

fn finding(rule: &str, severity: &str, subject: &str, message: &str, help: &str) -> Value {
    json!({
        "rule": rule, "gate": "conformance", "severity": severity, "subject": subject,
        "message": message, "help": help, "revisions": ["2026-07-28"],
        "reference": "https://modelcontextprotocol.io/specification/2026-07-28/server/tools",
        "fingerprint": mcpassay_model::fingerprint(rule, subject, ""),
        "reproduce": format!("mcpassay check --only {rule} -- node server.js"),
    })
}

pub fn passing() -> RunRecord {
    let uncalled = ["tool create_order", "tool create_refund"].map(|subject| {
        json!({"gate": "smoke", "subject": subject, "reason": "not marked read-only",
               "help": "Pass `--allow-tool GLOB` to have them called."})
    });
    record(json!({
        "format": 1, "outcome": "pass", "mcpassay": "0.1.0", "started_at": "2026-12-01T09:30:00Z",
        "duration_ms": 1240,
        "server": {"name": "orders", "version": "2.1.0", "transport": "stdio",
                   "revisions": ["2026-07-28", "2025-11-25"], "target": "node server.js",
                   "file": "./my app/server.js"},
        "gates": [gate("smoke", "pass", "5 tools, 2 prompts, started in 80 ms", None),
                  gate("conformance", "pass", "", None)],
        "checks": [check("smoke-starts", "smoke", "pass", None),
                   check("tools-structured-conforms", "conformance", "pass", None),
                   check("resources-read", "conformance", "not-applicable", Some("no resources")),
                   check("tools-error-shape", "conformance", "not-tested",
                         Some("no tool was called; add one to `tools.examples`"))],
        "findings": [], "not_tested": uncalled,
    }))
}

pub fn failing() -> RunRecord {
    let mut json = json!(passing());
    let mut wrong = finding(
        "tools-structured-conforms",
        "error",
        "tool get_order",
        "/total is a string, but outputSchema says integer",
        "Return what `outputSchema` promises, or correct the schema.",
    );
    let sent = r#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"get_order","arguments":{"id":412}}}"#;
    let received = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n\r\n".to_owned()
        + r#"{"jsonrpc":"2.0","id":7,"result":{"content":[],"structuredContent":{"id":412,"item":"日本の本","total":"12.50","status":"paid","placed":"2026-11-30T10:00:00Z"}}}"#;
    let at = std::time::Duration::from_millis;
    wrong["occurrences"] = json!(2);
    wrong["evidence"] = json!([
        Evidence::excerpt(Origin::Sent, sent.as_bytes(), None).at(at(92)),
        marked(Origin::Received, &received, "\"12.50\"").at(at(95)),
    ]);
    let mut findings = vec![wrong];
    findings.extend(["a b", "c d", "e f", "g h"].map(|name| {
        let help = "Keep to letters, digits, `_`, `-` and `.`.";
        finding("tools-name", "warning", &format!("tool {name}"), "the name holds a space", help)
    }));
    findings.push(finding("tools-title", "note", "tool get_order", "it has no title", "Add one."));
    json["findings"] = json!(findings);
    json["outcome"] = json!("fail");
    json["gates"][1]["outcome"] = json!("fail");
    json["checks"][1]["outcome"] = json!("fail");
    json["rules"] = json!([{
        "id": "tools-structured-conforms", "gate": "conformance", "severity": "error",
        "revisions": ["2025-06-18", "2025-11-25", "2026-07-28"], "transports": ["stdio", "http", "sse"],
        "requirements": ["tools-structured-conforms"],
        "summary": "A tool's `structuredContent` fits its `outputSchema`.",
        "why": "Clients validate the result and discard one that does not fit.",
        "help": "Return what `outputSchema` promises, or correct the schema.",
        "reference": "https://modelcontextprotocol.io/specification/2026-07-28/server/tools",
    }]);
    record(json)
}

pub fn unreachable() -> RunRecord {
    let message = "the server exited with code 1 before it answered";
    let stderr =
        "node:internal/modules/cjs/loader:1228\n\tthrow err;\n\nError: Cannot find module 'zod'\n";
    record(json!({
        "format": 1, "outcome": "error", "duration_ms": 61,
        "server": {"transport": "stdio", "revisions": [], "target": "node server.js"},
        "error": {"message": message, "help": "Run the command by hand to see whether it starts.",
                  "evidence": [Evidence::excerpt(Origin::Stderr, stderr.as_bytes(), None),
                               Evidence::observed("exit code 1")]},
        "gates": [gate("smoke", "error", "", Some(message)),
                  gate("conformance", "skipped", "", Some("the server did not start"))],
        "checks": [], "findings": [],
    }))
}

pub fn interrupted() -> RunRecord {
    RunRecord { interrupted: true, ..passing() }
}
