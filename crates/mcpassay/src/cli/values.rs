//! Reading the kinds of value that several flags and settings take.

use std::time::Duration;

pub use mcpassay_config::values::{count, ratio, share, span};
use url::Url;

/// None unless it is an `http://` or `https://` URL.
pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// A duration as one word that the flags take.
pub fn spelled(duration: Duration) -> String {
    humantime::format_duration(duration).to_string().replace(' ', "")
}

/// Those of the flags that have a value, each with it.
pub fn flags<const N: usize>(flags: [(&str, Option<String>); N]) -> Vec<String> {
    flags.into_iter().filter_map(|(flag, value)| Some(format!("{flag} {}", value?))).collect()
}
