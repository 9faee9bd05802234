//! The hosts' limits one at a time, for a gate that plays a host.

use mcpassay_model::hosts::Constraint;
use mcpassay_schema::{Bounds, Defect, Undeclared, inspect};

pub use super::hosts::alias;
pub use super::shapes::COMBINATORS;
use super::{Tool, shapes, tokens, violation};
use crate::prelude::*;

/// How the part of a definition that a model sees goes past the limit, if it does.
pub fn objection(
    constraint: Constraint,
    definition: &Value,
    alias: &str,
    bounds: Bounds,
) -> Option<String> {
    if constraint == Constraint::ValidInputSchema {
        let defects = inspect(&definition["inputSchema"], Undeclared::Draft7OrDraft2020, bounds);
        let defect = defects.iter().find(|defect| matches!(defect, Defect::Invalid(_)))?;
        return Some(format!("in inputSchema, {}", defect.problem().message));
    }
    let tool = Tool::new(definition["name"].as_str()?, definition);
    let is_shape = matches!(constraint, Constraint::No(_));
    let mut sightings = if is_shape { shapes::sightings(definition) } else { Vec::new() };
    sightings.retain(|sighting| !sighting.pointer.starts_with("/outputSchema"));
    violation::of_tool(constraint, &tool, &sightings, alias).map(|violation| violation.message)
}

/// How many characters of a tool's result fit the limit, if not all of them do.
pub fn room_for_result(constraint: Constraint, definition: &Value, text: &str) -> Option<usize> {
    let characters = text.chars().count();
    let room = match constraint {
        Constraint::ResultCharacters(most) => most,
        Constraint::ResultTokens(most) => (characters * most / tokens::estimate(text).max(1))
            .max(violation::own_result_limit(definition) as usize),
        _ => return None,
    };
    (characters > room).then_some(room)
}
