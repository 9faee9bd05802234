//! Making values that fit a schema. Each is built from a guess at what the schema wants, then validated.

mod containers;
mod hints;
mod numbers;
mod sanitize;
mod shape;
mod strings;

use fastrand::Rng;
use serde_json::Value;

pub(crate) use self::numbers::{around, plain};
pub(crate) use self::shape::{Branches, Shape};
pub(crate) use self::strings::{MAX_LENGTH, resize};
use crate::compile::{Bounds, Undeclared, compile};
use crate::graph::{Graph, Id, ROOT};
use crate::harmless::Harmless;
use crate::json::{self, Types};
use crate::problem::{Defect, quote};
use crate::validate::{Evaluator, Fit};
use crate::work::Work;

/// Building a value costs a step for each byte that it takes, so this bounds memory too.
pub(crate) const STEPS_PER_VALUE: usize = 4_000_000;
const MAX_NESTING: usize = 32;
const MAX_ATTEMPTS: usize = 32;

/// The arguments of one smoke call.
#[derive(Clone, Debug, PartialEq)]
pub struct Example {
    pub value: Value,
    /// False if every value came from the schema's own examples, defaults and choices, or none was needed.
    pub invented: bool,
}

/// Small, plausible, harmless and valid arguments for a tool, or why there are none. Always the same.
pub fn example(schema: &Value, harmless: &Harmless, bounds: Bounds) -> Result<Example, String> {
    example_for_tool("", schema, harmless, bounds)
}

/// Like [`example`], with the tool's name as one more hint: the `path` of `list_directory` is a folder.
pub fn example_for_tool(
    tool: &str,
    schema: &Value,
    harmless: &Harmless,
    bounds: Bounds,
) -> Result<Example, String> {
    let graph = usable_graph(schema, bounds)?;
    Generator {
        is_about_folders: hints::is_about_folders(tool),
        ..Generator::new(&graph, harmless, 0)
    }
    .example()
}

/// A malformed keyword does not stop us from calling a tool; it is just left out.
fn usable_graph(schema: &Value, bounds: Bounds) -> Result<Graph, String> {
    let (graph, defects) = compile(schema, Undeclared::Draft7OrDraft2020, bounds);
    let is_fatal = |defect: &&Defect| {
        matches!(defect, Defect::TooLarge(_) | Defect::EndlessRef(_) | Defect::UnknownDialect(_))
    };
    defects.iter().find(is_fatal).map_or(Ok(graph), |defect| Err(defect.problem().message.clone()))
}

/// Where a value goes: all the subschemas that it must fit, and the nearest property's name.
#[derive(Clone, Copy)]
pub(crate) struct ValueContext<'s> {
    pub nodes: &'s [Id],
    pub name: &'s str,
}

pub(crate) const WHOLE: ValueContext = ValueContext { nodes: &[ROOT], name: "" };

pub(crate) struct Generator<'g> {
    pub graph: &'g Graph,
    pub harmless: &'g Harmless,
    pub rng: Rng,
    pub work: Work,
    /// Random values rather than the plainest.
    pub varies: bool,
    is_about_folders: bool,
    asserts_formats: bool,
    invented: bool,
    nesting: usize,
    /// The union branches being built, which a recursive schema should not choose again.
    open_branches: Vec<Id>,
    /// Why the innermost value that failed did so.
    run_error: Option<String>,
}

enum Failure {
    /// Nothing could be built, and chance will not change that.
    Stuck,
    /// Something was built, but did not fit.
    Rejected,
}

impl<'g> Generator<'g> {
    pub fn new(graph: &'g Graph, harmless: &'g Harmless, seed: u64) -> Self {
        Self {
            graph,
            harmless,
            rng: Rng::with_seed(seed),
            work: Work::new(STEPS_PER_VALUE),
            varies: false,
            is_about_folders: false,
            asserts_formats: true,
            invented: false,
            nesting: 0,
            open_branches: Vec::new(),
            run_error: None,
        }
    }

    pub fn example(mut self) -> Result<Example, String> {
        // A format may contradict the pattern beside it, and is only an annotation.
        for asserts_formats in [true, false] {
            (self.asserts_formats, self.run_error) = (asserts_formats, None);
            if let Some(value) = self.value(WHOLE) {
                return Ok(Example { value, invented: self.invented });
            }
        }
        let run_error = self.run_error.filter(|_| !self.work.is_spent());
        Err(run_error.unwrap_or_else(|| {
            "the schema asks for more data or more work than is reasonable".to_owned()
        }))
    }

    /// A valid, harmless value.
    pub fn value(&mut self, slot: ValueContext) -> Option<Value> {
        if self.nesting >= MAX_NESTING {
            return self.blocked(slot, "the schema requires values nested without end");
        }
        let (varied, invented) = (self.varies, self.invented);
        let (mut combinations, mut is_worth_varying, mut found) = (1, false, None);
        self.nesting += 1;
        for attempt in 0..MAX_ATTEMPTS {
            if attempt >= combinations.min(MAX_ATTEMPTS / 2) {
                if !is_worth_varying {
                    break;
                }
                self.varies = true;
            }
            let shape = self.shape(slot, attempt);
            combinations = combinations.max(shape.combinations);
            match self.attempt(slot, &shape) {
                Ok(value) => found = Some(value),
                Err(Failure::Rejected) => is_worth_varying = true,
                Err(Failure::Stuck) => {}
            }
            if found.is_some() || self.work.is_spent() {
                break;
            }
            self.invented = invented;
        }
        (self.nesting, self.varies) = (self.nesting - 1, varied);
        match found {
            Some(_) => self.run_error = None,
            None => return self.blocked(slot, "no value was found that fits"),
        }
        found
    }

