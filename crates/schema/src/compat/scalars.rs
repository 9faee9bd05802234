//! Numbers, strings, and the sizes of things.

use std::ops::RangeInclusive;

use serde_json::{Number, Value};

use super::note::{Note, Probe, Proof, changed};
use super::variant::Variant;
use super::walker::{Case, Walker};
use crate::generate::{around, plain};
use crate::graph::{Bound, Keyword, Measure};
use crate::json::Types;
use crate::pattern::Pattern;
use crate::validate::Fit;
use crate::{formats, number};

/// A range with no more integers than this is tried one by one.
const FEW_INTEGERS: i128 = 1000;
const MAX_LIMITS: usize = 64;
/// zod 4 writes this bound on every integer.
const MAX_SAFE_INTEGER: i128 = (1 << 53) - 1;

impl<'g> Walker<'g> {
    pub fn numbers(&mut self, case: Case<'_, 'g>, receiver: &Variant<'g>) -> Vec<Note<'g>> {
        let (sender, mut notes) = (case.sender, Vec::new());
        let (ours, steps) = (sender.bounds(), sender.steps());
        self.work.spend(sender.keywords.len() * receiver.keywords.len() * 16);
        let samples = || landmarks(&[sender, receiver], case.kind).into_iter();
        for bound in receiver.bounds().into_iter().take_while(|_| !self.work.is_spent()) {
            if implies(sender, case.kind, bound) {
                continue;
            }
            let own = ours.iter().find(|own| own.upper == bound.upper);
            let shown = |bound: &Bound| {
                let limit = plain(number::float(&bound.limit)).filter(|_| bound.limit.is_f64());
                let limit = limit.unwrap_or_else(|| bound.limit.clone().into());
                format!("{limit}{}", if bound.exclusive { " (exclusive)" } else { "" })
            };
            let keyword = if bound.upper { "maximum" } else { "minimum" };
            let account =
                changed(case.side(), keyword, own.map(|it| shown(it)), Some(shown(bound)));
            let mut beyond: Vec<_> = samples().filter(|it| !bound.admits(it)).collect();
            let distance = |it: &Number| (number::float(it) - number::float(&bound.limit)).abs();
            beyond.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
            let proof = match own.is_none() && is_machine_limit(sender, bound) {
                true => Proof::Formal,
                false => Proof::evident_if(steps.is_empty()),
            };
            notes.push(case.loss(keyword, account, among(beyond), proof));
        }
        for step in receiver.steps().into_iter().take_while(|_| !self.work.is_spent()) {
            let one = Number::from(1);
            let mut own =
                steps.iter().copied().chain((case.kind == Types::INTEGER).then_some(&one));
            if !own.any(|own| number::is_multiple(own, step) == Some(true)) {
                let own = steps.first().map(ToString::to_string);
                let account = changed(case.side(), "multipleOf", own, Some(step.to_string()));
                let others = samples().filter(|it| number::is_multiple(it, step) == Some(false));
                notes.push(case.loss(
                    "multipleOf",
                    account,
                    among(others.collect()),
                    Proof::Needed,
                ));
            }
        }
        let widths = |variant: &Variant<'g>| {
            variant.formats().into_iter().find_map(|format| Some((format, machine_range(format)?)))
        };
        if let Some(((own, sent), (format, taken))) = widths(sender).zip(widths(receiver))
            && (sent.start() < taken.start() || sent.end() > taken.end())
        {
            notes.push(format_loss(case, Some(own), format));
        }
        notes
    }

