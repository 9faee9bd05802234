//! What ordinary calls showed about read-only tools, so that some can stand in for fixtures.

use std::ops::RangeInclusive;
use std::time::Duration;

use mcpassay_wire::{Event, Exchange, code};

use crate::call_outcome;
use crate::fixtures::ToolCall;
use crate::prelude::*;

const MAX_ASKING: usize = 6;
/// Long enough to cancel, and short enough to repeat unasked.
const SLOW: RangeInclusive<Duration> = Duration::from_millis(300)..=Duration::from_secs(4);

#[derive(Clone, Default)]
pub struct ObservedBehavior {
    /// Calls during which the server asked for input.
    pub asking: Vec<ToolCall>,
    /// Calls that were rejected for a capability that we had not declared.
    pub wanting: Vec<ToolCall>,
    /// A quick call that reported progress.
    pub reporting: Option<ToolCall>,
    pub slow: Option<ToolCall>,
}

impl ObservedBehavior {
    /// `events` are those of the call, in all its rounds.
    pub fn learn(&mut self, tool: &str, arguments: &Value, exchange: &Exchange, events: &[Event]) {
        let (mut has_asked, mut has_reported) = (false, false);
        for event in events {
            let Event::Received(message) = event else { continue };
            let method = message.method().unwrap_or_default();
            has_reported |= method == "notifications/progress";
            has_asked |= crate::host::QUESTIONS.contains(&method)
                || message.json()["result"]["resultType"] == "input_required";
        }
        let call = || ToolCall { tool: tool.to_owned(), arguments: arguments.clone() };
        let keep = |calls: &mut Vec<ToolCall>| {
            if calls.len() < MAX_ASKING && calls.iter().all(|call| call.tool != tool) {
                calls.push(call());
            }
        };
        if has_asked {
            keep(&mut self.asking);
        } else if !is_success(exchange) {
            if wants_capability(exchange) {
                keep(&mut self.wanting);
            }
        } else if SLOW.contains(&exchange.elapsed) {
            if has_reported || self.slow.is_none() {
                self.slow = Some(call());
            }
        } else if has_reported && exchange.elapsed < *SLOW.start() {
            self.reporting.get_or_insert_with(call);
        }
    }
}

/// A finished result that is no error.
pub fn is_success(exchange: &Exchange) -> bool {
    exchange.has_worked() && !exchange.needs_input()
}

/// Before 2026-07-28 only the words of a rejection can say so.
fn wants_capability(exchange: &Exchange) -> bool {
    let words = call_outcome::words(exchange).to_lowercase();
    matches!(exchange.error_code(), Some(code::MISSING_CAPABILITY | code::URL_ELICITATION_REQUIRED))
        || ["elicit", "sampling", "capabilit"].iter().any(|word| words.contains(word))
}
