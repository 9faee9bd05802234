//! The syntax of a pattern. What JavaScript accepts either with or without the `u` flag is lawful.

use regex_syntax::hir::ClassUnicode;

use super::{Edge, Term, Tree, class};
use crate::work::Work;

const MAX_NESTING: usize = 48;
const MAX_GROUPS: usize = 1000;
/// As much as the largest Unicode property takes.
const BYTES_PER_PROPERTY: usize = 32 << 10;
const BYTES_PER_TERM: usize = 160;

/// The tree if the pattern's meaning is certain, and the problem if it is not ECMA-262.
pub(super) fn parse(source: &str, memory: &mut Work) -> (Option<Tree>, Option<&'static str>) {
    let mut parser = Parser {
        rest: source,
        memory,
        sets: Vec::new(),
        groups: Vec::new(),
        flags: Flags::default(),
        highest_backreference: 0,
        is_doubtful: false,
        foreign: None,
    };
    match parser.alternatives(0) {
        Ok(_) if !parser.rest.is_empty() => (None, Some("a ) closes no group")),
        Ok(root) => {
            let folds_beyond_ascii = parser.flags.ignore_case && !source.is_ascii();
            // Without that many groups, `\5` is an octal escape to some engines and an error to others.
            let is_certain = !parser.is_doubtful
                && !folds_beyond_ascii
                && parser.highest_backreference <= parser.groups.len();
            (
                is_certain.then_some(Tree { root, sets: parser.sets, groups: parser.groups }),
                parser.foreign,
            )
        }
        Err(Stop::Fault(fault)) => (None, Some(fault)),
        Err(Stop::TooLarge) => (None, None),
    }
}

enum Stop {
    Fault(&'static str),
    TooLarge,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    multiline: bool,
    dot_all: bool,
}

/// What an escape or a member of a class stands for.
enum Unit {
    One(char),
    Many(ClassUnicode),
}

impl Unit {
    fn into_set(self) -> ClassUnicode {
        match self {
            Self::One(c) => class::of(&[(c, c)]),
            Self::Many(set) => set,
        }
    }
}

struct Parser<'p> {
    rest: &'p str,
    memory: &'p mut Work,
    sets: Vec<ClassUnicode>,
    groups: Vec<String>,
    flags: Flags,
    highest_backreference: usize,
    is_doubtful: bool,
    foreign: Option<&'static str>,
}