    /// A valid value that takes the branches of `shape`.
    pub fn value_shaped(&mut self, slot: ValueContext, shape: &Shape<'g>) -> Option<Value> {
        let nodes = [slot.nodes, &shape.chosen].concat();
        let slot = ValueContext { nodes: &nodes, ..slot };
        (0..4).find_map(|round| self.varying(round > 0, |this| this.attempt(slot, shape).ok()))
    }

    fn shape(&mut self, slot: ValueContext, attempt: usize) -> Shape<'g> {
        let (combination, avoid) = match self.varies {
            true if self.nesting < 4 => (self.rng.u32(..) as usize, &[][..]),
            true => {
                (if attempt == 0 { 0 } else { self.rng.u32(..) as usize }, &self.open_branches[..])
            }
            false => (attempt, &self.open_branches[..]),
        };
        Shape::new(self.graph, slot.nodes, Branches::Nth { combination, avoid }, &mut self.work)
    }

    fn attempt(&mut self, slot: ValueContext, shape: &Shape<'g>) -> Result<Value, Failure> {
        if let Some(reason) = shape.unknowable() {
            self.blocked(slot, reason);
            return Err(Failure::Stuck);
        }
        if let Some(value) = self.authors_own(slot, shape) {
            return Ok(value);
        }
        if shape.choices().is_some() {
            return Err(Failure::Stuck);
        }
        let open = self.open_branches.len();
        self.open_branches.extend(&shape.chosen);
        let mut outcome = Err(Failure::Stuck);
        for types in self.types_to_try(slot, shape) {
            let built = match types {
                Types::OBJECT => self.object(slot, shape),
                Types::ARRAY => self.array(slot, shape),
                _ => self.scalar(slot, shape, types),
            };
            match built {
                Some(mut value) if types == Types::OBJECT => {
                    let is_fine =
                        self.override_defaults(slot, &mut value) && self.fits(slot, &value);
                    outcome = if is_fine { Ok(value) } else { Err(Failure::Rejected) };
                }
                Some(value) if types != Types::ARRAY || self.fits(slot, &value) => {
                    outcome = Ok(value)
                }
                Some(_) => outcome = Err(Failure::Rejected),
                None => {}
            }
            if outcome.is_ok() {
                break;
            }
        }
        self.open_branches.truncate(open);
        outcome
    }

    /// An example, a default, or one of the choices.
    fn authors_own(&mut self, slot: ValueContext, shape: &Shape<'g>) -> Option<Value> {
        let mut offered: Vec<&Value> = Vec::new();
        if !self.varies || self.rng.u8(..4) == 0 {
            offered.extend(shape.nodes.iter().flat_map(|node| &node.examples).take(16));
            offered.extend(
                shape
                    .nodes
                    .iter()
                    .filter_map(|node| node.default.as_deref())
                    .filter(|value| !value.is_null()),
            );
        }
        if let Some(choices) = shape.choices() {
            let start = if self.varies { self.rng.usize(..choices.len().max(1)) } else { 0 };
            let first_choice = offered.len();
            offered.extend(choices[start..].iter().chain(&choices[..start]).take(if self.varies {
                16
            } else {
                256
            }));
            if !self.varies {
                let is_risky = |value: &Value| {
                    value.as_str().is_some_and(|text| self.harmless.danger(None, text).is_some())
                };
                offered[first_choice..]
                    .sort_by_cached_key(|value| (value.is_null(), is_risky(value)));
            }
        }
        offered.into_iter().find_map(|value| {
            let mut value = self.work.spend(json::weight(value)).then(|| value.clone())?;
            let invented = self.invented;
            if self.disarm(slot, &mut value) && self.fits(slot, &value) {
                return Some(value);
            }
            self.invented = invented;
            None
        })
    }

    fn types_to_try(&mut self, slot: ValueContext, shape: &Shape) -> Vec<Types> {
        // A tool's arguments are an object, whatever else its schema would let through.
        if slot.nodes.starts_with(WHOLE.nodes)
            && slot.name.is_empty()
            && shape.types().meets(Types::OBJECT)
        {
            return vec![Types::OBJECT];
        }
        let mut all: Vec<Types> = shape.types().each().map(|(_, types)| types).collect();
        if self.varies {
            self.rng.shuffle(&mut all);
        }
        let implied = shape.implied_types();
        all.sort_by_key(|types| !types.meets(implied));
        all
    }

    fn scalar(&mut self, slot: ValueContext, shape: &Shape, types: Types) -> Option<Value> {
        let value = match types {
            Types::STRING => self.string(slot, shape),
            Types::NULL => self.first_fit(slot, [Value::Null]),
            Types::BOOLEAN => {
                let first = self.varies && self.rng.bool();
                self.first_fit(slot, [first.into(), (!first).into()])
            }
            _ => self.number(slot, shape, types == Types::INTEGER),
        };
        self.invented |= value.is_some();
        value
    }

    fn first_fit(
        &mut self,
        slot: ValueContext,
        candidates: impl IntoIterator<Item = Value>,
    ) -> Option<Value> {
        candidates.into_iter().find(|value| self.fits(slot, value))
    }

    pub fn fits(&mut self, slot: ValueContext, value: &Value) -> bool {
        let mut evaluator = Evaluator::new(self.graph, self.asserts_formats, self.work);
        let fits = slot.nodes.iter().all(|id| evaluator.fit(*id, value) == Fit::Yes);
        self.work = evaluator.work;
        fits && self.work.spend(16)
    }

    fn blocked(&mut self, slot: ValueContext, reason: &str) -> Option<Value> {
        let place =
            || if slot.name.is_empty() { "the arguments".to_owned() } else { quote(slot.name) };
        self.run_error.get_or_insert_with(|| format!("for {}, {reason}", place()));
        None
    }
}
