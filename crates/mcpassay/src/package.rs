//! Finding and reading the package that a server is published as.

use std::path::{Path, PathBuf};

use mcpassay_config::read_text;
use mcpassay_gates::lint::{Manifest, Package, Registry};
use mcpassay_source::package::{parse_json, parse_toml};
use mcpassay_wire::Launch;
use serde_json::Value;

const MAX_FILE_BYTES: u64 = 4 << 20;
/// An installed copy lacks files that its source has.
const INSTALLED: [&str; 2] = ["node_modules", "site-packages"];

/// The package that holds the server's script, or else the one in the project's folder.
pub fn find(launch: Option<&Launch>, project_folder: Option<&Path>) -> Option<Package> {
    let of_script = launch.and_then(|launch| {
        let start = launch.cwd.clone().unwrap_or_default();
        let words = launch.args.iter().chain([&launch.program]);
        words.filter_map(|word| start.join(word).canonicalize().ok()).find_map(|file| holder(&file))
    });
    let is_published =
        |package: &Package| !package.manifests.is_empty() || package.server_json.is_some();
    of_script.map(|folder| read(&folder)).or_else(|| project_folder.map(read).filter(is_published))
}

/// The nearest folder above a script that has a manifest of the script's language.
fn holder(file: &Path) -> Option<PathBuf> {
    let lies_in = |name: &str| file.components().any(|step| step.as_os_str() == name);
    let registry = match file.extension().and_then(|it| it.to_str()).unwrap_or_default() {
        _ if !file.is_file() || INSTALLED.into_iter().any(lies_in) => return None,
        "js" | "mjs" | "cjs" | "ts" | "mts" | "cts" => Registry::Npm,
        "py" => Registry::Pypi,
        "" | "exe" if lies_in("target") => Registry::Cargo,
        _ => return None,
    };
    let mut nameless = None;
    for folder in file.ancestors().skip(1) {
        match manifest(folder, registry).map(|manifest| manifest.fields) {
            // A build may leave a package.json that only sets the module type.
            Some(Ok(fields)) if fields["name"].is_null() => nameless = nameless.or(Some(folder)),
            Some(_) => return Some(folder.to_owned()),
            None if folder.join("server.json").is_file() && registry != Registry::Cargo => {
                nameless = nameless.or(Some(folder));
            }
            None => {}
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    nameless.map(Path::to_owned)
}

pub fn read(folder: &Path) -> Package {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_readme =
        |path: &PathBuf| path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("readme"));
    // One that is too large, or in another encoding, is still there.
    let text =
        |path: PathBuf| read_text(&path, MAX_FILE_BYTES).unwrap_or_else(|error| error.to_string());
    let mut manifests: Vec<_> =
        Registry::DESCRIBING.into_iter().filter_map(|it| manifest(folder, it)).collect();
    // Beside a real manifest, a nameless one only configures tools.
    let is_nameless =
        |it: &Manifest| it.fields.as_ref().is_ok_and(|fields| fields["name"].is_null());
    if !manifests.iter().all(is_nameless) {
        manifests.retain(|manifest| !is_nameless(manifest));
    }
    Package {
        folder: folder.display().to_string(),
        manifests,
        readme: files.filter(is_readme).map(text).reduce(|all, next| all + &next),
        server_json: parsed(&folder.join("server.json")),
    }
}

/// None if there is no such file, or if it describes no package.
fn manifest(folder: &Path, registry: Registry) -> Option<Manifest> {
    let fields = match parsed(&folder.join(registry.manifest()))? {
        Ok(file) => Ok(registry.fields(&file)?.clone()),
        unreadable => unreadable,
    };
    Some(Manifest { registry, fields })
}

fn parsed(path: &Path) -> Option<Result<Value, String>> {
    let text = path.is_file().then(|| read_text(path, MAX_FILE_BYTES))?;
    let is_toml = path.extension().is_some_and(|extension| extension == "toml");
    let parse = if is_toml { parse_toml } else { parse_json };
    Some(text.map_err(|error| error.to_string()).and_then(|text| parse(&text)))
}
