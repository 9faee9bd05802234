//! Keywords that apply subschemas to the same value.

use serde_json::Value;

use super::{Evaluator, Fit, Seen, merge};
use crate::graph::{Id, Keyword};
use crate::problem::show;

impl<'v> Evaluator<'_, 'v> {
    pub(super) fn beside(&mut self, keyword: &Keyword, value: &'v Value, seen: Seen) -> Fit {
        match keyword {
            Keyword::Ref(target) => self.node(*target, value, seen),
            Keyword::DynamicRef(anchor, fallback) => {
                let target = self.outermost(anchor).unwrap_or(*fallback);
                self.node(target, value, seen)
            }
            Keyword::AllOf(parts) => self.all_of(parts, value, seen),
            Keyword::AnyOf(branches) => self.union(branches, false, value, seen),
            Keyword::OneOf(branches) => self.union(branches, true, value, seen),
            Keyword::If(condition, then, otherwise) => {
                self.conditional(*condition, [*then, *otherwise], value, seen)
            }
            Keyword::Not(forbidden) => match self.fit(*forbidden, value) {
                Fit::Yes => {
                    self.fail("not", || format!("is {}, which the schema rules out", show(value)))
                }
                Fit::Unknown => Fit::Unknown,
                Fit::No => Fit::Yes,
            },
            Keyword::DependentSchema(trigger, schema) => match value {
                Value::Object(members) if self.has(members, trigger) => {
                    self.node(*schema, value, seen)
                }
                _ => Fit::Yes,
            },
            _ => Fit::Yes,
        }
    }

    fn outermost(&mut self, anchor: &str) -> Option<Id> {
        self.work.spend(self.scope.len() * (4 + anchor.len() / 4));
        self.scope
            .iter()
            .find_map(|resource| self.graph.dynamic_anchors.get(resource)?.get(anchor).copied())
    }

    fn all_of(&mut self, parts: &[Id], value: &'v Value, mut seen: Seen) -> Fit {
        let mut fit = Fit::Yes;
        for part in parts {
            let outcome = self.node(*part, value, seen.as_deref_mut());
            if self.settles(&mut fit, outcome) {
                break;
            }
        }
        fit
    }

    /// Tries a subschema that may fail. What it evaluated counts only if it does not.
    fn attempt(&mut self, id: Id, value: &'v Value, seen: Seen) -> Fit {
        let mut own = seen.as_ref().map(|seen| self.blank(seen.len()));
        let fit = self.quietly(id, value, own.as_mut());
        if fit != Fit::No {
            merge(seen, own);
        }
        fit
    }

    fn union(&mut self, branches: &[Id], exclusive: bool, value: &'v Value, mut seen: Seen) -> Fit {
        let (mut matched, mut is_unsure) = (None, false);
        for (at, branch) in branches.iter().enumerate() {
            match (self.attempt(*branch, value, seen.as_deref_mut()), matched) {
                (Fit::Yes, _) if !exclusive && seen.is_none() => return Fit::Yes,
                (Fit::Yes, Some(first)) if exclusive => return self.ambiguous(first, at),
                (Fit::Yes, _) => matched = Some(at),
                (Fit::Unknown, _) if self.work.is_spent() => return Fit::Unknown,
                (Fit::Unknown, _) => is_unsure = true,
                (Fit::No, _) => {}
            }
        }
        if is_unsure {
            return Fit::Unknown;
        }
        if matched.is_none()
            && self.explains
            && let Some(closest) = self.closest(branches, value)
        {
            self.node(closest, value, seen);
        }
        matched.is_some().into()
    }

    fn ambiguous(&mut self, first: usize, second: usize) -> Fit {
        self.fail("oneOf", || {
            format!(
                "matches both branch {first} and branch {second} of oneOf, but may match only one"
            )
        })
    }

    fn conditional(
        &mut self,
        condition: Id,
        [then, otherwise]: [Option<Id>; 2],
        value: &'v Value,
        mut seen: Seen,
    ) -> Fit {
        let consequence = match self.attempt(condition, value, seen.as_deref_mut()) {
            Fit::Yes => then,
            Fit::No => otherwise,
            Fit::Unknown => {
                // Either consequence might have evaluated anything.
                seen.into_iter().for_each(|seen| seen.fill(true));
                return Fit::Unknown;
            }
        };
        match consequence {
            Some(consequence) => self.node(consequence, value, seen),
            None => Fit::Yes,
        }
    }
}
