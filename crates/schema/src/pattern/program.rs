//! A pattern as instructions for the matcher. Repeats use counters, so a program is no longer than its source.

use super::{Edge, Term, Tree};

#[derive(Debug)]
pub(super) struct Program {
    pub steps: Vec<Step>,
    /// Two for each group (its ends), then two for each loop (its count, and where its turn began).
    pub registers: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    /// As many characters of a set as allowed, given back one by one on failure.
    Run {
        set: usize,
        min: usize,
        max: usize,
        backward: bool,
    },
    /// Go on, and on failure resume at this step.
    Fork(usize),
    Jump(usize),
    /// Store the position in a register.
    Mark(usize),
    ResetCount(usize),
    Loop {
        count: usize,
        min: usize,
        max: usize,
        greedy: bool,
        exit: usize,
    },
    EndTurn {
        count: usize,
        min: usize,
        head: usize,
    },
    Backreference {
        group: usize,
        backward: bool,
    },
    Look {
        negated: bool,
        exit: usize,
    },
    Edge(Edge),
    Accept,
}

impl Program {
    pub fn new(tree: &Tree) -> Self {
        let mut program = Self { steps: Vec::new(), registers: 2 * tree.groups.len() };
        program.emit(tree, &tree.root, false);
        program.steps.push(Step::Accept);
        program
    }

    /// Keeps a place for a step whose target is not known yet.
    fn reserve(&mut self) -> usize {
        self.steps.push(Step::Accept);
        self.steps.len() - 1
    }

    fn emit(&mut self, tree: &Tree, term: &Term, backward: bool) {
        match *term {
            Term::Set(set) => self.steps.push(Step::Run { set, min: 1, max: 1, backward }),
            Term::Edge(edge) => self.steps.push(Step::Edge(edge)),
            Term::Backreference(group) => self.steps.push(Step::Backreference { group, backward }),
            Term::NamedBackreference(ref name) => {
                self.steps.extend(
                    tree.group_named(name).map(|group| Step::Backreference { group, backward }),
                );
            }
            Term::Sequence(ref terms) if backward => {
                terms.iter().rev().for_each(|term| self.emit(tree, term, true))
            }
            Term::Sequence(ref terms) => terms.iter().for_each(|term| self.emit(tree, term, false)),
            Term::Either(ref branches) => {
                let Some((last, others)) = branches.split_last() else { return };
                let mut jumps = Vec::new();
                for branch in others {
                    let fork = self.reserve();
                    self.emit(tree, branch, backward);
                    jumps.push(self.reserve());
                    self.steps[fork] = Step::Fork(self.steps.len());
                }
                self.emit(tree, last, backward);
                let end = self.steps.len();
                jumps.into_iter().for_each(|jump| self.steps[jump] = Step::Jump(end));
            }
            Term::Capture(group, ref body) => {
                self.steps.push(Step::Mark(2 * group + usize::from(backward)));
                self.emit(tree, body, backward);
                self.steps.push(Step::Mark(2 * group + usize::from(!backward)));
            }
            Term::Look { ref body, behind, negated } => {
                let look = self.reserve();
                self.emit(tree, body, behind);
                self.steps.push(Step::Accept);
                self.steps[look] = Step::Look { negated, exit: self.steps.len() };
            }
            Term::Repeat { ref body, min, max, greedy } => {
                if let (&Term::Set(set), true) = (&**body, greedy) {
                    return self.steps.push(Step::Run { set, min, max, backward });
                }
                let count = self.registers;
                self.registers += 2;
                self.steps.push(Step::ResetCount(count));
                let head = self.reserve();
                self.steps.push(Step::Mark(count + 1));
                self.emit(tree, body, backward);
                self.steps.push(Step::EndTurn { count, min, head });
                self.steps[head] = Step::Loop { count, min, max, greedy, exit: self.steps.len() };
            }
        }
    }
}
