//! A tree, and what was read from it.

use std::path::Path;

use mcpassay_engine::prelude::*;
use mcpassay_source::advisories::{Advisory, Matcher, read_export};
use mcpassay_source::code::secrets::{self, Secret};
use mcpassay_source::docs::Docs;
use mcpassay_source::lock::Dependencies;
use mcpassay_source::manifest::Subject;
use mcpassay_source::tree::Reading;
use mcpassay_source::{File, Tree, sbom};

use super::Permissions;

#[derive(Clone)]
pub(super) struct Advisories {
    pub found: Vec<Advisory>,
    /// The export or the API.
    pub origin: String,
    /// The ecosystems in use that it has no records of.
    pub lacking: Vec<&'static str>,
}

pub struct Source {
    /// As the user named it.
    pub label: String,
    /// The folder as the repository that we run in knows it, for placing findings.
    pub prefix: Option<String>,
    pub tree: Tree,
    pub subject: Subject,
    pub(super) dependencies: Dependencies,
    pub(super) secrets: Vec<Secret>,
    pub(super) exported: Option<Advisories>,
}

impl Source {
    /// `words` is the server's command line, which says which package of a monorepo is meant.
    pub fn read(
        path: &Path,
        words: &[std::path::PathBuf],
        is_compared: bool,
    ) -> Result<Self, String> {
        let label = path.display().to_string();
        let tree = Tree::read(path, Reading { hashes: is_compared, ignored: false })
            .map_err(|problem| format!("{label}: {problem}"))?;
        let script = words.iter().find_map(|word| {
            let file = word.canonicalize().ok().filter(|it| it.is_file())?;
            Some(
                file.strip_prefix(tree.folder.as_ref()?).ok()?.to_string_lossy().replace('\\', "/"),
            )
        });
        let subject = Subject::find(&tree, script.as_deref());
        let (dependencies, secrets) = (Dependencies::read(&tree, &subject), secrets::find(&tree));
        Ok(Self { label, prefix: None, tree, subject, dependencies, secrets, exported: None })
    }

    pub fn match_export(&mut self, path: &Path) -> Result<(), String> {
        let packages = &self.dependencies.packages;
        let mut matcher = Matcher::new(packages);
        let covered = read_export(path, &mut matcher)?;
        let mut lacking: Vec<_> = packages.iter().map(|it| it.registry.ecosystem()).collect();
        lacking.dedup();
        lacking.retain(|ecosystem| !covered.contains(*ecosystem));
        self.exported = Some(Advisories {
            found: matcher.finish(),
            origin: path.display().to_string(),
            lacking,
        });
        Ok(())
    }

    pub fn sbom(&self) -> Value {
        sbom::cyclonedx(&self.subject, &self.dependencies)
    }

    pub(super) fn home(&self) -> &str {
        &self.subject.home
    }

    /// Why what belongs to one package cannot be checked, in a monorepo of several servers.
    pub(super) fn ambiguity(&self) -> Option<String> {
        let servers = &self.subject.servers;
        (!servers.is_empty()).then(|| {
            format!(
                "the tree holds several packages: give one of {} as DIR",
                super::part::listed(servers)
            )
        })
    }

    pub(super) fn code(&self) -> Vec<&File> {
        self.tree.runtime_code(self.home())
    }

    pub(super) fn docs(&self) -> Docs<'_> {
        Docs::of(&self.tree, self.home())
    }

    /// The trust framework's block in the bundle's manifest, or null.
    pub(super) fn trust_block(&self) -> &Value {
        self.subject.bundle().map_or(&Value::Null, |it| &it.json["_meta"]["org.mpaktrust"])
    }

    pub(super) fn permissions(&self) -> Option<Permissions> {
        let declared = self.trust_block().get("permissions").filter(|it| it.is_object())?;
        let file = self.tree.get(&self.subject.bundle()?.file)?;
        Some(Permissions::of_manifest(declared, file.key("permissions")))
    }

    /// What was searched, as the evidence that something is not there.
    pub(super) fn searched(&self) -> Evidence {
        Evidence::observed(format!(
            "searched {} in {}",
            text::count(self.tree.files.len(), "file"),
            self.label
        ))
    }
}
