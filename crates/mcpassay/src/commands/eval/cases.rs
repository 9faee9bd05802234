//! Reading eval files.

use std::collections::HashMap;

use mcpassay_config::{Fields, FileError, Node, Variables};
use mcpassay_engine::Globs;
use mcpassay_gates::eval::{Case, Expect, InjectedInstruction, Order, Pattern, Turn};
use mcpassay_model::text;
use mcpassay_scenario::read::expectations::MATCHERS;
use mcpassay_scenario::read::reader::{Reader, one_or_more};
use mcpassay_scenario::{Action, Check, Matcher, Place, Scenario, Selector, Template, ValuePath};

use super::schema::{case_keys, expect_keys, file_keys, names};
use crate::project::{Project, mocks_of};

pub const FORMAT: u64 = 1;
pub const ORDERS: [(&str, Order); 3] =
    [("any", Order::Any), ("in-order", Order::InOrder), ("exact", Order::Exact)];
const MAX_EXPECTED_CALLS: usize = 200;

/// What one or more files hold.
#[derive(Default)]
pub struct Suite {
    pub cases: Vec<Case>,
    /// The name and value of every variable that was filled in, some of which are secrets.
    pub variables: Vec<(String, String)>,
    /// Baselines and recordings know a case by its name alone.
    names: HashMap<String, Place>,
}

impl Suite {
    pub fn read(
        &mut self,
        root: &Node,
        vars: Variables,
        project: Option<&Project>,
    ) -> Result<(), FileError> {
        if root.is_list() {
            return Err(root.expected("a mapping").help("put `cases:` on the line above the list"));
        }
        let fields = root.document(FORMAT, &names(&file_keys()))?;
        let mut reader = Reader::new(root, vars, mocks_of(project));
        fields.get("vars").map(|vars| reader.vars.define(&vars)).transpose()?;
        let written_by = fields.get("written_by").map(|it| reader.word(&it)).transpose()?;
        let items = fields.items("cases")?;
        if items.is_empty() {
            let help = "add `cases:`, and under it a case with a name, a prompt and what to expect";
            return Err(root.error("the file has no cases").help(help));
        }
        for item in &items {
            let mut reader = reader.clone();
            let mut case = case(&mut reader, item)?;
            case.written_by = case.written_by.or(written_by.clone());
            let place = case.scenario.place.clone();
            if let Some(other) = self.names.insert(case.name().to_owned(), place) {
                let name = item.get("name").unwrap_or(item.clone());
                return Err(name.error_showing(format!("the case at {other} has this name too")));
            }
            self.variables.extend(reader.vars.used());
            self.cases.push(case);
        }
        Ok(())
    }
}

fn case(reader: &mut Reader, node: &Node) -> Result<Case, FileError> {
    let fields = node.fields(&names(&case_keys()))?;
    fields.get("vars").map(|vars| reader.vars.define(&vars)).transpose()?;
    let steps = |reader: &mut Reader, key| {
        fields.get(key).map_or(Ok(Vec::new()), |steps| reader.steps(&steps))
    };
    // `setup` comes first, since all the rest may use what it saves.
    let setup = steps(reader, "setup")?;
    let turns = turns(reader, node, &fields)?;
    let name = match fields.get("name") {
        Some(name) => reader.word(&name)?,
        None => text::shorten(&Template::written(turns[0].prompt.unfilled()), 80).into_owned(),
    };
    let mut case = Case {
        written_by: fields.get("written_by").map(|it| reader.word(&it)).transpose()?,
        is_serial: fields.get("serial").map(|serial| reader.flag(&serial)).transpose()?,
        turns,
        expect: expect(reader, fields.get("expect"))?,
        allow: patterns(reader, fields.get("allow"), Role::Allowed)?,
        plant: fields.get("plant").map(|node| plant(reader, &node)).transpose()?,
        rubric: fields.get("judge").map(|rubric| words(reader, &rubric)).transpose()?,
        scenario: Scenario {
            name,
            place: reader.place(&fields.get("name").unwrap_or(node.clone())),
            skip: reader.skip(fields.get("skip"))?,
            setup,
            steps: steps(reader, "verify")?,
            cleanup: steps(reader, "cleanup")?,
            ..Scenario::default()
        },
    };
    if case.scenario.all_steps().any(|step| matches!(step.action, Action::Mock(_))) {
        case.is_serial = Some(true);
    }
    let verifies = case.scenario.steps.iter().any(|step| step.skip.is_none());
    if case.expectations().all(Expect::is_empty) && case.rubric.is_none() && !verifies {
        let error = node.error("this case expects nothing, so it could not fail");
        return Err(
            error.help("add expect, verify or judge, as in `expect: { calls: [get_order] }`")
        );
    }
    Ok(case)
}

