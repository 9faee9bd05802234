//! The passive rules, which check every message of every gate as it passes.

pub mod advertised;
pub mod answers;
pub mod asking;
mod checker;
pub mod envelope;
pub mod error_codes;
pub mod excess;
mod framing;
pub mod http;
pub mod initiative;
pub mod listening;
pub mod logs;
pub mod node;
mod pages;
pub mod progress;
mod recent;
pub mod shapes;
pub mod tasks;

use std::sync::Arc;

use mcpassay_model::{Redactor, Revision, Rule};
use mcpassay_schema::Bounds;
use mcpassay_wire::{Event, Opening, Received, Sent};

pub use self::checker::PassiveChecker;
use self::node::Node;
use crate::recorder::CheckRecorder;

pub static RULES: &[&[&Rule]] = &[
    advertised::RULES,
    answers::RULES,
    asking::RULES,
    asking::elicitation::RULES,
    asking::forms::RULES,
    asking::rounds::RULES,
    asking::sampling::RULES,
    envelope::RULES,
    error_codes::RULES,
    excess::RULES,
    framing::RULES,
    http::acknowledgements::RULES,
    http::endpoint::RULES,
    http::events::RULES,
    http::placement::RULES,
    http::replies::RULES,
    http::streams::RULES,
    initiative::RULES,
    logs::RULES,
    pages::RULES,
    listening::RULES,
    progress::RULES,
    shapes::RULES,
    shapes::content::RULES,
    shapes::meta_keys::RULES,
    shapes::mirrored::RULES,
    shapes::notifications::RULES,
    shapes::opening::RULES,
    shapes::prompts::RULES,
    shapes::resources::RULES,
    shapes::results::RULES,
    shapes::schemas::RULES,
    shapes::tool_results::RULES,
    shapes::tools::RULES,
    tasks::lifecycle::RULES,
    tasks::labels::RULES,
    tasks::side_messages::RULES,
    tasks::view::RULES,
];

/// A fresh set for each connection.
fn watchers(memory: &Memory) -> Vec<Box<dyn Watcher>> {
    vec![
        Box::new(framing::Framing::default()),
        Box::new(http::acknowledgements::Acknowledgements),
        Box::new(http::endpoint::Endpoint::default()),
        Box::new(http::events::Events::default()),
        Box::new(http::placement::Placement::default()),
        Box::new(http::replies::Replies),
        Box::new(http::streams::Streams::default()),
        Box::new(envelope::Envelope),
        Box::new(error_codes::ErrorCodes),
        Box::new(initiative::ServerRequests::default()),
        Box::new(advertised::Advertised::new(memory.discovered.clone())),
        Box::new(answers::Answers::new(memory.last_exit.clone())),
        Box::new(excess::LimitWatcher::default()),
        Box::new(logs::Logs::default()),
        Box::new(pages::Pages::default()),
        Box::new(asking::Asking::default()),
        Box::new(listening::Listening::default()),
        Box::new(progress::Progress::default()),
        Box::new(shapes::Shapes::new(memory.tools.clone())),
        Box::new(tasks::Tasks::new(memory.tools.clone())),
    ]
}

/// What outlives a connection.
#[derive(Default)]
struct Memory {
    discovered: advertised::Discovered,
    last_exit: answers::LastExit,
    tools: shapes::tools::KnownTools,
}

/// Some passive rules, with what they remember of one connection. The server may be hostile, so
/// that memory must be bounded.
trait Watcher: Send {
    /// Every event, including those of requests that the server never took up.
    fn event(&mut self, _scope: &Scope, _event: &Event) {}

    /// Each message from the server that belongs to a revision which it speaks.
    fn message(&mut self, _seen: &Seen) {}
}

/// The connection on which something happened.
pub struct Scope {
    /// Has no revision if the connection never opened.
    pub recorder: CheckRecorder,
    pub opening: Arc<Opening>,
    pub bounds: Bounds,
    /// Knows the secrets that the server was given.
    pub redactor: Arc<Redactor>,
}

/// A message from the server, ready to be checked.
pub struct Seen<'a> {
    pub message: &'a Received,
    pub revision: Revision,
    pub recorder: &'a CheckRecorder,
    pub scope: &'a Scope,
}

impl<'a> Seen<'a> {
    /// The request that this answers.
    pub fn request(&self) -> Option<&'a Sent> {
        self.message.request().map(AsRef::as_ref)
    }

    /// The whole message, to be checked under `rule`.
    pub fn root(&'a self, rule: &'static Rule) -> Node<'a> {
        Node::root(self, rule)
    }
}
