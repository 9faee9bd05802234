//! Reading matchers. A mapping is always matchers, so a literal object can never be taken for them.

use mcpassay_config::{FileError, Node, suggest};
use mcpassay_model::text::{self, nearest, quote};
use mcpassay_schema::{Bounds, Undeclared, Validator};
use regex::Regex;
use serde_json::Value;

use super::reader::{Reader, one_or_more, require_value};
use crate::{Check, Comparison, Kind, Matcher, Selector, Template, as_number};

pub const MATCHERS: [&str; 17] = [
    "equals", "not", "contains", "matches", "type", "exists", "length", "gt", "gte", "lt", "lte",
    "one_of", "subset", "each", "schema", "in_order", "all_of",
];
/// What other tools call them.
const SYNONYMS: [(&str, &str); 14] = [
    ("eq", "equals"),
    ("is", "equals"),
    ("ne", "not"),
    ("includes", "contains"),
    ("regex", "matches"),
    ("pattern", "matches"),
    ("starts_with", "matches"),
    ("len", "length"),
    ("count", "length"),
    ("min", "gte"),
    ("max", "lte"),
    ("in", "one_of"),
    ("enum", "one_of"),
    ("every", "each"),
];
const SCHEMA_KEYWORDS: &str = "type properties required items prefixItems additionalProperties \
    additionalItems patternProperties propertyNames enum const minimum maximum exclusiveMinimum \
    exclusiveMaximum multipleOf minLength maxLength pattern format minItems maxItems uniqueItems \
    contains minContains maxContains minProperties maxProperties allOf anyOf oneOf not if then else \
    dependentRequired dependentSchemas dependencies unevaluatedItems unevaluatedProperties \
    definitions title description default examples deprecated readOnly writeOnly contentEncoding \
    contentMediaType contentSchema";

impl Reader {
    /// A bare value, which means `equals`, or a mapping of matchers and of paths into the value.
    pub fn checks(&mut self, node: &Node) -> Result<Vec<Check>, FileError> {
        if !node.is_mapping() {
            let matcher = Matcher::Equals(self.template(node)?);
            return Ok(vec![Check { place: self.place(node), matcher }]);
        }
        let entries = node.entries()?;
        if entries.is_empty() {
            let error =
                node.error("an empty mapping holds no matcher, so it would accept anything");
            return Err(error.help(
                "for an empty object write { equals: {} }, and for any value { exists: true }",
            ));
        }
        let mut checks = Vec::new();
        for (key, value) in &entries {
            let place = self.place_of_entry(key, value);
            match key.text()? {
                path if path.starts_with('$') => checks.push(self.expectation(key, value, None)?),
                name if !MATCHERS.contains(&name) => return Err(unknown_matcher(key, name)),
                "all_of" => checks.extend(self.all_of(value)?),
                name => {
                    require_value(key, value)?;
                    checks.push(Check { place, matcher: self.matcher(name, value)? });
                }
            }
        }
        if checks.iter().any(|check| matches!(check.matcher, Matcher::Length(_))) {
            for check in &mut checks {
                if let Matcher::Each { may_be_empty, .. } = &mut check.matcher {
                    *may_be_empty = true;
                }
            }
        }
        match checks.iter().find(|check| matches!(check.matcher, Matcher::Exists(false))) {
            Some(_) if checks.len() > 1 => {
                Err(node.error("with exists: false, there is no value for other matchers"))
            }
            _ => Ok(checks),
        }
    }

    /// A path and what is expected there. `members` are the names that the path may start with.
    pub fn expectation(
        &mut self,
        key: &Node,
        value: &Node,
        members: Option<&[&str]>,
    ) -> Result<Check, FileError> {
        let selector = self.path_into(key, members)?;
        require_value(key, value)?;
        Ok(Check { place: self.place(key), matcher: Matcher::At(selector, self.checks(value)?) })
    }

    /// A mistyped start would match nothing, and so pass under `exists: false`.
    pub fn path_into(
        &mut self,
        node: &Node,
        members: Option<&[&str]>,
    ) -> Result<Selector, FileError> {
        let selector = self.selector(node)?;
        match selector.first_member().zip(members) {
            Some((first, members)) if !members.contains(&first.as_str()) => {
                let rest = selector.written().replacen('$', "$.json", 1);
                let help = match nearest(&first, members.iter().copied()) {
                    Some(near) => format!("did you mean $.{near}?"),
                    None if members.contains(&"json") => {
                        format!(
                            "did you mean {rest}? A path starts with one of {}",
                            members.join(", ")
                        )
                    }
                    None => suggest(&first, members),
                };
                Err(node.error_showing(format!("this step has no {}", quote(&first))).help(help))
            }
            _ => Ok(selector),
        }
    }

