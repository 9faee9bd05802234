//! Strict YAML: one document, no duplicate keys, and a bounded size once aliases are expanded.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use granit_parser::{Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag};
use mcpassay_model::text::quote;

use super::node::Content;
use super::source::{NO_BREAK_SPACE, Source};
use super::{FileError, Node, read_text};

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_DEPTH: usize = 64;
/// A value weighs one, and one more for each `BYTES_PER_WEIGHT` of text.
const HEAVIEST: usize = 500_000;
const BYTES_PER_WEIGHT: usize = 32;
/// The no-break spaces of one value that are looked at, since each costs a pass over its line.
const MAX_SPACES: usize = 100;

pub fn read_yaml(path: &Path) -> Result<Node, FileError> {
    parse_yaml(path, &read_text(path, MAX_FILE_BYTES)?)
}

/// An empty text gives a null.
pub fn parse_yaml(path: &Path, text: &str) -> Result<Node, FileError> {
    let source = Source::new(path, text, true);
    let mut root = Node::new(&source, 0..0, Content::Plain(String::new()));
    let parser = Parser::new_from_str(text);
    let mut reader = Reader { source, parser, anchors: HashMap::new(), weight: 0 };
    while let Some((document, _)) = reader.value(0)? {
        if root.is_null() {
            root = document;
        } else if !document.is_null() {
            let error = document.error("a second YAML document starts here");
            return Err(error.help("remove the `---` line above it"));
        }
    }
    Ok(root)
}

struct Anchored {
    node: Node,
    height: usize,
    weight: usize,
}

struct Reader<'a> {
    source: Arc<Source>,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    weight: usize,
}

