//! Comparing one tool: its schemas, its annotations, and the shape of its results.

use mcpassay_model::diff::{Change, Class, Kind};
use mcpassay_schema::compat::{Flow, Impact};

use super::entries::Pair;
use super::{Comparison, shape, wording};
use crate::prelude::*;

/// The keys of a tool that are compared here.
pub const JUDGED: [&str; 4] = ["inputSchema", "outputSchema", "annotations", "execution"];

/// Python's `model_dump` writes an absent value as null.
fn schema(tool: &Value, flow: Flow) -> Option<&Value> {
    let key = if flow == Flow::Input { "inputSchema" } else { "outputSchema" };
    tool.get(key).filter(|schema| !schema.is_null())
}

/// The annotations, with the protocol's defaults filled in.
struct Hints {
    is_read_only: bool,
    is_destructive: bool,
    is_idempotent: bool,
    is_open_world: bool,
}

impl Hints {
    fn of(tool: &Value) -> Self {
        let hints = &tool["annotations"];
        let is_read_only = crate::is_read_only(tool);
        Self {
            is_read_only,
            is_destructive: !is_read_only && hints["destructiveHint"] != false,
            is_idempotent: is_read_only || hints["idempotentHint"] == true,
            is_open_world: hints["openWorldHint"] != false,
        }
    }
}

/// What is left of a change in a result's shape, given the old and new `outputSchema` and the worst
/// change between them. For the fields that it declares, the schema is the contract.
fn beside_schema(
    change: Change,
    [old, new]: [Option<&Value>; 2],
    schema_class: Option<Class>,
) -> Option<Change> {
    let path = change.path.strip_prefix("result/").unwrap_or_default();
    let schema = if change.kind == Kind::Added { new } else { old };
    if !schema.is_some_and(|schema| shape::is_declared(schema, path)) {
        Some(change)
    } else if schema_class >= Some(change.class) {
        None
    } else if change.kind == Kind::Shape {
        Some(Change::new(Kind::Undecided, &change.subject, &change.path, change.message))
    } else {
        // Such as a null where the schema has always allowed one.
        None
    }
}

impl Comparison<'_> {
    pub fn tool(&mut self, pair: &Pair) {
        let Pair { subject, old, new } = pair;
        let anything = json!({"type": "object"});
        let [before, after] = [old, new].map(|tool| schema(tool, Flow::Input).unwrap_or(&anything));
        self.schemas(subject, Flow::Input, before, after);
        let outputs = [old, new].map(|tool| schema(tool, Flow::Output));
        let reported = self.changes.len();
        match outputs.into() {
            (Some(old), Some(new)) => self.schemas(subject, Flow::Output, old, new),
            (Some(_), None) => {
                let message = "the outputSchema was removed, so results promise nothing";
                self.changes.push(Change::new(Kind::Output, subject, "output", message));
            }
            (None, Some(_)) => {
                let message = "it now has an outputSchema";
                self.changes.push(Change::new(Kind::Added, subject, "output", message));
            }
            (None, None) => {}
        }
        let schema_class = self.changes[reported..].iter().map(|change| change.class).max();
        self.annotations(pair);
        self.task_support(pair);
        let [before, after] = [(self.old, old), (self.new, new)]
            .map(|(surface, tool)| surface.shapes.get(tool["name"].as_str()?));
        if let Some((old, new)) = before.zip(after) {
            let changes = shape::compare(subject, old, new).into_iter();
            self.changes.extend(changes.filter_map(|it| beside_schema(it, outputs, schema_class)));
        }
    }

    pub fn schemas(&mut self, subject: &str, flow: Flow, old: &Value, new: &Value) {
        let (side, breaking) = match flow {
            Flow::Input => ("input", Kind::Input),
            Flow::Output => ("output", Kind::Output),
        };
        for difference in self.differ.compare(old, new, flow) {
            let path = format!("{side}{}", difference.pointer);
            let kind = match &difference.impact {
                Impact::Reworded { before, after } => {
                    let what = format!("the description of {}", difference.place);
                    self.changes.extend(wording::change(subject, &path, &what, before, after));
                    continue;
                }
                Impact::Added => Kind::Added,
                Impact::Compatible => Kind::Improved,
                Impact::Behaviour => Kind::Behaviour,
                Impact::Undecided => Kind::Undecided,
                Impact::Breaking => breaking,
            };
            let message = format!("{} {}", difference.place, difference.account);
            self.changes.push(Change {
                example: difference.example,
                cause: difference.cause,
                ..Change::new(kind, subject, &path, message)
            });
        }
    }

    fn annotations(&mut self, Pair { subject, old, new }: &Pair) {
        let (was, is) = (Hints::of(old), Hints::of(new));
        let (old, new) = (&old["annotations"], &new["annotations"]);
        let mut say = |kind, key: &str, message: &str| {
            self.changes.push(Change::new(kind, subject, &format!("annotations/{key}"), message));
        };
        // The hints that follow from read-only come and go with it.
        if was.is_read_only && !is.is_read_only {
            let more = if is.is_destructive { ", and counts as destructive" } else { "" };
            say(Kind::Safety, "readOnlyHint", &format!("it has lost readOnlyHint: true{more}"));
        } else if is.is_read_only && !was.is_read_only {
            say(Kind::Improved, "readOnlyHint", "it now has readOnlyHint: true");
        } else {
            let key = "destructiveHint";
            match (was.is_destructive, is.is_destructive) {
                (false, true) if new[key] == true => {
                    say(
                        Kind::Safety,
                        key,
                        "it has become destructive: destructiveHint is now true",
                    );
                }
                (false, true) => {
                    say(
                        Kind::Safety,
                        key,
                        "it has lost destructiveHint: false, and so counts as destructive",
                    );
                }
                (true, false) => say(Kind::Improved, key, "it is no longer destructive"),
                (false, false) if new[key] == true && old[key] != true => {
                    say(
                        Kind::Behaviour,
                        key,
                        "destructiveHint is now true, which contradicts readOnlyHint",
                    );
                }
                _ => {}
            }
            let key = "idempotentHint";
            match (was.is_idempotent, is.is_idempotent) {
                (true, false) => {
                    say(
                        Kind::Behaviour,
                        key,
                        "it has lost idempotentHint: true, so a retry may act twice",
                    );
                }
                (false, true) => say(Kind::Improved, key, "it now has idempotentHint: true"),
                _ => {}
            }
        }
        let key = "openWorldHint";
        match (was.is_open_world, is.is_open_world) {
            (false, true) => {
                say(
                    Kind::Behaviour,
                    key,
                    "it has lost openWorldHint: false, so it may reach outside",
                );
            }
            (true, false) => say(Kind::Improved, key, "it now has openWorldHint: false"),
            _ => {}
        }
        self.cosmetic(subject, "annotations/title", &old["title"], &new["title"]);
    }

    fn task_support(&mut self, Pair { subject, old, new }: &Pair) {
        let [was, is] =
            [old, new].map(|tool| tool["execution"]["taskSupport"].as_str().unwrap_or("forbidden"));
        if was == is || self.cannot_state(revision::CORE_TASKS) {
            return;
        }
        let kind = if is == "optional" { Kind::Improved } else { Kind::Protocol };
        let message =
            format!("taskSupport changed from {} to {}", text::quote(was), text::quote(is));
        self.changes.push(Change::new(kind, subject, "execution/taskSupport", message));
    }
}
