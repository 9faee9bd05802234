//! ECMA-262 regular expressions: reading them, matching with counted work, and making strings that match.

mod class;
mod matcher;
mod parse;
mod program;
mod sample;
mod similarity;

use regex_syntax::hir::ClassUnicode;

use self::program::Program;
use crate::problem::quote;
use crate::work::Work;

#[derive(Debug)]
pub(crate) struct Pattern {
    source: String,
    /// The start of the source, in quotes.
    pub shown: String,
    /// Why this is not ECMA-262. Other engines' syntax is still understood where its meaning is plain.
    pub fault: Option<&'static str>,
    /// Absent if the pattern is unreadable, too large, or means different things to different engines.
    understood: Option<(Tree, Program)>,
}

#[derive(Debug)]
struct Tree {
    root: Term,
    sets: Vec<ClassUnicode>,
    /// Each capturing group's name, or the empty string.
    groups: Vec<String>,
}

#[derive(Debug)]
enum Term {
    /// One character from the set with this number.
    Set(usize),
    Sequence(Vec<Term>),
    Either(Vec<Term>),
    Repeat {
        body: Box<Term>,
        min: usize,
        max: usize,
        greedy: bool,
    },
    Capture(usize, Box<Term>),
    Backreference(usize),
    NamedBackreference(String),
    Look {
        body: Box<Term>,
        behind: bool,
        negated: bool,
    },
    Edge(Edge),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Edge {
    Start,
    End,
    LineStart,
    LineEnd,
    Word,
    NotWord,
}

impl Pattern {
    /// `memory` is in bytes, and is shared by all the patterns of a schema.
    pub fn new(source: &str, memory: &mut Work) -> Self {
        let (tree, fault) = parse::parse(source, memory);
        let understood = tree.map(|tree| {
            let program = Program::new(&tree);
            (tree, program)
        });
        Self { source: source.to_owned(), shown: quote(source), fault, understood }
    }

    /// Whether the pattern matches anywhere in `text`, or `None` if we cannot tell.
    pub fn finds(&self, text: &str, work: &mut Work) -> Option<bool> {
        let (tree, program) = self.understood.as_ref()?;
        let allowed = work.left().min(200_000 + text.len().saturating_mul(32));
        let mut own = Work::new(allowed);
        let found = matcher::search(program, &tree.sets, text, &mut own);
        work.spend(allowed - own.left());
        found
    }
}

impl Tree {
    fn group_named(&self, name: &str) -> Option<usize> {
        self.groups.iter().position(|group| group == name)
    }
}
