//! The manifests of npm, Cargo, Go, MCP bundles and the MCP registry.

use serde_json::Value;

use super::{
    Description, MAX_REQUIREMENTS, Requirement, Stated, forge_and_owner, object, python, stated,
};
use crate::package::{Registry, items, members, parse_toml, words};
use crate::pattern::Pattern;
use crate::tree::{File, Tree};

/// None if the file is no manifest.
pub(super) fn describe(tree: &Tree, file: &File) -> Option<Result<Description, String>> {
    let is_bundle = || {
        ["mcp_config", "mcpb_version", "dxt_version", "mpaktrust"]
            .iter()
            .any(|it| file.text().contains(it))
            || file.text().contains("manifest_version") && file.text().contains("\"server\"")
            || file.path == "manifest.json" && (tree.folder.is_none() || object(file).is_err())
    };
    Some(match file.name() {
        "package.json" => object(file).map(|json| npm(file, json)),
        "pyproject.toml" => parse_toml(file.text()).map(|json| python::pyproject(file, json)),
        "setup.py" | "setup.cfg" => Ok(python::setuptools(file)?),
        "Cargo.toml" => parse_toml(file.text()).map(|json| cargo(tree, file, json)),
        "go.mod" => go(file),
        "manifest.json" if is_bundle() => {
            object(file).map(|json| Description { registry: None, ..npm(file, json) })
        }
        "server.json" => object(file).map(|json| registry_entry(file, json)),
        _ if file.is_python_metadata() => Ok(python::metadata(file)),
        _ if python::is_requirements(file) => Ok(python::requirements(file)),
        _ => return None,
    })
}

fn npm(file: &File, json: Value) -> Description {
    let field = |key| stated(file, key, &json[key]);
    let declared =
        ["dependencies", "optionalDependencies"].into_iter().flat_map(|key| members(&json[key]));
    let requirements = declared.take(MAX_REQUIREMENTS).filter_map(|(name, range)| {
        let (registry, place) = (Registry::Npm, file.key(name));
        Some(Requirement { registry, name: name.clone(), range: range.as_str()?.to_owned(), place })
    });
    // `user/repo` is short for a repository on GitHub.
    let expand = |it: Stated| match it.value.contains(':') {
        true => it,
        false => Stated { value: format!("https://github.com/{}", it.value), ..it },
    };
    let on_forge = |key| {
        let page = field(key).filter(|it| forge_and_owner(&it.value).is_some())?;
        Some(Stated { value: page.value.trim_end_matches("/issues").to_owned(), ..page })
    };
    Description {
        name: words(&json["name"]).map(str::to_owned),
        version: field("version"),
        repository: field("repository").map(expand).or(on_forge("homepage")).or(on_forge("bugs")),
        publisher: field("author").or(field("maintainers")).or(field("contributors")),
        licence: field("license").or(field("licenses")),
        requirements: requirements.filter(|_| file.name() == "package.json").collect(),
        json: json.clone(),
        ..Description::new(file, Some(Registry::Npm))
    }
}

fn registry_entry(file: &File, json: Value) -> Description {
    let name = words(&json["name"]);
    let namespace = name.and_then(|name| name.split_once('/'));
    Description {
        name: name.map(str::to_owned),
        version: stated(file, "version", &json["version"]),
        repository: stated(file, "repository", &json["repository"]),
        publisher: namespace
            .map(|(it, _)| Stated { value: it.to_owned(), place: file.key("name") }),
        json: json.clone(),
        ..Description::new(file, None)
    }
}

fn cargo(tree: &Tree, file: &File, json: Value) -> Description {
    let inherits = file.text().contains("workspace");
    let candidates = inherits.then(|| tree.upwards(file.folder())).into_iter().flatten();
    let workspace = candidates
        .filter(|it| it.name() == "Cargo.toml")
        .find_map(|it| Some((it, parse_toml(it.text()).ok()?.get("workspace")?.clone())));
    let resolve = |table: &str, key: &str, own: &Value| match &workspace {
        Some((top, shared)) if own["workspace"] == true => (*top, shared[table][key].clone()),
        _ => (file, own.clone()),
    };
    let field = |key| {
        let (file, value) = resolve("package", key, &json["package"][key]);
        stated(file, key, &value)
    };
    let targets = members(&json["target"]).map(|(_, target)| target);
    let declared = [&json].into_iter().chain(targets).flat_map(|it| members(&it["dependencies"]));
    let requirements = declared.take(MAX_REQUIREMENTS).filter_map(|(key, own)| {
        let (file, value) = resolve("dependencies", key, own);
        let range = match (words(&value).or(words(&value["version"])), words(&value["git"])) {
            (_, Some(git)) if value.get("rev").or(value.get("tag")).is_none() => git.to_owned(),
            (Some(version), None) => version.to_owned(),
            _ if value["workspace"] == true => return None,
            _ => "path:".to_owned(),
        };
        let name = words(&value["package"]).unwrap_or(key).to_owned();
        Some(Requirement { registry: Registry::Cargo, name, range, place: file.key(key) })
    });
    Description {
        name: words(&json["package"]["name"]).map(str::to_owned),
        version: field("version"),
        has_derived_version: json["package"]["version"].is_object(),
        repository: field("repository"),
        publisher: field("authors"),
        licence: field("license").or(field("license-file")),
        requirements: requirements.collect(),
        json: json.clone(),
        ..Description::new(file, Some(Registry::Cargo))
    }
}

fn go(file: &File) -> Result<Description, String> {
    static MODULE: Pattern = Pattern::new(r#"^module\s+"?([^\s"]+)"#);
    let module = MODULE.first(file.text()).ok_or("the file has no module line")?;
    let address = format!("https://{}", module.value());
    Ok(Description {
        name: Some(module.value().to_owned()),
        has_derived_version: true,
        repository: forge_and_owner(&address)
            .map(|_| Stated { value: address, place: file.at(module.start()) }),
        requirements: go_requirements(file),
        ..Description::new(file, Some(Registry::Go))
    })
}

pub(crate) fn go_requirements(file: &File) -> Vec<Requirement> {
    static REQUIRE: Pattern = Pattern::new(r"^require\s*\(([^)]*)\)|^require[ \t]+([^\n(]+)");
    static ENTRY: Pattern = Pattern::new(r"^[ \t]*([\w.~-]+(?:/\S+)?)[ \t]+(v\d\S*)");
    let entries = REQUIRE.all(file.text()).flat_map(|block| ENTRY.all(block.value()));
    let requirements = entries.take(MAX_REQUIREMENTS).map(|entry| Requirement {
        registry: Registry::Go,
        name: entry.group(1).to_owned(),
        range: entry.group(2).to_owned(),
        place: file.find(entry.group(0).trim()),
    });
    requirements.collect()
}

impl Description {
    /// The versions that `server.json` tells hosts to install, each with the package's name.
    pub fn listed_packages(&self) -> impl Iterator<Item = (&str, &str)> {
        let entries = items(&self.json["packages"]).filter(|_| self.file.ends_with("server.json"));
        entries.filter_map(|it| Some((words(&it["identifier"])?, words(&it["version"])?)))
    }

    /// The npm scripts that run when the package is installed, each with its command.
    pub fn install_hooks(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let hook = |name| Some((name, words(&self.json["scripts"][name])?));
        ["preinstall", "install", "postinstall"].into_iter().filter_map(hook)
    }
}
