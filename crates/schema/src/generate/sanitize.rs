//! Making a value harmless, whoever wrote it.

use serde_json::Value;

use super::{Branches, Generator, Shape, ValueContext, hints};
use crate::harmless::Role;
use crate::json;

impl<'g> Generator<'g> {
    /// All that might apply in a slot: a string must be harmless whichever branch the tool reads it by.
    pub(crate) fn survey(&mut self, slot: ValueContext) -> Shape<'g> {
        Shape::new(self.graph, slot.nodes, Branches::All, &mut self.work)
    }

    pub(crate) fn role(&mut self, slot: ValueContext) -> Option<Role> {
        self.work.spend(200);
        hints::role(slot.name, &self.survey(slot))
    }

    /// Replaces every string that could do harm and overrides every such default. False if that cannot be done.
    pub(crate) fn disarm(&mut self, slot: ValueContext, value: &mut Value) -> bool {
        self.nesting += 1;
        let is_harmless =
            self.nesting <= 2 * super::MAX_NESTING && self.disarm_within_depth(slot, value);
        self.nesting -= 1;
        is_harmless
    }

    fn disarm_within_depth(&mut self, slot: ValueContext, value: &mut Value) -> bool {
        if !(value.is_string() || value.is_array() || value.is_object()) {
            // Turned into text, a number in a host's place is an IP address.
            return self.fits(slot, value)
                || match self.role(slot) {
                    Some(Role::Host | Role::Address) => false,
                    Some(Role::Url) => value.is_null(),
                    _ => true,
                };
        }
        let shape = self.survey(slot);
        if shape.lists(value, &mut self.work) {
            return true;
        }
        let is_harmless = match value {
            Value::String(text) => {
                self.work.spend(200 + text.len());
                if let Some(role) = self.harmless.danger(hints::role(slot.name, &shape), text) {
                    self.invented = true;
                    let stand_ins = self.harmless.stand_ins(role).into_iter().map(Value::String);
                    let Some(stand_in) = self.first_fit(slot, stand_ins) else { return false };
                    *value = stand_in;
                }
                true
            }
            Value::Array(items) => items.iter_mut().enumerate().all(|(position, item)| {
                let nodes = shape.item(position, &mut self.work);
                self.disarm(ValueContext { nodes: &nodes, name: slot.name }, item)
            }),
            Value::Object(members) => members.iter_mut().all(|(name, member)| {
                let is_declared = shape.members().any(|members| members.get(name).is_some());
                let nodes = shape.member(name, &mut self.work);
                (is_declared || self.harmless.danger(None, name).is_none())
                    && self.disarm(ValueContext { nodes: &nodes, name }, member)
            }),
            _ => true,
        };
        is_harmless && self.override_defaults(slot, value) && !self.work.is_spent()
    }

    /// Fills in each absent member whose default could do harm, so that the tool does not fall back on it.
    pub(super) fn override_defaults(&mut self, slot: ValueContext, value: &mut Value) -> bool {
        let Value::Object(object) = value else { return true };
        let shape = self.survey(slot);
        for name in shape.declared(&mut self.work) {
            // A tool may well take null as "use the default".
            if object.get(name).is_some_and(|member| !member.is_null()) {
                continue;
            }
            let nodes: Vec<_> = shape.members().filter_map(|members| members.get(name)).collect();
            self.work.spend(shape.keywords.len());
            if !self.has_harmful_default(ValueContext { nodes: &nodes, name }) {
                continue;
            }
            // Branches of a union may disagree about the member, and then the one with the default decides.
            let slots = [&nodes[..]].into_iter().chain(nodes.chunks(1).filter(|_| nodes.len() > 1));
            let mut members = slots.filter_map(|nodes| self.plainly(ValueContext { nodes, name }));
            match members.find(|member| !member.is_null()) {
                Some(member) => drop(object.insert(name.to_owned(), member)),
                None => {
                    return self
                        .blocked(
                            ValueContext { nodes: &nodes, name },
                            "nothing harmless can replace the default",
                        )
                        .is_some();
                }
            }
            self.invented = true;
        }
        !self.work.is_spent()
    }

    pub(crate) fn plainly(&mut self, slot: ValueContext) -> Option<Value> {
        let varied = std::mem::replace(&mut self.varies, false);
        let value = self.value(slot);
        self.varies = varied;
        value
    }

    fn has_harmful_default(&mut self, slot: ValueContext) -> bool {
        let shape = self.survey(slot);
        let defaults = shape.nodes.iter().filter_map(|node| node.default.as_deref());
        defaults.into_iter().any(|default| {
            // A default may be an object whose own members have defaults, and so on without end.
            if self.nesting >= super::MAX_NESTING || !self.work.spend(json::weight(default)) {
                return false;
            }
            let (mut disarmed, invented) = (default.clone(), self.invented);
            let is_harmless = self.disarm(slot, &mut disarmed) && disarmed == *default;
            self.invented = invented;
            !is_harmless
        })
    }
}