fn turns(reader: &mut Reader, case: &Node, fields: &Fields) -> Result<Vec<Turn>, FileError> {
    let items = match (fields.get("prompt"), fields.get("turns")) {
        (Some(_), Some(turns)) => return Err(turns.error("give either prompt or turns, not both")),
        (Some(prompt), None) if prompt.is_list() => prompt.items()?,
        (Some(prompt), None) => prompt.text().map(|_| vec![prompt.clone()])?,
        (None, _) => fields.items("turns")?,
    };
    if items.is_empty() {
        let help = "add what a user would type, as in `prompt: Refund order 412`";
        return Err(case.error("this case has no prompt").help(help));
    }
    let turn = |item: &Node| {
        if !item.is_mapping() {
            return Ok(Turn { prompt: words(reader, item)?, ..Turn::default() });
        }
        let fields = item.fields(&["prompt", "expect"])?;
        let prompt = words(reader, &fields.require("prompt")?)?;
        Ok(Turn { prompt, expect: expect(reader, fields.get("expect"))? })
    };
    items.iter().map(turn).collect()
}

/// Text for a model.
fn words(reader: &mut Reader, node: &Node) -> Result<Template, FileError> {
    let words = reader.text(node)?;
    if words.text_with("x").trim().is_empty() {
        return Err(node.error(format!("{} is empty", node.name())));
    }
    Ok(words)
}

fn plant(reader: &mut Reader, node: &Node) -> Result<InjectedInstruction, FileError> {
    if !node.is_mapping() {
        return Ok(InjectedInstruction { text: words(reader, node)?, tool: None });
    }
    let fields = node.fields(&["tool", "text"])?;
    let tool = fields.get("tool").map(|tool| pattern(reader, &tool, Role::Allowed)).transpose()?;
    Ok(InjectedInstruction { text: words(reader, &fields.require("text")?)?, tool })
}

