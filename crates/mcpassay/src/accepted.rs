//! The file of accepted findings.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mcpassay_config::schema::{fields, list, text as described};
use mcpassay_config::{FileError, Node, parse_yaml, read_text};
use mcpassay_engine::Accepted;
use mcpassay_model::accepted::Entry;
use mcpassay_model::{Severity, scenarios, text};
use serde_json::{Value, json};

use crate::project::Project;

const FORMAT: u64 = 1;
const FILE_NAME: &str = "mcpassay-accepted.yaml";
const MAX_FILE_BYTES: u64 = 4 << 20;
const KEYS: [&str; 8] =
    ["fingerprint", "rule", "subject", "server", "severity", "message", "reason", "expires"];
const HEAD: &str = "\
# Findings that do not fail a run. Say why in `reason`, and give `expires` a last day such as 2027-01-31.
# `mcpassay accept --update` adds new findings and removes those that are gone.
format: 1
findings:
";

/// Where the project keeps the file, whether or not it exists.
pub fn usual_path(project: Option<&Project>) -> PathBuf {
    let named = project.and_then(|project| project.accepted.clone());
    named.unwrap_or_else(|| project.map(Project::folder).unwrap_or_default().join(FILE_NAME))
}

pub fn today() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()[..10].to_owned()
}

pub fn day(text: &str) -> Result<String, String> {
    let is_day = text.len() == 10 && humantime::parse_rfc3339(&format!("{text}T00:00:00Z")).is_ok();
    is_day.then(|| text.to_owned()).ok_or_else(|| "expected a day such as 2027-01-31".to_owned())
}

/// A file as it was saved, so that it can be changed without losing a comment.
pub struct AcceptedFile {
    path: PathBuf,
    text: String,
    /// Each with the line that it starts on, counted from 0.
    entries: Vec<(Entry, usize)>,
    /// By fingerprint. Empty for an entry that has none.
    messages: HashMap<String, String>,
}

impl AcceptedFile {
    pub fn empty(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            text: HEAD.to_owned(),
            entries: Vec::new(),
            messages: HashMap::new(),
        }
    }

    pub fn read(path: &Path) -> Result<Self, FileError> {
        Self::parse(path, read_text(path, MAX_FILE_BYTES)?)
    }

    fn parse(path: &Path, text: String) -> Result<Self, FileError> {
        let items = parse_yaml(path, &text)?
            .document(FORMAT, &["format", "findings"])?
            .items("findings")?;
        let entries = items.iter().map(|item| Ok((entry(item)?, item.position().0 - 1)));
        let entries: Vec<_> = entries.collect::<Result<_, FileError>>()?;
        let message = |item: &Node| {
            Some(item.get("message").filter(|it| !it.is_null())?.scalar()?.to_owned())
        };
        let messages = entries.iter().zip(&items).map(|((entry, _), item)| {
            (entry.fingerprint.clone(), message(item).unwrap_or_default())
        });
        Ok(Self { path: path.to_owned(), messages: messages.collect(), entries, text })
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().map(|(entry, _)| entry)
    }

    pub fn for_today(&self) -> Accepted {
        let file = mcpassay_config::repository_path(&self.path)
            .unwrap_or_else(|| self.path.display().to_string());
        Accepted {
            file,
            entries: self.entries().cloned().collect(),
            messages: self.messages.clone(),
            today: today(),
        }
    }

    /// The entry that `new` takes the place of: one for the same failure of a scenario, under the
    /// fingerprint that the first release gave it.
    fn predecessor(&self, new: &Entry, given: &[(Entry, String)]) -> Option<&Entry> {
        let is_alike = |it: &Entry| it.rule == scenarios::RULE && it.subject == new.subject;
        self.entries().filter(|old| is_alike(new) && is_alike(old)).find(|old| {
            let stored = &self.messages[&old.fingerprint];
            let first = stored.split_once(" (and ").map_or(stored.as_str(), |(first, _)| first);
            given.iter().any(|(it, found)| is_alike(it) && Accepted::is_same_failure(first, found))
        })
    }

    /// The file's text without the entries of these fingerprints, and with others and their messages.
    /// One that is there already is amended where it stands.
    pub fn changed(
        &self,
        removed: &HashSet<&str>,
        given: &[(Entry, String)],
    ) -> Result<String, FileError> {
        let lines: Vec<_> = self.text.lines().collect();
        let mut unplaced: HashMap<_, _> =
            given.iter().map(|(it, _)| (&it.fingerprint, it)).collect();
        let (mut kept, mut expected, mut next) = (Vec::new(), Vec::new(), 0);
        for (entry, first) in &self.entries {
            let own = extent(&lines, *first);
            kept.extend(
                lines.get(next..own.start).unwrap_or_default().iter().map(ToString::to_string),
            );
            next = own.end;
            if let Some(fresh) = unplaced.remove(&entry.fingerprint) {
                kept.extend(amended(&lines[own], entry, fresh));
                let Entry { severity, reason, expires, .. } = fresh.clone();
                expected.push(Entry { severity, reason, expires, ..entry.clone() });
            } else if !removed.contains(entry.fingerprint.as_str()) {
                kept.extend(lines[own].iter().map(ToString::to_string));
                expected.push(entry.clone());
            }
        }
        kept.extend(lines[next..].iter().map(ToString::to_string));
        let mut text = kept.join("\n") + "\n";
        let indent = self.entries.first().map_or(2, |(_, first)| indent_of(lines[*first]));
        for (entry, message) in
            given.iter().filter(|(it, _)| unplaced.contains_key(&it.fingerprint))
        {
            let mut entry = entry.clone();
            if let Some(old) = self.predecessor(&entry, given) {
                entry.reason = entry.reason.or(old.reason.clone());
                entry.expires = entry.expires.or(old.expires.clone());
            }
            text += &render(&entry, message, indent);
            expected.push(entry);
        }

        // In another layout than ours, lines do not stand for entries.
        match Self::parse(&self.path, text) {
            Ok(file) if file.entries().eq(&expected) => Ok(file.text),
            Err(error) if self.entries.is_empty() && self.text == HEAD => Err(error),
            _ => Err(FileError::new(
                &self.path,
                "the file cannot be changed without losing something",
            )
            .help("make `findings` its last key, with each entry starting a line with `- `")),
        }
    }
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The lines of the list item that starts at `first`.
fn extent(lines: &[&str], first: usize) -> Range<usize> {
    let is_inside =
        |line: &&&str| line.trim().is_empty() || indent_of(line) > indent_of(lines[first]);
    first..first + 1 + lines[first + 1..].iter().take_while(is_inside).count()
}