impl<'p> Parser<'p> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self, if_ended: &'static str) -> Result<char, Stop> {
        let c = self.rest.chars().next().ok_or(Stop::Fault(if_ended))?;
        self.rest = &self.rest[c.len_utf8()..];
        self.memory.spend(BYTES_PER_TERM).then_some(c).ok_or(Stop::TooLarge)
    }

    /// A short name between two marks.
    fn between(&mut self, open: &str, close: char) -> Option<&'p str> {
        let rest = self.rest.strip_prefix(open)?;
        let (end, _) = rest.char_indices().take(128).find(|(_, c)| *c == close)?;
        self.rest = &rest[end + 1..];
        Some(&rest[..end])
    }

    fn number(&mut self) -> Option<usize> {
        let (digits, rest) =
            self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        self.rest = rest;
        (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
    }

    fn alternatives(&mut self, depth: usize) -> Result<Term, Stop> {
        let mut branches = Vec::new();
        loop {
            if depth > MAX_NESTING
                || self.groups.len() > MAX_GROUPS
                || !self.memory.spend(BYTES_PER_TERM)
            {
                return Err(Stop::TooLarge);
            }
            let mut terms = Vec::new();
            while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
                let atom = self.atom(depth)?;
                terms.push(self.repeated(atom)?);
            }
            branches.push(Term::Sequence(terms));
            if !self.eat("|") {
                return Ok(if branches.len() == 1 {
                    branches.remove(0)
                } else {
                    Term::Either(branches)
                });
            }
        }
    }

    fn quantifier(&mut self) -> Option<(usize, usize)> {
        let simple = [("*", (0, usize::MAX)), ("+", (1, usize::MAX)), ("?", (0, 1))];
        if let Some((_, range)) = simple.into_iter().find(|(mark, _)| self.eat(mark)) {
            return Some(range);
        }
        let start = self.rest;
        if self.eat("{") {
            self.is_doubtful |= self.rest.starts_with(',');
            if let Some(min) = self.number() {
                let max = if self.eat(",") { self.number().unwrap_or(usize::MAX) } else { min };
                if self.eat("}") {
                    return Some((min, max));
                }
            }
        }
        self.rest = start;
        None
    }

    fn repeated(&mut self, atom: Term) -> Result<Term, Stop> {
        match self.quantifier() {
            None => Ok(atom),
            Some(_) if matches!(atom, Term::Edge(_)) => {
                Err(Stop::Fault("an anchor cannot be repeated"))
            }
            Some((min, max)) if min > max => {
                Err(Stop::Fault("the numbers in a {} are out of order"))
            }
            Some((min, max)) => {
                Ok(Term::Repeat { body: Box::new(atom), min, max, greedy: !self.eat("?") })
            }
        }
    }

    fn atom(&mut self, depth: usize) -> Result<Term, Stop> {
        if self.quantifier().is_some() {
            return Err(Stop::Fault("a quantifier has nothing to repeat"));
        }
        match self.next("it ends too early")? {
            '^' => Ok(Term::Edge(if self.flags.multiline { Edge::LineStart } else { Edge::Start })),
            '$' => Ok(Term::Edge(if self.flags.multiline { Edge::LineEnd } else { Edge::End })),
            '.' => {
                self.set(class::of(if self.flags.dot_all { &[] } else { &class::LINE_ENDS }), true)
            }
            '(' => self.group(depth),
            '[' => self.class(),
            '\\' => self.escaped_atom(),
            c => self.set(Unit::One(c).into_set(), false),
        }
    }

    fn set(&mut self, mut set: ClassUnicode, negated: bool) -> Result<Term, Stop> {
        if self.flags.ignore_case {
            class::fold_case(&mut set);
        }
        self.sets.push(class::negated_if(negated, set));
        Ok(Term::Set(self.sets.len() - 1))
    }

    fn group(&mut self, depth: usize) -> Result<Term, Stop> {
        let outer = self.flags;
        let looks =
            [("?=", false, false), ("?!", false, true), ("?<=", true, false), ("?<!", true, true)];
        let look = looks.into_iter().find(|(mark, ..)| self.eat(mark));
        let mut capture = None;
        if look.is_none() {
            if self.rest.starts_with("?P<") {
                self.foreign = Some("(?P<name>...) is Python's and Go's spelling of (?<name>...)");
            }
            let name = self.between("?<", '>').or_else(|| self.between("?P<", '>'));
            if name.is_some() || !self.eat("?") {
                capture = Some(self.groups.len());
                self.groups.push(name.unwrap_or_default().to_owned());
            } else if self.modifiers()? == ')' {
                self.foreign = Some("JavaScript has no inline flags such as (?i)");
                return Ok(Term::Sequence(Vec::new()));
            }
        }
        let body = self.alternatives(depth + 1)?;
        self.flags = outer;
        self.next("a ( is never closed")?;
        Ok(match (look, capture) {
            (Some((_, behind, negated)), _) => Term::Look { body: Box::new(body), behind, negated },
            (_, Some(group)) => Term::Capture(group, Box::new(body)),
            _ => body,
        })
    }

    /// Reads flags up to the `:` or `)` that ends them, and returns that.
    fn modifiers(&mut self) -> Result<char, Stop> {
        let mut on = true;
        loop {
            match self.next("a ( is never closed")? {
                'i' => self.flags.ignore_case = on,
                'm' => self.flags.multiline = on,
                's' => self.flags.dot_all = on,
                '-' if on => on = false,
                end @ (':' | ')') => return Ok(end),
                _ => return Err(Stop::Fault("(? starts a kind of group that JavaScript lacks")),
            }
        }
    }

    fn class(&mut self) -> Result<Term, Stop> {
        let negated = self.eat("^");
        let mut ranges = Vec::new();
        while !self.eat("]") {
            // A POSIX class, or Rust's intersection: plain characters to JavaScript.
            self.is_doubtful |= self.rest.starts_with("[:") || self.rest.starts_with("&&");
            let mut units = vec![self.class_unit()?];
            if !self.rest.starts_with("-]") && self.eat("-") {
                units.extend([Unit::One('-'), self.class_unit()?]);
            }
            match units[..] {
                [Unit::One(first), _, Unit::One(last)] if first <= last => {
                    ranges.push((first, last))
                }
                [Unit::One(_), _, Unit::One(_)] => {
                    return Err(Stop::Fault("a range in a [] is out of order"));
                }
                _ => {
                    for unit in units {
                        ranges.extend(
                            unit.into_set().iter().map(|range| (range.start(), range.end())),
                        );
                    }
                }
            }
        }
        self.set(class::of(&ranges), negated)
    }

    fn class_unit(&mut self) -> Result<Unit, Stop> {
        match self.next("a [ is never closed")? {
            '\\' if self.eat("b") => Ok(Unit::One('\u{8}')),
            '\\' => self.escape(),
            c => Ok(Unit::One(c)),
        }
    }

    fn escaped_atom(&mut self) -> Result<Term, Stop> {
        // JavaScript reads the last three as letters, but whoever wrote them meant anchors.
        let edges = [
            ("b", Edge::Word),
            ("B", Edge::NotWord),
            ("A", Edge::Start),
            ("z", Edge::End),
            ("Z", Edge::End),
        ];
        if let Some((_, edge)) = edges.into_iter().find(|(letter, _)| self.eat(letter)) {
            return Ok(if matches!(edge, Edge::Word | Edge::NotWord) {
                Term::Edge(edge)
            } else {
                Term::Sequence(vec![Term::Edge(edge)])
            });
        }
        if let Some(name) = self.between("k<", '>') {
            self.is_doubtful |=
                self.flags.ignore_case || !self.groups.iter().any(|group| group == name);
            return Ok(Term::NamedBackreference(name.to_owned()));
        }
        if !self.rest.starts_with('0')
            && let Some(group) = self.number()
        {
            self.is_doubtful |= self.flags.ignore_case;
            self.highest_backreference = self.highest_backreference.max(group);
            return Ok(Term::Backreference(group - 1));
        }
        let set = self.escape()?.into_set();
        self.set(set, false)
    }

    fn escape(&mut self) -> Result<Unit, Stop> {
        let letter = self.next("it ends in a lone backslash")?;
        let one = |c| Some(Unit::One(c));
        let unit = match letter {
            't' => one('\t'),
            'n' => one('\n'),
            'v' => one('\u{b}'),
            'f' => one('\u{c}'),
            'r' => one('\r'),
            '0' if !self.rest.starts_with(|c: char| c.is_ascii_digit()) => one('\0'),
            'c' if self.rest.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                one(char::from(self.next("")? as u8 % 32))
            }
            'x' => self.hexadecimal(2).and_then(char::from_u32).map(Unit::One),
            'u' => self.code_point().and_then(char::from_u32).map(Unit::One),
            'p' | 'P' => {
                let set = self.between("{", '}').and_then(class::property);
                self.memory.spend(BYTES_PER_PROPERTY);
                set.map(|set| Unit::Many(class::negated_if(letter == 'P', set)))
            }
            _ if letter.is_ascii_alphanumeric() => class::shorthand(letter).map(Unit::Many),
            _ => one(letter),
        };
        self.is_doubtful |= unit.is_none();
        Ok(unit.unwrap_or(Unit::Many(ClassUnicode::empty())))
    }

    fn hexadecimal(&mut self, length: usize) -> Option<u32> {
        let code = u32::from_str_radix(self.rest.get(..length)?, 16).ok()?;
        self.rest = &self.rest[length..];
        Some(code)
    }

    fn code_point(&mut self) -> Option<u32> {
        if let Some(digits) = self.between("{", '}') {
            return u32::from_str_radix(digits, 16).ok();
        }
        let first = self.hexadecimal(4)?;
        if (0xD800..0xDC00).contains(&first) && self.eat("\\u") {
            let second = self.hexadecimal(4).filter(|second| (0xDC00..0xE000).contains(second))?;
            return Some(0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00));
        }
        Some(first)
    }
}
