//! Holding `server.json` to the MCP registry's schema of 2025-12-11, and to the package beside it.

use mcpassay_engine::prelude::*;

use super::package::{Package, Registry};

/// Each is a pointer, and the rest of a sentence that begins with it.
type Problems = Vec<(String, String)>;

struct Checker<'a> {
    json: &'a Value,
    problems: Problems,
}

impl Checker<'_> {
    fn text(&mut self, pointer: &str, expected: &str, test: impl Fn(&str) -> bool) {
        let complaint = match self.json.pointer(pointer) {
            None => "is missing".to_owned(),
            Some(Value::String(text)) if test(text) => return,
            Some(value) => format!("is {}, but must be {expected}", text::show(value)),
        };
        self.problems.push((pointer.to_owned(), complaint));
    }

    fn has(&self, pointer: &str) -> bool {
        self.json.pointer(pointer).is_some()
    }

    fn url(&mut self, pointer: &str) {
        self.text(pointer, "a URL", |url| {
            ["https://", "http://", "{"].iter().any(|start| url.starts_with(start))
        });
    }

    fn version(&mut self, pointer: &str) {
        self.text(pointer, "one exact version", |version| {
            (1..=255).contains(&version.len())
                && version != "latest"
                && !version.contains(['^', '~', '<', '>', '=', '*', '|', ' '])
                && !version.split('.').any(|part| part.eq_ignore_ascii_case("x"))
        });
    }

    /// The pointers of an optional array's items.
    fn items(&mut self, pointer: &str) -> Vec<String> {
        match self.json.pointer(pointer) {
            Some(Value::Array(items)) => {
                (0..items.len()).map(|at| format!("{pointer}/{at}")).collect()
            }
            Some(other) => {
                self.problems.push((
                    pointer.to_owned(),
                    format!("is {}, but must be an array", text::kind(other)),
                ));
                Vec::new()
            }
            None => Vec::new(),
        }
    }

    fn transport(&mut self, at: &str, kinds: &[&str]) {
        let kind = format!("{at}/type");
        self.text(&kind, &kinds.join(" or "), |kind| kinds.contains(&kind));
        if self.json.pointer(&kind).is_some_and(|kind| kind == "sse" || kind == "streamable-http") {
            self.url(&format!("{at}/url"));
        }
    }
}

pub fn defects(json: &Value) -> Problems {
    let mut checker = Checker { json, problems: Vec::new() };
    checker.text("/name", "a namespace and a name, such as io.github.you/orders", is_name);
    for pointer in ["/description", "/title"] {
        if pointer == "/description" || checker.has(pointer) {
            checker.text(pointer, "1 to 100 characters", |text| {
                (1..=100).contains(&text.chars().count())
            });
        }
    }
    checker.version("/version");
    if checker.has("/repository") {
        checker.url("/repository/url");
        checker.text("/repository/source", "a name such as github", |source| !source.is_empty());
    }
    for at in checker.items("/packages") {
        for key in ["registryType", "identifier"] {
            checker.text(&format!("{at}/{key}"), "a string that is not empty", |text| {
                !text.is_empty()
            });
        }
        checker.transport(&format!("{at}/transport"), &["stdio", "streamable-http", "sse"]);
        if checker.has(&format!("{at}/version")) {
            checker.version(&format!("{at}/version"));
        }
        if json.pointer(&format!("{at}/registryType")).is_some_and(|kind| kind == "mcpb") {
            checker.text(&format!("{at}/fileSha256"), "64 lower-case hex digits", |hash| {
                hash.len() == 64
                    && hash.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
            });
        }
    }
    for at in checker.items("/remotes") {
        checker.transport(&at, &["streamable-http", "sse"]);
    }
    checker.problems
}

fn is_name(name: &str) -> bool {
    let is_part = |part: &str, extra: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
    };
    name.len() <= 200
        && name
            .split_once('/')
            .is_some_and(|(space, own)| is_part(space, ".-") && is_part(own, "._-"))
}

pub fn disagreements(json: &Value, package: &Package) -> Problems {
    let mut problems = Vec::new();
    for manifest in &package.manifests {
        let (Ok(fields), registry) = (&manifest.fields, manifest.registry) else { continue };
        let file = registry.manifest();
        let entries = json["packages"].as_array().into_iter().flatten().enumerate();
        let entries: Vec<_> =
            entries.filter(|(_, entry)| entry["registryType"] == registry.word()).collect();
        let spelling = |name: &Value| name.as_str().map(|name| registry.spelling(name));
        let own = entries
            .iter()
            .find(|(_, entry)| spelling(&entry["identifier"]) == spelling(&fields["name"]));
        let Some((index, entry)) = own.or(entries.first()) else { continue };
        let mut differ = |pointer: String, stated: &Value, key: &str| {
            if stated.is_string() && fields[key].is_string() && *stated != fields[key] {
                let (stated, actual) = (text::show(stated), text::show(&fields[key]));
                problems.push((pointer, format!("is {stated}, but {file} has the {key} {actual}")));
            }
        };
        if own.is_none() {
            differ(format!("/packages/{index}/identifier"), &entry["identifier"], "name");
        }
        match entry.get("version") {
            Some(version) if version == "latest" => {}
            Some(version) => differ(format!("/packages/{index}/version"), version, "version"),
            None => differ("/version".to_owned(), &json["version"], "version"),
        }
        let Some(name) = json["name"].as_str().filter(|name| is_name(name)) else { continue };
        let marker = format!("mcp-name: {name}");
        let lack = match registry {
            Registry::Npm if fields["mcpName"] != name => format!("the mcpName of {file}"),
            Registry::Pypi
                if !package.readme.as_ref().is_some_and(|readme| readme.contains(&marker)) =>
            {
                "in an \"mcp-name:\" line of the README".to_owned()
            }
            _ => continue,
        };
        problems
            .push(("/name".to_owned(), format!("is {}, which is not {lack}", text::quote(name))));
    }
    problems
}