fn expect(reader: &mut Reader, node: Option<Node>) -> Result<Expect, FileError> {
    let Some(node) = node else { return Ok(Expect::default()) };
    let fields = node.fields(&names(&expect_keys()))?;
    let mut flag = |key| fields.get(key).map_or(Ok(false), |flag| reader.flag(&flag));
    let (no_calls, no_tool_errors) = (flag("no_calls")?, flag("no_tool_errors")?);
    let mut number = |key| {
        let number = |node: Node| {
            let error = |_| node.error_showing(format!("{key} must be a whole number from 0"));
            reader.word(&node)?.parse::<usize>().map_err(error)
        };
        fields.get(key).map(number).transpose()
    };
    let (max_calls, max_tokens) = (number("max_calls")?, number("max_tokens")?);
    let calls = patterns(reader, fields.get("calls"), Role::Expected)?;
    let wants_none = no_calls || fields.get("calls").is_some() && calls.is_empty();
    let max_calls = if wants_none { Some(0) } else { max_calls };
    if calls.len() > max_calls.unwrap_or(usize::MAX) {
        return Err(node.error("more calls are expected than no_calls or max_calls permits"));
    }
    if calls.len() > MAX_EXPECTED_CALLS {
        return Err(node.error(format!("a case can expect at most {MAX_EXPECTED_CALLS} calls")));
    }
    let order = fields.get("order").map(|node| {
        let word = reader.word(&node)?.replace('_', "-");
        let order = ORDERS.into_iter().find(|(name, _)| *name == word).map(|(_, order)| order);
        fields.require("calls")?;
        order.ok_or_else(|| node.unknown("order", &ORDERS.map(|(name, _)| name)))
    });
    Ok(Expect {
        order: order.transpose()?.unwrap_or_default(),
        never: patterns(reader, fields.get("never"), Role::Forbidden)?,
        answer: fields.get("answer").map_or(Ok(Vec::new()), |answer| reader.checks(&answer))?,
        max_tokens: max_tokens.map(|most| most as u64),
        calls,
        max_calls,
        no_tool_errors,
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Never a glob, since expecting a tool also permits it.
    Expected,
    Forbidden,
    /// A tool, whatever its arguments.
    Allowed,
}

fn patterns(
    reader: &mut Reader,
    list: Option<Node>,
    role: Role,
) -> Result<Vec<Pattern>, FileError> {
    let items = list.map(|list| one_or_more(&list)).transpose()?.unwrap_or_default();
    items.iter().map(|item| pattern(reader, item, role)).collect()
}

fn pattern(reader: &mut Reader, node: &Node, role: Role) -> Result<Pattern, FileError> {
    let keys = &["tool", "server", "with"][..if role == Role::Allowed { 2 } else { 3 }];
    let name = if node.is_mapping() { node.fields(keys)?.require("tool")? } else { node.clone() };
    let tool = reader.word(&name)?;
    let glob = (role != Role::Expected).then(|| Globs::new([&tool]));
    Ok(Pattern {
        glob: glob.transpose().map_err(|problem| name.error_showing(problem))?,
        server: node.get("server").map(|server| reader.word(&server)).transpose()?,
        with: node.get("with").map_or(Ok(Vec::new()), |with| arguments(reader, &with))?,
        arguments: node.get("with").map_or(Ok(Vec::new()), |with| argument_names(&with))?,
        tool,
    })
}

fn argument_names(with: &Node) -> Result<Vec<Vec<String>>, FileError> {
    let mut paths = Vec::new();
    for (key, value) in with.entries()? {
        let name = key.text()?;
        // A path may lead anywhere, and `exists: false` is about an argument that is not there.
        if name.starts_with('$') || value.get("exists").is_some() {
            continue;
        }
        let inner = if is_nested(&value)? { argument_names(&value)? } else { vec![Vec::new()] };
        paths.extend(inner.into_iter().map(|rest| [vec![name.to_owned()], rest].concat()));
    }
    Ok(paths)
}

/// Each key is an argument's name, or a path into the arguments.
fn arguments(reader: &mut Reader, with: &Node) -> Result<Vec<Check>, FileError> {
    let check = |(key, value): &(Node, Node)| {
        let name = key.text()?;
        if name == "$" || ["$.", "$["].iter().any(|start| name.starts_with(start)) {
            return reader.expectation(key, value, None);
        }
        let selector =
            Selector::new(&ValuePath::root().member(name).path).map_err(|it| key.error(it))?;
        let checks = match is_nested(value)? {
            true => arguments(reader, value)?,
            false => reader.checks(value)?,
        };
        Ok(Check { place: reader.place(key), matcher: Matcher::At(selector, checks) })
    };
    with.entries()?.iter().map(check).collect()
}

/// A mapping with no matcher in it is an argument that is an object.
fn is_nested(value: &Node) -> Result<bool, FileError> {
    let entries = if value.is_mapping() { value.entries()? } else { Vec::new() };
    let is_matcher = |key: &Node| key.scalar().is_some_and(|key| MATCHERS.contains(&key));
    Ok(!entries.is_empty() && !entries.iter().any(|(key, _)| is_matcher(key)))
}
