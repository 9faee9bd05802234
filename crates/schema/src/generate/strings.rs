//! Strings that fit a format, a pattern and a length.

use serde_json::Value;

use super::{Generator, Shape, ValueContext, hints};
use crate::graph::Measure;
use crate::harmless::{HOST, Role};

pub(crate) const MAX_LENGTH: usize = 100_000;
const PATTERN_SAMPLES: usize = 24;
/// Random text is drawn from one of these. None has a character that means something to a shell or to SQL.
const ALPHABETS: [&str; 6] = [
    "abcdefghijklmnopqrstuvwxyz",
    "abcXYZ0189_",
    "0123456789",
    "ab cd EF 12 ",
    "éñßøΩжשع中文한😀",
    "aZ9_ é中😀\u{301}\u{200b}\u{a0}",
];

impl Generator<'_> {
    pub(super) fn string(&mut self, slot: ValueContext, shape: &Shape) -> Option<Value> {
        let (shortest, longest) = shape.size(Measure::Length).into_inner();
        if shortest > MAX_LENGTH {
            return self
                .blocked(slot, &format!("the schema asks for at least {shortest} characters"));
        }
        let role = self.role(slot);
        let mut natural = match role {
            Some(Role::File) if self.is_about_folders && slot.name == "path" => {
                self.harmless.stand_ins(Role::Folder)
            }
            Some(role) => self.harmless.stand_ins(role),
            None => {
                let formatted = shape.formats().filter_map(hints::for_format).take(4);
                formatted
                    .chain(hints::plausible_text(slot.name, shape.description()))
                    .chain(["test"])
                    .map(str::to_owned)
                    .collect()
            }
        };
        let mut wanted = shortest.max(1);
        if self.varies {
            let spread = [2, 8, 8, 40, 300][self.rng.usize(..5)];
            wanted = (shortest + self.rng.usize(..=spread)).min(longest);
            let random = self.random_text(role, wanted);
            let is_patterned = role.is_none() && shape.patterns().next().is_some();
            natural = if is_patterned && self.rng.u8(..4) > 0 {
                Vec::new()
            } else {
                [random].into_iter().chain(natural).collect()
            };
        }
        for text in natural {
            let length = text.chars().count();
            let fitted = if (shortest..=longest).contains(&length) {
                text
            } else {
                resize(&text, length.max(shortest).min(longest))
            };
            if let Some(value) = self.offer(slot, role, fitted) {
                return Some(value);
            }
        }
        self.matching(slot, shape, role, wanted)
            .or_else(|| {
                let fallbacks =
                    shape.formats().filter_map(hints::for_format).take(1).map(str::to_owned);
                let mut fallbacks = fallbacks
                    .chain([shortest, shortest + 1, shortest + 9].map(|length| "b".repeat(length)));
                fallbacks.find_map(|text| self.offer(slot, role, text))
            })
            .or_else(|| {
                let pattern = shape.patterns().next()?;
                let kind = role.map_or("string", Role::noun);
                self.blocked(
                    slot,
                    &format!("no harmless {kind} was found that matches {}", pattern.shown),
                )
            })
    }

    fn matching(
        &mut self,
        slot: ValueContext,
        shape: &Shape,
        role: Option<Role>,
        wanted: usize,
    ) -> Option<Value> {
        let longest = *shape.size(Measure::Length).end();
        // A pattern for dates is too intricate to yield a likely one.
        let is_plain_pattern = !self.varies && shape.patterns().next().is_some();
        if is_plain_pattern && let Some(value) = self.offer(slot, role, hints::DATE_TIME.to_owned())
        {
            return Some(value);
        }
        for round in 0..PATTERN_SAMPLES {
            let mut samples = Vec::new();
            for pattern in shape.patterns() {
                let length = (wanted + round / 2).min(longest);
                let rng = (self.varies || round > 0).then_some(&mut self.rng);
                let Some(sample) = pattern.sample(length, rng, &mut self.work) else { continue };
                let padding = "a".repeat(wanted.saturating_sub(sample.chars().count()));
                let mut texts = self.redirected(role, &sample);
                texts.extend([format!("{sample}{padding}"), format!("{padding}{sample}")]);
                // Several patterns mostly ask for a start, an end, and something between.
                samples.insert(samples.len().min(1), sample);
                texts.push(samples.concat());
                texts.dedup();
                if let Some(value) = texts.into_iter().find_map(|text| self.offer(slot, role, text))
                {
                    return Some(value);
                }
            }
        }
        None
    }

    /// Harmless strings that keep the scheme, the path or the ending of a pattern's sample.
    fn redirected(&self, role: Option<Role>, sample: &str) -> Vec<String> {
        let Some(role) = role.or_else(|| self.harmless.danger(None, sample)) else {
            return Vec::new();
        };
        let mut texts = self.harmless.stand_ins(role);
        if let Some((scheme, rest)) = sample.split_once("://") {
            let path = rest.split_once('/').map_or("", |(_, path)| path);
            texts
                .extend([format!("{scheme}://{HOST}/{path}"), format!("{scheme}://{HOST}/{rest}")]);
        }
        if let Some((_, extension)) = sample.rsplit_once('.') {
            texts.insert(0, format!("{}.{extension}", self.text_in(role, "sample")));
        }
        texts
    }

    fn offer(&mut self, slot: ValueContext, role: Option<Role>, text: String) -> Option<Value> {
        let is_harmless =
            self.work.spend(64 + text.len()) && self.harmless.danger(role, &text).is_none();
        Some(Value::String(text)).filter(|value| is_harmless && self.fits(slot, value))
    }

    pub(crate) fn random_text(&mut self, role: Option<Role>, length: usize) -> String {
        let alphabet: Vec<char> = ALPHABETS[self.rng.usize(..ALPHABETS.len())].chars().collect();
        let text: String =
            (0..length).map(|_| alphabet[self.rng.usize(..alphabet.len())]).collect();
        match role {
            Some(role) => self.text_in(role, &text.replace(char::is_whitespace, "_")),
            None => text,
        }
    }

    /// `text` placed where it can do no harm in this role.
    pub(crate) fn text_in(&self, role: Role, text: &str) -> String {
        match role {
            Role::Url => format!("{}/{text}", self.harmless.url.trim_end_matches('/')),
            Role::Host | Role::Address => format!("{text}.invalid"),
            Role::Email => format!("{text}@{HOST}"),
            Role::File | Role::Folder => {
                self.harmless.folder.join(text).to_string_lossy().into_owned()
            }
        }
    }
}

/// Cuts or pads a string. A host's name grows at the front, where that keeps it under `.invalid`.
pub(crate) fn resize(text: &str, length: usize) -> String {
    let padding = "a".repeat(length.saturating_sub(text.chars().count()));
    match text.ends_with(".invalid") && !text.contains('/') {
        true if !padding.is_empty() => padding + text,
        _ => text.chars().take(length).chain(padding.chars()).collect(),
    }
}
