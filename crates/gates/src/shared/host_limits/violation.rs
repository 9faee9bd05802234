//! Holding a tool or a result against one limit of a host's.

use mcpassay_engine::passive::shapes::schemas;
use mcpassay_engine::passive::shapes::tools::{NAME_CHARACTERS, NAME_LENGTH, OUTPUT_SCHEMA};
use mcpassay_engine::prelude::*;
use mcpassay_model::hosts::{Constraint, Shape};
use mcpassay_schema::walk;
use mcpassay_wire::json::pointer;

use super::host_rules;
use super::shapes::{self, ShapeOccurrence};
use super::tool::{Tool, arguments_of, quoted_list};

/// The lint rule that reports an empty description too.
const DESCRIPTION_MISSING: &str = "lint-description-missing";
const MAX_KEY_LENGTH: usize = 64;
/// With this, a tool raises Claude Code's limit on its results.
const OWN_RESULT_LIMIT: &str = "anthropic/maxResultSizeChars";

pub struct LargeResult {
    pub tool: String,
    pub characters: usize,
    pub tokens: usize,
    pub evidence: Vec<Evidence>,
}

/// One way in which a limit is passed.
#[derive(Clone)]
pub struct LimitViolation {
    pub rule: &'static Rule,
    /// The same for every host that objects to the same thing.
    pub cause: String,
    pub message: String,
    /// Into the tool's definition.
    pub pointer: String,
    /// The host's own figure.
    pub limit: Option<usize>,
    /// A rule that may have reported this already.
    pub rival: Option<&'static str>,
}

impl LimitViolation {
    pub fn new(rule: &'static Rule, pointer: &str, message: String) -> Self {
        let pointer = pointer.to_owned();
        Self { rule, cause: String::new(), message, pointer, limit: None, rival: None }
    }