    /// Whether the receivers take all the sender's numbers between them.
    pub fn are_numbers_shared_out(
        &mut self,
        case: Case<'_, 'g>,
        receivers: &[&Variant<'g>],
    ) -> bool {
        let Case { sender, kind, into, .. } = case;
        let is_range = |variant: &&Variant| {
            let is_bound = |keyword: &&Keyword| matches!(keyword, Keyword::Bound(_));
            variant.keywords.iter().all(is_bound) && variant.conditions.is_empty()
        };
        let samples: Vec<_> = match integers(sender) {
            (Some(low), Some(high)) if kind == Types::INTEGER && high - low <= FEW_INTEGERS => {
                let Some(all) = (low..=high).map(Number::from_i128).collect() else { return false };
                all
            }
            // Between two neighbouring limits, every number fares the same.
            _ if receivers.len() > 1
                && receivers.iter().all(is_range)
                && sender.steps().is_empty() =>
            {
                let all = [receivers, &[sender]].concat();
                let limits = Vec::from_iter(all.iter().flat_map(|it| it.bounds()));
                let is_exact = |bound: &&Bound| number::float(&bound.limit).abs() < 1e12;
                if limits.len() > MAX_LIMITS || !limits.iter().all(is_exact) {
                    return false;
                }
                landmarks(&all, kind)
            }
            _ => return false,
        };
        let bounds = sender.bounds();
        let steps = sender.steps();
        let is_sent = |it: &Number| {
            bounds.iter().all(|bound| bound.admits(it))
                && steps.iter().all(|step| number::is_multiple(it, step) != Some(false))
        };
        let mut sent = samples.into_iter().filter(is_sent);
        sent.all(|it| self.fit(into.side, &into.ids, &it.into(), false) == Fit::Yes)
    }

    pub fn strings(&mut self, case: Case<'_, 'g>, receiver: &Variant<'g>) -> Vec<Note<'g>> {
        let (ours, formats) = (patterns(case.sender), case.sender.formats());
        let is_plain = ours.is_empty() && formats.is_empty();
        let sent = case.sender.size(Measure::Length);
        let mut notes = sizes(case, receiver, Measure::Length, sent, is_plain);
        let theirs = receiver.formats();
        self.work.spend(formats.len() * theirs.len());
        // zod 4 writes out the pattern by which it has always checked a format.
        let spells_out_format = ours.is_empty() && theirs.iter().any(|it| formats.contains(it));
        for pattern in patterns(receiver) {
            if !ours.iter().any(|own| own.is_same(pattern, &mut self.work)) {
                let own = ours.first().map(|own| own.shown.clone());
                let account = changed(case.side(), "pattern", own, Some(pattern.shown.clone()));
                let usual = spells_out_format
                    .then(|| self.build(case.sender, case.kind, &[], "", 0))
                    .flatten();
                let usual = usual.as_ref().and_then(Value::as_str);
                let is_formal =
                    usual.is_some_and(|text| pattern.finds(text, &mut self.work) == Some(true));
                let proof = if is_formal { Proof::Formal } else { Proof::Needed };
                notes.push(case.loss("pattern", account, Probe::Unmatched(pattern), proof));
            }
        }
        for format in theirs.into_iter().filter(|format| !formats.contains(format)) {
            if formats::is_known(format) || !formats.is_empty() {
                notes.push(format_loss(case, formats.first().copied(), format));
            }
        }
        notes
    }
}

fn format_loss<'g>(case: Case<'_, 'g>, own: Option<&str>, format: &str) -> Note<'g> {
    let quote = crate::problem::quote;
    let account = changed(case.side(), "format", own.map(quote), Some(quote(format)));
    case.loss("format", account, Probe::Any, Proof::Moot)
}

pub fn patterns<'g>(variant: &Variant<'g>) -> Vec<&'g Pattern> {
    variant.pick(|it| if let Keyword::Pattern(pattern) = it { Some(&**pattern) } else { None })
}

fn among<'g>(numbers: Vec<Number>) -> Probe<'g> {
    Probe::Among(numbers.into_iter().map(Value::Number).collect())
}

/// `sent` are the sizes that the sender's values can have. With `is_plain`, it has values of each.
pub fn sizes<'g>(
    case: Case<'_, 'g>,
    receiver: &Variant<'g>,
    measure: Measure,
    sent: RangeInclusive<usize>,
    is_plain: bool,
) -> Vec<Note<'g>> {
    let [least, most] = match measure {
        Measure::Length => ["minLength", "maxLength"],
        Measure::Items => ["minItems", "maxItems"],
        Measure::Properties => ["minProperties", "maxProperties"],
    };
    let ((low, high), (floor, ceiling)) = (sent.into_inner(), receiver.size(measure).into_inner());
    let loss = |keyword, own: Option<usize>, limit: usize, sizes| {
        let account =
            changed(case.side(), keyword, own.map(|it| it.to_string()), Some(limit.to_string()));
        case.loss(keyword, account, Probe::Sized(measure, sizes), Proof::evident_if(is_plain))
    };
    let too_small = (low < floor)
        .then(|| loss(least, (low > 0).then_some(low), floor, low..=high.min(floor - 1)));
    let too_large = (high > ceiling).then(|| {
        loss(most, (high < usize::MAX).then_some(high), ceiling, low.max(ceiling + 1)..=high)
    });
    too_small.into_iter().chain(too_large).collect()
}

