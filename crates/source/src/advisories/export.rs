//! A local export of OSV: `all.zip`, a JSON file, or a folder of either.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufReader, Read};
use std::path::Path;

use serde_json::Value;

use super::Matcher;
use crate::package::{items, parse_json};
use crate::pattern::Pattern;
use crate::tree::Content;

const MAX_RECORD_BYTES: u64 = 64 << 20;
const MAX_DEPTH: usize = 8;

static FIELD: Pattern = Pattern::new(r#""(name|ecosystem)"\s*:\s*"([^"]*)""#);

/// Gives the ecosystems that the export has records of. Records are read one at a time, and only those
/// that name one of our packages are parsed, since an ecosystem can have hundreds of thousands.
pub fn read_export(path: &Path, matcher: &mut Matcher) -> Result<BTreeSet<String>, String> {
    let mut ecosystems = BTreeSet::new();
    let mut paths = vec![(path.to_owned(), 0)];
    while let Some((path, depth)) = paths.pop() {
        let problem = |error: &dyn std::fmt::Display| format!("{}: {error}", path.display());
        let metadata = fs::metadata(&path).map_err(|error| problem(&error))?;
        let extension = path.extension().and_then(|it| it.to_str()).unwrap_or_default();
        if metadata.is_dir() && depth < MAX_DEPTH {
            let entries = fs::read_dir(&path).map_err(|error| problem(&error))?;
            paths.extend(entries.flatten().map(|entry| (entry.path(), depth + 1)));
        } else if metadata.is_file() && (depth == 0 || matches!(extension, "zip" | "json")) {
            let file = BufReader::new(fs::File::open(&path).map_err(|error| problem(&error))?);
            let read = match extension {
                "zip" => read_zip(file, matcher, &mut ecosystems),
                _ => read_records(file, matcher, &mut ecosystems),
            };
            read.map_err(|error| problem(&error))?;
        }
    }
    if ecosystems.is_empty() {
        return Err(format!("{} holds no OSV records", path.display()));
    }
    Ok(ecosystems)
}

fn read_zip(
    file: BufReader<fs::File>,
    matcher: &mut Matcher,
    ecosystems: &mut BTreeSet<String>,
) -> Result<(), String> {
    let mut archive = zip::ZipArchive::new(file).map_err(|error| error.to_string())?;
    (0..archive.len()).try_for_each(|index| {
        read_records(
            archive.by_index(index).map_err(|error| error.to_string())?,
            matcher,
            ecosystems,
        )
    })
}

fn read_records(
    reader: impl Read,
    matcher: &mut Matcher,
    ecosystems: &mut BTreeSet<String>,
) -> Result<(), String> {
    let mut bytes = Vec::new();
    reader.take(MAX_RECORD_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_RECORD_BYTES {
        return Err("a record is larger than the limit of 64 MiB".to_owned());
    }
    let Content::Text(text) = Content::of(bytes) else { return Ok(()) };
    let mut is_relevant = false;
    for hit in FIELD.all(&text) {
        match hit.group(1) {
            "name" => is_relevant |= matcher.knows(hit.group(2)),
            _ if ecosystems.contains(hit.group(2)) => {}
            _ => drop(ecosystems.insert(hit.group(2).to_owned())),
        }
    }
    if is_relevant {
        let json: Value = parse_json(&text)?;
        [&json]
            .into_iter()
            .chain(items(&json))
            .chain(items(&json["vulns"]))
            .for_each(|it| matcher.add(it));
    }
    Ok(())
}
