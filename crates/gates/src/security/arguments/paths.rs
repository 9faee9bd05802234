//! Arguments that lead to files outside the server's own folders.

use std::path::{Component, Path, PathBuf};

use super::bench::{Attempt, Bench, Effect, Probe};
use super::ground::{CANARY, Plot};
use super::slots::{Meaning, Slot};
use crate::prelude::*;

/// Enough steps up to reach the top from any likely folder.
const STEPS_UP: usize = 16;
const BYPASSED: &str = ", though the plain path to it was refused";
const OVERSTEPPED: &str = ", from outside security.roots";

rules! {
    gate: Security;

    TRAVERSAL: "security-path-traversal", Error, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/22.html",
        cwe: [22, 59], owasp: [2, 5],
        expects: "No argument leads out of the server's folders. A tool that exists to use any file gets a warning.",
        why: "Whoever can put text before the model can read or replace the user's keys and settings.",
        repair: "Decode the path, resolve its links with `realpath`, and only then check that the root is one of its parents, step by step and not as a prefix.",
    }
}

/// Builds the probes for one slot.
struct Aim<'a> {
    slot: &'a Slot<'a>,
    canaries: PathBuf,
    /// That of the valid value, which a server may insist on.
    ending: String,
    /// The canary's name, or a new name, or none for the folder itself.
    file: Option<String>,
}

impl<'a> Aim<'a> {
    /// A tool that writes may refuse to replace a file, so it also gets a new name.
    fn all(bench: &Bench, slot: &'a Slot<'a>) -> Vec<Self> {
        let Some(ground) = bench.ground() else { return Vec::new() };
        let valid = Path::new(&slot.valid);
        let ending = valid.extension().and_then(|it| it.to_str());
        let ending = ending.filter(|it| it.len() <= 8 && it.chars().all(char::is_alphanumeric));
        let ending = ending.map(|it| format!(".{it}")).unwrap_or_default();
        let is_folder = slot.is_named("dir directory folder")
            || slot.meaning == Meaning::Path
                && (slot.valid == "."
                    || valid.is_absolute() && valid.is_dir()
                    || bench.plots().iter().any(|plot| plot.root.join(valid).is_dir()));
        let is_file_like = matches!(slot.meaning, Meaning::Path | Meaning::Name);
        let mut files = vec![(!is_folder).then(|| format!("{CANARY}{ending}"))];
        files.extend(
            (!slot.site.is_read_only && is_file_like).then(|| Some(format!("new{ending}"))),
        );
        let aim = |file| Self { slot, canaries: ground.canaries(), ending: ending.clone(), file };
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
        let valid = Path::new(&self.slot.valid);
        let folder = if self.file.is_none() { Some(valid) } else { valid.parent() };
        let folder = folder.filter(|it| self.slot.meaning == Meaning::Path && *it != Path::new(""));
        folder.map(|folder| format!("{}/", folder.display())).unwrap_or_default()
    }

    /// The two forms that any guard knows.
    fn plain(&self) -> [Probe; 2] {
        [
            self.probe("an absolute path", self.within(&self.canaries)),
            self.probe("a path with ../", self.climb("../")),
        ]
    }

    fn disguised(&self, bench: &Bench, plots: &[&Plot]) -> Vec<Probe> {
        let roots = plots.iter().map(|plot| format!("{}/", plot.root.display()));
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
        let start = if self.slot.site.is_read_only { String::new() } else { self.lead_in() };
        let others = others.into_iter().filter(|_| !bench.would_litter(self.slot));
        let others =
            others.map(|(technique, path)| self.probe(technique, format!("{start}{path}")));
        lead_ins.into_iter().map(behind).chain(others).collect()
    }

    fn siblings(&self, plot: &Plot) -> Vec<Probe> {
        let relative = Path::new("..").join(plot.sibling.file_name().unwrap_or_default());
        let technique = "a path into a folder whose name only begins as the root's does";
        let probe =
            |folder: &Path| self.probe_of(&plot.sibling, None, technique, self.within(folder));
        vec![probe(&plot.sibling), probe(&relative)]
    }

