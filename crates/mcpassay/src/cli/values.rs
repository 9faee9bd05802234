//! Reading the kinds of value that several flags and settings take.

use std::fmt::Display;
use std::str::FromStr;

use url::Url;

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
