//! What real hosts and model APIs reject, cut or rewrite.

pub mod host_rules;
pub mod shapes;
pub mod tokens;
pub mod tool;
pub mod violation;
use mcpassay_engine::Plan;
use mcpassay_engine::prelude::*;
use mcpassay_model::hosts::Constraint;
use mcpassay_schema::{Bounds, Defect, Undeclared, inspect};

pub use self::shapes::COMBINATORS;
use self::tool::Tool;

/// Users choose a short alias for a server with a long name.
const MAX_GUESSED_ALIAS_LENGTH: usize = 20;

pub fn alias(recorder: &CheckRecorder, plan: &Plan) -> String {
    plan.alias.clone().unwrap_or_else(|| {
        let name = recorder.store.entries().server.name.clone().unwrap_or_default();
        let last = name.rsplit('/').next().unwrap_or_default();
        let is_usable = (1..=MAX_GUESSED_ALIAS_LENGTH).contains(&last.chars().count());
        if is_usable { last } else { "my-mcp-server" }.to_owned()
    })
}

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
