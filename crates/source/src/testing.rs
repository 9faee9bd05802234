//! Whether a project has tests, and whether its CI runs them.

use crate::pattern::Pattern;
use crate::tree::{File, Place, Role, Tree};

pub(crate) const CI_FOLDERS: &[&str] = &[
    ".github/workflows/",
    ".forgejo/workflows/",
    ".gitea/workflows/",
    ".circleci/",
    ".buildkite/",
    ".woodpecker/",
    ".ci/",
];
const CI_FILES: &[&str] = &[
    ".gitlab-ci",
    ".travis",
    ".drone",
    ".woodpecker",
    "azure-pipelines",
    "jenkinsfile",
    "bitbucket-pipelines",
];

static TEST: Pattern = Pattern::new(concat!(
    r#"\b(it|test|describe)(\.\w+)*\(\s*['"`\[]|\bdef test|^func (Test|Fuzz)\w*\(|#\[(\w+::)?test\b"#,
    r#"|\bassert(\.\w+)?[ (]|^\s*(steps|cases):|"expectations""#,
));
static RUNS_TESTS: Pattern = Pattern::new(concat!(
    r"\b(npm|pnpm|yarn|bun|deno|turbo|nx|make|just|task|hatch|pdm|poe)\b[^\n#]* (test|coverage)|\bnpm t\b",
    r"|\b(pytest|unittest|vitest|jest|mocha|tox|nox|nextest|gotestsum|tarpaulin|llvm-cov)\b",
    r"|\b(cargo|go)( \+\S+)? test\b|\b(node|tsx)\b[^\n]* --test\b|\bmcpassay (test|check)\b|scripts?/test",
));
static RUNS_SCRIPT: Pattern = Pattern::new(concat!(
    r"\b(make|just|task) \w|\brun (ci|check|verify|validate|all)\b|(\./|\bbash |\bsh |scripts?/)[\w./-]*(ci|check|run|test)",
    r"|uses: *\S+\.ya?ml|^include:",
));

pub enum Ci {
    None,
    RunsTests(Place),
    /// It hands the work to a script or another workflow.
    Unclear(Place),
    RunsNoTests(Place),
}

/// The first test of each file that has one.
pub fn tests(tree: &Tree, home: &str) -> Vec<Place> {
    let test = |file: &File| match file.role {
        Role::Test => Some(file.at(TEST.first(file.text())?.start())),
        Role::Code if file.production_text().len() < file.text().len() => {
            Some(file.at(file.production_text().len()))
        }
        _ => None,
    };
    tree.within(home).filter_map(test).collect()
}

pub fn ci(tree: &Tree) -> Ci {
    let is_ci = |file: &&File| {
        let folder = file.folder().trim_start_matches("../");
        CI_FOLDERS.contains(&folder) || folder.is_empty() && file.is_named(CI_FILES)
    };
    let files: Vec<_> = tree.files.iter().chain(&tree.above).filter(is_ci).collect();
    let find = |pattern: &Pattern| {
        files.iter().find_map(|file| {
            let is_step = |at: &usize| {
                let before = file.around(*at).0.trim_start_matches([' ', '-']);
                let last_command = before.rsplit(['&', ';']).next().unwrap_or(before);
                !before.starts_with(['#'])
                    && !before.starts_with("name:")
                    && !["install ", "echo "].iter().any(|it| last_command.contains(it))
            };
            pattern
                .all(file.text())
                .take(300)
                .map(|hit| hit.start())
                .find(is_step)
                .map(|at| file.at(at))
        })
    };
    let found =
        find(&RUNS_TESTS).map(Ci::RunsTests).or_else(|| find(&RUNS_SCRIPT).map(Ci::Unclear));
    found.unwrap_or_else(|| files.first().map_or(Ci::None, |file| Ci::RunsNoTests(file.whole())))
}
