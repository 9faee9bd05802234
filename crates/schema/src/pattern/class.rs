//! Sets of characters.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

pub(super) const LINE_ENDS: [(char, char); 3] =
    [('\n', '\n'), ('\r', '\r'), ('\u{2028}', '\u{2029}')];
const WORD: [(char, char); 4] = [('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')];
const SPACE: [(char, char); 10] = [
    ('\t', '\r'),
    (' ', ' '),
    ('\u{a0}', '\u{a0}'),
    ('\u{1680}', '\u{1680}'),
    ('\u{2000}', '\u{200a}'),
    ('\u{2028}', '\u{2029}'),
    ('\u{202f}', '\u{202f}'),
    ('\u{205f}', '\u{205f}'),
    ('\u{3000}', '\u{3000}'),
    ('\u{feff}', '\u{feff}'),
];

pub(super) fn of(ranges: &[(char, char)]) -> ClassUnicode {
    ClassUnicode::new(ranges.iter().map(|&(first, last)| ClassUnicodeRange::new(first, last)))
}

pub(super) fn negated_if(negated: bool, mut set: ClassUnicode) -> ClassUnicode {
    if negated {
        set.negate();
    }
    set
}

/// `\d`, `\w`, `\s` and their capitals.
pub(super) fn shorthand(letter: char) -> Option<ClassUnicode> {
    let set = match letter.to_ascii_lowercase() {
        'd' => of(&[('0', '9')]),
        'w' => of(&WORD),
        's' => of(&SPACE),
        _ => return None,
    };
    Some(negated_if(letter.is_ascii_uppercase(), set))
}

/// `\p{name}`.
pub(super) fn property(name: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(&format!("\\p{{{name}}}")).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(set)) => Some(set),
        _ => None,
    }
}

/// Adds the other case of each ASCII letter.
pub(super) fn fold_case(set: &mut ClassUnicode) {
    let letters =
        ('a'..='z').filter(|&c| contains(set, c) || contains(set, c.to_ascii_uppercase()));
    let both: Vec<_> = letters.flat_map(|c| [c, c.to_ascii_uppercase()]).map(|c| (c, c)).collect();
    set.union(&of(&both));
}

pub(super) fn contains(set: &ClassUnicode, c: char) -> bool {
    let ranges = set.ranges();
    ranges
        .get(ranges.partition_point(|range| range.end() < c))
        .is_some_and(|range| range.start() <= c)
}
