//! The lockfiles of npm, pnpm, Yarn and Bun.

use serde_json::Value;

use super::Locked;
use crate::package::{Registry, members, parse_json, words};
use crate::pattern::Pattern;
use crate::tree::File;

const NEEDS: [&str; 4] = ["dependencies", "optionalDependencies", "peerDependencies", "requires"];

fn needs(entry: &Value) -> Vec<String> {
    let is_optional = |name: &String| entry["peerDependenciesMeta"][name]["optional"] == true;
    let names = NEEDS.iter().flat_map(|key| members(&entry[key])).map(|(name, _)| name);
    names.filter(|name| !is_optional(name)).cloned().collect()
}

pub(super) fn npm(file: &File) -> Result<Vec<Locked>, String> {
    let json = parse_json(file.text())?;
    let mut entries: Vec<_> =
        members(&json["packages"]).filter(|(path, _)| !path.is_empty()).collect();
    // The first version of the format nests its entries instead.
    let mut nested = Vec::from_iter(json.get("packages").is_none().then_some(&json));
    while let Some(outer) = nested.pop() {
        entries.extend(members(&outer["dependencies"]));
        nested.extend(members(&outer["dependencies"]).map(|(_, entry)| entry));
    }
    let package = |(path, entry): (&String, &Value)| {
        let key = path.rsplit("node_modules/").next()?;
        let is_link = entry["link"] == true;
        let target = words(&entry["resolved"]).filter(|_| is_link).map(|it| &json["packages"][it]);
        let name = words(&entry["name"]).unwrap_or(key);
        let version = words(&entry["version"]).or(is_link.then_some(""))?;
        let is_member = json.get("packages").is_some() && !path.contains("node_modules/");
        (entry["dev"] != true).then(|| Locked {
            hash: words(&entry["integrity"]).map(str::to_owned),
            origin: words(&entry["resolved"]).map(str::to_owned),
            needs: needs(target.unwrap_or(entry)),
            is_local: is_link || is_member,
            ..Locked::new(Registry::Npm, file, name, version)
        })
    };
    Ok(entries.into_iter().filter_map(package).collect())
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_end_matches(':').trim_matches(['"', '\''])
}

/// `@scope/name@1.0.0` as its name and the rest.
fn split_name(key: &str) -> Option<(&str, &str)> {
    let at = key.get(1..)?.find('@')? + 1;
    Some((&key[..at], &key[at + 1..]))
}

/// Both formats indent by two: an entry, its fields below it, and the names that it needs below those.
fn indented(text: &str, base: usize, mut entry: impl FnMut(&str) -> Option<Locked>) -> Vec<Locked> {
    static FIELD: Pattern =
        Pattern::new(r#"\b(version|integrity|checksum|resolved|tarball|dev):? +"?([^\s",}]+)"#);
    let (mut packages, mut is_open, mut field) = (Vec::<Locked>::new(), false, "");
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        let depth = (line.len() - line.trim_start().len()).checked_sub(base);
        match (depth, packages.last_mut().filter(|_| is_open)) {
            (None, _) => is_open = false,
            (Some(0), _) => {
                let package = entry(line.trim().trim_end_matches(" {}"));
                is_open = package.is_some();
                packages.extend(package);
            }
            (Some(2), Some(package)) => {
                field = unquoted(line);
                for hit in FIELD.all(line) {
                    let value = hit.group(2).to_owned();
                    match hit.group(1) {
                        "version" => package.version = value,
                        "integrity" | "checksum" => package.hash = Some(value),
                        "dev" => package.is_local |= value == "true",
                        _ => package.origin = Some(value),
                    }
                }
            }
            (Some(4), Some(package)) if NEEDS[..2].contains(&field) => {
                package
                    .needs
                    .extend(line.split_whitespace().next().map(|it| unquoted(it).to_owned()));
            }
            _ => {}
        }
    }
    packages
}

pub(super) fn pnpm(file: &File) -> Result<Vec<Locked>, String> {
    let text = file.text();
    if !text.contains("lockfileVersion") {
        return Err("the file has no lockfileVersion".to_owned());
    }
    let body = text.rfind("\npackages:").map_or("", |at| &text[at..]);
    let mut packages = indented(body, 2, |line| {
        let key = unquoted(line).trim_start_matches('/').split('(').next()?;
        // Before version 6, a key is `/name/1.0.0_peers`.
        let old = key.split('_').next()?.rsplit_once('/');
        let old = old.filter(|(_, version)| crate::version::semver(version).is_some());
        let (name, version) = old.or(split_name(key))?;
        Some(Locked {
            is_local: version.starts_with("file:"),
            ..Locked::new(Registry::Npm, file, name, version)
        })
    });
    // Since version 9, a package's hash and its links are in two entries.
    packages.sort_by(|a, b| (&a.name, &a.version).cmp(&(&b.name, &b.version)));
    packages.dedup_by(|later, first| {
        let is_same = (&later.name, &later.version) == (&first.name, &first.version);
        if is_same {
            first.needs.append(&mut later.needs);
        }
        is_same
    });
    Ok(packages)
}

pub(super) fn yarn(file: &File) -> Result<Vec<Locked>, String> {
    let packages = indented(file.text(), 0, |line| {
        let (name, range) = split_name(unquoted(line.split(',').next()?))?;
        Some(Locked {
            is_local: range.starts_with("workspace:"),
            ..Locked::new(Registry::Npm, file, name, "")
        })
    });
    match packages.iter().find(|package| package.version.is_empty()) {
        Some(package) => Err(format!("the entry of {} has no version", package.name)),
        None => Ok(packages),
    }
}

pub(super) fn bun(file: &File) -> Result<Vec<Locked>, String> {
    static TRAILING_COMMA: std::sync::LazyLock<Option<regex::Regex>> =
        std::sync::LazyLock::new(|| regex::Regex::new(r",([ \n]*[}\]])").ok());
    let text = TRAILING_COMMA.as_ref().map(|comma| comma.replace_all(file.text(), "$1"));
    let json = parse_json(&text.unwrap_or_default())?;
    let package = |(_, entry): (&String, &Value)| {
        let (name, version) = split_name(words(&entry[0])?)?;
        Some(Locked {
            hash: words(&entry[3]).map(str::to_owned),
            needs: needs(&entry[2]),
            ..Locked::new(Registry::Npm, file, name, version)
        })
        .filter(|_| !version.starts_with("workspace:"))
    };
    Ok(members(&json["packages"]).filter_map(package).collect())
}
