//! The suites under `examples/`, and the schemas that describe their files.

use std::path::{Path, PathBuf};

use mcpassay_config::read_yaml;
use mcpassay_scenario::read::schema;

use super::details;
use crate::manual::assert_current;
use crate::support::{MCPASSAY, RunOutput, TestDir, TestServer, outside, repository};

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// Runs `test` in a copy of an example, with its server's program on the path.
fn run_example(name: &str, program: &str, args: &[&str]) -> (TestDir, RunOutput) {
    let (dir, folder) = (TestDir::new(), repository().join("examples").join(name));
    for file in files_in(&folder) {
        dir.write(
            file.strip_prefix(&folder).unwrap().to_str().unwrap(),
            std::fs::read(&file).unwrap(),
        );
    }
    let usual = std::env::var_os("PATH").unwrap_or_default();
    let folders = Path::new(program)
        .parent()
        .map(Path::to_owned)
        .into_iter()
        .chain(std::env::split_paths(&usual));
    let mut command = dir.command(&["test", "--timeout", "90s", "--output", "json=record.json"]);
    let out = RunOutput::of(command.args(args).env("PATH", std::env::join_paths(folders).unwrap()));
    let out = out.with_record(&dir.path("record.json"));
    (dir, out)
}

#[test]
fn the_demo_suite_passes_in_every_revision_and_over_http() {
    let (dir, out) = run_example("demo", MCPASSAY, &["--revision", "all"]);
    out.expect(0, &["Coverage 100%"]);
    assert!(details(&out)["passed"].as_u64().unwrap() >= 9 * 4, "{out}");
    let server = TestServer::announcing(&mut dir.command(&["demo", "serve", "--http"]));
    dir.on(&server, &["test", "--jobs", "4"]).expect(0, &["9 scenarios: 9 passed"]);
}

#[test]
fn the_filesystem_suite_passes_and_leaves_its_files_as_they_were() {
    let program = outside::installed("node_modules/.bin/mcp-server-filesystem");
    let (dir, out) = run_example("filesystem", &program, &[]);
    out.expect(0, &["4 scenarios: 4 passed"]);
    assert_eq!(files_in(&dir.path("files")), [dir.path("files/notes.txt")]);
    assert!(std::fs::read_to_string(dir.path("files/notes.txt")).unwrap().starts_with("Buy tea."));
}

#[test]
fn the_schemas_are_current_and_accept_the_examples() {
    let mistyped = serde_json::json!({"tool": "a", "steps": [{"call": "a", "expct": {}}]});
    for (name, schema, ending) in [
        ("scenario", schema::scenario(), "yaml"),
        ("golden-fixture", schema::golden_fixture(), "json"),
    ] {
        assert_current(&format!("docs/schemas/{name}.json"), &format!("{schema:#}\n"));
        let validator = jsonschema::validator_for(&schema).unwrap();
        assert!(!validator.is_valid(&mistyped));
        let mut files = files_in(&repository().join("examples"));
        files.retain(|file| {
            let text = file.to_string_lossy();
            text.contains("mcp-tests") && text.ends_with(ending) && !text.ends_with(".snap.json")
        });
        assert!(!files.is_empty());
        for file in files {
            let value = read_yaml(&file).unwrap().literal().unwrap();
            assert!(validator.is_valid(&value), "{}", file.display());
        }
    }
}
