//! Finding a whole value that bears out a loss. Nothing is believed until the validator agrees.

use fastrand::Rng;
use serde_json::Value;

use super::note::{Hop, Loss, Note, Probe, STRANGER, Step};
use super::scalars::{landmarks, patterns};
use super::variant::Variant;
use super::walker::{Set, Side, Walker};
use crate::generate::{Generator, MAX_LENGTH, ValueContext};
use crate::graph::{Keyword, Measure, ROOT};
use crate::harmless::Harmless;
use crate::json::{self, Types};
use crate::validate::Fit;
use crate::work::Work;

const STEPS_PER_VALUE: usize = 400_000;
const SEEDS: u64 = 24;
const VALUES_KEPT: usize = 4;
const SURROUNDINGS: u64 = 5;
const TEXTS: [&str; 12] =
    ["example", "", "a", "A", "0", "a b", "a-b", "a_b", "Aa0", "!", "é", "a\nb"];

impl<'g> Walker<'g> {
    /// A value that the sender's whole schema admits and the receiver's does not, for the note's own reason.
    pub fn witness(&mut self, note: &Note<'g>) -> Option<Value> {
        let loss = note.loss()?;
        let side = loss.sender.as_ref()?.side;
        let names = Vec::from_iter(note.route.iter().map(|hop| match &hop.step {
            Step::Member(name) => Some(name.as_str()),
            _ => None,
        }));
        let name_above =
            |level: usize| names[level..].iter().flatten().next().copied().unwrap_or_default();
        let values = self.lost_values(loss, name_above(0));
        for (seed, value) in
            (0..SURROUNDINGS).flat_map(|seed| values.iter().map(move |it| (seed, it)))
        {
            let mut hops = note.route.iter().enumerate();
            let whole = hops.try_fold(value.clone(), |part, (level, hop)| {
                self.surround(part, hop, name_above(level + 1), seed)
            });
            if let Some(whole) = whole
                && self.fit(side, &[ROOT], &whole, false) == Fit::Yes
                && self.fit(loss.receiver.side, &[ROOT], &whole, false) == Fit::No
            {
                return Some(whole);
            }
        }
        None
    }

    /// A few values that are lost at the place itself, the most natural first.
    pub fn lost_values(&mut self, loss: &Loss<'g>, name: &str) -> Vec<Value> {
        let Some(sender) = &loss.sender else { return Vec::new() };
        let mut found = Vec::new();
        for seed in 0..SEEDS {
            for value in self.candidates(loss, sender, name, seed) {
                if found.len() < VALUES_KEPT
                    && self.work.spend(json::weight(&value))
                    && !found.contains(&value)
                    && self.suits(&loss.probe, &value)
                    // A value that breaks its own format would convince nobody.
                    && self.fit(sender.side, &sender.ids, &value, true) == Fit::Yes
                    && self.fit(loss.receiver.side, &loss.receiver.ids, &value, false) == Fit::No
                {
                    found.push(value);
                }
            }
            if !found.is_empty() || self.work.is_spent() {
                break;
            }
        }
        found
    }

    fn suits(&mut self, probe: &Probe, value: &Value) -> bool {
        match probe {
            Probe::Sized(measure, sizes) => measure.of(value).is_some_and(|it| sizes.contains(&it)),
            Probe::Unmatched(pattern) => value
                .as_str()
                .is_some_and(|text| pattern.finds(text, &mut self.work) == Some(false)),
            _ => true,
        }
    }

