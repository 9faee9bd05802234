//! Checking a value against a schema, with counted work.

mod assertions;
mod children;
mod closest;
mod in_place;
mod large;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use self::large::Large;
use crate::compile::{Bounds, Undeclared, sound_graph};
use crate::graph::{Graph, Id, Keyword, ROOT, Stage};
use crate::json;
use crate::problem::{Defect, MAX_PROBLEMS, Problem};
use crate::work::Work;

/// Subschemas open at once: four for each level of the deepest value, and within a 2 MiB stack in a debug build.
const MAX_DEPTH: usize = 1100;
const STEPS_PER_KEYWORD: usize = 6;
/// An outcome that cost this much is kept, which makes most exponential schemas cheap.
const WORTH_REMEMBERING: usize = 400;
const MAX_REMEMBERED: usize = 200_000;
const OUT_OF_WORK: &str = "checking the value takes too much work";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Valid,
    /// At most ten problems. For a failed `anyOf` or `oneOf`, those of the closest branch.
    Invalid(Vec<Problem>),
    /// We gave up, for this reason.
    Undecided(String),
}

impl Verdict {
    /// Whether we stopped early, so that parts of the value were never looked at.
    pub fn is_out_of_work(&self) -> bool {
        matches!(self, Self::Undecided(reason) if reason == OUT_OF_WORK)
    }
}

/// A compiled schema. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Validator {
    graph: Arc<Graph>,
    asserts_formats: bool,
}

impl Validator {
    /// Takes `format` as a mere annotation. Any defect is an error except a bad pattern, which at worst leaves
    /// the strings that it applies to undecided.
    pub fn new(schema: &Value, undeclared: Undeclared, bounds: Bounds) -> Result<Self, Defect> {
        Ok(Self {
            graph: Arc::new(sound_graph(schema, undeclared, bounds)?),
            asserts_formats: false,
        })
    }

    pub fn asserting_formats(
        schema: &Value,
        undeclared: Undeclared,
        bounds: Bounds,
    ) -> Result<Self, Defect> {
        Ok(Self { asserts_formats: true, ..Self::new(schema, undeclared, bounds)? })
    }

    pub fn check(&self, value: &Value) -> Verdict {
        Evaluator::new(&self.graph, self.asserts_formats, work_for(value)).verdict(value)
    }
}

/// Enough for any honest schema, and in proportion to the value.
fn work_for(value: &Value) -> Work {
    Work::new((4_000_000 + 4 * json::weight(value)).min(200_000_000))
}

/// Three-valued logic: `min` is "and", and `max` is "or".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    No,
    Unknown,
    Yes,
}

impl From<bool> for Fit {
    fn from(fits: bool) -> Self {
        if fits { Self::Yes } else { Self::No }
    }
}

/// Which members or items some keyword has evaluated, by position. `None` when no `unevaluated*` wants to know.
type Seen<'a> = Option<&'a mut Vec<bool>>;

#[derive(Clone, Copy)]
enum Step<'v> {
    Member(&'v str),
    Item(usize),
}

/// Runs twice over an invalid value: quickly for the outcome, then again to explain it.
pub(crate) struct Evaluator<'g, 'v> {
    graph: &'g Graph,
    asserts_formats: bool,
    /// Lets `null` through where OpenAPI's `nullable` would.
    pub honours_nullable: bool,
    pub work: Work,
    depth: usize,
    /// The resources entered, outermost first. Kept only if the schema has dynamic anchors.
    scope: Vec<Id>,
    remembered: HashMap<(Id, *const Value), Fit>,
    doubt: Option<String>,
    explains: bool,
    path: Vec<Step<'v>>,
    problems: Vec<Problem>,
    /// A value that stands in for a container which is too large to parse, and that container.
    large: Option<(&'v Value, Large<'v>)>,
}

impl<'g, 'v> Evaluator<'g, 'v> {
    pub fn new(graph: &'g Graph, asserts_formats: bool, work: Work) -> Self {
        Self {
            graph,
            asserts_formats,
            honours_nullable: false,
            work,
            depth: 0,
            scope: Vec::new(),
            remembered: HashMap::new(),
            doubt: None,
            explains: false,
            path: Vec::new(),
            problems: Vec::new(),
            large: None,
        }
    }

    pub fn verdict(mut self, value: &'v Value) -> Verdict {
        let work = self.work;
        match self.fit(ROOT, value) {
            Fit::Yes => Verdict::Valid,
            Fit::Unknown => {
                let doubt = self.doubt.filter(|_| !self.work.is_spent());
                Verdict::Undecided(doubt.unwrap_or_else(|| OUT_OF_WORK.to_owned()))
            }
            Fit::No => {
                (self.work, self.explains) = (work, true);
                self.node(ROOT, value, None);
                if self.problems.is_empty() {
                    self.complain("", "does not match the schema");
                }
                Verdict::Invalid(self.problems)
            }
        }
    }

    /// The outcome alone.
    pub fn fit(&mut self, id: Id, value: &'v Value) -> Fit {
        self.quietly(id, value, None)
    }

