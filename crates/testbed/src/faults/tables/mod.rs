//! The tables of faults, and the words that they are written in.
//!
//! A fault shows on stdio in 2026-07-28 unless its line says otherwise. One with no effect is a switch.

mod authorization;
mod behaviours;
mod conversations;
mod handlers;
mod hostile;
mod messages;
mod surface;
mod tasks;
mod transports;

use serde_json::{Value, json};

use super::{Effect, Fault, Need};
use crate::outlet::{Pieces, notification};
use crate::{Replies, Revision, Transport};

/// A reply that every tester asks for and on which little else depends.
const TEMPLATES: &str = "resources/templates/list";
const ECHO: &str = "tools/call echo";
const ADD: &str = "tools/call add";
const MEDIA: &str = "tools/call media";

pub fn all() -> Vec<Fault> {
    let tables = [
        messages::table,
        transports::table,
        surface::table,
        conversations::table,
        tasks::table,
        behaviours::table,
        handlers::table,
        hostile::table,
        authorization::table,
    ];
    tables.into_iter().flat_map(|table| table()).collect()
}

fn fault(name: &'static str) -> Fault {
    Fault {
        name,
        transport: Transport::Stdio,
        replies: Replies::Json,
        revision: Revision::Jul2026,
        needs: Vec::new(),
        lawful: false,
        given: Vec::new(),
        legacy_only: false,
        effects: Vec::new(),
        label: "",
    }
}

fn lawful(name: &'static str) -> Fault {
    Fault { lawful: true, ..fault(name) }
}

fn request(id: Value, method: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method})
}

fn tools_changed(_: &Value) -> Value {
    notification("notifications/tools/list_changed", json!({}))
}

fn stray_progress(_: &Value) -> Value {
    notification("notifications/progress", json!({"progressToken": "stray", "progress": 1}))
}

/// A notification of the same subscription as `other`.
fn on_subscription(other: &Value, method: &str, mut params: Value) -> Value {
    params["_meta"] = other["params"]["_meta"].clone();
    notification(method, params)
}

/// Where a fault shows.
impl Fault {
    fn at(self, revision: Revision) -> Self {
        Self { revision, ..self }
    }

    fn legacy(self) -> Self {
        self.at(Revision::Nov2025)
    }

    /// Switching it on takes 2026-07-28 away, whatever `--revisions` says.
    fn legacy_only(self) -> Self {
        Self { legacy_only: true, ..self.legacy() }
    }

    fn http(self) -> Self {
        Self { transport: Transport::Http, ..self }
    }

    fn streaming(self) -> Self {
        Self { replies: Replies::Sse, ..self.http() }
    }

    fn needs(mut self, need: Need) -> Self {
        self.needs.push(need);
        self
    }

    fn given(mut self, flag: &'static str, value: &'static str) -> Self {
        self.given.extend([flag, value]);
        self
    }
}

/// What a fault does; see [`Effect`].
impl Fault {
    fn on(self, label: &'static str) -> Self {
        Self { label, ..self }
    }

    fn does(mut self, effect: Effect) -> Self {
        self.effects.push((self.label, effect));
        self
    }

    fn set(self, pointer: &'static str, value: impl Into<Value>) -> Self {
        self.does(Effect::Set(pointer, value.into()))
    }

    fn remove(self, pointer: &'static str) -> Self {
        self.does(Effect::Remove(pointer))
    }

    fn edit(self, edit: fn(&mut Value)) -> Self {
        self.does(Effect::Edit(edit))
    }

    fn fails(self, code: i64, message: &'static str) -> Self {
        self.does(Effect::Fail(code, message))
    }

    fn succeeds(self, result: Value) -> Self {
        self.does(Effect::Succeed(result))
    }

    fn rewrite(self, rewrite: fn(&str) -> Vec<u8>) -> Self {
        self.does(Effect::Rewrite(rewrite))
    }

    fn before(self, extra: fn(&Value) -> Value) -> Self {
        self.does(Effect::Before(extra))
    }

    fn after(self, extra: fn(&Value) -> Value) -> Self {
        self.does(Effect::After(extra))
    }

    fn endless(self, pieces: Pieces) -> Self {
        self.does(Effect::Endless(pieces))
    }

    fn status(self, status: u16) -> Self {
        self.does(Effect::Status(status))
    }

    fn header(self, name: &'static str, value: &'static str) -> Self {
        self.does(Effect::Header(name, value))
    }
}

/// Replaces the structured content of a tool result, and its text copy.
fn restructure(reply: &mut Value, content: Value) {
    reply["result"]["content"] = json!([{"type": "text", "text": content.to_string()}]);
    reply["result"]["structuredContent"] = content;
}