    /// With seed 0, the plainest.
    fn candidates(
        &mut self,
        loss: &Loss<'g>,
        sender: &Variant<'g>,
        name: &str,
        seed: u64,
    ) -> Vec<Value> {
        let kind = loss.kind;
        let listed = match &loss.probe {
            Probe::Among(values) => Some(values.clone()),
            _ => self.listed(sender, kind),
        };
        if let Some(values) = listed {
            return if seed == 0 { values } else { Vec::new() };
        }
        let options = match &loss.probe {
            Probe::Sized(measure, sizes) => {
                vec![
                    Keyword::AtLeast(*measure, *sizes.start()),
                    Keyword::AtMost(*measure, *sizes.end()),
                ]
            }
            Probe::With(name) | Probe::Lone(name, _) => vec![Keyword::Required(vec![name.clone()])],
            Probe::Repeated => vec![Keyword::AtLeast(Measure::Items, 2)],
            _ => Vec::new(),
        };
        let mut values = Vec::from_iter(self.build(sender, kind, &options, name, seed));
        match (&loss.probe, values.first_mut()) {
            (Probe::Without(absent) | Probe::Lone(_, absent), Some(Value::Object(members))) => {
                members.shift_remove(absent);
            }
            (Probe::Repeated, Some(Value::Array(items))) if items.len() > 1 => {
                let last = items.len() - 1;
                items[last] = items[last - 1].clone();
            }
            (Probe::Like(id), own) => {
                let others = self.variants(&Set::new(loss.receiver.side, [*id]).of(kind));
                let other =
                    others.and_then(|all| all.get(seed as usize % all.len().max(1)).cloned());
                // A condition is mostly about members that it names without requiring them.
                let named = other.iter().flat_map(|it| self.declared(it)).map(str::to_owned);
                let options =
                    [Keyword::Required(named.filter(|_| seed.is_multiple_of(2)).collect())];
                match (own, other.and_then(|other| self.build(&other, kind, &options, name, seed)))
                {
                    (Some(Value::Object(own)), Some(Value::Object(like))) => own.extend(like),
                    (_, like) => values.extend(like),
                }
            }
            _ => {}
        }
        if kind == Types::OBJECT && sender.side == Side::Old {
            // Each subschema alone, since a client also knows the other branches of a union.
            let old = Vec::from_iter(sender.ids.iter().map(|id| Set::new(Side::Old, [*id])));
            let new = std::slice::from_ref(&loss.receiver);
            values.iter_mut().for_each(|value| self.drop_new_members(value, &old, new));
        } else if kind == Types::STRING {
            values.extend(
                self.texts(loss, sender, values.first(), seed).into_iter().map(Value::String),
            );
        } else if kind.meets(Types::NUMBER) && seed == 0 {
            let others = self.variants(&loss.receiver).unwrap_or_default();
            let all =
                Vec::from_iter([sender].into_iter().chain(others.iter().take(16).map(|it| &**it)));
            values.extend(landmarks(&all, kind).into_iter().map(Value::Number));
        }
        values
    }

    /// Takes out the properties that only the new schema declares, which no old client would send.
    fn drop_new_members(&mut self, value: &mut Value, old: &[Set], new: &[Set]) {
        let Value::Object(members) = value else { return };
        let [old, new] = [old, new].map(|sets| {
            let variants =
                sets.iter().flat_map(|set| self.variants(set).unwrap_or_default().to_vec());
            Vec::from_iter(variants.filter(|it| it.types.meets(Types::OBJECT)))
        });
        members.retain(|name, member| {
            let name = name.as_str();
            if !self.work.spend(old.iter().chain(&new).map(|it| it.bulk()).sum()) {
                return true;
            }
            let is_new = new.iter().any(|it| self.declared(it).contains(name))
                && old.iter().all(|it| {
                    !self.declared(it).contains(name)
                        && !it.required().contains(name)
                        && self.is_fresh(name, it, &[])
                });
            if !is_new && member.is_object() {
                let [old, new] = [&old, &new]
                    .map(|all| Vec::from_iter(all.iter().filter_map(|it| self.member(it, name))));
                self.drop_new_members(member, &old, &new);
            }
            !is_new
        });
    }

