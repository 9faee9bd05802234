//! Telling that two patterns differ only in spelling.

use super::{Pattern, Term, Tree};
use crate::work::Work;

impl Pattern {
    /// True for `\d` and `[0-9]`, and for `^a` and `^a.*`. False says nothing.
    pub fn is_same(&self, other: &Self, work: &mut Work) -> bool {
        work.spend(4 + self.source.len().min(other.source.len()));
        let trees = self.understood.as_ref().zip(other.understood.as_ref());
        self.source == other.source
            || trees.is_some_and(|((ours, _), (theirs, _))| {
                ours.groups == theirs.groups && are_same([ours, theirs], core(ours), core(theirs))
            })
    }
}

/// Without the optional characters at either end, which a search has no use for.
fn core(tree: &Tree) -> &[Term] {
    let is_needed = |term: &Term| !matches!(term, Term::Repeat { body, min: 0, .. } if matches!(**body, Term::Set(_)));
    let terms = match &tree.root {
        Term::Sequence(terms) => terms,
        term => std::slice::from_ref(term),
    };
    match terms.iter().position(is_needed).zip(terms.iter().rposition(is_needed)) {
        Some((first, last)) => &terms[first..=last],
        None => &[],
    }
}

fn are_same(trees: [&Tree; 2], left: &[Term], right: &[Term]) -> bool {
    left.len() == right.len()
        && left.iter().zip(right).all(|(left, right)| is_same(trees, left, right))
}

fn is_same(trees: [&Tree; 2], left: &Term, right: &Term) -> bool {
    use Term::*;
    match (left, right) {
        (Set(a), Set(b)) => trees[0].sets[*a] == trees[1].sets[*b],
        (Sequence(a), Sequence(b)) | (Either(a), Either(b)) => are_same(trees, a, b),
        (
            Repeat { body: a, min, max, greedy },
            Repeat { body: b, min: low, max: high, greedy: eager },
        ) => (min, max, greedy) == (low, high, eager) && is_same(trees, a, b),
        (Capture(group, a), Capture(number, b)) => group == number && is_same(trees, a, b),
        (Look { body: a, behind, negated }, Look { body: b, behind: back, negated: not }) => {
            (behind, negated) == (back, not) && is_same(trees, a, b)
        }
        (Backreference(a), Backreference(b)) => a == b,
        (NamedBackreference(a), NamedBackreference(b)) => a == b,
        (Edge(a), Edge(b)) => a == b,
        _ => false,
    }
}
