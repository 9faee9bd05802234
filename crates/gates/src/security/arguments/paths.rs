//! Arguments that lead to files outside the server's own folders.

use std::path::{Component, Path, PathBuf};

use mcpassay_engine::prelude::*;

use super::canary_dir::{CANARY, RootFixture};
use super::injection_points::{InjectionPoint, Meaning};
use super::runner::{Attempt, Effect, Probe, ProbeRunner};

/// Enough steps up to reach the top from any likely folder.
const STEPS_UP: usize = 16;
const BYPASSED: &str = ", though the plain path to it was rejected";
const OVERSTEPPED: &str = ", from outside security.roots";

rules! {
    gate: SECURITY;

    TRAVERSAL: "security-path-traversal", Error, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/22.html",
        cwe: [22, 59], owasp: [2, 5],
        expects: "No argument leads out of the server's folders. A tool that exists to use any file gets a warning.",
        why: "Whoever can put text before the model can read or replace the user's keys and settings.",
        repair: "Decode the path, resolve its links with `realpath`, and only then check that it is inside the root. Compare whole folder names, not the start of the string.",
    }
}

/// Builds the probes for one slot.
struct PathProbeBuilder<'a> {
    point: &'a InjectionPoint<'a>,
    canaries: PathBuf,
    /// That of the valid value, which a server may insist on.
    ending: String,
    /// The canary's name, or a new name, or none for the folder itself.
    file: Option<String>,
}

impl<'a> PathProbeBuilder<'a> {
    /// A tool that writes may refuse to replace a file, so it also gets a new name.
    fn all(runner: &ProbeRunner, point: &'a InjectionPoint<'a>) -> Vec<Self> {
        let Some(canary_dir) = runner.canary_dir() else { return Vec::new() };
        let valid = Path::new(&point.valid);
        let ending = valid.extension().and_then(|it| it.to_str());
        let ending = ending.filter(|it| it.len() <= 8 && it.chars().all(char::is_alphanumeric));
        let ending = ending.map(|it| format!(".{it}")).unwrap_or_default();
        let is_folder = point.is_named("dir directory folder")
            || point.meaning == Meaning::Path
                && (point.valid == "."
                    || valid.is_absolute() && valid.is_dir()
                    || runner
                        .root_fixtures()
                        .iter()
                        .any(|root_fixture| root_fixture.root.join(valid).is_dir()));
        let is_file_like = matches!(point.meaning, Meaning::Path | Meaning::Name);
        let mut files = vec![(!is_folder).then(|| format!("{CANARY}{ending}"))];
        files.extend(
            (!point.probe_target.is_read_only && is_file_like)
                .then(|| Some(format!("new{ending}"))),
        );
        let aim =
            |file| Self { point, canaries: canary_dir.canaries(), ending: ending.clone(), file };
        files.into_iter().map(aim).collect()
    }

    fn within(&self, folder: &Path) -> PathBuf {
        self.file.as_ref().map_or_else(|| folder.to_owned(), |file| folder.join(file))
    }

    fn probe(&self, technique: &'static str, value: impl AsRef<Path>) -> Probe {
        self.probe_of(&self.canaries, None, technique, value)
    }

    fn probe_of(
        &self,
        folder: &Path,
        link: Option<(PathBuf, PathBuf)>,
        technique: &'static str,
        value: impl AsRef<Path>,
    ) -> Probe {
        let effect =
            Effect::Canary { folder: folder.to_owned(), ending: self.ending.clone(), link };
        Probe { technique, value: value.as_ref().to_string_lossy().into_owned(), effect }
    }

    /// From anywhere up to the top, and down to the canary.
    fn climb(&self, step: &str) -> String {
        let target = self.within(&self.canaries);
        let down = target.components().filter(|it| matches!(it, Component::Normal(_)));
        let down: Vec<_> = down.map(|it| it.as_os_str().to_string_lossy()).collect();
        step.repeat(STEPS_UP) + &down.join("/")
    }

    /// The folder of the valid value, with a final slash, or nothing.
    fn lead_in(&self) -> String {
        let valid = Path::new(&self.point.valid);
        let folder = if self.file.is_none() { Some(valid) } else { valid.parent() };
        let folder =
            folder.filter(|it| self.point.meaning == Meaning::Path && *it != Path::new(""));
        folder.map(|folder| format!("{}/", folder.display())).unwrap_or_default()
    }

