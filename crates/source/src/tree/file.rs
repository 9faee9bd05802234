//! One file, and places in it.

use std::fmt;

use mcpassay_model::encoding::tidy;
use mcpassay_model::text::ELLIPSIS;

use super::Role;
use crate::pattern::{Hit, Pattern};

const CONTEXT: usize = 100;
/// Finding a line number costs a pass over the file, so a file yields only so many hits.
const MAX_HITS: usize = 300;

pub struct File {
    /// From the top of the tree, with `/` between its steps.
    pub path: String,
    pub content: Content,
    pub hash: Option<[u8; 32]>,
    pub role: Role,
}

#[derive(PartialEq)]
pub enum Content {
    Text(String),
    /// Machine code or WebAssembly.
    Program,
    Data,
    TooLarge,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub file: String,
    pub line: Option<usize>,
    /// The line, or the part of it that matters.
    pub text: String,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

impl Content {
    pub(crate) fn of(bytes: Vec<u8>) -> Self {
        let magic: [&[u8]; 5] =
            [b"\x7fELF", b"MZ\x90", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\0asm"];
        if magic.iter().any(|magic| bytes.starts_with(magic)) {
            return Self::Program;
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        // A script still runs with a stray NUL or a Latin-1 comment in it, so neither may hide it.
        let zeros = text.bytes().filter(|byte| *byte == 0).count();
        if zeros > 0 && (is_malformed || zeros * 10 >= text.len()) {
            return Self::Data;
        }
        Self::Text(tidy(text.into_owned()))
    }
}

impl File {
    /// Empty if it is not text.
    pub fn text(&self) -> &str {
        if let Content::Text(text) = &self.content { text } else { "" }
    }

    pub fn name(&self) -> &str {
        &self.path[self.folder().len()..]
    }

    /// Empty, or ending in `/`.
    pub fn folder(&self) -> &str {
        &self.path[..self.path.rfind('/').map_or(0, |slash| slash + 1)]
    }

    pub fn extension(&self) -> &str {
        self.name().rsplit_once('.').map_or("", |(_, extension)| extension)
    }

    /// Whether the name begins with one of these, in any case.
    pub fn is_named(&self, starts: &[&str]) -> bool {
        let name = self.name();
        starts.iter().any(|it| name.get(..it.len()).is_some_and(|own| own.eq_ignore_ascii_case(it)))
    }

    /// The description of a wheel or a source distribution, which includes its README.
    pub fn is_python_metadata(&self) -> bool {
        self.path == "PKG-INFO"
            || self.path.ends_with(".dist-info/METADATA") && self.path.matches('/').count() == 1
    }

    /// The text without a Rust file's own tests.
    pub fn production_text(&self) -> &str {
        let text = self.text();
        let tests = (self.extension() == "rs").then(|| text.find("#[cfg(test)]\nmod ")).flatten();
        let is_inline = |at: &usize| text[*at..].lines().nth(1).is_some_and(|it| it.ends_with('{'));
        &text[..tests.filter(is_inline).unwrap_or(text.len())]
    }

    /// Where `pattern` matches in production code, outside comments.
    pub fn in_code<'a>(&'a self, pattern: &'a Pattern) -> impl Iterator<Item = Hit<'a>> {
        let hits = pattern.all(self.production_text()).take(MAX_HITS);
        hits.filter(|hit| !self.is_comment(hit.start()))
    }

    pub fn is_comment(&self, offset: usize) -> bool {
        let (before, _) = self.around(offset);
        // There, a registry's settings begin with `//`.
        if self.name() == ".npmrc" {
            return before.trim_start().starts_with(['#', ';']);
        }
        let offset = self.text().floor_char_boundary(offset);
        let is_docstring =
            || self.extension() == "py" && self.text()[..offset].matches(r#"""""#).count() % 2 == 1;
        ["//", "# ", "##", "* ", "/*", ">>>"].iter().any(|it| before.trim_start().starts_with(it))
            || before.contains(" // ")
            || is_docstring()
    }

    /// What the line holds just before `offset`, and from it on.
    pub fn around(&self, offset: usize) -> (&str, &str) {
        let text = self.text();
        let (before, after) = text.split_at(text.floor_char_boundary(offset));
        let before = &before[before.ceil_char_boundary(before.len().saturating_sub(CONTEXT * 2))..];
        let after = &after[..after.floor_char_boundary(CONTEXT * 3)];
        (before.rsplit('\n').next().unwrap_or(before), after.split('\n').next().unwrap_or(after))
    }

    pub fn at(&self, offset: usize) -> Place {
        let (before, after) = self.around(offset);
        let start = before.ceil_char_boundary(before.len().saturating_sub(CONTEXT));
        let end = after.floor_char_boundary(CONTEXT * 2);
        let cut = |is_cut: bool| String::from_iter(is_cut.then_some(ELLIPSIS));
        let text = cut(start > 0) + &before[start..] + &after[..end] + &cut(end < after.len());
        let line = self.text()[..self.text().floor_char_boundary(offset)].matches('\n').count() + 1;
        Place { file: self.path.clone(), line: Some(line), text: text.trim().to_owned() }
    }

    pub fn whole(&self) -> Place {
        Place { file: self.path.clone(), line: None, text: String::new() }
    }

    /// The first line that holds `needle`, or else the file.
    pub fn find(&self, needle: &str) -> Place {
        self.text().find(needle).map_or_else(|| self.whole(), |offset| self.at(offset))
    }

    /// The first line that sets `key`, in JSON, TOML, YAML or mail headers.
    pub fn key(&self, key: &str) -> Place {
        let text = self.text();
        let is_key = |(at, _): &(usize, &str)| {
            let after = text[at + key.len()..].trim_start_matches(['"', '\'', ' ']);
            !text[..*at].ends_with(|c: char| c.is_alphanumeric() || "_-/".contains(c))
                && after.starts_with([':', '=', '.'])
        };
        text.match_indices(key).find(is_key).map_or_else(|| self.whole(), |(at, _)| self.at(at))
    }

    /// Whether it is many libraries packed into one, whose doings are not all the author's.
    pub fn is_bundle(&self) -> bool {
        let text = self.text();
        self.extension().ends_with("js")
            && (text.len() > 20_000 && text.len() / (text.matches('\n').count() + 1) > 200
                || ["node_modules/", "__webpack_require__", "__commonJS"]
                    .iter()
                    .any(|sign| text.len() > 50_000 && text.matches(sign).nth(5).is_some()))
    }
}
