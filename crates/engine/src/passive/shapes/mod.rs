//! The shape that each result and notification must have in its revision.

#[cfg(test)]
mod agreement;
pub mod content;
pub mod meta_keys;
pub mod mirrored;
pub mod notifications;
pub mod opening;
pub mod prompts;
pub mod resources;
pub mod results;
pub mod schemas;
pub mod tool_results;
pub mod tools;

use mcpassay_wire::{List, Purpose, Sent};

use self::tools::KnownTools;
use super::excess::printable;
use super::node::Node;
use super::{Seen, Watcher};
use crate::draft::{named, subject_of};
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    SHAPE: "rpc-matches-schema", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#schema",
        expects: "Every message has the members, of the types, that its revision defines for its method.",
        why: "The official SDKs validate what they receive and discard all of it over one bad member, so a single entry can hide a whole list.",
        repair: "Send the member with the type named. Leave an optional member out, rather than sending null.",
    }
}

pub struct Shapes {
    tools: KnownTools,
}

impl Shapes {
    pub fn new(tools: KnownTools) -> Self {
        Self { tools }
    }

    fn result(&self, request: &Sent, result: &Node) {
        if !results::common(request, result) {
            return;
        }
        let about = || result.about(subject_of(request));
        match (request.method(), List::of_method(request.method())) {
            (_, Some(list)) => self.page(list, &about()),
            ("initialize", _) => opening::initialize(request, result),
            ("server/discover", _) => opening::discovery(result),
            ("tools/call", _) => tool_results::call(request, &about(), &self.tools),
            ("resources/read", _) => resources::read(&about()),
            ("prompts/get", _) => prompts::get(&about()),
            ("completion/complete", _) => results::completion(&about()),
            _ => {}
        }
    }

    fn page(&self, list: List, page: &Node) {
        results::cursor(page);
        for entry in page.required(list.member()).items() {
            let entry = entry.object();
            let name = entry.optional(list.key()).as_str();
            let entry =
                name.map_or_else(|| entry.clone(), |name| entry.about(named(list.noun(), name)));
            match list {
                List::Tools => tools::definition(&entry, &self.tools),
                List::Resources => resources::resource(&entry),
                List::Templates => resources::template(&entry),
                List::Prompts => prompts::definition(&entry),
            }
        }
    }
}

impl Watcher for Shapes {
    fn message(&mut self, seen: &Seen) {
        let root = seen.root(&SHAPE);
        if !super::excess::can_be_checked(seen.message) {
            let reason = "a message was too large or too deep to hold whole; raise --limit message_size or depth";
            let subject = seen.request().map_or_else(|| "server".to_owned(), subject_of);
            let gate = mcpassay_model::GateId::CONFORMANCE;
            return seen.recorder.store.untested(
                gate,
                subject,
                "its reply was too large or too deep to check",
                None,
                reason,
            );
        }
        match (seen.message.method(), seen.request()) {
            (Some(method), _) => notifications::check(method, &root),
            // A result that should have been a rejection is for whoever sent the probe to report.
            (None, Some(request))
                if request.purpose == Purpose::Probe && request.id().is_none() => {}
            (None, Some(request)) if seen.message.json()["result"].is_object() => {
                self.result(request, &root.optional("result"))
            }
            (None, _) => {}
        }
    }
}

/// The members that tools, resources, templates, prompts and links share. Gives the name.
fn described<'a>(entry: &Node<'a>) -> Node<'a> {
    entry.with(revision::TITLES).optional("title").string();
    entry.optional("description").string();
    content::icons(entry);
    content::meta(entry);
    printable(&entry.required("name").string())
}
