//! Comparing a published package with its source, or with a rebuild.

use std::collections::HashMap;

use crate::manifest::Subject;
use crate::tree::{Content, File, Place, Role, Tree};

#[derive(Default)]
pub struct Comparison {
    /// How many files of code have their equal.
    pub matched: usize,
    /// The first line that differs, in each file of code that has a counterpart.
    pub changed: Vec<Place>,
    /// Code with no counterpart, of a kind that no build would have written.
    pub added: Vec<Place>,
    /// Code with no counterpart, which a build may have written.
    pub built: Vec<Place>,
    /// Whether every file of any kind has its equal, byte for byte.
    pub is_identical: bool,
}

/// Both trees were read with hashes. Line endings aside, code must be the same.
pub fn compare(artifact: &Tree, source: &Tree, is_rebuild: bool) -> Comparison {
    let mut by_name: HashMap<&str, Vec<&File>> = HashMap::new();
    source.files.iter().for_each(|file| by_name.entry(file.name()).or_default().push(file));
    let compiles = source.files.iter().any(|it| {
        matches!(it.extension(), "ts" | "tsx" | "mts" | "rs" | "go") && it.role == Role::Code
    }) || source
        .files
        .iter()
        .any(|it| it.name() == "package.json" && it.text().contains("\"build\""));
    let mut comparison = Comparison { is_identical: true, ..Comparison::default() };
    for file in &artifact.files {
        let namesakes = by_name.get(file.name()).map(Vec::as_slice).unwrap_or_default();
        comparison.is_identical &=
            namesakes.iter().any(|it| it.hash.is_some() && it.hash == file.hash);
        let is_vendored = file.role == Role::Vendored;
        let is_code = file.is_script()
            || file.extension() == "pth"
            || matches!(file.content, Content::Program | Content::TooLarge);
        if !is_code || is_vendored && !is_copied_in(file) {
            continue;
        }
        let is_equal = |it: &&File| {
            it.hash.is_some() && it.hash == file.hash
                || !file.text().is_empty() && it.text() == file.text()
        };
        let counterpart = namesakes
            .iter()
            .find(|it| it.path == file.path || it.path.ends_with(&format!("/{}", file.path)));
        let is_stamped = file.name().trim_matches('_').starts_with("version")
            || file.text().trim().is_empty() && file.is_script();
        let is_built = file.role == Role::Built || file.text().is_empty();
        match counterpart {
            _ if namesakes.iter().any(is_equal) => comparison.matched += 1,
            Some(other) if is_rebuild || !is_built && !is_stamped => {
                comparison.changed.push(first_difference(file, other));
            }
            _ if is_stamped
                || !is_rebuild && (is_built || compiles || is_vendored)
                || file.content == Content::TooLarge =>
            {
                comparison.built.push(file.whole());
            }
            _ => comparison.added.push(file.whole()),
        }
    }
    comparison
}

/// Whether it is a library that the author keeps, rather than one that a package manager installed.
fn is_copied_in(file: &File) -> bool {
    let lies_in = |names: &[&str]| file.folder().split('/').any(|step| names.contains(&step));
    lies_in(&["vendor", "_vendor", "third_party", "third-party"])
        && !lies_in(&["node_modules", "site-packages"])
}

fn first_difference(file: &File, other: &File) -> Place {
    let common = file.text().bytes().zip(other.text().bytes()).take_while(|(a, b)| a == b).count();
    if file.text().is_empty() { file.whole() } else { file.at(common) }
}

/// What the package would run or install that the source's manifest does not name.
pub fn manifest_additions(
    artifact: &Tree,
    published: &Subject,
    source: &Subject,
) -> Vec<(String, Place)> {
    let mut additions = Vec::new();
    for description in &published.descriptions {
        let own = source.descriptions.iter().filter(|it| it.registry == description.registry);
        let hooks: Vec<_> = own.clone().flat_map(|it| it.install_hooks()).collect();
        for (name, _) in description.install_hooks().filter(|hook| !hooks.contains(hook)) {
            let place = artifact.get(&description.file).map(|file| file.key(name));
            additions.extend(place.map(|place| (format!("a {name} script"), place)));
        }
        // A source that lists nothing may have its build work the list out.
        let names: Vec<_> = own.flat_map(|it| &it.requirements).map(|it| &it.name).collect();
        let is_listed = !names.is_empty() || description.file.ends_with("package.json");
        let added =
            description.requirements.iter().filter(|it| is_listed && !names.contains(&&it.name));
        additions
            .extend(added.map(|it| (format!("a dependency on {}", it.name), it.place.clone())));
    }
    additions
}
