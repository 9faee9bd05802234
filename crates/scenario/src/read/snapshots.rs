//! A step's `snapshot` key, and the file beside a scenario that holds its snapshots.

use std::fs::File;
use std::path::{Path, PathBuf};

use mcpassay_config::{FileError, Node, parse_json, read_text, write_atomically};
use mcpassay_wire::lock;
use serde_json::{Map, Value, json};

use super::reader::{Reader, one_or_more};
use crate::{Snapshot, Store, view};

pub const SUFFIX: &str = ".snap.json";
const FORMAT: u64 = 1;
const MAX_FILE_BYTES: usize = 32 << 20;

impl Reader {
    /// `label` names the snapshot unless it has a name of its own.
    pub fn snapshot(&mut self, node: &Node, label: &str) -> Result<Option<Snapshot>, FileError> {
        if !node.is_mapping() && !self.flag(node)? {
            return Ok(None);
        }
        let store = self
            .store
            .clone()
            .ok_or_else(|| node.error("only a scenario's steps can have a snapshot"))?;
        if node.is_mapping() {
            node.fields(&["name", "mask", "patterns", "timestamps", "uuids"])?;
        }
        let mut masks = Vec::new();
        for path in
            node.get("mask").map(|paths| one_or_more(&paths)).transpose()?.unwrap_or_default()
        {
            let selector = self.path_into(&path, Some(&view::MEMBERS[..4]))?;
            if selector.written() == "$" {
                return Err(path.error_showing("this would mask the whole result"));
            }
            masks.push((selector, self.place(&path)));
        }
        let patterns =
            node.get("patterns").map(|it| one_or_more(&it)).transpose()?.unwrap_or_default();
        let patterns =
            patterns.iter().map(|it| self.fixed_pattern(it)).collect::<Result<_, _>>()?;
        let name = node.get("name").map(|name| self.word(&name)).transpose()?;
        let name = format!("{}{}", self.key_prefix, name.as_deref().unwrap_or(label));
        let key = lock(&store.entries).declare(&name);
        let mut is_masked = |key| match node.get(key) {
            None => Ok(true),
            Some(choice) => match self.word(&choice)?.as_str() {
                "mask" => Ok(true),
                "keep" => Ok(false),
                _ => Err(choice.unknown("choice", &["mask", "keep"])),
            },
        };
        let (masks_timestamps, masks_uuids) = (is_masked("timestamps")?, is_masked("uuids")?);
        Ok(Some(Snapshot {
            key,
            place: self.place(node),
            masks,
            patterns,
            masks_timestamps,
            masks_uuids,
            store,
        }))
    }
}

/// `refund.snap.json` for `refund.yaml`. Any other ending is kept, so that no two files share one.
pub fn path_beside(scenario: &Path) -> PathBuf {
    let is_usual = scenario.extension().is_some_and(|extension| extension == "yaml");
    let mut name =
        if is_usual { scenario.with_extension("") } else { scenario.to_owned() }.into_os_string();
    name.push(SUFFIX);
    name.into()
}

/// Reads the file, if there is one and a step has need of it.
pub fn load(store: &Store) -> Result<(), FileError> {
    let mut entries = lock(&store.entries);
    if !entries.declared.is_empty() {
        entries.stored = read(&store.path)?;
    }
    Ok(())
}

fn read(path: &Path) -> Result<Map<String, Value>, FileError> {
    if path.symlink_metadata().is_err() {
        return Ok(Map::new());
    }
    let help = "fix the file, or delete it and run with --update";
    let text = read_text(path, MAX_FILE_BYTES as u64)?;
    let root = parse_json(path, &text).map_err(|error| error.help(help))?;
    super::golden::reject_duplicates(&root)?;
    let entries = root.document(FORMAT, &["format", "snapshots"])?.entries("snapshots")?;
    entries.iter().map(|(key, value)| Ok((key.text()?.to_owned(), value.literal()?))).collect()
}

/// Writes the file if a snapshot has changed or has lost its step. Gives how many are new or changed.
pub fn save(store: &Store) -> Result<usize, FileError> {
    let mut entries = lock(&store.entries);
    // An old snapshot goes only once all that might replace it have been taken.
    let is_whole = entries.taken.len() == entries.declared.len();
    let is_dropped = |key: &String| {
        is_whole && entries.stored.contains_key(key) && !entries.declared.contains(key)
    };
    if entries.changed.is_empty() && !entries.stored.keys().any(is_dropped) {
        return Ok(0);
    }
    // Another run may have stored its own since we read the file, so only our changes are applied,
    // one run at a time. The lock is on the scenario, since the snapshots' file gets replaced.
    let _lock =
        File::open(&store.scenario_file).and_then(|file| file.lock().map(|()| file)).map_err(
            |cause| FileError::new(&store.scenario_file, format!("cannot lock the file: {cause}")),
        )?;
    let mut kept = read(&store.path)?;
    kept.retain(|key, _| !is_dropped(key));
    kept.extend(entries.changed.iter().map(|key| (key.clone(), entries.stored[key].clone())));
    kept.sort_keys();
    let text = format!("{:#}\n", json!({"format": FORMAT, "snapshots": kept}));
    let text = mcpassay_model::text::printable_json(&text);
    if text.len() > MAX_FILE_BYTES {
        let error = FileError::new(
            &store.path,
            format!("the snapshots take more than {} MiB", MAX_FILE_BYTES >> 20),
        );
        return Err(error.help("mask the large parts of the results"));
    }
    // What could not be read back would fail every later run.
    parse_json(&store.path, &text)?.literal()?;
    write_atomically(&store.path, text.as_bytes())?;
    Ok(std::mem::take(&mut entries.changed).len())
}
