//! The way from a handler to a transport, where faults alter what is sent.

use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::faults::{Effect, edit, effects};

/// Makes the nth piece of something that never ends.
pub type Pieces = fn(u64) -> String;

pub enum Frame {
    Message(Vec<u8>, Role),
    /// Bytes without end, written with no framing.
    Endless(Pieces),
    /// Messages without end.
    Flood(Pieces),
    /// Nothing more comes, yet the connection stays open.
    Hang,
    /// Nothing more comes, although outlets remain.
    End,
}

#[derive(Clone, Copy)]
pub enum Role {
    /// A response, and the status that it has on HTTP.
    Reply(u16),
    /// Progress or a log, which a JSON reply leaves out.
    Aside,
    /// Anything else; it turns an HTTP reply into a stream.
    Needed,
}

pub type Frames = UnboundedReceiver<Frame>;

#[derive(Clone)]
pub struct Outlet(UnboundedSender<Frame>);

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

impl Outlet {
    pub fn new() -> (Self, Frames) {
        let (sender, frames) = unbounded_channel();
        (Self(sender), frames)
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    pub fn put(&self, frame: Frame) {
        // A client that has left needs no answer.
        let _ = self.0.send(frame);
    }

    /// Sends a message that no fault may alter.
    pub fn put_message(&self, message: &Value, role: Role) {
        self.put(Frame::Message(message.to_string().into_bytes(), role));
    }

    pub fn notify(&self, method: &str, params: Value) {
        let is_aside = matches!(method, "notifications/progress" | "notifications/message");
        self.send(
            &[method],
            notification(method, params),
            if is_aside { Role::Aside } else { Role::Needed },
        );
    }

    /// Sends a message as altered by the faults on any of its labels.
    pub fn send(&self, labels: &[&str], mut message: Value, mut role: Role) {
        edit(labels, &mut message);
        let mut bytes = serde_json::to_vec(&message).unwrap_or_default();
        let mut after = Vec::new();
        for effect in effects(labels) {
            match effect {
                Effect::Rewrite(rewrite) => bytes = rewrite(&String::from_utf8_lossy(&bytes)),
                Effect::Status(status) => role = Role::Reply(*status),
                Effect::Before(extra) => self.put_message(&extra(&message), Role::Needed),
                Effect::After(extra) => after.push(extra(&message)),
                Effect::Drop => return,
                Effect::Hang => return self.put(Frame::Hang),
                Effect::Endless(pieces) => return self.put(Frame::Endless(*pieces)),
                Effect::Flood(pieces) => return self.put(Frame::Flood(*pieces)),
                Effect::Crash => crate::process::crash(),
                _ => {}
            }
        }
        self.put(Frame::Message(bytes, role));
        for extra in after {
            self.put_message(&extra, Role::Needed);
        }
    }
}