    fn matcher(&mut self, name: &str, node: &Node) -> Result<Matcher, FileError> {
        Ok(match name {
            "equals" => Matcher::Equals(self.template(node)?),
            "not" => self.not(node)?,
            "contains" => {
                let item = self.template(node)?;
                let spelling =
                    if node.scalar().is_some() { self.text(node)? } else { item.clone() };
                reject_if(node, &item, |item| item == "", "every string contains the empty one")?;
                Matcher::Contains { item, spelling }
            }
            "matches" => self.pattern(node)?,
            "type" => Matcher::Type(kinds(node)?),
            "exists" => Matcher::Exists(self.flag(node)?),
            "length" => self.length(node)?,
            "gt" => Matcher::Compare(Comparison::Above, self.number(node)?),
            "gte" => Matcher::Compare(Comparison::AtLeast, self.number(node)?),
            "lt" => Matcher::Compare(Comparison::Below, self.number(node)?),
            "lte" => Matcher::Compare(Comparison::AtMost, self.number(node)?),
            "one_of" => Matcher::OneOf(self.list(node)?),
            "in_order" => Matcher::InOrder(self.list(node)?),
            "subset" => {
                let part = self.template(node)?;
                let is_hollow = |part: &Value| match part {
                    Value::Array(items) => items.is_empty(),
                    other => other.as_object().is_none_or(|members| members.is_empty()),
                };
                reject_if(
                    node,
                    &part,
                    is_hollow,
                    "subset takes a mapping or a list that is not empty",
                )?;
                Matcher::Subset(part)
            }
            "each" => {
                let mut checks = self.checks(node)?;
                allow_empty(&mut checks);
                Matcher::Each { checks, may_be_empty: false }
            }
            _ => self.schema(node)?,
        })
    }

    fn all_of(&mut self, node: &Node) -> Result<Vec<Check>, FileError> {
        let lists =
            node.items()?.iter().map(|item| self.checks(item)).collect::<Result<Vec<_>, _>>()?;
        if lists.is_empty() {
            Err(node.error("all_of lists no matchers"))
        } else {
            Ok(lists.concat())
        }
    }

    fn not(&mut self, node: &Node) -> Result<Matcher, FileError> {
        let checks = self.checks(node)?;
        if node.is_mapping() && node.entries()?.len() > 1 {
            let error =
                node.error("with several matchers, not could mean \"neither\" or \"not both\"");
            return Err(error.help("for neither, write all_of: [{ not: A }, { not: B }]; for not both, not: { all_of: [A, B] }"));
        }
        Ok(Matcher::Not(checks))
    }

    pub fn fixed_pattern(&mut self, node: &Node) -> Result<Regex, FileError> {
        match self.pattern(node)? {
            Matcher::Matches(_, Some(compiled)) => Ok(compiled),
            _ => Err(node.error("this pattern cannot use a saved value")),
        }
    }

