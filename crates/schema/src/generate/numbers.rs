//! Numbers that fit bounds and steps.

use serde_json::{Number, Value};

use super::{Generator, Shape, ValueContext, hints};
use crate::number;

/// Numbers at which a program's arithmetic changes.
const LANDMARKS: [i64; 10] =
    [0, -1, 255, 256, 65_536, (1 << 31) - 1, 1 << 31, -(1 << 31) - 1, 1 << 32, (1 << 53) + 1];

impl Generator<'_> {
    pub(super) fn number(
        &mut self,
        slot: ValueContext,
        shape: &Shape,
        is_whole: bool,
    ) -> Option<Value> {
        let limits = |upper| {
            shape
                .bounds()
                .filter(move |bound| bound.upper == upper)
                .map(|bound| number::float(&bound.limit))
        };
        let (low, high) =
            (limits(false).fold(f64::MIN, f64::max), limits(true).fold(f64::MAX, f64::min));
        let mut target = hints::plausible_number(slot.name);
        if self.varies {
            let landmark = Value::from(LANDMARKS[self.rng.usize(..LANDMARKS.len())]);
            if self.rng.u8(..8) == 0 && self.fits(slot, &landmark) {
                return Some(landmark);
            }
            let (centre, spread) =
                (target.max(low).min(high), [3.0, 10.0, 100.0, 1e4][self.rng.usize(..4)]);
            let (from, to) = ((centre - spread).max(low), (centre + spread).min(high));
            target = from + self.rng.f64() * (to - from);
            target = if is_whole || self.rng.bool() {
                target.round()
            } else {
                (target * 1000.0).round() / 1000.0
            };
        }
        let target = target.max(low).min(high);
        let mut steps: Vec<(f64, i32)> =
            shape.steps().map(|step| (number::float(step), -number::decimal(step).1)).collect();
        steps.push(
            steps.iter().fold((1.0, 0), |(product, places), step| {
                (product * step.0, places + step.1.max(0))
            }),
        );
        let multiples = steps.into_iter().flat_map(|(step, places)| {
            let offsets = (0..=10).flat_map(|offset| [offset, -1 - offset]);
            offsets.filter_map(move |offset| {
                rounded(((target / step).round() + f64::from(offset)) * step, places)
            })
        });
        let at_bounds = shape.bounds().flat_map(|bound| around(&bound.limit));
        let between = [0.5, 0.25]
            .map(|share| low * (1.0 - share) + high * share)
            .into_iter()
            .filter_map(plain);
        let fractions = [0.5, -0.5].into_iter().filter_map(|offset| plain(target + offset));
        self.first_fit(
            slot,
            plain(target)
                .into_iter()
                .chain(multiples)
                .chain(between)
                .chain(at_bounds)
                .chain(fractions),
        )
    }
}

/// Written as an integer if it is one.
pub(crate) fn plain(float: f64) -> Option<Value> {
    let number = Number::from_f64(float)?;
    Some(Value::Number(number::exact(&number).and_then(Number::from_i128).unwrap_or(number)))
}

/// Without the noise that multiplying by a decimal fraction leaves.
fn rounded(float: f64, places: i32) -> Option<Value> {
    plain(if places > 0 { format!("{float:.*}", places as usize).parse().ok()? } else { float })
}

/// A limit and its neighbours on both sides, exactly.
pub(crate) fn around(limit: &Number) -> Vec<Value> {
    let float = number::float(limit);
    let neighbours = match number::exact(limit) {
        Some(whole) => {
            [whole - 1, whole + 1].map(|whole| Number::from_i128(whole).map(Value::Number))
        }
        None => [float.floor(), float.ceil()].map(plain),
    };
    [Value::Number(limit.clone())].into_iter().chain(neighbours.into_iter().flatten()).collect()
}