/// The least and the greatest integer of a variant, where they are known.
pub fn integers(variant: &Variant) -> (Option<i128>, Option<i128>) {
    let edges = |upper| {
        variant.bounds().into_iter().filter(move |it| it.upper == upper).filter_map(last_integer)
    };
    let (low, high) = (edges(false).max(), edges(true).min());
    let step = variant.steps().into_iter().find_map(number::exact).unwrap_or(1).max(1);
    (low.map(|low| low + (-low).rem_euclid(step)), high.map(|high| high - high.rem_euclid(step)))
}

/// The integer nearest to a bound that it admits.
fn last_integer(bound: &Bound) -> Option<i128> {
    let (inward, float) = (if bound.upper { -1 } else { 1 }, number::float(&bound.limit));
    match number::exact(&bound.limit) {
        Some(whole) => Some(whole + inward * i128::from(bound.exclusive)),
        None if float.abs() >= 1e30 => None,
        None => Some(if bound.upper { float.floor() } else { float.ceil() } as i128),
    }
}

/// Whether every number of this kind in the variant is within the bound.
pub fn implies(variant: &Variant, kind: Types, bound: &Bound) -> bool {
    let is_as_tight = |own: &Bound| match number::compare(&own.limit, &bound.limit) {
        std::cmp::Ordering::Equal => {
            own.exclusive || !bound.exclusive || !kind.meets(Types::of(&bound.limit.clone().into()))
        }
        order => order.is_lt() == bound.upper,
    };
    let (low, high) = integers(variant);
    let edges = if bound.upper { high } else { low }.zip(last_integer(bound));
    variant.bounds().into_iter().any(|own| own.upper == bound.upper && is_as_tight(own))
        || kind == Types::INTEGER
            && edges.is_some_and(|(own, limit)| own == limit || (own < limit) == bound.upper)
}

/// Whether a bound only spells out the range of the integers in the server's language.
fn is_machine_limit(sender: &Variant, bound: &Bound) -> bool {
    let safe = -MAX_SAFE_INTEGER..=MAX_SAFE_INTEGER;
    let mut ranges = sender.formats().into_iter().filter_map(machine_range).chain([safe]);
    !sender.types.meets(Types::FRACTION)
        && ranges.any(|range| {
            last_integer(bound) == Some(*if bound.upper { range.end() } else { range.start() })
        })
}

/// For the formats of schemars and OpenAPI, such as `uint8`.
fn machine_range(format: &str) -> Option<RangeInclusive<i128>> {
    let bits = match format.strip_prefix('u').unwrap_or(format).strip_prefix("int")? {
        "" => 64,
        bits => bits.parse().ok().filter(|bits: &u32| (8..=64).contains(bits))?,
    };
    Some(match format.starts_with('u') {
        true => 0..=(1 << bits) - 1,
        false => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
    })
}

/// Numbers of one kind: the plainest, each limit, one between each two, and multiples near them all.
pub fn landmarks(variants: &[&Variant], kind: Types) -> Vec<Number> {
    let bounds = Vec::from_iter(variants.iter().flat_map(|it| it.bounds()).take(MAX_LIMITS));
    let mut limits = Vec::from_iter(bounds.iter().map(|it| number::float(&it.limit)));
    limits.sort_by(f64::total_cmp);
    let mut floats = vec![1.0, 0.0, 2.0, 3.0, -1.0, 1.5, 0.5, -0.5];
    for limit in &limits {
        floats.extend([limit - 0.5, limit + 0.5, limit - 0.25, limit + 0.25, limit * 2.0]);
    }
    for pair in limits.windows(2) {
        let (middle, width) = (pair[0] / 2.0 + pair[1] / 2.0, pair[1] - pair[0]);
        floats.extend([middle, middle + (width / 4.0).min(0.25)]);
    }
    for step in variants.iter().flat_map(|it| it.steps()).take(4) {
        let places = usize::try_from(-number::decimal(step).1).unwrap_or(0);
        let step = number::float(step);
        for centre in limits.iter().take(8).chain(&[0.0]) {
            let multiples =
                (-3..=3).map(|offset| ((centre / step).round() + f64::from(offset)) * step);
            floats.extend(multiples.filter_map(|it| format!("{it:.places$}").parse::<f64>().ok()));
        }
        floats.extend([step / 2.0, step / 10.0]);
    }
    let exact = bounds.iter().flat_map(|bound| around(&bound.limit));
    let all = floats.into_iter().filter_map(plain).chain(exact);
    all.filter(|it| kind.meets(Types::of(it))).filter_map(|it| it.as_number().cloned()).collect()
}