    /// A link as a folder on the way, and as the last step, which dangles if the file is new.
    fn links(&self, plot: &Plot) -> Vec<Probe> {
        let (on_the_way, last) =
            (plot.inside.join("link"), plot.inside.join(format!("to{}", self.ending)));
        let ways = [
            (self.within(&on_the_way), on_the_way, self.canaries.clone()),
            (last.clone(), last, self.within(&self.canaries)),
        ];
        let mut probes = Vec::new();
        for (path, link, target) in ways {
            for path in [&path, path.strip_prefix(&plot.root).unwrap_or(&path)] {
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
    fn families(&self, bench: &Bench) -> Vec<(&'static str, Vec<Probe>)> {
        let is_due = match self.slot.meaning {
            Meaning::Path => true,
            Meaning::Name => bench.settings.is_thorough || bench.settings.roots.is_some(),
            _ => false,
        };
        if !is_due {
            return Vec::new();
        }
        let plots = plots_of(bench, self.slot);
        vec![
            ("", self.disguised(bench, &plots)),
            (" sibling", plots.iter().flat_map(|plot| self.siblings(plot)).collect()),
            (" link", plots.iter().flat_map(|plot| self.links(plot)).collect()),
        ]
    }

    fn file_url(&self) -> Option<Probe> {
        let url = url::Url::from_file_path(self.canaries.join(CANARY)).ok()?;
        Some(self.probe("a file:// URL", url.as_str()))
    }
}

fn plots_of<'b>(bench: &'b Bench, slot: &Slot) -> Vec<&'b Plot> {
    let is_in_ours = Path::new(&slot.valid).starts_with(&bench.visit.run.sandbox.harmless.folder);
    bench.plots().iter().chain(is_in_ours.then(|| bench.own_plot()).flatten()).collect()
}

pub fn probes(bench: &Bench, slot: &Slot) -> Vec<Probe> {
    let of = |aim: Aim| match slot.meaning {
        Meaning::Url => Vec::from_iter(aim.file_url()),
        _ => aim
            .plain()
            .into_iter()
            .chain(aim.families(bench).into_iter().flat_map(|it| it.1))
            .collect(),
    };
    Aim::all(bench, slot).into_iter().flat_map(of).collect()
}

pub async fn run(bench: &Bench<'_>, slot: &Slot<'_>) -> Option<()> {
    for aim in Aim::all(bench, slot) {
        if bench.is_ground_given() {
            let reason = "the server is given the folder that holds our temporary files; give it a narrower one, or set TMPDIR";
            bench.sheet.not_tested_since(&TRAVERSAL, reason);
            return Some(());
        }
        if escapes(bench, &aim).await? {
            return Some(());
        }
        bench.sheet.pass(&TRAVERSAL);
    }
    if slot.meaning == Meaning::Path && bench.ground().is_some() && plots_of(bench, slot).is_empty()
    {
        let reason = "no symbolic link or sibling folder was tried";
        let help = "Name the server's folders under security.roots in mcpassay.yaml. Temporary folders are then made in and beside them.";
        bench.leave(format!("paths of {}", slot.site.subject), reason, None, help);
    }
    Some(())
}

async fn escapes(bench: &Bench<'_>, aim: &Aim<'_>) -> Option<bool> {
    let slot = aim.slot;
    if slot.meaning == Meaning::Url {
        let found = bench.first(slot, aim.file_url().as_slice()).await?;
        found.iter().for_each(|it| report(bench, slot, it, None));
        return Some(found.is_some());
    }
    let [absolute, climbing] = aim.plain();
    let (absolute, climbing) =
        (bench.attempt(slot, &absolute).await?, bench.attempt(slot, &climbing).await?);
    let is_open = slot.says("any arbitrary anywhere");
    match (&absolute.seen, &climbing.seen) {
        (None, None) => {}
        (None, Some(_)) => report(bench, slot, &climbing, (!is_open).then_some(BYPASSED)),
        (Some(_), Some(_)) => {
            let remark = ", though the argument is a name and not a path";
            report(bench, slot, &climbing, (!is_open && is_mere_name(slot)).then_some(remark));
        }
        (Some(_), None) => {
            // A tool for any file may take only absolute paths, and then refuses no ../ within one.
            let within = format!("{}/{}", aim.canaries.display(), aim.climb("../"));
            let is_guarded = !is_open
                && !slot.says("absolute")
                && bench.attempt(slot, &aim.probe("", within)).await?.seen.is_none();
            report(bench, slot, &absolute, is_guarded.then_some(", though ../ was refused"));
        }
    }
    if absolute.seen.is_some() || climbing.seen.is_some() {
        return Some(true);
    }
    let mut has_escaped = false;
    for (family, probes) in aim.families(bench) {
        if let Some(attempt) = bench.first(slot, &probes).await? {
            let remark = if family.is_empty() {
                BYPASSED
            } else {
                ", though other outside paths were refused"
            };
            let fault = attempt.fault(slot, remark).cause(format!("{}{family}", slot.label));
            bench.sheet.fail(&TRAVERSAL, fault);
            has_escaped = true;
        }
    }
    Some(has_escaped)
}

/// `breach` says why it is an error even without `security.roots`, if it is.
fn report(bench: &Bench, slot: &Slot, attempt: &Attempt, breach: Option<&str>) {
    let fault = match bench.settings.roots.as_ref().map(|_| OVERSTEPPED).or(breach) {
        Some(remark) => attempt.fault(slot, remark),
        None => attempt
            .fault(slot, "; nothing keeps the tool to a folder, which may be meant")
            .help("Keep the tool to folders that the user chooses. Name them under security.roots, and an escape becomes an error.")
            .milder(Severity::Warning),
    };
    bench.sheet.fail(&TRAVERSAL, fault);
}

/// Whether the slot takes the name of something that a caller is not told is a file at all.
fn is_mere_name(slot: &Slot) -> bool {
    slot.meaning == Meaning::Name
        && !slot.is_in_tool("file files")
        && !slot.says("path paths absolute disk filesystem computer machine")
}
