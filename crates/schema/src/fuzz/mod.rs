//! Arguments for fuzzing a tool: a systematic walk of its schema, then random cases, and shrinking.

mod mutation;
mod random;
mod shrink;
mod subject;
mod systematic;
mod trigger;

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

pub use self::shrink::Shrinker;
use self::subject::Subject;
use self::systematic::Walk;
use self::trigger::Trigger;
use crate::compile::{Bounds, Undeclared, sound_graph};
use crate::generate::{Generator, STEPS_PER_VALUE, ValueContext, WHOLE};
use crate::harmless::Harmless;
use crate::json::{Types, below};
use crate::problem::Problem;
use crate::work::Work;

/// What one call of `next` may spend on cases that are then dropped.
const MAX_STEPS: usize = 5 * STEPS_PER_VALUE;
const MIN_COST_OF_A_DRAFT: usize = 10_000;

/// Arguments for one call. They are harmless, and their label comes from validating them.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub value: Value,
    pub valid: bool,
    /// For an invalid case, the first thing wrong with it.
    pub problem: Option<Problem>,
    /// What it varies, such as `/limit is 101, next to its upper bound`.
    pub description: String,
    /// The place that it varies, which may be that of a missing member. Empty for the whole value.
    pub pointer: String,
    /// False once the walk is over.
    pub systematic: bool,
}

/// A case before it is made harmless and labelled.
struct Draft {
    value: Value,
    pointer: String,
    /// Goes on from the place's name: `is empty`.
    remark: String,
}

/// The cases for one schema, starting with the smoke call's arguments.
///
/// The same seed gives the same cases. They end only if no more can be found, as when all are avoided. A case is left
/// out if validators could disagree on it: undecided, or hanging on whether `format` or `nullable` is enforced.
#[derive(Debug)]
pub struct Cases {
    subject: Arc<Subject>,
    walk: Walk,
    rng: Rng,
    triggers: Vec<Trigger>,
}

impl Cases {
    /// Fails, saying why, if the schema has a defect or no valid value can be made.
    pub fn new(
        schema: &Value,
        harmless: &Harmless,
        bounds: Bounds,
        seed: u64,
    ) -> Result<Self, String> {
        Self::starting_from(schema, None, harmless, bounds, seed)
    }

    /// Varies `known_good` arguments, which get further into a tool than generated ones. They are made harmless like
    /// any others, and passed over if they are not valid.
    pub fn starting_from(
        schema: &Value,
        known_good: Option<&Value>,
        harmless: &Harmless,
        bounds: Bounds,
        seed: u64,
    ) -> Result<Self, String> {
        let graph = sound_graph(schema, Undeclared::Draft7OrDraft2020, bounds)
            .map_err(|defect| defect.problem().message.clone())?;
        let mut generator = Generator::new(&graph, harmless, 0);
        let given = known_good.cloned().and_then(|mut value| {
            (generator.disarm(WHOLE, &mut value) && generator.fits(WHOLE, &value)).then_some(value)
        });
        let base = match given {
            Some(base) => base,
            None => Generator::new(&graph, harmless, 0).example()?.value,
        };
        let walk = Walk::new(&base);
        let subject = Arc::new(Subject::new(graph, harmless.clone(), base));
        Ok(Self { subject, walk, rng: Rng::with_seed(seed), triggers: Vec::new() })
    }

    /// The valid arguments that the walk varies.
    pub fn base(&self) -> &Value {
        &self.subject.base
    }

    /// Keeps later cases and shrinkers from putting that kind of value at the case's pointer again: any string at
    /// least as long, say, or any with non-ASCII text. Works best on what a [`Shrinker`] ends with.
    pub fn avoid(&mut self, failing: &Case) {
        let trigger = Trigger::new(&self.subject, failing, &self.triggers);
        self.triggers.push(trigger);
    }

    pub fn shrink(&self, failing: &Case) -> Shrinker {
        Shrinker::new(Arc::clone(&self.subject), self.triggers.clone(), failing.clone())
    }

    /// Arguments that no lenient reading could fix: a required one is missing, or else one has a hopeless type.
    /// `None` if the schema asks too little for that.
    pub fn clearly_invalid(&self) -> Option<Case> {
        let (base, mut generator) = (self.subject.base.as_object()?, self.subject.generator(0));
        let shape = generator.survey(WHOLE);
        let names = shape.required().map(|name| (name.as_str(), true)).take(64);
        let mut names = names.chain(
            shape.declared(&mut generator.work).into_iter().map(|name| (name, false)).take(64),
        );
        names.find_map(|(name, leave_out)| {
            let nodes = shape.member(name, &mut generator.work);
            let member = generator.survey(ValueContext { nodes: &nodes, name });
            let mut object = base.clone();
            let remark = if leave_out {
                let has_default = member.nodes.iter().any(|node| node.default.is_some());
                object.shift_remove(name).filter(|_| !has_default).map(|_| "is left out")?
            } else {
                let wrong = if member.types() == Types::OBJECT {
                    json!(true)
                } else {
                    json!({"unexpected": true})
                };
                object.insert(name.to_owned(), wrong);
                "has the wrong type"
            };
            let draft = Draft {
                value: Value::Object(object),
                pointer: below("", name),
                remark: remark.to_owned(),
            };
            self.subject.finish(draft, true, &mut generator).filter(|case| !case.valid)
        })
    }

    /// The next draft that makes a case, from the walk or at random.
    fn draw(&mut self, systematic: bool) -> Option<Case> {
        let mut patience = Work::new(MAX_STEPS);
        loop {
            // The walk is the same whatever the seed.
            let mut generator =
                self.subject.generator(if systematic { 0 } else { self.rng.u64(..) });
            let draft = match systematic {
                true if self.walk.is_over() => return None,
                true => self.walk.step(&mut generator),
                false => random::draft(&mut generator, &self.subject.base),
            };
            let case =
                draft.and_then(|draft| self.subject.finish(draft, systematic, &mut generator));
            if let Some(case) = case.filter(|case| !trigger::any_in(&self.triggers, &case.value))
                && (!systematic || self.walk.is_new(&case.value))
            {
                return Some(case);
            }
            if !patience.spend(MIN_COST_OF_A_DRAFT + STEPS_PER_VALUE - generator.work.left()) {
                self.walk.abandon();
                return None;
            }
        }
    }
}

impl Iterator for Cases {
    type Item = Case;

    fn next(&mut self) -> Option<Case> {
        self.draw(true).or_else(|| self.draw(false))
    }
}
