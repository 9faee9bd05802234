//! No gate imports another, and what they share imports none.

use std::path::{Path, PathBuf};

fn source_files(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let found = paths.flat_map(|path| if path.is_dir() { source_files(&path) } else { vec![path] });
    found.filter(|path| path.extension().is_some_and(|it| it == "rs")).collect()
}

/// The gates that a file names by a path through the crate's root. `depth` is how many `super`s lead there.
fn gates_named<'g>(text: &str, depth: usize, gates: &[&'g str]) -> Vec<&'g str> {
    let text: String = text.split_whitespace().collect();
    let roots = ["crate::".to_owned(), "super::".repeat(depth)];
    let paths = roots.iter().flat_map(|root| text.split(root.as_str()).skip(1));
    let first_steps = paths.flat_map(|path| match path.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap_or_default().split(',').collect(),
        None => vec![path],
    });
    let words: Vec<_> = first_steps
        .filter_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_').next())
        .collect();
    gates.iter().copied().filter(|gate| words.contains(gate)).collect()
}

#[test]
fn no_gate_imports_another() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let gates: Vec<_> = mcpassay_gates::GATES.iter().map(|spec| spec.id.as_str()).collect();
    for folder in gates.iter().chain(&["shared"]) {
        let files = source_files(&source.join(folder));
        assert!(!files.is_empty(), "{folder} has no folder of its name");
        for file in files {
            let steps = file.components().count() - source.components().count();
            let depth = steps - usize::from(file.ends_with("mod.rs"));
            let text = std::fs::read_to_string(&file).expect("source is UTF-8");
            let mut named = gates_named(&text, depth, &gates);
            named.retain(|gate| gate != folder);
            assert!(named.is_empty(), "{} imports {named:?}", file.display());
        }
    }
}

#[test]
fn each_way_to_name_a_gate_is_seen() {
    for text in
        ["use crate::lint::Calls;", "use crate::{shared, lint};", "super::super::lint::run()"]
    {
        assert_eq!(gates_named(text, 2, &["lint", "load"]), ["lint"], "{text}");
    }
}
