//! Deciding whether two unequal values are a difference between the servers.

use std::collections::{HashMap, HashSet};

use mcpassay_engine::prelude::*;
use mcpassay_engine::volatile::{self, Variation};
use mcpassay_model::Redactor;

const MAX_KNOWN_PAIRS: usize = 100_000;
/// A shorter value may be among a request's arguments by chance.
const MIN_ECHO_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Significance {
    /// Left out of the comparison.
    Noise,
    /// Worth a warning, but not counted in the similarity.
    Doubtful,
    Real,
}

/// OLD's and NEW's value for one thing, such as the id of an order that both were asked to create.
pub type ValuePair = ((String, String), Significance);

/// What the inputs so far have shown.
#[derive(Default)]
pub struct History {
    pub has_written: bool,
    /// Whether a write to OLD was seen to change what NEW returns.
    pub shares_store: bool,
    pairs: HashMap<(String, String), Significance>,
    /// By an id that OLD made, the one that NEW made for the same thing.
    pub ids: HashMap<String, String>,
}

impl History {
    /// A value that a write returned is reported there, and is no news when it is read back.
    pub fn learn(&mut self, pairs: Vec<ValuePair>) {
        let room = MAX_KNOWN_PAIRS.saturating_sub(self.pairs.len());
        for (pair, significance) in pairs.into_iter().take(room) {
            self.ids.extend((significance == Significance::Noise).then(|| pair.clone()));
            self.pairs.insert(pair, significance.min(Significance::Doubtful));
        }
    }
}

/// The circumstances of one request.
pub struct Noise<'a> {
    pub history: &'a History,
    /// Whether it is part of an input that writes, and so was sent once.
    pub is_write: bool,
    /// The arguments that both servers were sent alike.
    pub arguments: Option<&'a Value>,
    /// The places at which two new processes of OLD differ.
    pub per_process: &'a HashSet<String>,
    pub secrets: [&'a Redactor; 2],
}

impl Noise<'_> {
    /// Whether each server may hold ids of its own by now.
    pub fn is_after_write(&self) -> bool {
        self.is_write || self.history.has_written
    }

    pub fn mask(&self, text: &str) -> String {
        self.secrets[1].mask(&self.secrets[0].mask(text)).into_owned()
    }

    /// Adds the parts that differ to `pairs`, if later inputs may meet them again.
    pub fn weigh(
        &self,
        name: &str,
        old: &Value,
        new: &Value,
        pairs: &mut Vec<ValuePair>,
    ) -> Significance {
        // Each server may have been given its own secret.
        let [old, new] =
            [old, new].map(|it| it.as_str().map_or_else(|| it.clone(), |it| self.mask(it).into()));
        let mut worst = Significance::Noise;
        for (old, new, variation) in volatile::variations(name, &old, &new) {
            let significance = self.of_part(name, &old, variation);
            let pair = (old, new);
            let known = self.history.pairs.get(&pair).copied();
            let significance = known.map_or(significance, |known| match known {
                // A counter's 1 and 2 say nothing about any other 1 and 2.
                _ if variation == Variation::Unexplained
                    && pair.0.len() < MIN_ECHO_BYTES
                    && !self.is_write =>
                {
                    significance.min(Significance::Doubtful)
                }
                known => significance.min(known),
            });
            worst = worst.max(significance);
            if self.is_write && !pair.0.is_empty() && pairs.len() < MAX_KNOWN_PAIRS {
                pairs.push((pair, significance));
            }
        }
        worst
    }

    fn of_part(&self, name: &str, old: &str, variation: Variation) -> Significance {
        let is_echo = self.arguments.and_then(Value::as_object).is_some_and(|arguments| {
            let is_sent = |(key, value): (&String, &Value)| {
                (key == name || old.len() >= MIN_ECHO_BYTES) && text::spelling(value) == old
            };
            arguments.iter().any(is_sent)
        });
        match variation {
            // What both were told is nothing that either made up.
            _ if is_echo => Significance::Real,
            Variation::Unexplained => Significance::Real,
            Variation::Expected => Significance::Noise,
            _ if self.is_write => Significance::Noise,
            Variation::Random if self.history.has_written => Significance::Noise,
            Variation::Identifier if !self.history.has_written => Significance::Real,
            _ => Significance::Doubtful,
        }
    }
}