    /// More strings than the generator would care to send to a server.
    fn texts(
        &mut self,
        loss: &Loss,
        sender: &Variant,
        built: Option<&Value>,
        seed: u64,
    ) -> Vec<String> {
        let shortest = match &loss.probe {
            Probe::Sized(_, sizes) => *sizes.start(),
            _ => *sender.size(Measure::Length).start(),
        };
        let length = shortest.saturating_add(seed as usize / 2).min(MAX_LENGTH);
        let own = patterns(sender).into_iter().take(2);
        let mut texts: Vec<_> = own
            .filter_map(|it| it.sample(length, Some(&mut Rng::with_seed(seed)), &mut self.work))
            .collect();
        if seed == 0 {
            texts.extend(TEXTS.map(str::to_owned).into_iter().chain(["a".repeat(length)]));
        }
        // One character at a time, which finds the one that a class has lost.
        let base = texts
            .first()
            .map(String::as_str)
            .filter(|_| seed > 0)
            .or(built.and_then(Value::as_str));
        let base: Vec<char> = base.unwrap_or_default().chars().take(200).collect();
        if matches!(loss.probe, Probe::Unmatched(_)) && (1..4).contains(&seed) && !base.is_empty() {
            let at = [0, base.len() / 2, base.len() - 1][seed as usize - 1];
            let with = |c| String::from_iter(base[..at].iter().chain([&c]).chain(&base[at + 1..]));
            texts.extend((' '..='~').map(with));
        }
        texts
    }

    /// A container of the sender's that holds `part`.
    fn surround(&mut self, part: Value, hop: &Hop<'g>, name: &str, seed: u64) -> Option<Value> {
        // Another name for the member is tried before its neighbours turn random.
        let (holder, serial, seed) = (&hop.holder, seed, seed.saturating_sub(1));
        let member = match &hop.step {
            Step::Item(position) | Step::Rest(position) => {
                let options = [Keyword::AtLeast(Measure::Items, position + 1)];
                let mut array = self.build(holder, Types::ARRAY, &options, name, seed)?;
                *array.get_mut(position)? = part;
                return Some(array);
            }
            Step::Member(member) => member.clone(),
            Step::Other(Some(pattern)) => {
                pattern.sample(3, Some(&mut Rng::with_seed(serial)), &mut self.work)?
            }
            Step::Other(None) if serial == 0 => STRANGER.to_owned(),
            Step::Other(None) => {
                self.work.spend(STEPS_PER_VALUE / 10);
                self.generator(holder, &harmless(), serial)
                    .new_name(&holder.shape(), serial as usize)?
            }
        };
        // Asking for the member brings along those that depend on it.
        let options = [Keyword::Required(vec![member.clone()])];
        let mut object = self
            .build(holder, Types::OBJECT, &options, name, seed)
            .or_else(|| self.build(holder, Types::OBJECT, &[], name, seed))?;
        object.as_object_mut()?.insert(member, part);
        Some(object)
    }

    /// A value of the variant, which also meets `options` as far as the generator heeds them.
    pub fn build(
        &mut self,
        variant: &Variant<'g>,
        kind: Types,
        options: &[Keyword],
        name: &str,
        seed: u64,
    ) -> Option<Value> {
        let only = Keyword::Type(if kind == Types::FRACTION { Types::NUMBER } else { kind });
        let harmless = harmless();
        let mut generator = self.generator(variant, &harmless, seed);
        let mut shape = variant.shape();
        shape.keywords.extend(options.iter().chain([&only]));
        let allowed = generator.work.left();
        let mut value = generator.value_shaped(ValueContext { nodes: &variant.ids, name }, &shape);
        self.work.spend(200 + allowed - generator.work.left());
        if let (Some(Value::Object(members)), Some((tag, pinned))) = (&mut value, &variant.pinned) {
            members.insert((*tag).to_owned(), pinned.clone());
        }
        value.filter(|value| kind.meets(Types::of(value)))
    }

    fn generator<'h>(&self, variant: &Variant, harmless: &'h Harmless, seed: u64) -> Generator<'h>
    where
        'g: 'h,
    {
        let mut generator = Generator::new(&self.schema(variant.side).graph, harmless, seed);
        (generator.varies, generator.work) =
            (seed > 0, Work::new(self.work.left().min(STEPS_PER_VALUE)));
        generator
    }
}

/// An example is only shown, but a reader may well try it.
fn harmless() -> Harmless {
    Harmless {
        url: "http://mcpassay.invalid/".to_owned(),
        folder: "example".into(),
        given_paths: Vec::new(),
    }
}