    fn quietly(&mut self, id: Id, value: &'v Value, seen: Seen) -> Fit {
        let explains = std::mem::replace(&mut self.explains, false);
        let fit = self.node(id, value, seen);
        self.explains = explains;
        fit
    }

    fn node(&mut self, id: Id, value: &'v Value, mut seen: Seen) -> Fit {
        let id = self.skip_references(id);
        let may_remember = seen.is_none() && self.graph.dynamic_anchors.is_empty();
        if let Some(fit) = self.known(id, value, may_remember) {
            return fit;
        }
        let (work, scope) = (self.work.left(), self.scope.len());
        let mut own = self.enter(id, value);
        let mut fit = Fit::Yes;
        for keyword in &self.graph.nodes[id].keywords {
            let seen = if own.is_some() { own.as_mut() } else { seen.as_deref_mut() };
            let outcome = match keyword.stage() {
                _ if let Some(large) = self.large_for(value)
                    && large::looks_inside(keyword, value) =>
                {
                    self.inside(large, keyword, value, seen)
                }
                Stage::Type | Stage::Assertion => self.assertion(id, keyword, value),
                Stage::Beside => self.beside(keyword, value, seen),
                Stage::Within | Stage::Unevaluated => self.within(keyword, value, seen),
            };
            // After a wrong type, whatever else is wrong has the same cause.
            if self.settles(&mut fit, outcome) || (fit == Fit::No && keyword.stage() == Stage::Type)
            {
                break;
            }
        }
        merge(seen, own);
        self.depth -= 1;
        self.scope.truncate(scope);
        if may_remember
            && work - self.work.left() > WORTH_REMEMBERING
            && self.remembered.len() < MAX_REMEMBERED
        {
            self.remembered.insert((id, value), fit);
        }
        fit
    }

    /// Follows bare references without using the stack.
    fn skip_references(&mut self, mut id: Id) -> Id {
        while self.graph.dynamic_anchors.is_empty()
            && let [Keyword::Ref(target)] = self.graph.nodes[id].keywords[..]
            && self.work.spend(1)
        {
            id = target;
        }
        id
    }

    /// The outcome, if it is remembered or cannot be worked out.
    fn known(&mut self, id: Id, value: &Value, may_remember: bool) -> Option<Fit> {
        if !self.work.spend(STEPS_PER_KEYWORD) {
            return Some(Fit::Unknown);
        }
        if self.depth >= MAX_DEPTH {
            return Some(self.give_up(|| {
                format!("checking the value goes more than {MAX_DEPTH} subschemas deep")
            }));
        }
        let fit = *self.remembered.get(&(id, value)).filter(|_| may_remember)?;
        (fit != Fit::No || !self.explains).then_some(fit)
    }

    /// Returns a fresh record of what is evaluated, if this subschema needs its own.
    fn enter(&mut self, id: Id, value: &Value) -> Option<Vec<bool>> {
        let node = &self.graph.nodes[id];
        self.depth += 1;
        if !self.graph.dynamic_anchors.is_empty() && self.scope.last() != Some(&node.resource) {
            self.scope.push(node.resource);
        }
        let parts = (self.large_for(value).map(|large| large.parts))
            .or_else(|| value.as_array().map(Vec::len))
            .or_else(|| value.as_object().map(|members| members.len()))?;
        (node.keywords.last()?.stage() == Stage::Unevaluated).then(|| self.blank(parts))
    }

    fn blank(&mut self, parts: usize) -> Vec<bool> {
        self.work.spend(parts);
        vec![false; parts]
    }

    /// Folds one more outcome into a conjunction, and says whether there is any point in going on.
    fn settles(&mut self, fit: &mut Fit, outcome: Fit) -> bool {
        *fit = outcome.min(*fit);
        if !self.work.spend(STEPS_PER_KEYWORD) {
            *fit = Fit::Unknown.min(*fit);
            return true;
        }
        *fit == Fit::No && (!self.explains || self.problems.len() >= MAX_PROBLEMS)
    }

    fn give_up(&mut self, reason: impl FnOnce() -> String) -> Fit {
        self.doubt.get_or_insert_with(reason);
        Fit::Unknown
    }

    /// A failure, put into words only if they are wanted.
    fn fail(&mut self, keyword: &str, complaint: impl FnOnce() -> String) -> Fit {
        if self.explains {
            self.complain(keyword, &complaint());
        }
        Fit::No
    }

    fn complain(&mut self, keyword: &str, complaint: &str) {
        let mut pointer = String::new();
        for step in &self.path {
            match step {
                Step::Member(name) => json::push_step(&mut pointer, name),
                Step::Item(position) => json::push_step(&mut pointer, &position.to_string()),
            }
        }
        self.work.spend(200 + pointer.len());
        let problem = Problem::new(pointer, "the value", keyword, complaint);
        if self.problems.len() < MAX_PROBLEMS && !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }
}

fn merge(seen: Seen, more: Option<Vec<bool>>) {
    if let (Some(seen), Some(more)) = (seen, more) {
        seen.iter_mut().zip(more).for_each(|(seen, more)| *seen |= more);
    }
}
