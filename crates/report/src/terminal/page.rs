//! Lines of coloured text that fit a width. All text is made inert here, so no caller can forget.

use std::borrow::Cow;
use std::fmt::Write;

use anstyle::AnsiColor;
use mcpassay_model::Severity;
use mcpassay_model::text::{ELLIPSIS, one_line};
use unicode_width::UnicodeWidthChar;

use crate::Style;

pub type Tone = anstyle::Style;
pub type Span<'a> = (Tone, &'a str);

pub const PLAIN: Tone = Tone::new();
pub const BOLD: Tone = Tone::new().bold();
pub const DIM: Tone = Tone::new().dimmed();
pub const ACCENT: Tone = AnsiColor::Cyan.on_default();
pub const GOOD: Tone = AnsiColor::Green.on_default().bold();
pub const WARNING: Tone = AnsiColor::Yellow.on_default().bold();
pub const ERROR: Tone = AnsiColor::Red.on_default().bold();

const NARROWEST: usize = 24;
/// Below this, columns give way to indented lines.
const NARROW: usize = 60;

pub fn tone_of(severity: Severity) -> Tone {
    match severity {
        Severity::Error => ERROR,
        Severity::Warning => WARNING,
        Severity::Note => ACCENT.bold(),
    }
}

pub struct Page {
    text: String,
    color: bool,
    pub width: usize,
    pub verbose: bool,
}

impl Page {
    pub fn write(style: Style, fill: impl FnOnce(&mut Self)) -> String {
        let Style { color, width, verbose } = style;
        let mut page = Self { text: String::new(), color, width: width.max(NARROWEST), verbose };
        fill(&mut page);
        page.text
    }

    pub fn is_narrow(&self) -> bool {
        self.width < NARROW
    }

    /// How many entries of a list to show: `few`, or all when verbose.
    pub fn at_most(&self, few: usize) -> usize {
        if self.verbose { usize::MAX } else { few }
    }

    /// One empty line between blocks.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// One line, however long.
    pub fn line(&mut self, spans: &[Span]) {
        let mut spans: Vec<_> = spans.iter().map(|&(tone, text)| (tone, inert(text))).collect();
        while spans.pop_if(|(_, text)| text.trim().is_empty()).is_some() {}
        let mut is_blank = true;
        for (index, (tone, text)) in spans.iter().enumerate() {
            let text = if index + 1 == spans.len() { text.trim_end() } else { text };
            // In the log of a GitHub job, a line that starts with `::` is a command.
            if is_blank && text.trim_start().starts_with("::") {
                self.text.push('\\');
            }
            is_blank &= text.trim().is_empty();
            let tone = if self.color && !text.is_empty() { *tone } else { PLAIN };
            let _ = write!(self.text, "{tone}{text}{tone:#}");
        }
        self.text.push('\n');
    }

    /// Wraps at spaces, indenting further lines by `hang`. A word wider than the page is broken,
    /// unless it is a URL.
    pub fn wrap(&mut self, hang: usize, spans: &[Span]) {
        let mut row: Vec<(Tone, String)> = Vec::new();
        let mut used = 0;
        for &(tone, text) in spans {
            for word in inert(text).split_inclusive(' ') {
                let is_url = word.contains("https://") || word.contains("http://");
                let mut rest = word;
                while !rest.is_empty() {
                    let room = if is_url { usize::MAX } else { self.width.saturating_sub(hang) };
                    let piece = match head(rest, room.max(2)) {
                        piece if piece.len() >= rest.trim_end_matches(' ').len() => rest,
                        piece => piece,
                    };
                    let needed = columns(piece.trim_end_matches(' '));
                    if needed > 0 && used > hang && used + needed > self.width {
                        self.row(&row);
                        (row, used) = (vec![(PLAIN, " ".repeat(hang))], hang);
                    }
                    match row.last_mut() {
                        Some((last, text)) if *last == tone => text.push_str(piece),
                        _ => row.push((tone, piece.to_owned())),
                    }
                    used += columns(piece);
                    rest = &rest[piece.len()..];
                }
            }
        }
        self.row(&row);
    }

    fn row(&mut self, row: &[(Tone, String)]) {
        self.line(&row.iter().map(|(tone, text)| (*tone, text.as_str())).collect::<Vec<_>>());
    }

    pub fn paragraph(&mut self, indent: usize, tone: Tone, text: &str) {
        if !text.is_empty() {
            self.wrap(indent, &[(PLAIN, &" ".repeat(indent)), (tone, text)]);
        }
    }

    /// `label: text`, wrapped. Nothing if there is no text.
    pub fn field(&mut self, indent: usize, label: &str, text: &str) {
        if !text.is_empty() {
            let label = format!("{:indent$}{label}: ", "");
            let hang = if self.is_narrow() { indent + 2 } else { label.len() };
            self.wrap(hang, &[(ACCENT, &label), (PLAIN, text)]);
        }
    }

    /// `label: text` on one line, so that a command or a URL can be pasted.
    pub fn pasteable(&mut self, indent: usize, label: &str, text: &str) {
        if !text.is_empty() {
            self.line(&[(ACCENT, &format!("{:indent$}{label}: ", "")), (PLAIN, text)]);
        }
    }
}

/// One line that neither a terminal nor a CI runner, which looks for `##[`, will act on.
pub fn inert(text: &str) -> Cow<'_, str> {
    match one_line(text) {
        text if text.contains("##[") => Cow::Owned(text.replace("##[", "##\\[")),
        text => text,
    }
}

fn char_columns(c: char) -> usize {
    // The emoji selector widens the character before it.
    if c == '\u{FE0F}' { 1 } else { c.width().unwrap_or(0) }
}

/// The most columns that the text may take: terminals differ on joined emoji.
pub fn columns(text: &str) -> usize {
    text.chars().map(char_columns).sum()
}

fn fitting_bytes(characters: impl Iterator<Item = char>, room: usize) -> usize {
    let mut used = 0;
    let fits = |c: &char| {
        used += char_columns(*c);
        used <= room
    };
    characters.take_while(fits).map(char::len_utf8).sum()
}

/// The longest start of the text that fits.
pub fn head(text: &str, room: usize) -> &str {
    &text[..fitting_bytes(text.chars(), room)]
}

/// The text if it fits, else its start and `…`.
pub fn keep_start(text: &str, room: usize) -> String {
    if columns(text) <= room {
        return text.to_owned();
    }
    format!("{}{ELLIPSIS}", head(text, room.saturating_sub(1)))
}

/// The text if it fits, else `…` and its end.
pub fn keep_end(text: &str, room: usize) -> String {
    if columns(text) <= room {
        return text.to_owned();
    }
    let kept = fitting_bytes(text.chars().rev(), room.saturating_sub(1));
    format!("{ELLIPSIS}{}", &text[text.len() - kept..])
}
