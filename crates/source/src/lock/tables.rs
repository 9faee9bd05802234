//! The lockfiles of Python, Cargo and Go.

use std::collections::HashMap;

use serde_json::Value;

use super::Locked;
use crate::package::{Registry, items, members, parse_json, parse_toml, words};
use crate::pattern::Pattern;
use crate::tree::File;

/// uv, Poetry, PDM, `pylock.toml` and Cargo all keep an array of tables, one for each package.
pub(super) fn packages(file: &File, registry: Registry) -> Result<Vec<Locked>, String> {
    let json = parse_toml(file.text())?;
    let name_of = |need: &Value| {
        let text = words(need).or(words(&need["name"]))?;
        let name = text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next()?;
        Some(registry.spelling(name))
    };
    let package = |entry: &Value| {
        let source = &entry["source"];
        let is_local = match registry {
            Registry::Cargo => source.is_null(),
            _ => ["editable", "virtual", "directory"]
                .iter()
                .any(|it| source.get(it).is_some() || source["type"] == *it),
        };
        let extras = members(&entry["optional-dependencies"]).flat_map(|(_, list)| items(list));
        let listed = items(&entry["dependencies"]).chain(extras.filter(|_| !is_local));
        let tabled = members(&entry["dependencies"]).map(|(name, _)| registry.spelling(name));
        let files = [&entry["sdist"], &entry["wheels"][0], &entry["files"][0]];
        let hash = files.iter().find_map(|it| words(&it["hash"]).map(str::to_owned));
        let bare = files
            .iter()
            .map(|it| &it["hashes"]["sha256"])
            .chain([&entry["checksum"]])
            .find_map(words);
        let origin = [source, &source["registry"], &source["git"], &source["url"]];
        let version = words(&entry["version"]).or(is_local.then_some(""))?;
        Some(Locked {
            hash: hash.or(bare.map(|hex| format!("sha256:{hex}"))),
            origin: origin.into_iter().find_map(words).map(str::to_owned),
            needs: listed.filter_map(name_of).chain(tabled).collect(),
            is_local,
            ..Locked::new(registry, file, words(&entry["name"])?, version)
        })
        .filter(|_| entry["category"] != "dev")
    };
    Ok(items(&json["package"]).chain(items(&json["packages"])).filter_map(package).collect())
}

pub(super) fn pipfile(file: &File) -> Result<Vec<Locked>, String> {
    let json = parse_json(file.text())?;
    let package = |(name, entry): (&String, &Value)| {
        let version = words(&entry["version"])?.trim_start_matches('=');
        let hash = words(&entry["hashes"][0]).map(str::to_owned);
        Some(Locked { hash, ..Locked::new(Registry::Pypi, file, name, version) })
    };
    Ok(members(&json["default"]).filter_map(package).collect())
}

/// `go.mod` lists every module of the build, and `go.sum` their hashes.
pub(super) fn go(module: &File, sums: &File) -> Vec<Locked> {
    static SUM: Pattern = Pattern::new(r"^(\S+ v[^\s/]+) (h1:\S+)");
    let hashes: HashMap<_, _> = SUM.all(sums.text()).map(|it| (it.group(1), it.group(2))).collect();
    let required = crate::manifest::go_requirements(module).into_iter();
    let package = |it: crate::manifest::Requirement| Locked {
        hash: hashes.get(format!("{} {}", it.name, it.range).as_str()).map(|it| (*it).to_owned()),
        ..Locked::new(Registry::Go, module, &it.name, &it.range)
    };
    required.map(package).collect()
}
