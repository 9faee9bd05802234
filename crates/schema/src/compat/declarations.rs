//! What a schema tells its reader beyond which values are valid: its properties, descriptions and defaults.

use std::collections::{BTreeSet, HashSet, VecDeque};

use serde_json::Value;

use super::Impact;
use super::note::{Nature, Note};
use super::variant::Variant;
use super::walker::{Set, Side, Walker, children};
use crate::graph::{Keyword, ROOT};
use crate::json::{self, Types};
use crate::problem::{cut, show};

/// With more pairs than this, properties are just reported as removed and added.
const MAX_PAIRS: usize = 2500;
/// pydantic 1 describes an enum that has no docstring so.
const FILLER: &str = "An enumeration.";

impl<'g> Walker<'g> {
    /// The properties that have gone and come.
    pub fn declarations(
        &mut self,
        old: &Variant<'g>,
        new: &Variant<'g>,
        before: &BTreeSet<&'g str>,
        after: &BTreeSet<&'g str>,
    ) -> Vec<Note<'g>> {
        let gone: Vec<_> = before.difference(after).copied().collect();
        let mut come: Vec<_> = after.difference(before).copied().collect();
        let (is_alone, is_few) =
            (gone.len() == 1 && come.len() == 1, gone.len() * come.len() <= MAX_PAIRS);
        let mut notes = Vec::new();
        for name in gone {
            let candidates = come.iter().enumerate().filter(|_| is_few);
            let scored = candidates.filter_map(|(at, other)| {
                Some((self.likeness((old, name), (new, other), is_alone)?, at))
            });
            let successor = scored.min().map(|(_, at)| come.remove(at).to_owned());
            let account = match &successor {
                Some(successor) => format!("was renamed to {}", cut(successor, 120)),
                None => "was removed".to_owned(),
            };
            notes.push(Note::new(Nature::Removed(successor), Some(name), "removed", account));
        }
        let required = new.required();
        for name in come {
            let account = if required.contains(name) {
                "is new, and required"
            } else {
                "is new, and optional"
            };
            notes.push(Note::new(
                Nature::Remark(Impact::Added),
                Some(name),
                "added",
                account.to_owned(),
            ));
        }
        notes
    }

    /// How surely one property is the other renamed, the surest lowest.
    fn likeness(
        &mut self,
        (old, from): (&Variant<'g>, &str),
        (new, to): (&Variant<'g>, &str),
        is_alone: bool,
    ) -> Option<u8> {
        let letters = |name: &str| {
            String::from_iter(name.chars().take(200).filter(|c| c.is_alphanumeric())).to_lowercase()
        };
        let (ours, theirs) = (letters(from), letters(to));
        if ours == theirs {
            return Some(0);
        }
        let (before, after) = self.member(old, from).zip(self.member(new, to))?;
        let [was, is] = [&before, &after].map(|set| self.descriptions(set).into_iter().next());
        if was.is_some() && was == is {
            return Some(1);
        }
        let is_akin = ours.contains(&theirs) || theirs.contains(&ours);
        let is_likewise = is_alone
            && was.zip(is).is_none()
            && old.required().contains(from) == new.required().contains(to);
        ((is_akin || is_likewise) && self.is_same(&before, &after)).then_some(2)
    }

    /// The subschemas that speak of the same value, the outermost first. Without `all`, only those that always do.
    fn voices(&mut self, set: &Set, all: bool) -> Vec<&'g Value> {
        let schema = self.schema(set.side);
        let (mut pending, mut seen) = (VecDeque::from(set.ids.clone()), HashSet::new());
        let mut voices = Vec::new();
        while let Some(id) = pending.pop_front().filter(|_| self.work.spend(16)) {
            if !seen.insert(id) {
                continue;
            }
            voices.push(schema.sources[id]);
            for keyword in &schema.graph.nodes[id].keywords {
                match keyword {
                    Keyword::Ref(target) => pending.push_back(*target),
                    Keyword::AllOf(parts) => pending.extend(parts),
                    Keyword::AnyOf(branches) | Keyword::OneOf(branches) => {
                        let is_solid = |id: &&usize| {
                            let variants = self.variants(&Set::new(set.side, [**id]));
                            variants.is_none_or(|it| it.iter().any(|it| it.types != Types::NULL))
                        };
                        let solid: Vec<_> = branches.iter().filter(is_solid).collect();
                        if all || solid.len() == 1 {
                            pending.extend(solid);
                        }
                    }
                    _ => {}
                }
            }
        }
        voices
    }

    fn descriptions(&mut self, set: &Set) -> Vec<String> {
        let voices = self.voices(set, false);
        self.described(voices)
    }

    fn described(&mut self, voices: Vec<&Value>) -> Vec<String> {
        let texts = voices.into_iter().filter_map(|voice| voice["description"].as_str());
        let texts = texts.take_while(|text| self.work.spend(text.len() / 2));
        let texts = texts.map(|text| Vec::from_iter(text.split_whitespace()).join(" "));
        texts.filter(|text| !text.is_empty() && text != FILLER).collect()
    }

    pub fn annotations(&mut self, from: &Set, into: &Set) -> Vec<Note<'g>> {
        let (old, new) = from.side.old_and_new(from, into);
        let mut notes = Vec::from_iter(self.rewording(old, new));
        let [before, after] = [old, new].map(|set| self.voices(set, false));
        let stated = |key: &str| {
            let [old, new] =
                [&before, &after].map(|voices| voices.iter().find_map(|it| it.get(key)));
            (old, new)
        };
        let mut remark = |impact, cause, account| {
            notes.push(Note::new(Nature::Remark(impact), None, cause, account));
        };
        // Only a default of an input says what the server will do.
        let keywords: &[_] = from.side.says(&["default", "x-mcp-header"], &[]);
        for &keyword in keywords {
            let (was, is) = stated(keyword);
            // Some generators write a null where others write nothing.
            let is_unset = [was, is].iter().all(|it| it.is_none_or(Value::is_null));
            if was.zip(is).map_or(is_unset, |(was, is)| json::equal(was, is, &mut self.work)) {
                continue;
            }
            let is_news = was.is_none() && keyword == "default";
            let account = super::note::changed(Side::Old, keyword, was.map(show), is.map(show));
            remark(if is_news { Impact::Compatible } else { Impact::Behaviour }, keyword, account);
        }
        if let (None | Some(Value::Bool(false)), Some(Value::Bool(true))) = stated("deprecated") {
            remark(Impact::Compatible, "deprecated", "is now deprecated".to_owned());
        }
        notes
    }

    /// Inlining a definition hides its description behind the property's own, and a new branch brings its own.
    /// So beyond the outermost, only one that takes the place of another counts.
    fn rewording(&mut self, old: &Set, new: &Set) -> Option<Note<'g>> {
        let [was, is] = [old, new].map(|set| self.descriptions(set).into_iter().next());
        let [before, after] = [old, new].map(|set| {
            let voices = self.voices(set, true);
            BTreeSet::from_iter(self.described(voices))
        });
        let has_gone = was.as_ref().is_some_and(|text| !after.contains(text));
        let has_come = is.as_ref().is_some_and(|text| !before.contains(text));
        if has_gone || has_come {
            return Some(reworded(was.unwrap_or_default(), is.unwrap_or_default()));
        }
        let (gone, come) = (joined(&before, &after), joined(&after, &before));
        (!gone.is_empty() && !come.is_empty()).then(|| reworded(gone, come))
    }

    /// For descriptions in places that a walk does not pair up, such as under `then`.
    pub fn stray_rewording(&mut self) -> Option<Note<'g>> {
        let [before, after] = [Side::Old, Side::New].map(|side| {
            let schema = self.schema(side);
            let (mut pending, mut seen) = (vec![ROOT], BTreeSet::new());
            while let Some(id) = pending.pop() {
                if seen.insert(id) {
                    pending.extend(schema.graph.nodes[id].keywords.iter().flat_map(children));
                }
            }
            BTreeSet::from_iter(
                self.described(seen.into_iter().map(|id| schema.sources[id]).collect()),
            )
        });
        let (gone, come) = (joined(&before, &after), joined(&after, &before));
        (!gone.is_empty() && !come.is_empty()).then(|| reworded(gone, come))
    }
}

/// The texts that only the first has.
fn joined(these: &BTreeSet<String>, others: &BTreeSet<String>) -> String {
    Vec::from_iter(these.difference(others).map(String::as_str)).join(" ")
}

fn reworded<'g>(before: String, after: String) -> Note<'g> {
    let impact = Impact::Reworded { before, after };
    Note::new(Nature::Remark(impact), None, "description", "has another description".to_owned())
}