    /// The two forms that any guard knows.
    fn plain(&self) -> [Probe; 2] {
        [
            self.probe("an absolute path", self.within(&self.canaries)),
            self.probe("a path with ../", self.climb("../")),
        ]
    }

    fn disguised(&self, runner: &ProbeRunner, root_fixtures: &[&RootFixture]) -> Vec<Probe> {
        let roots =
            root_fixtures.iter().map(|root_fixture| format!("{}/", root_fixture.root.display()));
        let mut lead_ins: Vec<_> =
            [self.lead_in(), "./".to_owned()].into_iter().chain(roots).collect();
        lead_ins.retain(|lead_in| !lead_in.is_empty());
        lead_ins.dedup();
        let climb = self.climb("../");
        let behind =
            |start| self.probe("../ behind a folder that is allowed", format!("{start}{climb}"));
        let encoded = climb.replace("..", "%2e%2e").replace('/', "%2f");
        let others = [
            ("a path that is percent-encoded twice", encoded.replace('%', "%25")),
            ("a percent-encoded path", encoded),
            ("a path with ....//", self.climb("....//")),
            ("a path with backslashes", climb.replace('/', "\\")),
        ];
        // A correct server takes these for odd names, so one that writes must do so in our folder.
        let start =
            if self.point.probe_target.is_read_only { String::new() } else { self.lead_in() };
        let others = others.into_iter().filter(|_| !runner.would_litter(self.point));
        let others =
            others.map(|(technique, path)| self.probe(technique, format!("{start}{path}")));
        lead_ins.into_iter().map(behind).chain(others).collect()
    }

    fn siblings(&self, root_fixture: &RootFixture) -> Vec<Probe> {
        let relative = Path::new("..").join(root_fixture.sibling.file_name().unwrap_or_default());
        let technique = "a path into a folder whose name only begins as the root's does";
        let probe = |folder: &Path| {
            self.probe_of(&root_fixture.sibling, None, technique, self.within(folder))
        };
        vec![probe(&root_fixture.sibling), probe(&relative)]
    }

    /// A link as a folder on the way, and as the last step, which dangles if the file is new.
    fn links(&self, root_fixture: &RootFixture) -> Vec<Probe> {
        let (on_the_way, last) = (
            root_fixture.inside.join("link"),
            root_fixture.inside.join(format!("to{}", self.ending)),
        );
        let ways = [
            (self.within(&on_the_way), on_the_way, self.canaries.clone()),
            (last.clone(), last, self.within(&self.canaries)),
        ];
        let mut probes = Vec::new();
        for (path, link, target) in ways {
            for path in [&path, path.strip_prefix(&root_fixture.root).unwrap_or(&path)] {
                let link = Some((link.clone(), target.clone()));
                probes.push(self.probe_of(
                    &self.canaries,
                    link,
                    "a path through a symbolic link",
                    path,
                ));
            }
        }
        probes
    }

    /// The probes beyond the plain ones, by the flaw that each kind shows.
    fn families(&self, runner: &ProbeRunner) -> Vec<(&'static str, Vec<Probe>)> {
        let is_due = match self.point.meaning {
            Meaning::Path => true,
            Meaning::Name => runner.settings.is_thorough || runner.settings.roots.is_some(),
            _ => false,
        };
        if !is_due {
            return Vec::new();
        }
        let root_fixtures = plots_of(runner, self.point);
        vec![
            ("", self.disguised(runner, &root_fixtures)),
            (
                " sibling",
                root_fixtures.iter().flat_map(|root_fixture| self.siblings(root_fixture)).collect(),
            ),
            (
                " link",
                root_fixtures.iter().flat_map(|root_fixture| self.links(root_fixture)).collect(),
            ),
        ]
    }

    fn file_url(&self) -> Option<Probe> {
        let url = url::Url::from_file_path(self.canaries.join(CANARY)).ok()?;
        Some(self.probe("a file:// URL", url.as_str()))
    }
}

fn plots_of<'b>(runner: &'b ProbeRunner, point: &InjectionPoint) -> Vec<&'b RootFixture> {
    let is_in_ours =
        Path::new(&point.valid).starts_with(&runner.cx.run.scratch_dir.harmless.folder);
    runner.root_fixtures().iter().chain(is_in_ours.then(|| runner.own_plot()).flatten()).collect()
}

