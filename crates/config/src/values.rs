//! The kinds of value that flags and keys spell alike.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

pub(super) const MAX_DURATION: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_COUNT: usize = 1_000_000;

pub fn whole_number<T>(text: &str, least: T, most: T) -> Result<T, String>
where
    T: Copy + Display + FromStr + PartialOrd,
{
    let number = text.parse::<T>().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("expected a whole number from {least} to {most}"))
}

/// A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = seconds.or_else(|| humantime::parse_duration(text).ok());
    let is_sensible = |duration: &Duration| !duration.is_zero() && *duration <= MAX_DURATION;
    duration.filter(is_sensible).ok_or_else(|| {
        "expected a duration such as 500ms, 30s or 2m, above zero and at most 24h".to_owned()
    })
}

pub fn ratio(text: &str) -> Result<f64, String> {
    let ratio = text.parse().ok().filter(|ratio: &f64| ratio.is_finite() && *ratio > 1.0);
    ratio.ok_or_else(|| "expected a number above 1, such as 1.5".to_owned())
}

/// A duration that may be zero. It needs its unit, since a bare 5 could mean 5ms as well as 5s.
pub fn span(text: &str) -> Result<Duration, String> {
    if text == "0" || humantime::parse_duration(text).is_ok_and(|span| span.is_zero()) {
        return Ok(Duration::ZERO);
    }
    let span = duration(text).ok().filter(|_| text.parse::<f64>().is_err());
    span.ok_or_else(|| "expected a duration with its unit, such as 5ms or 2s".to_owned())
}

pub fn count<const MIN_VALUE: usize>(text: &str) -> Result<usize, String> {
    whole_number(text, MIN_VALUE, MAX_COUNT)
}

pub fn share(text: &str) -> Result<f64, String> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number.trim().parse().ok().map(|number: f64| number / whole);
    share
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "expected a number from 0 to 1, or a percentage such as 80%".to_owned())
}
