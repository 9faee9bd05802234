//! Internal to mcpassay, with no stable API: reports of a run record.
//!
//! Every string in a record is untrusted. Each format makes it inert in its own way.

mod areas;
mod badge;
mod github;
mod html;
mod json;
mod junit;
mod lint;
mod load;
mod markdown;
mod recognize;
mod reference;
mod sarif;
mod summary;
pub mod terminal;

use std::fmt;
use std::str::FromStr;

use mcpassay_model::RunRecord;

pub use self::html::{STYLES as HTML_STYLES, content_security_policy as html_policy};
pub use self::json::read_record;
pub use self::recognize::is_report;
pub use self::reference::rule_reference;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Human,
    Json,
    Junit,
    Sarif,
    Markdown,
    Html,
    Github,
    Badge,
}

impl Format {
    pub const ALL: &[Self] = &[
        Self::Human,
        Self::Json,
        Self::Junit,
        Self::Sarif,
        Self::Markdown,
        Self::Html,
        Self::Github,
        Self::Badge,
    ];
    pub const WORDS: &[&str] =
        &["human", "json", "junit", "sarif", "markdown", "html", "github", "badge"];
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::WORDS[*self as usize])
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match Self::WORDS.iter().position(|word| *word == text) {
            Some(index) => Ok(Self::ALL[index]),
            None => Err(format!("expected one of {}", Self::WORDS.join(", "))),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub color: bool,
    /// The columns of the terminal.
    pub width: usize,
    /// Unfolds notes, repeated findings, long lists and long evidence.
    pub verbose: bool,
}

impl Style {
    /// For terminal text that is quoted inside another format.
    const QUOTED: Self = Self { color: false, width: 120, verbose: false };
}

/// The whole report, ending in a newline.
pub fn render(record: &RunRecord, format: Format, style: Style) -> String {
    match format {
        Format::Human => terminal::run(record, style),
        Format::Json => json::render(record),
        Format::Junit => junit::render(record),
        Format::Sarif => sarif::render(record),
        Format::Markdown => markdown::render(record, style.verbose),
        Format::Html => html::render(record),
        Format::Badge => badge::render(record),
        Format::Github => github::render(record, style.verbose),
    }
}
