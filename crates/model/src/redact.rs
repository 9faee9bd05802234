//! Masking known secrets, in every spelling that they are likely to come back in.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use aho_corasick::AhoCorasick;
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use percent_encoding::percent_decode;
use serde_json::Value;

use crate::text::{ELLIPSIS, one_line};
use crate::{Evidence, Obstacle, RunRecord};

pub const MASK: &str = "***";

/// Masking anything shorter would blot out ordinary words and numbers.
const SHORTEST_SECRET: usize = 4;
const MOST_CUTS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Redactor {
    /// Each spelling, with the length of its readable lead-in, such as `Bearer `.
    spellings: BTreeMap<String, usize>,
    finder: OnceLock<Option<(AhoCorasick, Vec<usize>)>>,
    /// The secrets that came up once this was shared.
    late: Arc<RwLock<Option<Redactor>>>,
}

impl Redactor {
    pub fn learn(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.len() < SHORTEST_SECRET {
            return;
        }
        let json = json_escaped(secret);
        let mut spellings = vec![
            secret.to_owned(),
            secret.replace(' ', "+"),
            secret.replace('\'', r"'\''"),
            one_line(secret).into_owned(),
            json.replace('/', "\\/"),
            json_escaped(&json),
            ascii_escaped(&json),
            json,
        ];
        spellings.extend(base64_spellings(secret.as_bytes()));
        if secret.contains('\n') {
            spellings.extend(secret.lines().filter(|line| line.len() >= 16).map(str::to_owned));
        }
        self.spellings.extend(spellings.into_iter().map(|spelling| (spelling, 0)));
        self.finder = OnceLock::new();
    }

    /// For a secret that a run comes by, such as a renewed token.
    pub fn learn_late(&self, secret: &str) {
        let mut late = self.late.write().unwrap_or_else(PoisonError::into_inner);
        late.get_or_insert_default().learn(secret);
    }

