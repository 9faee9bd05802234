//! Bills of materials: writing one in CycloneDX, and finding one that is shipped.

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpassay_model::text;
use serde_json::{Value, json};

use crate::lock::{Dependencies, Locked};
use crate::manifest::Subject;
use crate::package::{Registry, parse_json};
use crate::pattern::Pattern;
use crate::tree::{Place, Role, Tree};

/// It has no time or serial number, so the same tree always gives the same bytes.
pub fn cyclonedx(subject: &Subject, dependencies: &Dependencies) -> Value {
    let mut own = json!({"type": "application", "name": subject.name().unwrap_or("unnamed")});
    if let Some(version) = subject.version() {
        own["version"] = json!(version.value);
    }
    let locked = dependencies.packages.iter().map(component);
    let is_listed = |name: &str| dependencies.packages.iter().any(|it| it.name == name);
    let open = subject.requirements().filter(|it| !is_listed(&it.name) && !it.range.contains(':'));
    let open = open
        .map(|it| json!({"type": "library", "name": it.name, "purl": purl(it.registry, &it.name)}));
    let tool =
        json!({"type": "application", "name": "mcpassay", "version": env!("CARGO_PKG_VERSION")});
    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"tools": {"components": [tool]}, "component": own},
        "components": locked.chain(open).collect::<Vec<_>>(),
        "compositions": [{"aggregate": if dependencies.is_whole() { "complete" } else { "incomplete" }}],
    })
}

fn purl(registry: Registry, name: &str) -> String {
    format!("pkg:{}/{}", registry.word(), name.replace('@', "%40"))
}

fn component(package: &Locked) -> Value {
    let purl = format!(
        "{}@{}",
        purl(package.registry, &package.name),
        package.version.replace('+', "%2B")
    );
    let mut component = json!({
        "type": "library", "bom-ref": purl, "name": package.name, "version": package.version, "purl": purl,
    });
    if let Some((algorithm, hex)) = package.hash.as_deref().and_then(digest) {
        component["hashes"] = json!([{"alg": algorithm, "content": hex}]);
    }
    component
}

fn digest(hash: &str) -> Option<(&'static str, String)> {
    if let Some(hex) = hash.strip_prefix("sha256:") {
        return (hex.len() == 64).then(|| ("SHA-256", hex.to_owned()));
    }
    let bytes =
        BASE64_STANDARD.decode(hash.strip_prefix("sha512-")?).ok().filter(|it| it.len() == 64)?;
    Some(("SHA-512", text::hex(&bytes)))
}

/// One in CycloneDX 1.4 or later, or in SPDX 2.3 or later.
pub fn shipped(tree: &Tree, home: &str) -> Option<Place> {
    static FORMAT: Pattern = Pattern::new(
        r#""specVersion"\s*:\s*"1\.[4-9]"|cyclonedx\.org/schema/bom/1\.[4-9]|(?i:spdxVersion)"?\s*:\s*"?SPDX-(2\.3|3)"#,
    );
    let candidates = tree.within(home).filter(|file| {
        let name = file.name().to_lowercase();
        matches!(file.role, Role::Config | Role::Other)
            && ["bom", "cdx", "spdx", "cyclonedx"].iter().any(|it| name.contains(it))
            && (file.extension() != "json" || parse_json(file.text()).is_ok())
    });
    candidates.into_iter().find_map(|file| Some(file.at(FORMAT.first(file.text())?.start())))
}
