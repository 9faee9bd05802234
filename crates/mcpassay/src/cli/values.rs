//! Reading the kinds of value that several flags and settings take.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use url::Url;

use super::args::duration;

const LARGEST_COUNT: usize = 1_000_000;

pub fn whole_number<T>(text: &str, least: T, most: T) -> Result<T, String>
where
    T: Copy + Display + FromStr + PartialOrd,
{
    let number = text.parse::<T>().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("expected a whole number from {least} to {most}"))
}

/// None unless it is an `http://` or `https://` URL.
pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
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

pub fn count<const LEAST: usize>(text: &str) -> Result<usize, String> {
    whole_number(text, LEAST, LARGEST_COUNT)
}

/// A duration as one word that the flags take.
pub fn spelled(duration: Duration) -> String {
    humantime::format_duration(duration).to_string().replace(' ', "")
}

/// Those of the flags that have a value, each with it.
pub fn flags<const N: usize>(flags: [(&str, Option<String>); N]) -> Vec<String> {
    flags.into_iter().filter_map(|(flag, value)| Some(format!("{flag} {}", value?))).collect()
}

pub fn share(text: &str) -> Result<f64, String> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number.trim().parse().ok().map(|number: f64| number / whole);
    share
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "expected a number from 0 to 1, or a percentage such as 80%".to_owned())
}