    fn pattern(&mut self, node: &Node) -> Result<Matcher, FileError> {
        let pattern = self.text(node)?;
        let sample = pattern.text_with("0");
        reject_if(
            node,
            &pattern,
            |pattern| pattern == "",
            "the empty pattern matches every string",
        )?;
        if sample.contains('\u{8}') {
            let error =
                node.error_showing("in double quotes, \\b is a backspace and not a word boundary");
            return Err(error.help("put the pattern in single quotes"));
        }
        let compiled = Regex::new(&sample).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            node.error_showing(format!("this is not a valid pattern: {cause}"))
                .help("write a regular expression without lookaround, in single quotes")
        })?;
        let compiled = pattern.fixed().map(|_| compiled);
        Ok(Matcher::Matches(pattern, compiled))
    }

    fn length(&mut self, node: &Node) -> Result<Matcher, FileError> {
        if node.is_mapping() {
            return self.checks(node).map(Matcher::Length);
        }
        let length = self.number(node)?;
        reject_if(node, &length, |length| !length.is_u64(), "a length is a whole number from 0")?;
        Ok(Matcher::Length(vec![Check {
            place: self.place(node),
            matcher: Matcher::Equals(length),
        }]))
    }

    fn number(&mut self, node: &Node) -> Result<Template, FileError> {
        let number = self.template(node)?;
        match number.fixed().map(as_number) {
            Some(Some(number)) => Ok(Template::new(number)),
            Some(None) => Err(node.error(format!("{} takes a plain decimal number", node.name()))),
            None => Ok(number),
        }
    }

    fn list(&mut self, node: &Node) -> Result<Template, FileError> {
        let list = self.template(node)?;
        let problem = format!("{} takes a list that is not empty, such as [a, b]", node.name());
        reject_if(node, &list, |list| list.get(0).is_none(), &problem)?;
        Ok(list)
    }

    fn schema(&mut self, node: &Node) -> Result<Matcher, FileError> {
        let schema = self.template(node)?;
        let schema =
            schema.fixed().ok_or_else(|| node.error("a schema cannot use a saved value"))?;
        if schema.as_object().is_none_or(|keywords| keywords.is_empty()) {
            return Err(node.error("schema takes a JSON Schema, as a mapping that is not empty"));
        }
        reject_mistyped_keywords(node)?;
        let (dialect, bounds) = (Undeclared::Draft7OrDraft2020, Bounds::default());
        let defect = mcpassay_schema::inspect(schema, dialect, bounds).into_iter().next();
        let validator =
            defect.map_or_else(|| Validator::asserting_formats(schema, dialect, bounds), Err);
        validator.map(Matcher::Schema).map_err(|defect| {
            node.error(format!(
                "this schema is not valid: {}",
                text::shorten(&defect.problem().message, 300)
            ))
        })
    }
}

/// Among many items, it is usual for one to have an empty list.
fn allow_empty(checks: &mut [Check]) {
    for check in checks {
        match &mut check.matcher {
            Matcher::Each { may_be_empty, .. } => *may_be_empty = true,
            Matcher::At(_, inner) | Matcher::Not(inner) => allow_empty(inner),
            _ => {}
        }
    }
}

/// JSON Schema ignores a keyword that it does not know, so `requierd` would check nothing.
fn reject_mistyped_keywords(schema: &Node) -> Result<(), FileError> {
    let keywords: Vec<_> = SCHEMA_KEYWORDS.split_whitespace().collect();
    for (key, value) in if schema.is_mapping() { schema.entries()? } else { Vec::new() } {
        let subschemas = match key.text()? {
            "properties" | "patternProperties" | "dependentSchemas" | "definitions" | "$defs"
                if value.is_mapping() =>
            {
                value.entries()?.into_iter().map(|(_, subschema)| subschema).collect()
            }
            "enum" | "const" | "default" | "examples" | "dependentRequired" | "dependencies" => {
                continue;
            }
            name if keywords.contains(&name) => one_or_more(&value)?,
            name if name.starts_with('$') || name.starts_with("x-") => continue,
            _ => return Err(key.unknown("schema keyword", &keywords)),
        };
        subschemas.iter().try_for_each(reject_mistyped_keywords)?;
    }
    Ok(())
}

fn reject_if(
    node: &Node,
    operand: &Template,
    is_bad: fn(&Value) -> bool,
    problem: &str,
) -> Result<(), FileError> {
    if operand.fixed().is_some_and(is_bad) { Err(node.error(problem)) } else { Ok(()) }
}

pub fn kinds(node: &Node) -> Result<Vec<Kind>, FileError> {
    let names = Kind::NAMED.map(|(name, _)| name);
    let kind = |item: &Node| {
        let name = item.text()?;
        let known = Kind::NAMED.into_iter().find(|(known, _)| *known == name);
        known.map(|(_, kind)| kind).ok_or_else(|| {
            let member = "to expect a member that is called type, add .type to the path";
            item.unknown("type", &names).help(format!("{} ({member})", suggest(name, &names)))
        })
    };
    let kinds: Vec<_> = one_or_more(node)?.iter().map(kind).collect::<Result<_, _>>()?;
    if kinds.is_empty() { Err(node.error("type lists no types")) } else { Ok(kinds) }
}

fn unknown_matcher(key: &Node, name: &str) -> FileError {
    let synonym = SYNONYMS.into_iter().find(|(synonym, _)| *synonym == name);
    let near = synonym.map(|(_, matcher)| matcher).or_else(|| nearest(name, MATCHERS));
    let literal = "a mapping holds matchers; to compare with an object, write { equals: { … } } or { subset: { … } }";
    key.unknown("matcher", &MATCHERS).help(match near {
        Some(near) => format!("did you mean {}? If not: {literal}", quote(near)),
        None => format!("{literal}. The matchers are {}", MATCHERS.join(", ")),
    })
}
