//! The many places where a Python project describes itself.

use serde_json::Value;

use super::{Description, MAX_REQUIREMENTS, Requirement, Stated, forge_and_owner, stated};
use crate::package::{Registry, items, members, words};
use crate::pattern::Pattern;
use crate::tree::{File, Place};

static SPECIFIER: Pattern =
    Pattern::new(r"\A([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*(\z|[(<>=!~@;#\\-][^\n]*)");

fn requirement(text: &str, place: impl FnOnce() -> Place) -> Option<Requirement> {
    let hit = SPECIFIER.first(text.trim())?;
    let range = [";", " #", "\\", "--"]
        .iter()
        .fold(hit.group(2), |range, end| range.split(end).next().unwrap_or(range));
    let range = if range.starts_with('#') { "" } else { range.trim_matches(['(', ')', ' ']) };
    let (registry, range) = (Registry::Pypi, range.to_owned());
    Some(Requirement { registry, name: registry.spelling(hit.group(1)), range, place: place() })
}

pub(super) fn pyproject(file: &File, json: Value) -> Description {
    let project = Registry::Pypi.fields(&json).unwrap_or(&Value::Null);
    let poetry = &json["tool"]["poetry"];
    let field = |key| stated(file, key, &project[key]).or_else(|| stated(file, key, &poetry[key]));
    let listed = items(&project["dependencies"]).filter_map(Value::as_str);
    let listed = listed.take(MAX_REQUIREMENTS).filter_map(|text| {
        let quoted = format!("\"{text}\"");
        requirement(text, || file.find(if file.text().contains(&quoted) { &quoted } else { text }))
    });
    let tabled = members(&poetry["dependencies"]).filter(|(name, _)| *name != "python");
    let tabled = tabled.take(MAX_REQUIREMENTS).map(|(name, value)| Requirement {
        registry: Registry::Pypi,
        name: Registry::Pypi.spelling(name),
        range: words(value).or(words(&value["version"])).unwrap_or("path:").to_owned(),
        place: file.key(name),
    });
    let urls =
        members(&project["urls"]).filter_map(|(label, url)| Some((label.as_str(), url.as_str()?)));
    let classifier = items(&project["classifiers"]).filter_map(Value::as_str);
    Description {
        name: words(&project["name"]).map(str::to_owned),
        version: field("version"),
        has_derived_version: items(&project["dynamic"]).any(|key| key == "version"),
        repository: field("repository").or_else(|| repository(file, urls)),
        publisher: field("authors").or(field("maintainers")),
        licence: field("license").or_else(|| classified_licence(file, classifier)),
        requirements: listed.chain(tabled).collect(),
        json: json.clone(),
        ..Description::new(file, Some(Registry::Pypi))
    }
}

fn repository<'a>(
    file: &File,
    mut urls: impl Iterator<Item = (&'a str, &'a str)>,
) -> Option<Stated> {
    let is_source =
        |label: &str| ["repo", "source", "code"].iter().any(|it| label.to_lowercase().contains(it));
    let (_, url) = urls.find(|(label, url)| is_source(label) || forge_and_owner(url).is_some())?;
    Some(Stated { value: url.trim_end_matches("/issues").to_owned(), place: file.find(url) })
}

fn classified_licence<'a>(file: &File, mut all: impl Iterator<Item = &'a str>) -> Option<Stated> {
    let line = all.find(|it| it.starts_with("License ::"))?;
    Some(Stated { value: line.rsplit(":: ").next()?.to_owned(), place: file.find(line) })
}

