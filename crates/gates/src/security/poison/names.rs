//! Names that pass for others.

use std::collections::HashMap;

use mcpassay_engine::draft::named;
use mcpassay_engine::listing::Listings;
use mcpassay_engine::prelude::*;
use mcpassay_wire::List;

use super::LOOK_ALIKE;
use super::hidden::plain_letter;

pub fn check(recorder: &CheckRecorder, listings: &Listings) {
    for list in [List::Tools, List::Prompts] {
        let mut shapes = HashMap::new();
        for (name, entry) in listings.named(list) {
            let latin: String = name.chars().filter_map(plain_letter).collect();
            let disguised =
                name.chars().find(|c| !c.is_ascii() && plain_letter(*c).is_some_and(|it| it != *c));
            let is_mixed = latin.is_ascii() && name.contains(|c: char| c.is_ascii_alphabetic());
            let shape = latin.replace("rn", "m").replace(['I', '1', '|'], "l").replace('0', "O");
            // Of two that look alike, the plain one is not the impostor.
            let twin: &str = shapes.entry(shape).or_insert(name);
            let message = match disguised {
                Some(c) if is_mixed || twin != name => format!(
                    "its name passes for {}, but has the letter U+{:04X} of another script",
                    text::quote(&latin),
                    u32::from(c)
                ),
                None if twin != name && twin.is_ascii() && name.is_ascii() => {
                    format!("its name is easily taken for {}", text::quote(twin))
                }
                _ => continue,
            };
            let draft = FindingDraft::new(named(list.noun(), name), message);
            recorder.fail(&LOOK_ALIKE, draft.entry(entry, "/name"));
        }
    }
}
