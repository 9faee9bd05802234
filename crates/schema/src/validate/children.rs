//! Keywords that apply subschemas to the members or items of a value.

use serde_json::{Map, Value};

use super::{Evaluator, Fit, Seen, Step};
use crate::graph::{Contains, Id, Items, Keyword, Measure, Members};
use crate::problem::quote;

type Object = Map<String, Value>;

impl<'v> Evaluator<'_, 'v> {
    pub(super) fn within(&mut self, keyword: &Keyword, value: &'v Value, seen: Seen) -> Fit {
        match (keyword, value) {
            (Keyword::Members(members), Value::Object(object)) => {
                self.members(members, object, seen)
            }
            (Keyword::PropertyNames(schema), Value::Object(object)) => self.names(*schema, object),
            (Keyword::Items(items), Value::Array(array)) => self.items(items, array, seen),
            (Keyword::Contains(contains), Value::Array(array)) => {
                self.contains(contains, array, seen)
            }
            (Keyword::UnevaluatedProperties(schema), Value::Object(object)) => {
                let parts = object.iter().map(|(name, member)| (Step::Member(name), member));
                self.unevaluated(*schema, "unevaluatedProperties", parts, seen)
            }
            (Keyword::UnevaluatedItems(schema), Value::Array(array)) => {
                let parts = array.iter().enumerate().map(|(at, item)| (Step::Item(at), item));
                self.unevaluated(*schema, "unevaluatedItems", parts, seen)
            }
            _ => Fit::Yes,
        }
    }

    pub(super) fn part(&mut self, id: Id, keyword: &str, step: Step<'v>, value: &'v Value) -> Fit {
        if !self.explains {
            return self.node(id, value, None);
        }
        self.path.push(step);
        let fit = match (&self.graph.nodes[id].keywords[..], step) {
            ([Keyword::Never], Step::Member(_)) => {
                self.fail(keyword, || "is not a property that the schema allows".to_owned())
            }
            ([Keyword::Never], Step::Item(_)) => {
                self.fail(keyword, || "is one item more than the schema allows".to_owned())
            }
            _ => self.node(id, value, None),
        };
        self.path.pop();
        fit
    }

    fn members(&mut self, members: &Members, object: &'v Object, mut seen: Seen) -> Fit {
        let mut fit = Fit::Yes;
        for (at, (name, member)) in object.iter().enumerate() {
            self.work.spend(name.len() / 16);
            let mut outcome = self.patterned(members, name, member);
            let schema = members.get(name).map(|id| (id, "properties"));
            let rest =
                members.rest.filter(|_| outcome.is_none()).map(|id| (id, "additionalProperties"));
            if let Some((id, keyword)) = schema.or(rest) {
                outcome = Some(
                    self.part(id, keyword, Step::Member(name), member)
                        .min(outcome.unwrap_or(Fit::Yes)),
                );
            }
            mark(&mut seen, at, outcome.is_some());
            if self.settles(&mut fit, outcome.unwrap_or(Fit::Yes)) {
                break;
            }
        }
        fit
    }

    /// `None` if no pattern applies to the name.
    fn patterned(&mut self, members: &Members, name: &'v str, member: &'v Value) -> Option<Fit> {
        let mut fit = None;
        for (pattern, id) in &members.patterned {
            self.work.spend(4);
            let outcome = match self.matches(pattern, name) {
                Fit::No => continue,
                Fit::Unknown => Fit::Unknown,
                Fit::Yes => self.part(*id, "patternProperties", Step::Member(name), member),
            };
            fit = Some(outcome.min(fit.unwrap_or(Fit::Yes)));
        }
        fit
    }

    fn names(&mut self, schema: Id, object: &'v Object) -> Fit {
        let mut fit = Fit::Yes;
        for name in object.keys() {
            // The name lives only for this turn, so its address must not be remembered.
            let text = Value::String(name.clone());
            self.work.spend(name.len() / 16);
            let mut inner = Evaluator::new(self.graph, self.asserts_formats, self.work);
            (inner.depth, inner.scope) = (self.depth, self.scope.clone());
            let outcome = inner.fit(schema, &text);
            (self.work, self.doubt) = (inner.work, self.doubt.take().or(inner.doubt));
            if outcome == Fit::No {
                self.path.push(Step::Member(name));
                self.fail("propertyNames", || {
                    format!("is named {}, which propertyNames does not allow", quote(name))
                });
                self.path.pop();
            }
            if self.settles(&mut fit, outcome) {
                break;
            }
        }
        fit
    }

    fn items(&mut self, items: &Items, array: &'v [Value], mut seen: Seen) -> Fit {
        let mut fit = Fit::Yes;
        for (at, item) in array.iter().enumerate() {
            let Some(id) = items.get(at) else { break };
            let outcome = self.part(id, "items", Step::Item(at), item);
            mark(&mut seen, at, true);
            if self.settles(&mut fit, outcome) {
                break;
            }
        }
        fit
    }

    fn contains(&mut self, contains: &Contains, array: &'v [Value], mut seen: Seen) -> Fit {
        let (mut surely, mut possibly) = (0, 0);
        for (at, item) in array.iter().enumerate() {
            let fit = self.fit(contains.schema, item);
            surely += usize::from(fit == Fit::Yes);
            possibly += usize::from(fit != Fit::No);
            mark(&mut seen, at, contains.evaluates && fit != Fit::No);
        }
        self.contained(contains, surely, possibly)
    }

    /// The outcome of `contains`, from how many items match it.
    pub(super) fn contained(&mut self, contains: &Contains, surely: usize, possibly: usize) -> Fit {
        let (relation, limit) = match *contains {
            Contains { at_least, .. } if possibly < at_least => ("must have at least", at_least),
            Contains { at_most, .. } if surely > at_most => ("may have at most", at_most),
            _ => return if surely == possibly { Fit::Yes } else { Fit::Unknown },
        };
        self.fail("contains", || {
            format!(
                "has {} matching contains, but {relation} {limit}",
                Measure::Items.count(surely)
            )
        })
    }

    fn unevaluated(
        &mut self,
        id: Id,
        keyword: &str,
        parts: impl Iterator<Item = (Step<'v>, &'v Value)>,
        seen: Seen,
    ) -> Fit {
        let mut fit = Fit::Yes;
        for ((step, part), seen) in parts.zip(seen.into_iter().flatten()) {
            let outcome = if std::mem::replace(seen, true) {
                Fit::Yes
            } else {
                self.part(id, keyword, step, part)
            };
            if self.settles(&mut fit, outcome) {
                break;
            }
        }
        fit
    }
}

pub(super) fn mark(seen: &mut Seen, at: usize, is_evaluated: bool) {
    if let Some(seen) = seen {
        seen[at] |= is_evaluated;
    }
}
