//! `--watch`. Files are polled, which works on every platform and inside containers.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use mcpassay_scenario::read::snapshots;

use super::command::{TestArgs, once};
use super::{files_under, usual_paths};
use crate::cli::console::{self, Console};
use crate::cli::interrupt::unless_interrupted;
use crate::cli::{ExitResult, exit, setup, target};
use crate::project::Project;

const MIN_PAUSE: Duration = Duration::from_millis(200);
/// Only code, since what a running server writes beside it must not start another run.
const CODE: [&str; 14] =
    ["js", "mjs", "cjs", "ts", "mts", "py", "rb", "go", "rs", "java", "kt", "cs", "php", "sh"];

type Stamps = Vec<(PathBuf, Option<(SystemTime, u64)>)>;

pub async fn run(args: &TestArgs, paths: &[PathBuf], console: Console) -> ExitResult {
    loop {
        let watched = Watched::of(args, paths);
        // Taken before the run, so that an edit during it is not missed.
        let mut seen = watched.stamps();
        match once(args, paths, console).await {
            Ok(exit::INTERRUPTED) => return Ok(exit::INTERRUPTED),
            Ok(_) => {}
            Err(problem) => console::complain("error", anstyle::AnsiColor::Red, &problem.message),
        }
        console::tell("\nWatching for changes. Press Ctrl-C to stop.\n");
        let change = async {
            // An editor or a build may write in several goes, so the files must come to rest.
            let mut has_changed = false;
            loop {
                let began = tokio::time::Instant::now();
                let stamps = watched.stamps();
                if stamps == seen && has_changed {
                    return;
                }
                has_changed |= stamps != seen;
                seen = stamps;
                tokio::time::sleep(MIN_PAUSE.max(began.elapsed() * 10)).await;
            }
        };
        if unless_interrupted(change).await.is_none() {
            return Ok(exit::INTERRUPTED);
        }
    }
}

struct Watched {
    tests: Vec<PathBuf>,
    /// The project file, and the files that the server's command names.
    files: Vec<PathBuf>,
    /// The folders of the server's scripts.
    code: Vec<PathBuf>,
    is_updating: bool,
}

impl Watched {
    fn of(args: &TestArgs, paths: &[PathBuf]) -> Self {
        let target = &args.gate.target;
        let project = setup::project(target).ok().flatten();
        let config = target.config.clone().or_else(|| Project::find(Path::new(".")));
        let entry = target::resolve(target, project.as_ref()).ok();
        let launch = entry.as_ref().and_then(|entry| entry.target.launch());
        let folder = launch.and_then(|launch| launch.cwd.clone()).unwrap_or_else(|| ".".into());
        let program = launch.map(|launch| folder.join(&launch.program));
        let words =
            launch.into_iter().flat_map(|launch| launch.args.iter().map(|word| folder.join(word)));
        let is_code = |path: &PathBuf| {
            path.is_file() && path.extension().is_some_and(|it| CODE.iter().any(|code| it == *code))
        };
        let scripts: Vec<_> = words.chain(program.clone()).filter(is_code).collect();
        let mut code: Vec<_> =
            scripts.iter().filter_map(|script| Some(script.parent()?.to_owned())).collect();
        // A server that is started as a module or by a package manager has its code in the project.
        code.extend(
            project.as_ref().filter(|_| code.is_empty() && launch.is_some()).map(Project::folder),
        );
        let mut tests =
            if paths.is_empty() { usual_paths(project.as_ref()) } else { paths.to_vec() };
        if tests.is_empty() {
            tests.push(
                project
                    .as_ref()
                    .map(Project::folder)
                    .unwrap_or_default()
                    .join(super::find::USUAL_FOLDER),
            );
        }
        let files =
            [config, target.from.clone(), program].into_iter().flatten().chain(scripts).collect();
        Self { tests, files, code, is_updating: args.update }
    }

    fn stamps(&self) -> Stamps {
        let under = |path: &PathBuf, extensions| {
            files_under(std::slice::from_ref(path), extensions).unwrap_or_default()
        };
        // Reports and data are JSON too, and the run itself may write them.
        let is_input = |file: &PathBuf| match file.to_string_lossy().ends_with(snapshots::SUFFIX) {
            true => !self.is_updating,
            false => super::find::may_hold_tests(file),
        };
        let tests = self
            .tests
            .iter()
            .flat_map(|path| under(path, &["yaml", "yml", "json"]))
            .filter(is_input);
        let code = self.code.iter().flat_map(|folder| under(folder, &CODE));
        let stamp = |file: PathBuf| {
            let stamp = file.metadata().and_then(|it| Ok((it.modified()?, it.len()))).ok();
            (file, stamp)
        };
        tests.chain(code).chain(self.files.iter().cloned()).map(stamp).collect()
    }
}
