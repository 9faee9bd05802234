//! What each fuzz target does with an input, and what must hold of the result. A panic is a finding.

mod packages;
mod streams;
mod user_files;

use std::path::PathBuf;

pub use packages::{archives, lockfiles};
pub use streams::{lines, sse};
pub use user_files::{host_configs, variables};

/// Saves bytes for a parser that takes a path.
fn saved(name: &str, bytes: &[u8]) -> PathBuf {
    thread_local! {
        static FOLDER: tempfile::TempDir = tempfile::tempdir().expect("a temporary folder");
    }
    let path = FOLDER.with(|folder| folder.path().join(name));
    std::fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
    std::fs::write(&path, bytes).expect("a file");
    path
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// Each input that once crashed a target is kept among its seeds.
    #[test]
    fn every_seed_passes_its_target() {
        let targets = [
            ("sse", sse as fn(&[u8])),
            ("lines", lines),
            ("variables", variables),
            ("host_configs", host_configs),
            ("lockfiles", lockfiles),
            ("archives", archives),
        ];
        for (name, target) in targets {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name);
            let seeds: Vec<_> = folder.read_dir().unwrap().map(|it| it.unwrap().path()).collect();
            assert!(!seeds.is_empty(), "{name} has no seed");
            for seed in seeds {
                println!("{}", seed.display());
                target(&std::fs::read(seed).unwrap());
            }
        }
    }
}
