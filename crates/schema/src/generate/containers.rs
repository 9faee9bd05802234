//! Objects and arrays.

use std::collections::{HashSet, VecDeque};

use serde_json::{Map, Value};

use super::{Branches, Generator, Shape, ValueContext};
use crate::graph::{Id, Keyword, Measure};
use crate::json;

const MAX_PARTS: usize = 10_000;
const TRIES_FOR_A_NEW_ONE: usize = 40;
/// Below this, a random value has only what it must, or a recursive schema would never end.
const GENEROUS_NESTING: usize = 4;

impl<'g> Generator<'g> {
    pub(super) fn object(&mut self, slot: ValueContext, shape: &Shape<'g>) -> Option<Value> {
        let (fewest, most) = shape.size(Measure::Properties).into_inner();
        if fewest > MAX_PARTS {
            return self
                .blocked(slot, &format!("the schema asks for at least {fewest} properties"));
        }
        let mut object = Map::new();
        shape.required().try_for_each(|name| self.add_member(&mut object, shape, name))?;
        let is_generous = self.varies && self.nesting <= GENEROUS_NESTING;
        if is_generous || object.len() < fewest {
            let declared = shape.declared(&mut self.work);
            // In sixteenths, and so that a wide object gets a handful.
            let eagerness = if is_generous {
                self.rng.usize(..=16).min(1 + 128 / declared.len().max(1))
            } else {
                0
            };
            for name in declared {
                if object.len() < fewest
                    || (object.len() < most && self.rng.usize(..16) < eagerness)
                {
                    self.add_member(&mut object, shape, name);
                }
            }
        }
        let is_map = shape
            .members()
            .any(|members| members.named.is_empty() || !members.patterned.is_empty());
        let wanted = if is_generous && is_map {
            (object.len() + self.rng.usize(..3)).min(most).max(fewest)
        } else {
            fewest
        };
        for serial in 0..wanted + TRIES_FOR_A_NEW_ONE * usize::from(fewest > 0) {
            if object.len() < wanted
                && let Some(name) = self.new_name(shape, serial)
            {
                self.invented = true;
                self.add_member(&mut object, shape, &name);
            }
        }
        Some(Value::Object(object))
    }

    /// Adds a member, and those that the schema then requires beside it.
    pub(crate) fn add_member(
        &mut self,
        object: &mut Map<String, Value>,
        shape: &Shape<'g>,
        name: &str,
    ) -> Option<()> {
        let mut pending = VecDeque::from([(name, Vec::new())]);
        while let Some((name, mut nodes)) = pending.pop_front() {
            if object.contains_key(name) {
                self.work.spend(8 + name.len()).then_some(())?;
                continue;
            }
            nodes.extend(shape.member(name, &mut self.work));
            object.insert(name.to_owned(), self.value(ValueContext { nodes: &nodes, name })?);
            for keyword in &shape.keywords {
                match keyword {
                    Keyword::DependentRequired(trigger, names) if trigger == name => {
                        pending.extend(names.iter().map(|name| (name.as_str(), Vec::new())));
                    }
                    Keyword::DependentSchema(trigger, id) if trigger == name => {
                        let more = Shape::new(
                            self.graph,
                            &[*id],
                            Branches::Nth { combination: 0, avoid: &[] },
                            &mut self.work,
                        );
                        pending.extend(
                            more.required()
                                .map(|name| (name.as_str(), more.member(name, &mut self.work))),
                        );
                    }
                    _ => {}
                }
            }
        }
        Some(())
    }

    /// A name for a member that the schema does not name.
    pub(crate) fn new_name(&mut self, shape: &Shape, serial: usize) -> Option<String> {
        let rules = shape.keywords.iter().filter_map(|keyword| {
            if let Keyword::PropertyNames(id) = keyword { Some(*id) } else { None }
        });
        let rules: Vec<Id> = rules.collect();
        let patterns: Vec<_> =
            shape.members().flat_map(|members| &members.patterned).take(8).collect();
        let name = if !patterns.is_empty() {
            patterns[serial % patterns.len()].0.sample(3, Some(&mut self.rng), &mut self.work)?
        } else if rules.is_empty() {
            format!("key{}", serial + 1)
        } else {
            self.varying(serial > 0, |this| {
                this.value(ValueContext { nodes: &rules, name: "key" })
            })?
            .as_str()?
            .to_owned()
        };
        self.harmless.danger(None, &name).is_none().then_some(name)
    }

    pub(super) fn array(&mut self, slot: ValueContext, shape: &Shape<'g>) -> Option<Value> {
        let (mut fewest, most) = shape.size(Measure::Items).into_inner();
        let contained: Vec<_> = shape
            .keywords
            .iter()
            .filter_map(|keyword| {
                if let Keyword::Contains(contains) = keyword { Some(contains) } else { None }
            })
            .collect();
        fewest = contained.iter().map(|contains| contains.at_least).fold(fewest, usize::max);
        if fewest > MAX_PARTS {
            return self.blocked(slot, &format!("the schema asks for at least {fewest} items"));
        }
        let usual = match self.varies {
            _ if self.nesting > GENEROUS_NESTING => 0,
            true => fewest + self.rng.usize(..4),
            false => shape.prefix_length().max(1),
        };
        let length = usual.min(most).max(fewest);
        let is_unique = shape.keywords.iter().any(|keyword| matches!(keyword, Keyword::Unique));
        let (mut items, mut seen) = (Vec::new(), HashSet::new());
        for position in 0..length {
            let mut nodes = shape.item(position, &mut self.work);
            nodes.extend(
                contained
                    .iter()
                    .filter(|contains| length - position <= contains.at_least)
                    .map(|contains| contains.schema),
            );
            match self.item(
                ValueContext { nodes: &nodes, name: slot.name },
                is_unique.then_some(&mut seen),
            ) {
                Some(item) => items.push(item),
                None if position >= fewest => break,
                None => return None,
            }
        }
        self.invented |= items.is_empty();
        Some(Value::Array(items))
    }

    fn item(&mut self, slot: ValueContext, seen: Option<&mut HashSet<u64>>) -> Option<Value> {
        let Some(seen) = seen else { return self.value(slot) };
        for attempt in 0..TRIES_FOR_A_NEW_ONE {
            let item = self.varying(attempt > 0, |this| this.value(slot))?;
            if seen.insert(json::fingerprint(&item, &mut self.work)) {
                return Some(item);
            }
        }
        self.blocked(slot, "too few different items were found")
    }

    /// Runs `make` with random values if `varies`, and otherwise as before.
    pub(crate) fn varying<T>(&mut self, varies: bool, make: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.varies;
        self.varies |= varies;
        let made = make(self);
        self.varies = before;
        made
    }
}
