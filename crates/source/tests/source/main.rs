//! Trees and archives are written to a temporary folder, and read as a user's would be.

#![allow(clippy::unwrap_used)]

mod code;
mod dependencies;
mod reading;

use mcpassay_source::Tree;
use mcpassay_source::tree::Reading;
use tempfile::TempDir;

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

fn tree(files: &[(&str, &str)]) -> Tree {
    Tree::read(folder(files).path(), Reading::default()).unwrap()
}

fn paths(tree: &Tree) -> Vec<&str> {
    tree.files.iter().map(|file| file.path.as_str()).collect()
}
