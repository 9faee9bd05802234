//! The call planner: the one place that decides whether a tool may be called, and with what.
//!
//! Gates ask it beforehand, to say what they leave untested. The connection asks it again for every
//! `tools/call`, so a gate that forgets to ask still cannot send one.

mod arguments;
mod deny;
pub mod outcomes;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use mcpassay_model::{RunError, text};
use mcpassay_wire::{CallGuard, Permit, lock};
use serde_json::Value;

pub use self::arguments::{Arguments, EXAMPLE_HELP, NO_ARGUMENTS};
pub use self::deny::DenyList;
use crate::passive::error_codes::UNKNOWN_PREFIX;
use crate::{Globs, ToolCall};

/// Which tools of one server may be called. Clones share what they learn.
#[derive(Clone, Default)]
pub struct CallPlanner {
    pub allow: Globs,
    pub deny: DenyList,
    /// The allow patterns that are plain names, and so may be misspelt.
    pub allowed_names: Vec<String>,
    /// If a host's config switches on only some tools, their names.
    pub enabled: Option<Vec<String>>,
    pub no_calls: bool,
    /// By tool, arguments that the user knows to be good. An example does not permit a call.
    pub examples: BTreeMap<String, Vec<Value>>,
    /// Each may be sent with exactly its own arguments.
    pub fixtures: Vec<ToolCall>,
    /// The named calls come from a project that is about other servers, so naming permits nothing.
    pub ignores_naming: bool,
    listing: Arc<Mutex<Listing>>,
    /// Why a wanted call was not made, where going on without it would mislead.
    stop: Arc<Mutex<Option<RunError>>>,
}

#[derive(Default)]
struct Listing {
    /// By name, whether the tool is read-only.
    tools: HashMap<String, bool>,
}

/// Why a tool is left uncalled, and how to change that.
#[derive(Clone, Copy)]
pub struct SkipReason {
    pub reason: &'static str,
    pub help: &'static str,
}

const NO_CALLS: SkipReason =
    SkipReason { reason: "--no-calls was given", help: "Leave out --no-calls." };
const DENIED: SkipReason = SkipReason {
    reason: "denied",
    help: "Take it out of --deny-tool, tools.deny or the host's list of disabled tools.",
};
pub const NOT_READ_ONLY: SkipReason = SkipReason {
    reason: "not marked read-only",
    help: "If a call is safe, pass --allow-tool NAME. If the tool changes nothing, give it the annotation readOnlyHint: true.",
};
const UNMATCHED_DENY: SkipReason = SkipReason {
    reason: "a deny pattern matches no tool, so it may be a misspelling of this one",
    help: "Correct or remove that pattern in --deny-tool or tools.deny.",
};
const OTHER_SERVER: SkipReason = SkipReason {
    reason: "not marked read-only, and the project permits it only on its own servers",
    help: "Add this server under `servers` in mcpassay.yaml, or pass --allow-tool NAME.",
};

/// What a [`Permit`] holds: the name of a tool that the user asked for.
struct NamedByUser(String);

pub fn is_read_only(definition: &Value) -> bool {
    definition["annotations"]["readOnlyHint"] == true
}

impl CallPlanner {
    /// For the servers of one run: a deny pattern need only match a tool of either, and a stop on
    /// one is a stop on both.
    pub fn run_beside(&self, other: &mut Self) {
        other.deny.share_matches(&self.deny);
        other.stop = self.stop.clone();
    }

    /// Whether the latest listing marks the tool as read-only.
    pub fn is_read_only(&self, name: &str) -> bool {
        lock(&self.listing).tools.get(name) == Some(&true)
    }

    /// What the user has ruled out by name. This needs no listing.
    pub fn denial(&self, name: &str) -> Option<SkipReason> {
        let is_disabled =
            self.enabled.as_ref().is_some_and(|enabled| enabled.iter().all(|each| each != name));
        match self.no_calls {
            true => Some(NO_CALLS),
            false => (is_disabled || self.deny.matches(name)).then_some(DENIED),
        }
    }

    /// For a tool that the user names, which needs no permission but can still be forbidden.
    pub fn skip_reason_if_named(&self, name: &str) -> Option<SkipReason> {
        self.denial(name).or_else(|| {
            if !self.may_write(name) {
                return None;
            }
            if self.ignores_naming && !self.allow.matches(name) {
                let message = format!("the tool {} is {}", text::quote(name), OTHER_SERVER.reason);
                lock(&self.stop).get_or_insert(RunError::new(message).help(OTHER_SERVER.help));
                return Some(OTHER_SERVER);
            }
            self.unmatched_deny()
        })
    }

    /// For a call on our own initiative.
    pub fn skip_reason(&self, name: &str) -> Option<SkipReason> {
        self.denial(name).or_else(|| match self.is_read_only(name) {
            true => None,
            false if self.allow.matches(name) => self.unmatched_deny(),
            false => Some(NOT_READ_ONLY),
        })
    }

