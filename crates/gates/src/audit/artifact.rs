//! Rebuilding the published package, with the user's own command, in a copy of the source.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use mcpassay_engine::Run;
use mcpassay_engine::prelude::*;
use mcpassay_source::Tree;
use mcpassay_source::artifact::{Comparison, compare};
use mcpassay_source::tree::Reading;
use mcpassay_wire::ProcessTree;

use super::Source;
use crate::audit::AuditGate;

const MAX_BUILD: Duration = Duration::from_secs(600);
const PACKAGES: [&str; 5] = ["tgz", "whl", "mcpb", "crate", "zip"];

pub async fn rebuild(run: &Run, source: &Source) -> Option<Result<Comparison, String>> {
    let (command, artifact) = (
        run.plan.gate::<AuditGate>().build.as_ref()?,
        run.plan.gate::<AuditGate>().artifact.as_ref()?,
    );
    run.step("rebuilding the package");
    Some(build(command, source, artifact).await)
}

async fn build(command: &str, source: &Source, artifact: &Source) -> Result<Comparison, String> {
    let trouble = |error: io::Error| format!("the build could not be started: {error}");
    let copy = tempfile::Builder::new().prefix("mcpassay-build-").tempdir().map_err(trouble)?;
    let folder =
        source.tree.folder.as_ref().ok_or("a rebuild needs a source folder, not an archive")?;
    // A package that lies in the source already must not pass for the build's work.
    for file in source.tree.files.iter().filter(|file| !PACKAGES.contains(&file.extension())) {
        fs::create_dir_all(copy.path().join(file.folder())).map_err(trouble)?;
        fs::copy(folder.join(&file.path), copy.path().join(&file.path)).map_err(trouble)?;
    }
    run_shell(command, copy.path()).await.map_err(trouble)??;

    let reading = Reading { hashes: true, ignored: true };
    let built = Tree::read(copy.path(), reading)
        .map_err(|problem| format!("the build's output cannot be read: {problem}"))?;
    let kind = Path::new(&artifact.label).extension().and_then(|it| it.to_str());
    let package = built
        .files
        .iter()
        .find(|file| Some(file.extension()) == kind && PACKAGES.contains(&file.extension()));
    let package = package.and_then(|file| Tree::read(&copy.path().join(&file.path), reading).ok());
    Ok(compare(&artifact.tree, package.as_ref().unwrap_or(&built), true))
}

/// Whatever a build has started ends with it, also when the run is interrupted.
struct Build(ProcessTree);

impl Drop for Build {
    fn drop(&mut self) {
        self.0.kill();
    }
}

async fn run_shell(command: &str, folder: &Path) -> io::Result<Result<(), String>> {
    let mut log = tempfile::tempfile()?;
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut child = tokio::process::Command::new(shell);
    child.args([flag, command]).current_dir(folder).kill_on_drop(true);
    for name in mcpassay_wire::Launch::default().withheld() {
        child.env_remove(name);
    }
    child.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let (mut child, process_tree) = ProcessTree::spawn(&mut child)?;
    let _build = Build(process_tree);
    let Ok(status) = tokio::time::timeout(MAX_BUILD, child.wait()).await else {
        return Ok(Err(format!("the build did not end within {}", text::duration(MAX_BUILD))));
    };
    let status = status?;
    if status.success() {
        return Ok(Ok(()));
    }
    let mut tail = Vec::new();
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(2000)))?;
    log.take(2000).read_to_end(&mut tail)?;
    let tail = String::from_utf8_lossy(&tail);
    let last = text::quote(tail.trim_end().lines().last().unwrap_or_default());
    Ok(Err(format!("the build failed ({status}), saying {last}; fix the build command")))
}
