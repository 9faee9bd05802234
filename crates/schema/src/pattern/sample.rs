//! Strings that probably match a pattern. Lookarounds are ignored, so the caller checks the result.

use fastrand::Rng;
use regex_syntax::hir::ClassUnicode;

use super::{Pattern, Term, Tree, class};
use crate::work::Work;

/// In order of preference. A shell's special characters appear only where a pattern leaves no choice.
const PLAIN: &str = "a1bcdefxyzABCDEFXYZ023456789_-@+=.";
const EMOJI: char = '😀';

impl Pattern {
    /// A string of about `length` characters: the plainest one, or a random one if there is an `rng`.
    pub fn sample(&self, length: usize, rng: Option<&mut Rng>, work: &mut Work) -> Option<String> {
        let (tree, _) = self.understood.as_ref()?;
        let allowed = work.left().min(20_000 + length.saturating_mul(16));
        let mut sampler = Sampler {
            tree,
            rng,
            work: Work::new(allowed),
            spare: length.saturating_sub(shortest(&tree.root)),
            text: String::new(),
            captures: vec![0..0; tree.groups.len()],
        };
        let written = sampler.write(&tree.root);
        work.spend(allowed - sampler.work.left() + tree.sets.len());
        written.map(|()| sampler.text)
    }
}

fn shortest(term: &Term) -> usize {
    match term {
        Term::Set(_) => 1,
        Term::Sequence(terms) => terms.iter().map(shortest).fold(0, usize::saturating_add),
        Term::Either(branches) => branches.iter().map(shortest).min().unwrap_or(0),
        Term::Repeat { body, min, .. } => shortest(body).saturating_mul(*min),
        Term::Capture(_, body) => shortest(body),
        _ => 0,
    }
}

struct Sampler<'s> {
    tree: &'s Tree,
    rng: Option<&'s mut Rng>,
    work: Work,
    /// Characters still to be added beyond the fewest that match.
    spare: usize,
    text: String,
    captures: Vec<std::ops::Range<usize>>,
}

impl Sampler<'_> {
    fn write(&mut self, term: &Term) -> Option<()> {
        self.work.spend(4).then_some(())?;
        match term {
            Term::Set(set) => {
                let c = self.character(&self.tree.sets[*set])?;
                self.text.push(c);
            }
            Term::Sequence(terms) => terms.iter().try_for_each(|term| self.write(term))?,
            Term::Either(branches) => {
                let branch = self.rng.as_mut().map_or(0, |rng| rng.usize(..branches.len()));
                self.write(&branches[branch])?;
            }
            Term::Repeat { body, min, max, .. } => {
                self.work.spend(if matches!(**body, Term::Set(_)) {
                    0
                } else {
                    self.tree.sets.len() / 4
                });
                let each = shortest(body).max(1);
                let most = (self.spare / each).min(max - min);
                let extra = self
                    .rng
                    .as_mut()
                    .map_or(most, |rng| if rng.bool() { most } else { rng.usize(..=most) });
                self.spare -= extra * each;
                (0..min + extra).try_for_each(|_| self.write(body))?;
            }
            Term::Capture(group, body) => {
                let start = self.text.len();
                self.write(body)?;
                self.captures[*group] = start..self.text.len();
            }
            Term::Backreference(group) => self.repeat_capture(*group)?,
            Term::NamedBackreference(name) => self.repeat_capture(self.tree.group_named(name)?)?,
            Term::Look { .. } | Term::Edge(_) => {}
        }
        Some(())
    }

    fn repeat_capture(&mut self, group: usize) -> Option<()> {
        let captured = self.captures[group].clone();
        self.work.spend(captured.len()).then(|| self.text.extend_from_within(captured))
    }

    fn character(&mut self, set: &ClassUnicode) -> Option<char> {
        let ranges = set.ranges();
        if let [only] = ranges
            && only.start() == only.end()
        {
            return Some(only.start());
        }
        if class::contains(set, EMOJI) && self.rng.as_mut().is_some_and(|rng| rng.u8(..8) == 0) {
            return Some(EMOJI);
        }
        let mut plain = PLAIN.chars().filter(|c| class::contains(set, *c));
        let preferred = match &mut self.rng {
            Some(rng) => {
                let drawn = (0..16).map(|_| char::from(PLAIN.as_bytes()[rng.usize(..PLAIN.len())]));
                drawn.into_iter().find(|c| class::contains(set, *c)).or_else(|| plain.next())
            }
            None => plain.next(),
        };
        let printable = || {
            ranges
                .iter()
                .map(|range| range.start().max(' ').min(range.end()))
                .find(|c| !c.is_control())
        };
        preferred.or_else(printable).or_else(|| ranges.first().map(|range| range.start()))
    }
}