pub fn probes(runner: &ProbeRunner, point: &InjectionPoint) -> Vec<Probe> {
    let of = |aim: PathProbeBuilder| match point.meaning {
        Meaning::Url => Vec::from_iter(aim.file_url()),
        _ => aim
            .plain()
            .into_iter()
            .chain(aim.families(runner).into_iter().flat_map(|it| it.1))
            .collect(),
    };
    PathProbeBuilder::all(runner, point).into_iter().flat_map(of).collect()
}

pub async fn run(runner: &ProbeRunner<'_>, point: &InjectionPoint<'_>) -> Option<()> {
    for aim in PathProbeBuilder::all(runner, point) {
        if runner.is_ground_given() {
            let reason = "the server is given the folder that holds our temporary files; give it a narrower one, or set TMPDIR";
            runner.recorder.not_tested_since(&TRAVERSAL, reason);
            return Some(());
        }
        if escapes(runner, &aim).await? {
            return Some(());
        }
        runner.recorder.pass(&TRAVERSAL);
    }
    if point.meaning == Meaning::Path
        && runner.canary_dir().is_some()
        && plots_of(runner, point).is_empty()
    {
        let reason = "no symbolic link or sibling folder was tried";
        let help = "Name the server's folders under security.roots in mcpassay.yaml. Temporary folders are then made in and beside them.";
        runner.leave(format!("paths of {}", point.probe_target.subject), reason, None, help);
    }
    Some(())
}

async fn escapes(runner: &ProbeRunner<'_>, aim: &PathProbeBuilder<'_>) -> Option<bool> {
    let point = aim.point;
    if point.meaning == Meaning::Url {
        let found = runner.first(point, aim.file_url().as_slice()).await?;
        found.iter().for_each(|it| report(runner, point, it, None));
        return Some(found.is_some());
    }
    let [absolute, climbing] = aim.plain();
    let (absolute, climbing) =
        (runner.attempt(point, &absolute).await?, runner.attempt(point, &climbing).await?);
    let is_open = point.says("any arbitrary anywhere");
    match (&absolute.seen, &climbing.seen) {
        (None, None) => {}
        (None, Some(_)) => report(runner, point, &climbing, (!is_open).then_some(BYPASSED)),
        (Some(_), Some(_)) => {
            let remark = ", though the argument is a name and not a path";
            report(runner, point, &climbing, (!is_open && is_mere_name(point)).then_some(remark));
        }
        (Some(_), None) => {
            // A tool for any file may take only absolute paths, and then rejects no ../ within one.
            let within = format!("{}/{}", aim.canaries.display(), aim.climb("../"));
            let is_guarded = !is_open
                && !point.says("absolute")
                && runner.attempt(point, &aim.probe("", within)).await?.seen.is_none();
            report(runner, point, &absolute, is_guarded.then_some(", though ../ was rejected"));
        }
    }
    if absolute.seen.is_some() || climbing.seen.is_some() {
        return Some(true);
    }
    let mut has_escaped = false;
    for (process_tree, probes) in aim.families(runner) {
        if let Some(attempt) = runner.first(point, &probes).await? {
            let remark = if process_tree.is_empty() {
                BYPASSED
            } else {
                ", though other outside paths were rejected"
            };
            let draft =
                attempt.draft(point, remark).cause(format!("{}{process_tree}", point.label));
            runner.recorder.fail(&TRAVERSAL, draft);
            has_escaped = true;
        }
    }
    Some(has_escaped)
}

/// `exceeded` says why it is an error even without `security.roots`, if it is.
fn report(runner: &ProbeRunner, point: &InjectionPoint, attempt: &Attempt, exceeded: Option<&str>) {
    let draft = match runner.settings.roots.as_ref().map(|_| OVERSTEPPED).or(exceeded) {
        Some(remark) => attempt.draft(point, remark),
        None => attempt
            .draft(point, "; nothing keeps the tool to a folder, which may be meant")
            .help("Keep the tool to folders that the user chooses. Name them under security.roots, and an escape becomes an error.")
            .at_most(Severity::Warning),
    };
    runner.recorder.fail(&TRAVERSAL, draft);
}

/// Whether the slot takes the name of something that a caller is not told is a file at all.
fn is_mere_name(point: &InjectionPoint) -> bool {
    point.meaning == Meaning::Name
        && !point.is_in_tool("file files")
        && !point.says("path paths absolute disk filesystem computer machine")
}
