//! Golden fixtures: a tool, its input, and expectations on the structure of its result.
//!
//! The shape is in use outside the project, so it is read as it is, with no variables.

use std::collections::HashSet;

use mcpassay_config::{FileError, Node};
use mcpassay_model::text::quote;
use serde_json::json;

use super::expectations::kinds;
use super::reader::Reader;
use crate::{
    Action, Check, Comparison, Matcher, Request, Scenario, Selector, Step, Template, ValuePath,
};

pub const KEYS: [&str; 7] =
    ["tool", "input", "expectations", "name", "description", "format", "$schema"];
pub const RULES: [&str; 6] = ["type", "min", "max", "minLength", "maxLength", "items"];

/// Whether a JSON value is meant as a fixture, however faulty.
pub fn is_fixture(node: &Node) -> bool {
    ["tool", "expectations"].iter().any(|key| node.get(key).is_some())
}

/// JSON's parsers keep the last of two equal keys, and with it drop an expectation.
pub fn reject_duplicates(node: &Node) -> Result<(), FileError> {
    if node.is_list() {
        node.items()?.iter().try_for_each(reject_duplicates)?;
    } else if node.is_mapping() {
        let mut seen = HashSet::new();
        for (key, value) in node.entries()? {
            if !seen.insert(key.text()?.to_owned()) {
                return Err(key
                    .error(format!("duplicate key {}", quote(key.text()?)))
                    .help("remove one of the two"));
            }
            reject_duplicates(&value)?;
        }
    }
    Ok(())
}

impl Reader {
    pub fn fixture(&self, node: &Node, name: String) -> Result<Scenario, FileError> {
        let fields = node.document(super::document::FORMAT, &KEYS)?;
        let tool = fields.require("tool")?;
        let input = fields.get("input");
        if let Some(input) = input.as_ref().filter(|input| !input.is_mapping()) {
            return Err(input.expected("a mapping"));
        }
        let arguments = input.map_or(Ok(json!({})), |input| input.literal())?;
        let params = Template::new(json!({"name": tool.text()?, "arguments": arguments}));
        let request = Request { method: "tools/call".to_owned(), params, ..Request::default() };
        let mut step = Step::new(self.place(&tool), Action::Send(request));

        let expectations =
            fields.require("expectations")?.fields(&["structure", "content_includes"])?;
        if let Some(structure) = expectations.get("structure") {
            step.expect = self.shape(&structure, &ValuePath::root().member("json"))?;
        }
        for part in expectations.items("content_includes")? {
            let matcher = Matcher::Includes(part.text()?.to_owned());
            step.expect.push(Check { place: self.place(&part), matcher });
        }
        let name = fields.get("name").map_or(Ok(name), |name| name.text().map(str::to_owned))?;
        Ok(Scenario { name, place: self.place(&tool), steps: vec![step], ..Scenario::default() })
    }

    /// Rules for the value at `spot`, or for each of its members by name. Only the latter are all
    /// mappings, so a member may well be called `type` or `items`.
    fn shape(&self, node: &Node, spot: &ValuePath) -> Result<Vec<Check>, FileError> {
        let entries = node.entries()?;
        let is_rule = |(key, value): &(Node, Node)| {
            !value.is_mapping() && key.scalar().is_some_and(|it| RULES.contains(&it))
        };
        if entries.iter().any(is_rule) {
            return Ok(vec![self.at(node, spot, self.rules(node)?)?]);
        }
        let member = |(key, value): &(Node, Node)| {
            if !value.is_mapping() {
                let help = format!(
                    "a member is described by {}, as in {{\"type\": \"string\"}}",
                    RULES.join(", ")
                );
                let is_slip = mcpassay_model::text::nearest(key.text()?, RULES).is_some();
                return Err(if is_slip {
                    key.unknown("key", &RULES)
                } else {
                    value.expected("a mapping").help(help)
                });
            }
            self.at(key, &spot.member(key.text()?), self.rules(value)?)
        };
        entries.iter().map(member).collect()
    }

    fn at(&self, node: &Node, spot: &ValuePath, checks: Vec<Check>) -> Result<Check, FileError> {
        let selector = Selector::new(&spot.path).map_err(|problem| node.error(problem))?;
        Ok(Check { place: self.place(node), matcher: Matcher::At(selector, checks) })
    }

    fn rules(&self, node: &Node) -> Result<Vec<Check>, FileError> {
        let entries = node.entries()?;
        let is_member =
            |(key, value): &(Node, Node)| value.is_mapping() && key.scalar() != Some("items");
        if entries.iter().any(is_member) && entries.iter().all(|(_, value)| value.is_mapping()) {
            return self.shape(node, &ValuePath::root());
        }
        node.fields(&RULES)?;
        let mut checks = Vec::new();
        for (key, value) in &entries {
            let place = self.place_of_entry(key, value);
            let bound = |comparison| match value.literal()? {
                number if number.is_number() => {
                    Ok(Matcher::Compare(comparison, Template::new(number)))
                }
                _ => Err(value.error(format!("{} must be a number", value.name()))),
            };
            let length = |matcher| Matcher::Length(vec![Check { place: place.clone(), matcher }]);
            let matcher = match key.text()? {
                "type" => Matcher::Type(kinds(value)?),
                "min" => bound(Comparison::AtLeast)?,
                "max" => bound(Comparison::AtMost)?,
                "minLength" => length(bound(Comparison::AtLeast)?),
                "maxLength" => length(bound(Comparison::AtMost)?),
                _ => Matcher::Each {
                    checks: self.shape(value, &ValuePath::root())?,
                    may_be_empty: true,
                },
            };
            checks.push(Check { place, matcher });
        }
        if checks.is_empty() {
            checks.push(Check { place: self.place(node), matcher: Matcher::Exists(true) });
        }
        Ok(checks)
    }
}