/// A wheel's `METADATA`, or `PKG-INFO`.
pub(super) fn metadata(file: &File) -> Description {
    let head = file.text().split("\n\n").next().unwrap_or_default();
    let all = |key: &'static str| {
        let values = head.lines().filter_map(move |line| line.strip_prefix(key)?.strip_prefix(':'));
        values.map(str::trim).filter(|value| !matches!(*value, "" | "UNKNOWN"))
    };
    let field =
        |key| all(key).next().map(|it| Stated { value: it.to_owned(), place: file.key(key) });
    let urls = all("Project-URL").filter_map(|it| it.split_once(", "));
    let needed = all("Requires-Dist").filter(|it| !it.contains("extra =="));
    let needed = needed.take(MAX_REQUIREMENTS);
    Description {
        name: all("Name").next().map(str::to_owned),
        version: field("Version"),
        repository: repository(file, urls.chain(all("Home-page").map(|url| ("", url)))),
        publisher: ["Author", "Author-email", "Maintainer", "Maintainer-email"]
            .into_iter()
            .find_map(field),
        licence: field("License-Expression")
            .or(field("License"))
            .or_else(|| classified_licence(file, all("Classifier"))),
        requirements: needed
            .filter_map(|it| requirement(it, || file.find(&format!("Dist: {it}"))))
            .collect(),
        ..Description::new(file, Some(Registry::Pypi))
    }
}

/// Only the literal values of `setup.py` and `setup.cfg`, since neither is run.
pub(super) fn setuptools(file: &File) -> Option<Description> {
    static IN_CODE: Pattern =
        Pattern::new(r#"\b(name|version|url|author|license)\s*=\s*["']([^"'\n]+)["']"#);
    static IN_CONFIG: Pattern =
        Pattern::new(r"^(name|version|url|author|license) *= *([^\n:]+(?:://.*)?)$");
    static NEEDED: Pattern = Pattern::new(
        r"install_requires\s*=[ ]*(?:\[((?:[^\[\]]|\[[^\]]*\])*)\]|((?:\n[ \t]+.*)+))",
    );
    static ENTRY: Pattern = Pattern::new(r#""([^"\n]+)"|'([^'\n]+)'|^[ \t]+(\w.*)$"#);
    let pattern = if file.extension() == "py" { &IN_CODE } else { &IN_CONFIG };
    let field = |key| {
        let hit = pattern.all(file.text()).find(|hit| hit.group(1) == key)?;
        Some(Stated { value: hit.group(2).trim().to_owned(), place: file.at(hit.start()) })
    };
    let entries = NEEDED.first(file.text()).into_iter().flat_map(|list| ENTRY.all(list.value()));
    let entries = entries.take(MAX_REQUIREMENTS);
    Some(Description {
        name: Some(field("name")?.value),
        version: field("version"),
        has_derived_version: file.text().contains("version"),
        repository: field("url"),
        publisher: field("author"),
        licence: field("license"),
        requirements: entries
            .filter_map(|it| requirement(it.value(), || file.find(it.value())))
            .collect(),
        ..Description::new(file, Some(Registry::Pypi))
    })
}

/// Those for development, tests and docs are left out.
pub(crate) fn is_requirements(file: &File) -> bool {
    let name = file.name();
    name.starts_with("requirements")
        && matches!(file.extension(), "txt" | "lock")
        && !["dev", "test", "doc", "lint", "ci"].iter().any(|it| name.contains(it))
}

pub(super) fn requirements(file: &File) -> Description {
    let requirements = requirement_lines(file).map(|(requirement, _)| requirement).collect();
    Description { requirements, ..Description::new(file, Some(Registry::Pypi)) }
}

/// Each requirement, with its first hash.
pub(crate) fn requirement_lines(
    file: &File,
) -> impl Iterator<Item = (Requirement, Option<String>)> {
    static ENTRY: Pattern = Pattern::new(r"^[ \t]*[A-Za-z0-9](?:[^\n]*\\\n)*[^\n]*");
    static HASH: Pattern = Pattern::new(r"--hash[= ](\S+)");
    ENTRY.all(file.text()).take(MAX_REQUIREMENTS).filter_map(|entry| {
        let hash = HASH.first(entry.group(0)).map(|hash| hash.value().to_owned());
        Some((requirement(entry.group(0), || file.at(entry.start()))?, hash))
    })
}
