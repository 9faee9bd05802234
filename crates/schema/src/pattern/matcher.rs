//! A backtracking matcher that counts its steps and keeps its own stack.

use regex_syntax::hir::ClassUnicode;

use super::program::{Program, Step};
use super::{Edge, class};
use crate::work::Work;

const MAX_FRAMES: usize = 500_000;
const UNSET: usize = usize::MAX;

/// `None` if the work or the stack ran out.
pub(super) fn search(
    program: &Program,
    sets: &[ClassUnicode],
    text: &str,
    work: &mut Work,
) -> Option<bool> {
    work.spend(program.registers / 8);
    let registers = vec![UNSET; program.registers];
    let mut matcher =
        Matcher { steps: &program.steps, sets, text, work, registers, frames: Vec::new() };
    let is_anchored = matches!(program.steps.first(), Some(Step::Edge(Edge::Start)));
    for start in
        (0..=if is_anchored { 0 } else { text.len() }).filter(|at| text.is_char_boundary(*at))
    {
        if matcher.run(0, start)? {
            return Some(true);
        }
    }
    Some(false)
}

enum Frame {
    Resume {
        step: usize,
        at: usize,
    },
    /// A run that now ends at `at` may shrink until it ends at `shortest`.
    GiveBack {
        step: usize,
        at: usize,
        shortest: usize,
    },
    Restore {
        register: usize,
        value: usize,
    },
}

struct Matcher<'m> {
    steps: &'m [Step],
    sets: &'m [ClassUnicode],
    text: &'m str,
    work: &'m mut Work,
    registers: Vec<usize>,
    frames: Vec<Frame>,
}

impl Matcher<'_> {
    fn run(&mut self, mut step: usize, mut at: usize) -> Option<bool> {
        let base = self.frames.len();
        loop {
            if !self.work.spend(2) || self.frames.len() > MAX_FRAMES {
                return None;
            }
            let next = step + 1;
            let moved = match self.steps[step] {
                Step::Accept => return Some(true),
                Step::Look { negated, exit } => self.look(next, at, negated)?.then_some((exit, at)),
                Step::Run { set, min, max, backward } => {
                    self.take(set, (min, max), backward, next, at).map(|at| (next, at))
                }
                Step::Edge(edge) => self.is_at(edge, at).then_some((next, at)),
                Step::Backreference { group, backward } => {
                    self.again(group, backward, at).map(|at| (next, at))
                }
                Step::Jump(target) => Some((target, at)),
                Step::Fork(other) => self.fork(next, other, at),
                Step::Mark(register) => self.store(register, at, (next, at)),
                Step::ResetCount(count) => self.store(count, 0, (next, at)),
                Step::Loop { count, min, .. } if self.registers[count] < min => Some((next, at)),
                Step::Loop { count, max, exit, .. } if self.registers[count] >= max => {
                    Some((exit, at))
                }
                Step::Loop { greedy: true, exit, .. } => self.fork(next, exit, at),
                Step::Loop { exit, .. } => self.fork(exit, next, at),
                // An optional turn that matched nothing would repeat for ever.
                Step::EndTurn { count, min, .. }
                    if self.registers[count] >= min && self.registers[count + 1] == at =>
                {
                    None
                }
                Step::EndTurn { count, head, .. } => {
                    self.store(count, self.registers[count] + 1, (head, at))
                }
            };
            match moved.or_else(|| self.backtrack(base)) {
                Some(state) => (step, at) = state,
                None => return Some(false),
            }
        }
    }

    fn fork(&mut self, first: usize, second: usize, at: usize) -> Option<(usize, usize)> {
        self.frames.push(Frame::Resume { step: second, at });
        Some((first, at))
    }

    fn store(
        &mut self,
        register: usize,
        value: usize,
        then: (usize, usize),
    ) -> Option<(usize, usize)> {
        let value = std::mem::replace(&mut self.registers[register], value);
        self.frames.push(Frame::Restore { register, value });
        Some(then)
    }

    fn backtrack(&mut self, base: usize) -> Option<(usize, usize)> {
        while self.frames.len() > base {
            match self.frames.pop()? {
                Frame::Restore { register, value } => self.registers[register] = value,
                Frame::Resume { step, at } => return Some((step, at)),
                Frame::GiveBack { step, at, shortest } => {
                    let (_, at) = self.advance(at, shortest < at)?;
                    if at != shortest {
                        self.frames.push(Frame::GiveBack { step, at, shortest });
                    }
                    return Some((step, at));
                }
            }
        }
        None
    }

    /// A lookaround is never entered again, but what it captured stays until the match backs out past it.
    fn look(&mut self, body: usize, at: usize, negated: bool) -> Option<bool> {
        let base = self.frames.len();
        let found = self.run(body, at)?;
        let inner = self.frames.split_off(base);
        self.frames
            .extend(inner.into_iter().filter(|frame| matches!(frame, Frame::Restore { .. })));
        Some(found != negated)
    }

    fn advance(&self, at: usize, backward: bool) -> Option<(char, usize)> {
        if backward {
            self.text[..at].chars().next_back().map(|c| (c, at - c.len_utf8()))
        } else {
            self.text[at..].chars().next().map(|c| (c, at + c.len_utf8()))
        }
    }

    fn take(
        &mut self,
        set: usize,
        (min, max): (usize, usize),
        backward: bool,
        step: usize,
        mut at: usize,
    ) -> Option<usize> {
        let (mut taken, mut shortest) = (0, at);
        while taken < max
            && let Some((_, after)) =
                self.advance(at, backward).filter(|(c, _)| class::contains(&self.sets[set], *c))
        {
            (taken, at) = (taken + 1, after);
            if taken == min {
                shortest = at;
            }
        }
        self.work.spend(taken);
        if taken > min {
            self.frames.push(Frame::GiveBack { step, at, shortest });
        }
        (taken >= min).then_some(at)
    }

    fn again(&mut self, group: usize, backward: bool, at: usize) -> Option<usize> {
        let captured = self
            .text
            .get(self.registers[2 * group]..self.registers[2 * group + 1])
            .unwrap_or_default();
        self.work.spend(captured.len() / 8);
        if backward {
            self.text[..at].strip_suffix(captured).map(str::len)
        } else {
            self.text[at..].starts_with(captured).then_some(at + captured.len())
        }
    }

    fn is_at(&self, edge: Edge, at: usize) -> bool {
        let beside = |backward| self.advance(at, backward).map(|(c, _)| c);
        let is_word =
            |backward| beside(backward).is_some_and(|c| c.is_ascii_alphanumeric() || c == '_');
        let ends_line =
            |c: char| class::LINE_ENDS.iter().any(|&(first, last)| (first..=last).contains(&c));
        match edge {
            Edge::Start => at == 0,
            Edge::End => at == self.text.len(),
            Edge::LineStart => beside(true).is_none_or(ends_line),
            Edge::LineEnd => beside(false).is_none_or(ends_line),
            Edge::Word => is_word(true) != is_word(false),
            Edge::NotWord => is_word(true) == is_word(false),
        }
    }
}