    pub fn past(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    pub fn rival(self, rival: &'static str) -> Self {
        Self { rival: Some(rival), ..self }
    }
}

pub fn of_tool(
    constraint: Constraint,
    tool: &Tool,
    sightings: &[ShapeOccurrence],
    alias: &str,
) -> Option<LimitViolation> {
    let name = tool.name;
    let is_odd = |c: char, extra: &str| !c.is_ascii_alphanumeric() && !extra.contains(c);
    let odd_name = |how: &str, c: char| {
        let message = format!("the name {how} {}", text::quote(&c.to_string()));
        LimitViolation::new(&host_rules::NAME, "/name", message).rival(NAME_CHARACTERS.id)
    };
    let long_name = |room: usize| {
        let length = name.chars().count();
        (length > room).then(|| {
            let message = format!(
                "the name has {length} characters, and hosts put an alias such as {} before it",
                text::quote(alias)
            );
            LimitViolation::new(&host_rules::NAME_LENGTH, "/name", message)
                .past(room)
                .rival(NAME_LENGTH.id)
        })
    };
    match constraint {
        Constraint::NameCharacters(extra) => {
            name.chars().find(|c| is_odd(*c, extra)).map(|c| odd_name("has", c))
        }
        Constraint::NameStart(extra) => {
            let first = name.chars().next().filter(|c| c.is_ascii_digit() || is_odd(*c, extra));
            first.map(|c| odd_name("starts with", c))
        }
        Constraint::NameLength(most) => long_name(most),
        Constraint::PrefixedLength { most, glue } => {
            long_name(most.saturating_sub(glue + alias.chars().count()))
        }
        Constraint::KeyCharacters(extra) => {
            let is_bad = |key: &&str| {
                !(1..=MAX_KEY_LENGTH).contains(&key.len()) || key.contains(|c| is_odd(c, extra))
            };
            let keys: Vec<_> =
                arguments_of(tool.definition).map(|(key, _)| key.as_str()).filter(is_bad).collect();
            let place = pointer("/inputSchema/properties", keys.first()?);
            let message = format!(
                "the argument name {} is too long or has odd characters",
                quoted_list(&keys)
            );
            Some(LimitViolation::new(&host_rules::ARGUMENT_NAME, &place, message))
        }
        Constraint::No(shape) => sightings.iter().find(|it| it.shape == shape).map(of_sighting),
        Constraint::NoKeywords(keywords) => of_keywords(tool, keywords),
        Constraint::SchemaSize { properties, levels, choices } => {
            of_size(tool, [properties, levels, choices])
        }
        Constraint::DescriptionNotEmpty => (tool.definition["description"] == "").then(|| {
            let message = "the description is empty".to_owned();
            LimitViolation::new(&host_rules::REFUSES, "/description", message)
                .rival(DESCRIPTION_MISSING)
        }),
        Constraint::TextLength(most) => of_text("the description has", tool.description, most),
        _ => None,
    }
}

pub fn of_text(start: &str, text: &str, most: usize) -> Option<LimitViolation> {
    let length = Some(text).filter(|text| text.len() > most)?.chars().count();
    let message = format!("{start} {} characters", text::thousands(length));
    (length > most)
        .then(|| LimitViolation::new(&host_rules::TEXT_LENGTH, "/description", message).past(most))
}

fn of_sighting(ShapeOccurrence { shape, pointer, places }: &ShapeOccurrence) -> LimitViolation {
    let mut message = format!("{} {}", text::shorten(pointer, 200), shapes::complaint(*shape));
    if *places > 1 {
        message += &format!(" (and {})", text::count(places - 1, "more place"));
    }
    let violation = LimitViolation::new(host_rules::of_shape(*shape), pointer, message);
    let is_outdated = matches!(shape, Shape::TupleItems | Shape::BooleanBound | Shape::FragmentId);
    let rival = match shape {
        Shape::NonObjectOutput => Some(OUTPUT_SCHEMA.id),
        _ => is_outdated.then_some(schemas::VALID.id),
    };
    // One repair fixes all of a tool's departures from the subset.
    let is_subset = violation.rule.id == host_rules::SUBSET.id && !is_outdated;
    LimitViolation {
        cause: if is_subset { "" } else { shapes::complaint(*shape) }.to_owned(),
        rival,
        ..violation
    }
}

fn of_keywords(tool: &Tool, keywords: &[&str]) -> Option<LimitViolation> {
    let mut found = None;
    walk(&tool.definition["inputSchema"], &mut |place, schema| {
        if let Some(keyword) =
            keywords.iter().find(|keyword| found.is_none() && schema.get(keyword).is_some())
        {
            let at = format!("/inputSchema{place}/{keyword}");
            let message = format!("{} cannot be enforced", text::shorten(&at, 200));
            found = Some(LimitViolation {
                cause: (*keyword).to_owned(),
                ..LimitViolation::new(&host_rules::STRICT, &at, message)
            });
        }
    });
    found
}

fn of_size(tool: &Tool, limits: [usize; 3]) -> Option<LimitViolation> {
    let mut sizes = [0; 3];
    walk(&tool.definition["inputSchema"], &mut |place, schema| {
        sizes[0] += schema["properties"].as_object().map_or(0, |members| members.len());
        sizes[1] = sizes[1].max(place.matches("/properties/").count());
        sizes[2] += schema["enum"].as_array().map_or(0, Vec::len);
    });
    let at = (0..3).find(|at| sizes[*at] > limits[*at])?;
    let message =
        format!("the schema has {} {}", sizes[at], ["properties", "levels", "enum values"][at]);
    Some(LimitViolation::new(&host_rules::STRICT, "/inputSchema", message).past(limits[at]))
}

/// The characters that a tool asks a host to allow its results. 0 if it does not ask.
pub fn own_result_limit(definition: &Value) -> u64 {
    definition["_meta"][OWN_RESULT_LIMIT].as_u64().unwrap_or(0).min(500_000)
}

pub fn of_result(
    constraint: Constraint,
    result: &LargeResult,
    tool: &Tool,
) -> Option<LimitViolation> {
    let own_limit = own_result_limit(tool.definition);
    let is_past = match constraint {
        Constraint::ResultTokens(most) => {
            result.tokens > most && result.characters as u64 > own_limit
        }
        Constraint::ResultCharacters(most) => result.characters > most,
        _ => false,
    };
    is_past.then(|| {
        let (characters, tokens) =
            (text::thousands(result.characters), text::thousands(result.tokens));
        let message = format!("one result has {characters} characters, about {tokens} tokens");
        LimitViolation::new(&host_rules::RESULT_SIZE, "", message)
    })
}
