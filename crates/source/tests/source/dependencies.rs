use mcpassay_source::advisories::{Matcher, Severity};
use mcpassay_source::lock::{Dependencies, State};
use mcpassay_source::manifest::Subject;
use mcpassay_source::package::Registry;
use mcpassay_source::version::{Bound, bound, compare};
use serde_json::json;

use crate::tree;

const NPM: (&str, &str) = (
    "package.json",
    r#"{"name": "s", "dependencies": {"@x/a": "^1.0.0"}, "devDependencies": {"dev": "1"}}"#,
);
const PYTHON: (&str, &str) =
    ("pyproject.toml", "[project]\nname = \"s\"\ndependencies = [\"A_a[x]>=1\"]");

fn dependencies(files: &[(&str, &str)]) -> Dependencies {
    let tree = tree(files);
    Dependencies::read(&tree, &Subject::find(&tree, None))
}

#[track_caller]
fn assert_installs(files: &[(&str, &str)], expected: &[&str]) {
    let found = dependencies(files);
    assert!(matches!(&found.locks[0].state, State::Locked(_, lacking) if lacking.is_empty()));
    let listed: Vec<_> =
        found.packages.iter().map(|it| format!("{} {}", it.name, it.version)).collect();
    assert_eq!(listed, expected);
}

#[test]
fn each_node_lockfile_gives_the_production_tree() {
    let locks = [
        (
            "package-lock.json",
            r#"{"packages": {"": {}, "node_modules/@x/a": {"version": "1.2.0", "dependencies": {"b": "2"}}, "node_modules/@x/a/node_modules/b": {"version": "2.0.1"}, "node_modules/dev": {"version": "1.0.0", "dev": true}}}"#,
        ),
        (
            "package-lock.json",
            r#"{"dependencies": {"@x/a": {"version": "1.2.0", "requires": {"b": "2"}, "dependencies": {"b": {"version": "2.0.1"}}}, "dev": {"version": "1.0.0", "dev": true}}}"#,
        ),
        (
            "pnpm-lock.yaml",
            "lockfileVersion: '9.0'\n\npackages:\n\n  '@x/a@1.2.0':\n    resolution: {integrity: sha512-a}\n\n  b@2.0.1:\n    resolution: {integrity: sha512-b}\n\n  dev@1.0.0:\n    resolution: {integrity: sha512-c}\n\nsnapshots:\n\n  '@x/a@1.2.0(b@2.0.1)':\n    dependencies:\n      b: 2.0.1\n\n  b@2.0.1: {}\n\n  dev@1.0.0: {}\n",
        ),
        (
            "pnpm-lock.yaml",
            "lockfileVersion: 5.4\npackages:\n  /@x/a/1.2.0_b@2.0.1:\n    dependencies:\n      b: 2.0.1\n  /b/2.0.1:\n    dev: false\n  /dev/1.0.0:\n    dev: true\n",
        ),
        (
            "yarn.lock",
            "# yarn lockfile v1\n\n\"@x/a@^1.0.0\", \"@x/a@^1.1.0\":\n  version \"1.2.0\"\n  dependencies:\n    b \"2\"\n\nb@2:\n  version \"2.0.1\"\n\ndev@1:\n  version \"1.0.0\"\n",
        ),
        (
            "yarn.lock",
            "__metadata:\n  version: 8\n\n\"@x/a@npm:^1.0.0\":\n  version: 1.2.0\n  dependencies:\n    b: \"npm:2\"\n\n\"b@npm:2\":\n  version: 2.0.1\n\n\"s@workspace:.\":\n  version: 0.0.0-use.local\n",
        ),
        (
            "bun.lock",
            r#"{"packages": {"@x/a": ["@x/a@1.2.0", "", {"dependencies": {"b": "2"}}, "sha512-a"], "b": ["b@2.0.1", "", {}, "sha512-b"],},}"#,
        ),
    ];
    locks.into_iter().for_each(|lock| assert_installs(&[NPM, lock], &["@x/a 1.2.0", "b 2.0.1"]));
}

#[test]
fn each_other_lockfile_gives_the_production_tree() {
    let locks = [
        (
            "uv.lock",
            "[[package]]\nname = \"s\"\nsource = { editable = \".\" }\n[[package]]\nname = \"a-a\"\nversion = \"1.2\"\ndependencies = [{ name = \"b\" }]\n[[package]]\nname = \"b\"\nversion = \"2\"\n[[package]]\nname = \"dev\"\nversion = \"1\"",
        ),
        (
            "poetry.lock",
            "[[package]]\nname = \"A.a\"\nversion = \"1.2\"\n[package.dependencies]\nB = \"*\"\n[[package]]\nname = \"b\"\nversion = \"2\"\n[[package]]\nname = \"dev\"\nversion = \"1\"",
        ),
        (
            "requirements.txt",
            "# pinned\na_a==1.2 \\\n    --hash=sha256:ab\nb==2 ; python_version > '3'\n",
        ),
    ];
    locks.into_iter().for_each(|lock| assert_installs(&[PYTHON, lock], &["a-a 1.2", "b 2"]));
    let cargo = "[[package]]\nname = \"s\"\nversion = \"0.1.0\"\n[[package]]\nname = \"a\"\nversion = \"1.2.0\"\nsource = \"registry\"\ndependencies = [\"b 2.0.1\"]\n[[package]]\nname = \"b\"\nversion = \"2.0.1\"\nsource = \"registry\"";
    assert_installs(
        &[
            ("Cargo.toml", "[package]\nname = \"s\"\n[dependencies]\na = \"1\""),
            ("Cargo.lock", cargo),
        ],
        &["a 1.2.0", "b 2.0.1"],
    );
    let module = "module x.test/s\n\nrequire x.test/a v1.2.0\n\nrequire (\n\tx.test/b v2.0.1 // indirect\n)\n";
    assert_installs(&[("go.mod", module), ("go.sum", "")], &["x.test/a v1.2.0", "x.test/b v2.0.1"]);
}