impl<'a> Reader<'a> {
    /// The next event that is part of a value; none at the end of a list, a mapping or the file.
    fn event(&mut self) -> Result<Option<(Event<'a>, Range<usize>)>, FileError> {
        while let Some(next) = self.parser.next() {
            let (event, span) = next.map_err(|error| self.syntax_error(&error))?;
            if matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. }) {
                break;
            }
            if event.is_node() {
                return Ok(Some((event, self.offset(&span.start)..self.offset(&span.end))));
            }
        }
        Ok(None)
    }

    /// The next value, and how many levels it has.
    fn value(&mut self, depth: usize) -> Result<Option<(Node, usize)>, FileError> {
        let Some((event, span)) = self.event()? else { return Ok(None) };
        if let Some(id) = event.alias_id() {
            let Some(anchored) = self.anchors.get(&id) else {
                return Err(self.source.error(span, "this alias is inside the value it names"));
            };
            let (node, height) = (anchored.node.clone(), anchored.height);
            self.admit(anchored.weight, depth + height, span.start)?;
            return Ok(Some((node, height)));
        }
        let weight_before = self.weight;
        let length = event.scalar().map_or(0, |(text, _)| text.len());
        self.admit(1 + length / BYTES_PER_WEIGHT, depth, span.start)?;
        let is_string = self.is_string_tag(event.tag(), span.start)?;
        if let Some((_, ScalarStyle::Plain { .. })) = event.scalar() {
            self.check_spaces(span.clone())?;
        }
        let mut height = 0;
        let content = match event.scalar() {
            Some((_, ScalarStyle::Plain { implicit: true, .. })) if !is_string => {
                Content::Plain(String::new())
            }
            Some((text, ScalarStyle::Plain { .. })) if !is_string => Content::Plain(text.into()),
            Some((text, _)) => Content::Quoted(text.into()),
            None => {
                let mut children = Vec::new();
                while let Some((child, child_height)) = self.value(depth + 1)? {
                    height = height.max(child_height + 1);
                    children.push(child);
                }
                match event {
                    Event::MappingStart { .. } => Content::Mapping(mapping(&children)?),
                    _ => Content::List(children),
                }
            }
        };
        let node = Node::new(&self.source, span, content);
        if let Some(id) = event.anchor_id() {
            let weight = self.weight - weight_before;
            self.anchors.insert(id, Anchored { node: node.clone(), height, weight });
        }
        Ok(Some((node, height)))
    }

    fn admit(&mut self, weight: usize, depth: usize, at: usize) -> Result<(), FileError> {
        self.weight += weight;
        let problem = if depth > MAX_DEPTH {
            format!("values are nested more than {MAX_DEPTH} levels deep")
        } else if self.weight > HEAVIEST {
            "the file holds too many values, counting each alias as what it stands for".to_owned()
        } else {
            return Ok(());
        };
        Err(self.source.error(at..at, problem))
    }

    /// YAML takes a no-break space for a letter. Where it stands in for the space of an indent, a `- `,
    /// a `: ` or a ` #`, the file would mean something other than what it shows.
    fn check_spaces(&self, scalar: Range<usize>) -> Result<(), FileError> {
        let text = &self.source.text;
        let written = text.get(scalar.clone()).unwrap_or_default();
        let Some((first, _)) = written.split_once(NO_BREAK_SPACE) else { return Ok(()) };
        let lead = text[..scalar.start].trim_end_matches(' ');
        let could_be_key = |start: &str| match start.rsplit_once('\n') {
            Some((_, line)) => line.trim_start_matches(' ').strip_suffix(':').is_some_and(is_word),
            None => !lead.ends_with(':') && start.strip_suffix(':').is_some_and(is_word),
        };
        let is_syntax = |at: &usize| {
            let before = written[..*at].rsplit('\n').next().unwrap_or_default();
            let after = &written[at + NO_BREAK_SPACE.len_utf8()..];
            matches!(before.trim_start_matches(' '), "" | "-")
                || after.is_empty()
                || after.starts_with('\n')
                || after.starts_with("# ")
        };
        let key_end = could_be_key(first).then_some(first.len());
        let mut spaces = written.match_indices(NO_BREAK_SPACE).map(|(at, _)| at).take(MAX_SPACES);
        let Some(at) = key_end.or_else(|| spaces.find(is_syntax)) else { return Ok(()) };
        let at = scalar.start + at;
        Err(self
            .source
            .error(
                at..at,
                "this is a no-break space (U+00A0), which YAML does not take for a space",
            )
            .help("replace it with a space, or put the value in quotes if it belongs there"))
    }

    fn is_string_tag(&self, tag: Option<&Tag>, at: usize) -> Result<bool, FileError> {
        match tag {
            None => Ok(false),
            Some(tag) if tag.is_yaml_core_schema_tag("str") => Ok(true),
            Some(_) => Err(self
                .source
                .error(at..at, "YAML tags other than !!str are not supported")
                .help("put a value that starts with ! in quotes")),
        }
    }

    fn offset(&self, marker: &Marker) -> usize {
        marker.byte_offset().unwrap_or_else(|| {
            let text = &self.source.text;
            text.char_indices().nth(marker.index()).map_or(text.len(), |(offset, _)| offset)
        })
    }

    fn syntax_error(&self, error: &ScanError) -> FileError {
        let at = self.offset(error.marker());
        let problem = error.info();
        let line = self.source.text.lines().nth(error.marker().line().saturating_sub(1));
        let line = line.unwrap_or_default();
        let help = if line.trim_start_matches(' ').starts_with('\t') {
            "indent with spaces, not tabs"
        } else if line.contains("${") && !line.contains(['"', '\'']) {
            "inside { } or [ ], put a value with a variable in quotes: \"${NAME}\""
        } else if line.contains('{') && line.split([' ', '{']).any(is_bare_path_with_brackets) {
            "inside { }, put a path with brackets in quotes: \"$.json.items[0].id\""
        } else if problem.contains("escape") {
            "put a value with backslashes in single quotes"
        } else if problem.contains("anchor") || problem.contains("alias") {
            "put a value that starts with * or & in quotes"
        } else {
            "check the indentation and brackets, and quote a value that starts with a symbol or holds `: `"
        };
        self.source.syntax_error(at, format!("invalid YAML: {problem}"), Some(help))
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && !text.contains(' ')
}

fn is_bare_path_with_brackets(word: &str) -> bool {
    word.starts_with('$') && word.contains('[')
}

/// Pairs keys with values, and brings in what `<<` merges unless the mapping has it already.
fn mapping(children: &[Node]) -> Result<Vec<(Node, Node)>, FileError> {
    let mut seen = HashMap::new();
    let (mut entries, mut merged) = (Vec::new(), Vec::new());
    for [key, value] in children.as_chunks().0 {
        let Some(name) = key.scalar() else {
            let error = key.error("a key must be a single value");
            return Err(error.help("put a value that starts with { or [ in quotes"));
        };
        if let Some(first) = seen.insert(name, key) {
            let error = key.error(format!("duplicate key {}", quote(&key.word())));
            return Err(error.help(format!("it is already set on line {}", first.position().0)));
        }
        if key.plain() != Some("<<") {
            entries.push((key.clone(), value.clone()));
            continue;
        }
        for other in if value.is_list() { value.items()? } else { vec![value.clone()] } {
            if !other.is_mapping() {
                return Err(key.error("`<<` merges only mappings"));
            }
            merged.extend(other.entries()?);
        }
    }
    let mut taken: HashSet<_> = seen.into_keys().map(Some).collect();
    entries.extend(merged.iter().filter(|(key, _)| taken.insert(key.scalar())).cloned());
    Ok(entries)
}
