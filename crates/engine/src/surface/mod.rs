//! What a server offers, as it is stored and compared.

pub mod entries;
mod live;
pub mod protocol;
mod renames;
pub mod shape;
pub mod stored;
mod tools;
mod wording;

use std::cmp::Reverse;

use mcpassay_model::Surface;
use mcpassay_model::diff::Change;
pub use mcpassay_schema::Bounds;
use mcpassay_schema::compat::Differ;

use crate::prelude::*;

/// A saved surface.
#[derive(Clone, Debug)]
pub struct SavedSurface {
    /// Its file, as reports should name it.
    pub name: String,
    pub surface: Surface,
}

/// Every change, the worst first. A part that either surface does not [know](Surface::knows) is left out.
pub fn compare(old: &Surface, new: &Surface, bounds: Bounds) -> Vec<Change> {
    let mut comparison = Comparison { old, new, differ: Differ::new(bounds), changes: Vec::new() };
    comparison.protocol();
    comparison.lists();
    comparison.changes.sort_by_key(|change| Reverse(change.class));
    comparison.changes
}

struct Comparison<'s> {
    old: &'s Surface,
    new: &'s Surface,
    differ: Differ,
    changes: Vec<Change>,
}

impl Comparison<'_> {
    fn both_know(&self, key: &str) -> bool {
        self.old.knows(key) && self.new.knows(key)
    }

    /// Whether the two were listed in different revisions, so that the protocol explains some differences.
    fn spans_revisions(&self) -> bool {
        let listed = self.old.revisions.first().zip(self.new.revisions.first());
        listed.is_some_and(|(old, new)| old != new)
    }

    /// Whether the new surface was listed in a revision that has no way to state this.
    fn cannot_state(&self, feature: revision::Revisions) -> bool {
        let has = |surface: &Surface| surface.revisions.first().map(|listed| listed.has(feature));
        has(self.old) == Some(true) && has(self.new) == Some(false)
    }
}
