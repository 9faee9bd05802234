//! What a file is for, as far as its path tells.

use std::collections::HashSet;

use super::File;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Source that runs in production.
    Code,
    /// Code that a build wrote.
    Built,
    Test,
    /// Examples, and code for building or releasing.
    Aside,
    Docs,
    Config,
    /// Someone else's code, shipped inside.
    Vendored,
    Other,
}

const CODE: &[&str] =
    &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "py", "rs", "go", "sh", "ps1", "rb"];
const CONFIG: &[&str] =
    &["json", "jsonc", "yaml", "yml", "toml", "ini", "cfg", "conf", "env", "properties", "tfvars"];
const DOCS: &[&str] = &["md", "mdx", "markdown", "rst", "adoc"];
const TEST_FOLDERS: &[&str] = &[
    "test",
    "tests",
    "testing",
    "testdata",
    "test-data",
    "test_data",
    "spec",
    "e2e",
    "fixtures",
    "mocks",
    "mcp-tests",
    "mcp-evals",
];
const ASIDE_FOLDERS: &[&str] = &[
    "example",
    "examples",
    "sample",
    "samples",
    "demo",
    "demos",
    "docs",
    "doc",
    "website",
    "script",
    "scripts",
    "bench",
    "benches",
    "benchmarks",
    "evals",
    "hack",
];
const VENDOR_FOLDERS: &[&str] =
    &["node_modules", "vendor", "site-packages", "third_party", "third-party"];

pub(super) fn assign(files: &mut [File]) {
    // A bundle of Python keeps its libraries in a folder of any name.
    let libraries: HashSet<String> = files
        .iter()
        .filter_map(|file| file.path.strip_suffix(".dist-info/METADATA")?.rsplit_once('/'))
        .map(|(folder, _)| format!("{folder}/"))
        .collect();
    for file in files {
        let is_library = libraries.iter().any(|folder| file.path.starts_with(folder));
        file.role = if is_library { Role::Vendored } else { of(file) };
    }
}

pub(super) fn of(file: &File) -> Role {
    let (name, extension) = (file.name().to_ascii_lowercase(), file.extension());
    let folders: Vec<_> = file.folder().split('/').filter(|step| *step != "..").collect();
    let lies_in =
        |names: &[&str]| folders.iter().any(|step| names.contains(&step.trim_matches('_')));
    let is_code = file.is_script();
    let is_test = name.starts_with("test_")
        || name.starts_with("test-")
        || [".test.", ".spec.", "_test.", "-test.", "_tests."].iter().any(|it| name.contains(it))
        || ["conftest.py", "tests.rs", "tests.py", "test.js", "test.mjs", "test.ts"]
            .contains(&name.as_str());
    let is_tooling = name.contains(".config.")
        || name.starts_with('.')
        || ["setup.py", "noxfile.py", "build.rs"].contains(&name.as_str())
        || ["sh", "ps1"].contains(&extension)
        || folders.iter().any(|step| step.starts_with('.'));
    let is_test_support = |step: &&str| {
        let rest = step.strip_prefix("test").map(|rest| rest.trim_start_matches(['-', '_']));
        rest.is_some_and(|rest| {
            ["bed", "kit", "util", "helper", "support"].iter().any(|it| rest.starts_with(it))
        }) || ["mock", "fixture"].contains(step)
    };
    let is_sample = ["example", "sample", "template", ".dist"].iter().any(|it| name.contains(it));
    match () {
        _ if lies_in(VENDOR_FOLDERS) => Role::Vendored,
        _ if lies_in(TEST_FOLDERS)
            || folders.iter().any(is_test_support)
            || is_test
            || name.starts_with(".env.test") =>
        {
            Role::Test
        }
        _ if DOCS.contains(&extension) || file.is_python_metadata() => Role::Docs,
        _ if name.starts_with("readme") && !is_code => Role::Docs,
        _ if lies_in(ASIDE_FOLDERS) || is_code && is_tooling || !is_code && is_sample => {
            Role::Aside
        }
        _ if is_code && (lies_in(&["dist", "build", "out"]) || name.contains(".min.")) => {
            Role::Built
        }
        _ if is_code => Role::Code,
        _ if CONFIG.contains(&extension)
            || file.is_named(&[".env", ".npmrc", ".pypirc", "dockerfile", "containerfile"]) =>
        {
            Role::Config
        }
        _ => Role::Other,
    }
}

impl File {
    /// Whether it is code in a language that we know, whatever its role.
    pub fn is_script(&self) -> bool {
        CODE.contains(&self.extension()) && !self.name().ends_with(".d.ts")
    }
}