    /// Lets through calls to a tool that the user named, unless [`Self::skip_reason_if_named`] objects.
    pub fn permit(&self, name: &str) -> Permit {
        Permit(Arc::new(NamedByUser(name.to_owned())))
    }

    /// Why the run must not go on, if a call that was wanted could not safely be made.
    pub fn stop(&self) -> Option<RunError> {
        lock(&self.stop).clone()
    }

    /// A server may serve a tool that it does not list.
    fn may_write(&self, name: &str) -> bool {
        !self.is_read_only(name) && !self.is_probe_name(name)
    }

    /// Asked only when a writing tool would otherwise be called.
    fn unmatched_deny(&self) -> Option<SkipReason> {
        let listing = lock(&self.listing);
        let mut writers: Vec<_> =
            listing.tools.iter().filter(|(_, it)| !**it).map(|(name, _)| name.as_str()).collect();
        writers.sort_unstable();
        let run_error = self.deny.unmatched(&writers)?;
        lock(&self.stop).get_or_insert(run_error);
        Some(UNMATCHED_DENY)
    }

    /// Probes call tools that do not exist: a name of our own, or a read-only one in another case.
    fn is_probe_name(&self, name: &str) -> bool {
        let listing = lock(&self.listing);
        let mut alike = listing.tools.iter().filter(|(it, _)| it.eq_ignore_ascii_case(name));
        match alike.next() {
            None => name.starts_with(UNKNOWN_PREFIX),
            Some((listed, is_read_only)) => {
                *is_read_only && alike.next().is_none() && self.denial(listed).is_none()
            }
        }
    }
}

impl CallGuard for CallPlanner {
    fn tools_listed(&self, tools: &[Value], is_complete: bool) {
        let mut named = HashMap::<String, bool>::new();
        for (name, tool) in tools.iter().filter_map(|tool| Some((tool["name"].as_str()?, tool))) {
            // Of two tools with one name, we cannot tell which a call would reach.
            *named.entry(name.to_owned()).or_insert(true) &= is_read_only(tool);
        }
        self.deny.note_matches(named.keys());
        let mut listing = lock(&self.listing);
        if listing.tools.len() > tools.len() * 2 && is_complete {
            // A server that keeps inventing names must not grow this without bound.
            listing.tools.clear();
        }
        listing.tools.extend(named);
    }

    fn check(&self, params: &Value, permit: Option<&Permit>) -> Result<(), String> {
        let Some(name) = params["name"].as_str() else {
            return if self.no_calls { Err(NO_CALLS.reason.to_owned()) } else { Ok(()) };
        };
        let named = permit.and_then(|permit| permit.0.downcast_ref::<NamedByUser>());
        let is_fixture =
            |call: &ToolCall| call.tool == name && call.arguments == params["arguments"];
        let skip_reason =
            if named.is_some_and(|it| it.0 == name) || self.fixtures.iter().any(is_fixture) {
                self.skip_reason_if_named(name)
            } else {
                self.skip_reason(name).and_then(|skip_reason| match self.is_probe_name(name) {
                    true => self.denial(name),
                    false => Some(skip_reason),
                })
            };
        skip_reason.map_or(Ok(()), |skip_reason| {
            Err(format!("{} may not be called: {}", text::quote(name), skip_reason.reason))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn policy() -> CallPlanner {
        let policy = CallPlanner::default();
        let read_only = |name| json!({"name": name, "annotations": {"readOnlyHint": true}});
        let tools = [read_only("get"), read_only("twin"), json!({"name": "twin"})];
        policy.tools_listed(&[&tools[..], &[json!({"name": "drop"})]].concat(), true);
        policy
    }

    fn call(name: &str) -> Value {
        json!({"name": name, "arguments": {"id": 1}})
    }

    #[test]
    fn without_a_permit_only_read_only_tools_and_probe_names_pass() {
        for name in ["get", "GET", "mcpassay-no-such-tool"] {
            assert!(policy().check(&call(name), None).is_ok(), "{name}");
        }
        for name in ["drop", "DROP", "twin", "unlisted"] {
            assert!(policy().check(&call(name), None).is_err(), "{name}");
        }
    }

    #[test]
    fn a_permit_covers_its_own_tool_and_cannot_be_forged() {
        let policy = policy();
        assert!(policy.check(&call("drop"), Some(&policy.permit("drop"))).is_ok());
        assert!(policy.check(&call("drop"), Some(&policy.permit("get"))).is_err());
        assert!(policy.check(&call("drop"), Some(&Permit(Arc::new("drop".to_owned())))).is_err());
    }

    #[test]
    fn a_fixture_permits_only_its_own_arguments() {
        let mut policy = policy();
        policy.fixtures.push(ToolCall { tool: "drop".to_owned(), arguments: json!({"id": 1}) });
        assert!(policy.check(&call("drop"), None).is_ok());
        assert!(policy.check(&json!({"name": "drop", "arguments": {"id": 2}}), None).is_err());
    }
}
