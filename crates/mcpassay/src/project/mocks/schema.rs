//! The JSON Schema of `mocks`.

use serde_json::{Value, json};

use super::replies::FAULTS;
use crate::project::schema::{fields, list, mapping, one_of, scalar, text};

pub(super) fn mocks() -> Value {
    let reply = json!({"anyOf": [word(), fields("What is sent back.", reply_keys())]});
    let replies =
        json!({"reply": reply, "replies": list("Given in turn. The last repeats.", reply.clone())});
    let mut route = fields(
        "The first route that matches a request answers it.",
        merged(selecting_keys(), replies),
    );
    route["required"] = json!(["path"]);
    let mock = fields(
        "A stub on 127.0.0.1. Its address is ${mocks.NAME.url}.",
        json!({
            "env": {
                "description": "The variable, or variables, in which the server gets the URL; or a mapping of variables to values. The default is MOCK_NAME_URL.",
                "type": ["string", "array", "object"],
            },
            "port": {"description": "A free one if left out.", "type": ["integer", "string"], "minimum": 1, "maximum": 65535},
            "routes": list("A request that matches none gets a 404.", route),
            "fault": fault(),
        }),
    );
    mapping("Stubs for the HTTP APIs behind the server, by name.", mock)
}

pub fn fault() -> Value {
    let times = json!({"times": {"description": "How many requests it strikes. The default is all.", "type": ["integer", "string"], "minimum": 1}});
    let keys = merged(merged(reply_keys(), selecting_keys()), times);
    json!({"anyOf": [word(), {"enum": ["none", "off"]}, fields("Trouble that is laid over the routes.", keys)]})
}

fn word() -> Value {
    json!({"anyOf": [status(), one_of("A fault.", FAULTS)]})
}

fn status() -> Value {
    json!({"description": "An HTTP status.", "type": ["integer", "string"], "minimum": 200, "maximum": 599, "pattern": "^[0-9]|\\$\\{"})
}

fn reply_keys() -> Value {
    json!({
        "status": status(),
        "headers": mapping("Headers of the reply.", scalar()),
        "json": {"description": "The body, sent as JSON."},
        "body": {"description": "The body, sent as text."},
        "file": text("A file that holds the body."),
        "retry_after": {"description": "Seconds, for Retry-After. The status is then 429 unless given.", "type": ["integer", "string"], "minimum": 0},
        "delay": text("How long to wait first, such as 500ms."),
        "fault": word(),
    })
}

fn selecting_keys() -> Value {
    json!({
        "method": text("Any method if left out."),
        "path": text("* and {name} stand for text within a segment, and ** for any text."),
        "query": mapping("Parameters that the request must have.", scalar()),
        "when": fields("What else the request must have.", json!({
            "headers": mapping("Headers, with exactly these values.", scalar()),
            "json": {"description": "A JSON body with at least these members."},
            "body_contains": text("A body with this text in it."),
        })),
    })
}

fn merged(mut keys: Value, more: Value) -> Value {
    if let (Value::Object(keys), Value::Object(more)) = (&mut keys, more) {
        keys.extend(more);
    }
    keys
}
