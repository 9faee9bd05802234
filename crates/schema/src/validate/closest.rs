//! Guessing which branch of a failed union was meant, so that the complaint is about that branch alone.

use serde_json::{Map, Value};

use super::{Evaluator, Fit};
use crate::graph::{Id, Keyword, Members, ROOT};
use crate::json::Types;

const WRONG_TYPE: i64 = 1_000_000;
const WRONG_TAG: i64 = 1_000;
const MAX_NESTING: usize = 8;

/// What the branches would have taken instead.
struct Wanted<'g> {
    types: Types,
    choices: Vec<&'g Value>,
}

impl<'g, 'v> Evaluator<'g, 'v> {
    /// The branch to explain, or `None` after complaining about all of them at once.
    pub(super) fn closest(&mut self, branches: &[Id], value: &'v Value) -> Option<Id> {
        let mut wanted = Wanted { types: Types::NONE, choices: Vec::new() };
        let distances =
            branches.iter().map(|&branch| (self.distance(branch, value, 0, &mut wanted), branch));
        let (distance, branch) = distances.min_by_key(|(distance, _)| *distance)?;
        if distance >= WRONG_TYPE / 2 && wanted.types != Types::NONE && wanted.choices.is_empty() {
            self.wrong_type(ROOT, wanted.types, value);
        } else if distance >= WRONG_TAG && !wanted.choices.is_empty() && !value.is_object() {
            self.unlisted("enum", wanted.choices.into_iter(), value);
        } else {
            return Some(branch);
        }
        None
    }

    fn distance(
        &mut self,
        id: Id,
        value: &'v Value,
        nesting: usize,
        wanted: &mut Wanted<'g>,
    ) -> i64 {
        let mut distance = 0;
        for keyword in &self.graph.nodes[id].keywords {
            if nesting > MAX_NESTING || !self.work.spend(8) {
                break;
            }
            let mut nested = |id: &Id| self.distance(*id, value, nesting + 1, wanted);
            distance += match (keyword, value) {
                (Keyword::Ref(target), _) => nested(target),
                (Keyword::AllOf(parts), _) => parts.iter().map(nested).sum(),
                (Keyword::AnyOf(branches) | Keyword::OneOf(branches), _) => {
                    branches.iter().map(nested).min().unwrap_or(0)
                }
                (Keyword::Never, _) => return WRONG_TYPE,
                (Keyword::Type(types), _) if !types.meets(Types::of(value)) => {
                    wanted.types = wanted.types.or(*types);
                    return WRONG_TYPE;
                }
                (Keyword::Choices(choices), _) if !choices.contains(value, &mut self.work) => {
                    self.work.spend(8 * choices.values.len());
                    wanted.choices.extend(&choices.values);
                    WRONG_TAG
                }
                (Keyword::Required(names), Value::Object(object)) => {
                    2 * names.iter().filter(|name| !self.has(object, name)).count() as i64
                }
                (Keyword::Members(members), Value::Object(object)) => {
                    self.members_distance(members, object)
                }
                _ => 0,
            };
        }
        distance
    }

    fn members_distance(&mut self, members: &Members, object: &'v Map<String, Value>) -> i64 {
        let mut distance = 0;
        for (name, member) in object {
            self.work.spend(8);
            let Some(id) = members.get(name) else { continue };
            let id = self.skip_references(id);
            let is_single = |keyword: &Keyword| matches!(keyword, Keyword::Choices(choices) if choices.values.len() == 1);
            distance += match (
                self.fit(id, member),
                self.graph.nodes[id].keywords.iter().take(8).any(is_single),
            ) {
                (Fit::No, true) => WRONG_TAG,
                (Fit::No, false) => 0,
                (_, true) => -10,
                (_, false) => -1,
            };
        }
        distance
    }
}