    /// Masks a secret of any length, but only where it follows `lead_in`.
    pub(crate) fn learn_in_context(&mut self, lead_in: &str, secret: &str) {
        if (1..SHORTEST_SECRET).contains(&secret.len()) {
            self.spellings.insert(format!("{lead_in}{secret}"), lead_in.len());
            self.finder = OnceLock::new();
        }
    }

    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let secrets = self.find(text);
        if secrets.is_empty() { Cow::Borrowed(text) } else { Cow::Owned(blot(text, &secrets)) }
    }

    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(members) => {
                members.values_mut().for_each(|member| self.mask_json(member));
                if members.keys().any(|key| !self.find(key).is_empty()) {
                    let masked =
                        |(key, member): (String, Value)| (self.mask(&key).into_owned(), member);
                    *members = std::mem::take(members).into_iter().map(masked).collect();
                }
            }
            _ => {}
        }
    }

    pub fn mask_evidence(&self, evidence: &mut Evidence) {
        let secrets = self.find(&evidence.text);
        if secrets.is_empty() {
            return;
        }
        // A mark that starts or ends inside a secret grows to cover its mask.
        let moved = |at: usize, is_end: bool| {
            let before = secrets
                .iter()
                .filter(|secret| if is_end { secret.start < at } else { secret.end <= at });
            let inside = secrets.iter().find(|secret| secret.start < at && at < secret.end);
            let at = inside.map_or(at, |secret| if is_end { secret.end } else { secret.start });
            before.fold(at, |at, secret| at + MASK.len() - secret.len())
        };
        evidence.mark = evidence.mark.map(|[start, end]| [moved(start, false), moved(end, true)]);
        evidence.text = blot(&evidence.text, &secrets);
    }

    pub fn mask_obstacle(&self, obstacle: &mut Obstacle) {
        self.mask_in_place(&mut obstacle.message);
        obstacle.help.iter_mut().for_each(|help| self.mask_in_place(help));
        obstacle.evidence.iter_mut().for_each(|evidence| self.mask_evidence(evidence));
    }

    /// Masks every field that can hold a server's or a user's words.
    pub fn mask_record(&self, record: &mut RunRecord) {
        let server = &mut record.server;
        let mut texts = vec![&mut server.target];
        texts.extend(
            [&mut server.name, &mut server.version, &mut server.file].into_iter().flatten(),
        );
        for gate in &mut record.gates {
            gate.details.values_mut().for_each(|detail| self.mask_json(detail));
            texts.push(&mut gate.summary);
            texts.extend(&mut gate.reason);
        }
        texts.extend(record.checks.iter_mut().filter_map(|check| check.reason.as_mut()));
        for tool in &mut record.tools {
            texts.push(&mut tool.name);
            texts.extend(&mut tool.reason);
        }
        for finding in &mut record.findings {
            finding.evidence.iter_mut().for_each(|evidence| self.mask_evidence(evidence));
            texts.extend(finding.location.as_mut().map(|location| &mut location.file));
            texts.extend([
                &mut finding.subject,
                &mut finding.message,
                &mut finding.help,
                &mut finding.reproduce,
            ]);
        }
        for untested in &mut record.not_tested {
            texts.extend([&mut untested.subject, &mut untested.reason, &mut untested.help]);
            texts.extend(&mut untested.detail);
        }
        if let Some(accepted) = &mut record.accepted {
            for entry in
                accepted.matched.iter_mut().chain(&mut accepted.expired).chain(&mut accepted.stale)
            {
                texts.push(&mut entry.subject);
                texts.extend(&mut entry.reason);
            }
        }
        texts.into_iter().for_each(|text| self.mask_in_place(text));
        record.error.iter_mut().for_each(|obstacle| self.mask_obstacle(obstacle));
    }

    /// Where the secrets are, in order and without overlaps.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = self.in_bytes(text.as_bytes());
        if text.contains('%') {
            found.extend(self.percent_encoded(text));
        }
        if let Some(late) = &*self.late.read().unwrap_or_else(PoisonError::into_inner) {
            found.extend(late.find(text));
        }
        found.retain(|range| text.get(range.clone()).is_some());
        found.sort_by_key(|range| range.start);
        found.dedup_by(|next, kept| {
            let overlaps = next.start <= kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        found
    }

    fn in_bytes(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let ellipsis = ELLIPSIS.to_string();
        // Our own cuts are in short texts, or at the end of long ones.
        let cuts = memchr::memmem::rfind_iter(bytes, &ellipsis).take(MOST_CUTS);
        self.whole(bytes).into_iter().chain(cuts.flat_map(|cut| self.halves(bytes, cut))).collect()
    }

    fn whole(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let finder = self.finder.get_or_init(|| {
            let finder = AhoCorasick::new(self.spellings.keys()).ok()?;
            Some((finder, self.spellings.values().copied().collect()))
        });
        let Some((finder, lead_ins)) = finder.as_ref().filter(|_| !self.spellings.is_empty())
        else {
            return Vec::new();
        };
        let found = finder.find_overlapping_iter(bytes);
        found.map(|hit| hit.start() + lead_ins[hit.pattern().as_usize()]..hit.end()).collect()
    }

    /// Encoders differ in which characters they escape, so this decodes the text instead.
    fn percent_encoded(&self, text: &str) -> Vec<Range<usize>> {
        let bytes = text.as_bytes();
        let mut hits = self.in_bytes(&Cow::from(percent_decode(bytes)));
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
        for (spelling, _) in self.spellings.iter().filter(|(_, lead_in)| **lead_in == 0) {
            let spelling = spelling.as_bytes();
            let lengths = (SHORTEST_SECRET..spelling.len()).rev();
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

fn blot(text: &str, secrets: &[Range<usize>]) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut from = 0;
    for secret in secrets {
        masked += &text[from..secret.start];
        masked += MASK;
        from = secret.end;
    }
    masked + &text[from..]
}

fn json_escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// As Python's `json` writes text by default.
fn ascii_escaped(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(escape).collect()
}

/// Base64 depends on where the secret starts in the encoded text, so there are three spellings,
/// each without the characters that it shares with its neighbours.
fn base64_spellings(secret: &[u8]) -> Vec<String> {
    let mut spellings = vec![BASE64_STANDARD_NO_PAD.encode(secret)];
    for offset in 0..3usize {
        let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], secret].concat());
        spellings
            .push(encoded[(offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6].to_owned());
    }
    spellings.retain(|spelling| spelling.len() >= 6);
    let url_safe: Vec<_> =
        spellings.iter().map(|each| each.replace('+', "-").replace('/', "_")).collect();
    [spellings, url_safe].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Origin;

    const SECRET: &str = "s3cr/t \"k\u{e9}y\"+42?";

    fn redactor() -> Redactor {
        let mut redactor = Redactor::default();
        redactor.learn(SECRET);
        redactor
    }

    #[test]
    fn masks_each_encoding() {
        for spelling in [
            SECRET,
            r#"s3cr/t \"kéy\"+42?"#,
            r#"s3cr/t \"k\u00e9y\"+42?"#,
            "s3cr%2Ft%20%22k%C3%A9y%22%2B42%3F",
            "s3cr/t+%22k%c3%a9y%22%2b42%3f",
            &BASE64_STANDARD_NO_PAD.encode(SECRET),
        ] {
            assert_eq!(redactor().mask(&format!("5% <{spelling}>")), "5% <***>", "{spelling}");
        }
    }

    #[test]
    fn masks_a_secret_inside_longer_base64() {
        for lead_in in ["user:", "user1:", "user12:"] {
            let encoded = BASE64_STANDARD_NO_PAD.encode(format!("{lead_in}{SECRET} and more"));
            let masked = redactor().mask(&encoded).into_owned();
            assert!(masked.len() <= encoded.len() - 17, "{masked}");
        }
    }

    #[test]
    fn masks_the_halves_of_a_secret_that_was_cut() {
        assert_eq!(redactor().mask("key s3cr/t…"), "key ***…");
        assert_eq!(redactor().mask("…y\"+42? end"), "…*** end");
        assert_eq!(redactor().mask("key s3cr%2Ft%2…"), "key ***…");
        assert_eq!(redactor().mask("…9y%22%2B42%3F end"), "…*** end");
    }

    #[test]
    fn a_mark_stays_on_its_text() {
        let text = format!("{SECRET} then BAD");
        let mut evidence =
            Evidence::excerpt(Origin::Received, text.as_bytes(), Some(text.len() - 3..text.len()));
        redactor().mask_evidence(&mut evidence);
        assert_eq!(evidence.parts(), ("*** then ", "BAD", ""));

        let mut evidence = Evidence::excerpt(Origin::Received, text.as_bytes(), Some(2..5));
        redactor().mask_evidence(&mut evidence);
        assert_eq!(evidence.parts(), ("", "***", " then BAD"));
    }
}