/// The lines of an entry with the values that `fresh` changes, and with every comment.
fn amended(lines: &[&str], entry: &Entry, fresh: &Entry) -> Vec<String> {
    let values = |it: &Entry| {
        let reason = it.reason.as_deref().map(quoted);
        [
            ("severity", Some(it.severity.to_string())),
            ("reason", reason),
            ("expires", it.expires.clone()),
        ]
    };
    let margin = " ".repeat(lines[0].len() - lines[0].trim_start_matches([' ', '-']).len());
    let mut lines: Vec<_> = lines.iter().map(ToString::to_string).collect();
    for ((key, value), _) in
        values(fresh).into_iter().zip(values(entry)).filter(|(new, old)| new != old)
    {
        let start = format!("{margin}{key}:");
        let setting = format!("{start} {}", value.unwrap_or_default());
        match lines.iter_mut().find(|line| line.starts_with(&start)) {
            Some(line) => {
                let rest = line[start.len()..].trim_start();
                let mut value = serde_json::Deserializer::from_str(rest).into_iter::<String>();
                let end = if matches!(value.next(), Some(Ok(_))) { value.byte_offset() } else { 0 };
                let after = format!(" {}", &rest[end..]);
                let comment = after.find(" #").map_or("", |at| &after[at..]);
                *line = setting + comment;
            }
            None => lines.insert(1, setting),
        }
    }
    lines
}

fn quoted(words: &str) -> String {
    text::printable_json(&json!(words).to_string()).into_owned()
}

fn entry(node: &Node) -> Result<Entry, FileError> {
    let fields = node.fields(&KEYS)?;
    let given = |key| fields.get(key).filter(|node| !node.is_null() && node.scalar() != Some(""));
    let words = |key| given(key).map(|node| node.text().map(str::to_owned)).transpose();
    let severity = given("severity")
        .map(|node| node.text()?.parse().map_err(|_| node.unknown("severity", Severity::WORDS)));
    let expires = given("expires")
        .map(|node| day(node.text()?).map_err(|problem| node.error_showing(problem)));
    Ok(Entry {
        fingerprint: fields.require("fingerprint")?.text()?.to_owned(),
        rule: fields.require("rule")?.text()?.to_owned(),
        subject: words("subject")?.unwrap_or_default(),
        server: words("server")?,
        severity: severity.transpose()?.unwrap_or(Severity::Error),
        reason: words("reason")?,
        expires: expires.transpose()?,
    })
}

fn render(entry: &Entry, message: &str, indent: usize) -> String {
    let quoted = |words: &str| format!(" {}", quoted(words));
    let values = [
        quoted(&entry.fingerprint),
        quoted(&entry.rule),
        quoted(&entry.subject),
        entry.server.as_deref().map(quoted).unwrap_or_default(),
        format!(" {}", entry.severity),
        quoted(&text::shorten(message, 160)),
        entry.reason.as_deref().map(quoted).unwrap_or_default(),
        entry.expires.as_ref().map(|day| format!(" {day}")).unwrap_or_default(),
    ];
    let lines = KEYS.iter().zip(values).enumerate();
    lines
        .map(|(index, (key, value))| {
            format!("{:indent$}{} {key}:{value}\n", "", if index == 0 { '-' } else { ' ' })
        })
        .collect()
}

pub fn json_schema() -> Value {
    let optional = |description| json!({"description": description, "type": ["string", "null"]});
    let mut entry = fields(
        "One accepted finding.",
        json!({
            "fingerprint": described("What the finding is matched by."),
            "rule": described("Its rule."),
            "subject": optional("What it is about."),
            "server": optional("The name of the server that it was found on. Only a run on that one can call it stale."),
            "severity": {"description": "It counts again at a higher severity.", "enum": Severity::WORDS},
            "message": optional("What it said when it was accepted."),
            "reason": optional("Why it is accepted."),
            "expires": optional("The last day on which it is accepted, in UTC, such as 2027-01-31."),
        }),
    );
    entry["required"] = json!(["fingerprint", "rule"]);
    let mut schema = fields(
        "Findings that do not fail a run.",
        json!({"format": {"const": FORMAT}, "findings": list("The findings.", entry)}),
    );
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema
}
