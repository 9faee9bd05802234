//! Finding the known secrets in a text.

use std::borrow::Cow;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use percent_encoding::percent_decode;

use super::{Redactor, Scope, Spelling, URL_USER, merged};
use crate::secrets::{is_credential_name, is_url_password, name_before};
use crate::text::ELLIPSIS;

/// Of a secret that was cut. Masking anything shorter would hide ordinary words.
const MIN_PIECE: usize = 4;
const MAX_CUTS: usize = 1000;
/// How much of the text around a weak secret tells whether it stands as one.
const CONTEXT: usize = 100;

impl Spelling {
    /// Whether a value that is given to this name is the secret, and not its namesake.
    pub(super) fn belongs_to(&self, name: &str) -> bool {
        self.names.iter().any(|own| own.eq_ignore_ascii_case(name))
            || self.scope > Scope::OwnName && is_credential_name(name)
    }

    fn is_at(&self, bytes: &[u8], range: Range<usize>, is_name: bool) -> bool {
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let (before, after) = (&bytes[..range.start], &bytes[range.end..]);
        let is_whole = !after.first().is_some_and(is_word)
            && (!before.last().is_some_and(is_word)
                || matches!(before, [.., b'\\', b'n' | b'r' | b't']));
        match self.scope {
            Scope::Anywhere => true,
            _ if !is_whole => false,
            Scope::WholeWord if !is_name => true,
            _ => {
                let mut text =
                    String::from_utf8_lossy(&before[before.len().saturating_sub(CONTEXT)..])
                        .into_owned();
                let start = text.len();
                text.extend(after.first().filter(|byte| **byte == b'@').map(|_| '@'));
                let is_user = text.ends_with("://@") && self.belongs_to(URL_USER);
                is_user
                    || self.scope > Scope::OwnName && is_url_password(&text, &(start..start))
                    || name_before(&text, start).is_some_and(|name| self.belongs_to(name))
            }
        }
    }
}

impl Redactor {
    /// Where the secrets are, in order and without overlaps. `is_name` tells that the text is an identifier.
    pub(super) fn places(&self, text: &str, is_name: bool) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        if !self.spellings.is_empty() {
            found = self.in_bytes(text.as_bytes(), is_name);
            if text.contains('%') {
                found.extend(self.percent_encoded(text, is_name));
            }
        }
        found.extend(self.late().iter().flat_map(|late| late.places(text, is_name)));
        found.retain(|range| text.get(range.clone()).is_some());
        merged(found)
    }

    fn in_bytes(&self, bytes: &[u8], is_name: bool) -> Vec<Range<usize>> {
        let ellipsis = ELLIPSIS.to_string();
        // Our own cuts are in short texts, or at the end of long ones.
        let cuts = memchr::memmem::rfind_iter(bytes, &ellipsis).take(MAX_CUTS);
        let halves = cuts.flat_map(|cut| self.halves(bytes, cut));
        self.whole(bytes, is_name).into_iter().chain(halves).collect()
    }

    fn whole(&self, bytes: &[u8], is_name: bool) -> Vec<Range<usize>> {
        let finder = self.finder.get_or_init(|| {
            let finder = AhoCorasick::new(self.spellings.keys()).ok()?;
            Some((finder, self.spellings.values().cloned().collect()))
        });
        let Some((finder, spellings)) = finder else { return Vec::new() };
        let hits = finder.find_overlapping_iter(bytes);
        hits.filter(|hit| spellings[hit.pattern().as_usize()].is_at(bytes, hit.range(), is_name))
            .map(|hit| hit.range())
            .collect()
    }

    /// Encoders differ in which characters they escape, so this decodes the text instead.
    fn percent_encoded(&self, text: &str, is_name: bool) -> Vec<Range<usize>> {
        let bytes = text.as_bytes();
        let mut hits = self.in_bytes(&Cow::from(percent_decode(bytes)), is_name);
        let mut edges: Vec<&mut usize> =
            hits.iter_mut().flat_map(|hit| [&mut hit.start, &mut hit.end]).collect();
        edges.sort();
        let (mut encoded, mut decoded) = (0, 0);
        for edge in edges {
            while decoded < *edge {
                let escaped = matches!(&bytes[encoded..], [b'%', a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit());
                encoded += if escaped { 3 } else { 1 };
                decoded += 1;
            }
            *edge = encoded;
        }
        hits
    }

    /// The start of a secret just before a cut, or the end of one just after it.
    fn halves(&self, bytes: &[u8], cut: usize) -> Vec<Range<usize>> {
        let resume = cut + ELLIPSIS.len_utf8();
        // The cut may have left part of a percent escape on either side.
        let stub =
            bytes[..cut].iter().rev().take(2).position(|byte| *byte == b'%').map_or(0, |at| at + 1);
        let remnant =
            bytes[resume..].iter().take(2).take_while(|byte| byte.is_ascii_hexdigit()).count();
        let mut found = Vec::new();
        for (spelling, _) in self.spellings.iter().filter(|(_, it)| it.scope >= Scope::WholeWord) {
            let spelling = spelling.as_bytes();
            let lengths = (MIN_PIECE..spelling.len()).rev();
            for end in [cut, cut - stub] {
                let head =
                    lengths.clone().find(|&length| bytes[..end].ends_with(&spelling[..length]));
                found.extend(head.map(|length| end - length..cut));
            }
            for start in resume..=resume + remnant {
                let tail = lengths.clone().find(|&length| {
                    bytes[start..].starts_with(&spelling[spelling.len() - length..])
                });
                found.extend(tail.map(|length| resume..start + length));
            }
        }
        found
    }
}
