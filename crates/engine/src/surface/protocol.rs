//! Changes to the server as a whole: revisions, capabilities and instructions.

use std::collections::BTreeSet;

use mcpassay_model::diff::{Change, Kind};
use mcpassay_model::{Era, Revision};

use super::{Comparison, wording};
use crate::prelude::*;

const MAX_CAPABILITY_DEPTH: usize = 3;

impl Comparison<'_> {
    pub fn protocol(&mut self) {
        let (old, new) = (self.old, self.new);
        if self.both_know("revisions") && !old.revisions.is_empty() && !new.revisions.is_empty() {
            self.revisions(&old.revisions, &new.revisions);
        }
        if old.capabilities.is_object() && new.capabilities.is_object() {
            self.capabilities(&mut Vec::new(), &old.capabilities, &new.capabilities);
        }
        if self.both_know("instructions") {
            let [old, new] = [old, new].map(|it| it.instructions.as_deref().unwrap_or_default());
            let what = "the text of the instructions";
            self.changes.extend(wording::change("server", "instructions", what, old, new));
        }
        if let Some((old, new)) = old.server["name"].as_str().zip(new.server["name"].as_str())
            && old != new
        {
            let message =
                format!("its name changed from {} to {}", text::quote(old), text::quote(new));
            self.changes.push(Change::new(Kind::Cosmetic, "server", "name", message));
        }
    }

    fn revisions(&mut self, old: &[Revision], new: &[Revision]) {
        // A list with only the newest of an era says nothing of the older ones.
        let may_hide = |listed: &[Revision], revision: &Revision| {
            let same_era: Vec<_> = listed.iter().filter(|it| it.era() == revision.era()).collect();
            matches!(same_era[..], [only] if only > revision)
        };
        let lacks = |listed: &[Revision], revision: &Revision| {
            !listed.contains(revision) && !may_hide(listed, revision)
        };
        self.changes.extend(old.iter().filter(|it| lacks(new, it)).copied().map(dropped));
        for revision in new.iter().filter(|it| lacks(old, it)) {
            let (path, message) =
                (format!("revisions/{revision}"), format!("it now speaks revision {revision}"));
            self.changes.push(Change::new(Kind::Added, "server", &path, message));
        }
    }

    fn capabilities<'v>(&mut self, steps: &mut Vec<&'v str>, old: &'v Value, new: &'v Value) {
        let keys = [old, new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
        for key in keys.collect::<BTreeSet<_>>() {
            let (old, new) = (&old[key], &new[key]);
            steps.push(key);
            let is_container = matches!(steps[..], ["experimental" | "extensions"]);
            let is_on = |value: &Value| is_container || !(value.is_null() || *value == false);
            let (path, name) = (format!("capabilities/{}", steps.join("/")), steps.join("."));
            let name = text::shorten(&name, 120);
            match (is_on(old), is_on(new)) {
                (true, true) if steps.len() < MAX_CAPABILITY_DEPTH => {
                    self.capabilities(steps, old, new);
                }
                (true, false) => self.changes.extend(self.loss(steps).map(|kind| {
                    Change::new(kind, "server", &path, format!("the capability {name} is gone"))
                })),
                (false, true) => {
                    let message = format!("the capability {name} is new");
                    self.changes.push(Change::new(Kind::Added, "server", &path, message));
                }
                _ => {}
            }
            steps.pop();
        }
    }

    /// What it means that this capability is no longer declared.
    fn loss(&self, steps: &[&str]) -> Option<Kind> {
        let is_modern = self.new.revisions.first().is_some_and(|it| it.era() == Era::Modern);
        let old = self.old;
        Some(match steps {
            // Frameworks declare every list, used or not.
            ["tools"] if old.tools.is_empty() => Kind::Behaviour,
            ["prompts"] if old.prompts.is_empty() => Kind::Behaviour,
            ["resources"] if old.resources.is_empty() && old.resource_templates.is_empty() => {
                Kind::Behaviour
            }
            ["tools" | "prompts" | "resources"] => Kind::Protocol,
            ["tasks", ..] if self.cannot_state(revision::CORE_TASKS) => return None,
            ["completions"] if self.cannot_state(revision::COMPLETIONS_CAPABILITY) => return None,
            ["extensions", ..] if self.cannot_state(MODERN) => return None,
            [_, "listChanged"] => Kind::Behaviour,
            // Its older clients may still be told of it.
            _ if is_modern && self.spans_revisions() && self.new.revisions.len() > 1 => {
                Kind::Undecided
            }
            _ => Kind::Protocol,
        })
    }
}

pub fn dropped(revision: Revision) -> Change {
    let message = format!("it no longer speaks revision {revision}");
    Change::new(Kind::Protocol, "server", &format!("revisions/{revision}"), message)
}
