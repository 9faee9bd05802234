//! Arithmetic that keeps 64-bit integers and decimal fractions exact.

use std::cmp::Ordering;

use serde_json::Number;

pub(crate) fn float(number: &Number) -> f64 {
    number.as_f64().unwrap_or_default()
}

pub(crate) fn is_whole(number: &Number) -> bool {
    !number.is_f64() || float(number).fract() == 0.0
}

/// A whole number of ordinary size, however it was written.
pub(crate) fn exact(number: &Number) -> Option<i128> {
    number
        .as_i128()
        .or_else(|| (is_whole(number) && float(number).abs() < 1e30).then(|| float(number) as i128))
}

/// Exact for 64-bit integers, however they are written.
pub fn compare(left: &Number, right: &Number) -> Ordering {
    match (exact(left), exact(right)) {
        (Some(left), Some(right)) => left.cmp(&right),
        _ => float(left).partial_cmp(&float(right)).unwrap_or(Ordering::Equal),
    }
}

/// The digits and the power of ten, as the number was most likely written.
pub(crate) fn decimal(number: &Number) -> (u128, i32) {
    if let Some(whole) = number.as_i128() {
        return (whole.unsigned_abs(), 0);
    }
    let text = format!("{:e}", float(number).abs());
    let (digits, power) = text.split_once('e').unwrap_or((&text, "0"));
    let places = digits.len().saturating_sub(2) as i32;
    (
        digits.replace('.', "").parse().unwrap_or_default(),
        power.parse::<i32>().unwrap_or_default() - places,
    )
}

/// `None` if it misses only by the noise of binary arithmetic, on which validators disagree.
pub(crate) fn is_multiple(number: &Number, step: &Number) -> Option<bool> {
    let ((digits, power), (step_digits, step_power)) = (decimal(number), decimal(step));
    let remainder = if power >= step_power {
        (step_power..power).try_fold(digits.checked_rem(step_digits)?, |rest, _| {
            (rest * 10).checked_rem(step_digits)
        })?
    } else {
        let scaled = 10u128
            .checked_pow(step_power.abs_diff(power))
            .and_then(|scale| scale.checked_mul(step_digits));
        scaled.and_then(|scaled| digits.checked_rem(scaled)).unwrap_or(digits)
    };
    let quotient = float(number) / float(step);
    let is_noise =
        !is_whole(number) && (quotient - quotient.round()).abs() < quotient.abs() * 1e-15;
    (remainder == 0 || !is_noise).then_some(remainder == 0)
}
