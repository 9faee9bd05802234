//! Distribution metadata: what people and registries need in order to find and install the server.

use mcpassay_engine::prelude::*;
pub use mcpassay_source::package::{Manifest, Package, Registry};

use super::server_json;

const SERVER_JSON: &str = "server.json";

rules! {
    gate: LINT;
    METADATA: "lint-package-metadata", Note, ALL, ANY => {
        source: "https://github.com/modelcontextprotocol/registry",
        expects: "The package's manifest has a name, a version and a description.",
        why: "Nobody can install a package without the first two, or find it without the third.",
        repair: "Give the package a name, a version and a description in its manifest.",
    }
    README: "lint-package-readme", Note, ALL, ANY => {
        source: "https://github.com/modelcontextprotocol/registry",
        expects: "The package has a README.",
        why: "It is the package's page in a registry, and where users look for the lines to put in their host's config.",
        repair: "Add a README that says what the server does and how to add it to a host.",
    }
    JSON_MISSING: "lint-server-json-missing", Note, ALL, ANY => {
        source: "https://github.com/modelcontextprotocol/registry",
        expects: "The package has a `server.json`.",
        why: "The MCP registry, and the hosts that install from it, know a server by that file.",
        repair: "Add a `server.json` with the server's name, description, version and package.",
    }
    JSON_INVALID: "lint-server-json-invalid", Warning, ALL, ANY => {
        source: "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json",
        expects: "`server.json` is one that the MCP registry accepts.",
        why: "The registry refuses to publish it otherwise.",
        repair: "Correct `server.json` at the member named.",
    }
    JSON_DISAGREES: "lint-server-json-disagrees", Warning, ALL, ANY => {
        source: "https://github.com/modelcontextprotocol/registry",
        expects: "`server.json` names this package and version, and the package names the server in return.",
        why: "Hosts install what `server.json` names, and the registry takes the name in the package as proof of ownership.",
        repair: "Make `server.json` and the package agree, and change both at each release.",
    }
}

pub fn check(recorder: &CheckRecorder, package: Option<&Package>) {
    let Some(package) = package else {
        let reason = "no package holds the server; name its folder with --package-dir";
        return recorder.not_applicable_all(RULES, reason);
    };
    let draft = |file: &str, message: String| {
        let looked = Evidence::observed(format!("looked in {}", package.folder));
        FindingDraft::new(format!("file {file}"), message).evidence([looked])
    };
    recorder
        .not_applicable(&METADATA, "the folder has no package.json, pyproject.toml or Cargo.toml");
    for Manifest { registry, fields } in &package.manifests {
        let problem = fields.as_ref().map_or_else(|problem| Some(problem.clone()), lacks);
        recorder.check(&METADATA, problem.is_none(), || {
            draft(registry.manifest(), problem.unwrap_or_default())
        });
    }
    let has_readme = package.readme.as_ref().is_some_and(|text| !text.trim().is_empty());
    recorder.check(&README, has_readme, || {
        draft("README.md", "the package has no README, or an empty one".to_owned())
    });
    recorder.check(&JSON_MISSING, package.server_json.is_some(), || {
        draft(SERVER_JSON, "the package has no server.json".to_owned())
    });

    for rule in [&JSON_INVALID, &JSON_DISAGREES] {
        recorder.not_applicable(rule, "there is no server.json that can be read");
    }
    match &package.server_json {
        Some(Ok(json)) => {
            let disagreements = server_json::disagreements(json, package);
            for (rule, problems) in
                [(&JSON_INVALID, server_json::defects(json)), (&JSON_DISAGREES, disagreements)]
            {
                recorder.pass(rule);
                for (pointer, message) in problems {
                    let draft = FindingDraft::new(
                        format!("file {SERVER_JSON}"),
                        format!("{pointer} {message}"),
                    );
                    // The rest of the file may hold default credentials.
                    let value =
                        json.pointer(&pointer).map_or_else(|| "absent".to_owned(), text::show);
                    let seen =
                        Evidence::observed(format!("in {}, {pointer} is {value}", package.folder));
                    recorder.fail(rule, draft.cause(pointer).evidence([seen]));
                }
            }
        }
        Some(Err(problem)) => recorder.fail(&JSON_INVALID, draft(SERVER_JSON, problem.clone())),
        None => {}
    }
}

fn lacks(fields: &Value) -> Option<String> {
    // A build tool or a workspace may supply the value.
    let is_given = |key: &&str| {
        fields[key].as_str().is_some_and(|text| !text.trim().is_empty())
            || fields[key].is_object()
            || fields["dynamic"].as_array().is_some_and(|keys| keys.iter().any(|it| it == key))
    };
    let absent: Vec<_> =
        ["name", "version", "description"].into_iter().filter(|key| !is_given(key)).collect();
    (!absent.is_empty()).then(|| format!("the manifest has no {}", absent.join(" or ")))
}