#[test]
fn a_lockfile_may_be_missing_unpinned_stale_or_broken() {
    let state = |files: &[(&str, &str)]| dependencies(files).locks.remove(0).state;
    assert!(matches!(state(&[NPM]), State::Missing));
    assert!(matches!(state(&[("requirements.txt", "a==1\nb>=2\n")]), State::Missing));
    assert!(
        matches!(state(&[NPM, ("package-lock.json", "{}")]), State::Locked(_, it) if it.len() == 1)
    );
    assert!(matches!(state(&[NPM, ("package-lock.json", "<<<<<<< HEAD")]), State::Unreadable(..)));
}

#[test]
fn ranges_are_told_apart() {
    use Registry::{Cargo, Npm, Pypi};
    let cases: [(Bound, &[(Registry, &str)]); 4] = [
        (
            Bound::None,
            &[
                (Npm, "*"),
                (Npm, "latest"),
                (Npm, "github:a/b"),
                (Pypi, ""),
                (Pypi, "!=2"),
                (Cargo, "*"),
            ],
        ),
        (Bound::Below, &[(Npm, ">=1"), (Npm, "^1 || >2"), (Pypi, ">=1.2"), (Cargo, ">= 1")]),
        (
            Bound::Both,
            &[
                (Npm, "^1.0.0"),
                (Npm, "1.x"),
                (Pypi, ">=1,<2"),
                (Pypi, "~=1.2"),
                (Pypi, "==1.*"),
                (Cargo, "1.2"),
            ],
        ),
        (
            Bound::Exact,
            &[
                (Npm, "1.2.3"),
                (Npm, "workspace:*"),
                (Npm, "github:a/b#0a1b2c3d"),
                (Pypi, "==1.2"),
                (Cargo, "=1.2.3"),
            ],
        ),
    ];
    for (expected, ranges) in cases {
        ranges
            .iter()
            .for_each(|(registry, range)| assert_eq!(bound(*registry, range), expected, "{range}"));
    }
}

#[test]
fn python_versions_are_in_the_order_of_pep_440() {
    let ordered = [
        "0.9",
        "1.0.dev1",
        "1.0a1",
        "1.0b2.dev1",
        "1.0b2",
        "1.0rc1",
        "1.0",
        "1.0.post1",
        "1.0.1",
        "1.10",
        "1!0.1",
    ];
    for pair in ordered.windows(2) {
        assert!(compare(Registry::Pypi, pair[0], pair[1]).unwrap().is_lt(), "{pair:?}");
    }
}

#[test]
fn advisories_match_by_range_and_merge_by_alias() {
    let found = dependencies(&[("requirements.txt", "A_a==1.10\n")]);
    let record = |id: &str, ecosystem: &str, events| {
        let package = json!({"ecosystem": ecosystem, "name": "a.A"});
        json!({"id": id, "affected": [{"package": package, "ranges": [{"type": "ECOSYSTEM", "events": events}]}]})
    };
    let open = || json!([{"introduced": "0"}]);
    let mut records = [
        record("PYSEC-1", "PyPI", open()),
        record(
            "GHSA-1",
            "PyPI",
            json!([{"introduced": "0"}, {"fixed": "1.2"}, {"introduced": "1.9"}, {"fixed": "1.11"}]),
        ),
        record("LAST", "PyPI", json!([{"introduced": "1.0"}, {"last_affected": "1.10.0"}])),
        record("WITHDRAWN", "PyPI", open()),
        record("MENDED", "PyPI", json!([{"introduced": "0"}, {"fixed": "1.10"}])),
        record("LATER", "PyPI", json!([{"introduced": "1.11"}])),
        record("ELSEWHERE", "npm", open()),
    ];
    let vector = |metrics: &str| json!([{"score": format!("CVSS:3.1/AV:N/AC:L/PR:N/{metrics}")}]);
    (records[0]["aliases"], records[1]["aliases"]) = (json!(["CVE-1"]), json!(["CVE-1"]));
    records[1]["severity"] = vector("UI:N/S:U/C:H/I:H/A:H");
    records[2]["severity"] = vector("UI:R/S:C/C:L/I:L/A:N");
    records[3]["withdrawn"] = json!("2026-01-01T00:00:00Z");
    let mut matcher = Matcher::new(&found.packages);
    records.iter().for_each(|record| matcher.add(record));
    let matched = matcher.finish();
    let matched: Vec<_> =
        matched.iter().map(|it| (&*it.id, it.severity, it.fixed_in.as_deref())).collect();
    assert_eq!(
        matched,
        [("GHSA-1", Severity::Critical, Some("1.11")), ("LAST", Severity::Moderate, None)]
    );
}
