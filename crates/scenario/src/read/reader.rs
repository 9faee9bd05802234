//! Turning the nodes of one file into values, paths and places.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mcpassay_config::values::duration;
use mcpassay_config::{FileError, Node, Variables, repository_path};
use mcpassay_mock::Mocks;
use mcpassay_model::text::quote;

use crate::{Place, Selector, SourceFile, Store, Template};

/// A bare number is seconds, but one above this may well have been meant as milliseconds.
const MAX_BARE_SECONDS: f64 = 30.0;

/// Reads steps and matchers. A name that a step saves can be used by all that is read after it.
#[derive(Clone)]
pub struct Reader {
    pub vars: Variables,
    pub file: Arc<SourceFile>,
    pub mocks: Vec<String>,
    /// None where steps cannot have snapshots.
    pub store: Option<Arc<Store>>,
    /// What the keys of the current scenario's snapshots start with.
    pub key_prefix: String,
    /// The names saved by the steps that were read last.
    pub saves: BTreeSet<String>,
}

impl Reader {
    /// For the file that `node` is in.
    pub fn new(node: &Node, vars: Variables, mocks: Option<&Mocks>) -> Self {
        let file = SourceFile {
            shown: shown(node.path()),
            in_repository: repository_path(node.path()),
            text: node.span().0.to_owned(),
        };
        let mocks = mocks.into_iter().flat_map(Mocks::names);
        Self {
            vars,
            file: Arc::new(file),
            mocks: mocks.map(str::to_owned).collect(),
            store: None,
            key_prefix: String::new(),
            saves: BTreeSet::new(),
        }
    }

    pub fn place(&self, node: &Node) -> Place {
        Place { file: self.file.clone(), span: node.span().1 }
    }

    /// From the start of a key to the end of its value, as far as that is on the key's line.
    pub fn place_of_entry(&self, key: &Node, value: &Node) -> Place {
        let (key, value) = (key.span().1, value.span().1);
        Place { file: self.file.clone(), span: key.start..value.end.max(key.end) }
    }

    /// Any value, with placeholders for saved ones.
    pub fn template(&mut self, node: &Node) -> Result<Template, FileError> {
        reject_slips(node)?;
        self.vars.json(node).map(Template::new)
    }

    /// A scalar in its own spelling, with placeholders for saved values.
    pub fn text(&mut self, node: &Node) -> Result<Template, FileError> {
        reject_slips(node)?;
        self.vars.text(node).map(Template::new)
    }

    /// A scalar that must be known before any step runs.
    pub fn word(&mut self, node: &Node) -> Result<String, FileError> {
        let text = self.text(node)?;
        let word = text.fixed().and_then(|word| word.as_str());
        word.map(str::to_owned)
            .ok_or_else(|| node.error(format!("{} cannot use a saved value", node.name())))
    }

    pub fn flag(&mut self, node: &Node) -> Result<bool, FileError> {
        match self.word(node)?.to_lowercase().as_str() {
            "true" => Ok(true),
            "false" => Ok(false),
            _ => Err(node.error_showing(format!("{} must be true or false", node.name()))),
        }
    }

    /// `true`, `false` or a reason.
    pub fn skip(&mut self, node: Option<Node>) -> Result<Option<String>, FileError> {
        let Some(node) = node else { return Ok(None) };
        let reason = self.word(&node)?;
        match reason.to_lowercase().as_str() {
            "false" | "" => Ok(None),
            "true" => Ok(Some("it is marked skip".to_owned())),
            "no" | "off" | "n" | "0" => Err(node
                .error_showing("this would be taken as a reason to skip")
                .help("write false")),
            _ => Ok(Some(reason)),
        }
    }

    pub fn duration(&mut self, node: &Node) -> Result<Duration, FileError> {
        let word = self.word(node)?;
        if word.parse::<f64>().is_ok_and(|seconds| seconds > MAX_BARE_SECONDS) {
            let error = node.error_showing("this could be seconds or milliseconds");
            return Err(error.help(format!("write {word}ms or {word}s")));
        }
        duration(&word).map_err(|problem| node.error_showing(problem))
    }

    pub fn count(&mut self, node: &Node, most: usize) -> Result<usize, FileError> {
        let count = self.word(node)?.parse().ok().filter(|count| (1..=most).contains(count));
        count.ok_or_else(|| {
            node.error_showing(format!("{} must be a whole number from 1 to {most}", node.name()))
        })
    }

    pub fn selector(&mut self, node: &Node) -> Result<Selector, FileError> {
        let written = node.text()?;
        let text = self.vars.text(node)?;
        Selector::new(&text).map_err(|problem| {
            let help = match text.trim_start_matches('.') {
                bare if !bare.starts_with('$') => {
                    format!("a path starts with $, as in $.{written}")
                }
                _ if text.contains(['-', '/', ' ']) && !text.contains('[') => {
                    "put a name with - or other signs in brackets, as in $.json['order-id']"
                        .to_owned()
                }
                _ => "paths are RFC 9535, as in $.json.items[0].id or $.json.items[?@.id == 7]"
                    .to_owned(),
            };
            node.error_showing(format!("{} is not a valid path: {problem}", quote(written)))
                .help(help)
        })
    }
}

/// One value, or a list of them.
pub fn one_or_more(node: &Node) -> Result<Vec<Node>, FileError> {
    if node.is_list() { node.items() } else { Ok(vec![node.clone()]) }
}

/// A path as the user would type it in the current folder.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let inside = path.strip_prefix(&here).or_else(|_| path.strip_prefix(".")).unwrap_or(path);
    inside.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// What YAML reads without complaint, though it is seldom what was meant.
pub fn reject_slips(node: &Node) -> Result<(), FileError> {
    if node.is_cut_by_comment() {
        let error = node.error("the # after this value starts a comment, and cuts the value short");
        return Err(error.help("put the value in quotes, or a space after the #"));
    }
    if node.is_list() {
        node.items()?.iter().try_for_each(reject_slips)?;
    } else if node.is_mapping() {
        for (key, value) in node.entries()? {
            require_value(&key, &value)?;
            reject_slips(&value)?;
        }
    }
    Ok(())
}

pub fn require_value(key: &Node, value: &Node) -> Result<(), FileError> {
    if !value.is_blank() {
        return Ok(());
    }
    let help = "give it one, or write null; check the indentation below it; and inside { } quote text that has a comma";
    Err(key.error("this key has no value").help(help))
}
