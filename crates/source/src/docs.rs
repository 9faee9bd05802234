//! What the documentation covers.

use std::collections::HashSet;

use crate::manifest::Stated;
use crate::pattern::Pattern;
use crate::tree::{File, Place, Role, Tree};

const CHANGELOGS: &[&str] =
    &["changelog", "changes.", "history.", "news.", "release-notes", "release_notes", "releases."];
const NOT_MANUALS: &[&str] =
    &["licen", "contributing", "code_of_conduct", "claude.", "agents.", "third", "notice"];

pub static INSTALL: Pattern = Pattern::new(concat!(
    r#"\b(npx|uvx|bunx|pipx) +\S|\b(npm|pnpm|yarn|bun) +(i|ci|install|add|dlx)\b|\b(pip3?|cargo|go|brew|poetry|uv tool) +install\b"#,
    r#"|\buv +(sync|add|run)\b|\bdocker +(run|pull|compose)\b|\b(cargo|go) +(build|run)\b|"(mcpServers|command)" *:|\bmcp add\b|\.mcpb\b"#,
));
pub static CONFIGURATION: Pattern = Pattern::new(
    r"(?i)^(#+ |\*\*|<summary>)?[^\n]{0,30}\b(configur\w+|config|environment|options|settings|flags)\b[^\n.]{0,30}$",
);
pub static LIMITS: Pattern = Pattern::new(
    r"(?i)^(#+ |\*\*|<summary>)[^\n]{0,40}\b(limit(s|ations|ing)?|quotas?|caveats)\b|^limit(s|ations)\b|\b(rate[- ]limit|(requests|calls) (per|a) (second|minute|hour|day))",
);
pub static TROUBLESHOOTING: Pattern = Pattern::new(concat!(
    r"(?i)\btroubleshoot|^(#+ |\*\*|<summary>)[^\n]{0,30}",
    r"\b(faq|debugging|frequently asked|(common|known) (issues|problems|errors)|(if|when) (it|something|things) (fails?|go(es)? wrong))\b",
));
pub static RESOURCE_LIMITS: Pattern = Pattern::new(
    r"--memory[= ]|\bmem_limit:|\blimits:\s+(?:\w+: .*\s+)?memory:|(?i:\d ?[mg]i?b (of )?(memory|ram)\b|\b(memory|ram)\b[^\n.]{0,30}\d ?[mg]i?b?\b)",
);

pub struct Docs<'a> {
    pub readme: Option<&'a File>,
    pub changelog: Option<&'a File>,
    /// The README first.
    pages: Vec<&'a File>,
    /// Files that explain settings without being prose.
    references: Vec<&'a File>,
}

impl<'a> Docs<'a> {
    pub fn of(tree: &'a Tree, home: &'a str) -> Self {
        let is_readme = |file: &&File| file.is_named(&["readme"]) && !file.text().trim().is_empty();
        let mut readmes: Vec<_> = tree.upwards(home).filter(is_readme).collect();
        readmes.sort_by_key(|file| (file.folder() != home, file.name().len()));
        let embedded = || {
            let has_body = |file: &File| {
                file.text().split_once("\n\n").is_some_and(|it| !it.1.trim().is_empty())
            };
            tree.files.iter().find(|file| file.is_python_metadata() && has_body(file))
        };
        let readme = readmes.first().copied().or_else(embedded);
        let is_near = |file: &&File| {
            file.path.starts_with(home)
                || file.path.starts_with("docs/")
                || file.folder().is_empty()
        };
        let is_page = |file: &&File| {
            file.role == Role::Docs
                && !file.is_named(CHANGELOGS)
                && !file.is_named(NOT_MANUALS)
                && !file.path.starts_with('.')
        };
        let others = tree.files.iter().filter(is_near).filter(is_page);
        let others = others.filter(|file| readme.is_none_or(|it| it.path != file.path));
        let is_reference = |file: &&File| {
            ["server.json", "manifest.json", "smithery.yaml"].contains(&file.name())
                || file.role == Role::Aside && file.name().contains("env")
        };
        Self {
            readme,
            changelog: tree
                .upwards(home)
                .find(|file| file.is_named(CHANGELOGS) && file.role != Role::Code),
            pages: readme.into_iter().chain(others).collect(),
            references: tree.files.iter().filter(is_near).filter(is_reference).collect(),
        }
    }

    pub fn find(&self, pattern: &Pattern) -> Option<Place> {
        self.pages.iter().find_map(|file| Some(file.at(pattern.first(file.text())?.start())))
    }

    /// Those of the names that no page holds as a word. With `or_references`, no `.env.example` or manifest either.
    pub fn lacking<'n>(
        &self,
        names: impl IntoIterator<Item = &'n str>,
        or_references: bool,
    ) -> Vec<&'n str> {
        let files = || self.pages.iter().chain(self.references.iter().filter(|_| or_references));
        // Markdown may escape an underscore.
        let texts: Vec<_> = files().map(|file| file.text().replace("\\_", "_")).collect();
        let is_plain = |c: char| c.is_alphanumeric() || c == '_';
        let words: HashSet<_> =
            texts.iter().flat_map(|text| text.split(|c| !is_plain(c))).collect();
        let is_there = |name: &str| {
            words.contains(name)
                || !name.chars().all(is_plain) && texts.iter().any(|it| it.contains(name))
        };
        names.into_iter().filter(|name| !is_there(name)).collect()
    }

    /// A link from the README to a manual that is not among the files.
    pub fn kept_elsewhere(&self) -> Option<Place> {
        static LINK: Pattern = Pattern::new(
            r"(?i)\[[^\]\n]{0,30}\b(documentation|docs|manual|user guide)\b[^\]\n]{0,20}\]\(([^)\s]+)\)|documentation[^\n]{0,40}(https://\S+)",
        );
        let readme = self.readme?;
        let is_own = |line: &str| {
            let line = line.to_lowercase();
            [
                "full doc",
                "complete doc",
                "our doc",
                "documentation is",
                "see the doc"].iter().any(|it| line.contains(it))
 // Further into a sentence, such a link is usually to someone else's.
 || ["[documentation]", "[docs]"].iter().any(|it| line.find(it).is_some_and(|at| at < 20))
        };
        let links = LINK.all(readme.text()).take(50).map(|hit| readme.at(hit.start()));
        links.into_iter().find(|place| {
            is_own(&place.text) && (place.text.contains("://") || self.pages.len() == 1)
        })
    }

    /// Install steps that ask for `latest`. Tools that a developer runs beside the server do not count.
    pub fn latest(&self) -> Vec<Place> {
        static LATEST: Pattern = Pattern::new(r"([\w./@-]*\w)[@:]latest\b");
        static TOOL: Pattern = Pattern::new(
            r"inspector|smithery|mcpassay|lint|create-|install-mcp|add-mcp|\A(npm|pnpm|yarn|uv|node|python)\z|/(cli|uv|mcpb)\z",
        );
        static WARNING: Pattern =
            Pattern::new(r"(?i)\b(never|avoid|not|don't|instead of|rather than|create)\b");
        let is_guide = |file: &&&File| {
            self.readme.is_some_and(|it| it.path == file.path)
                || file.path.to_lowercase().contains("install")
        };
        let files = self.pages.iter().filter(is_guide).chain(&self.references);
        let places = files.flat_map(|file| {
            let hits = LATEST
                .all(file.text())
                .take(100)
                .filter(|hit| !TOOL.is_match(hit.value()) && !hit.value().starts_with("//"));
            hits.filter(|hit| !WARNING.is_match(file.around(hit.start()).0))
                .map(|hit| file.at(hit.start()))
        });
        places.collect()
    }

    /// The releases that the changelog has headings for, in its order.
    pub fn releases(&self) -> Vec<Stated> {
        static HEADING: Pattern = Pattern::new(
            r"^(?:#+ [^\n\d]{0,40}?|\[?|Version )v?(\d+\.\d+\.\d+(?:-[A-Za-z][\w.]*|[a-z]+\d+)?)",
        );
        let Some(file) = self.changelog else { return Vec::new() };
        let headings = HEADING
            .all(file.text())
            .take(300)
            .filter(|hit| !file.around(hit.start()).1.contains("]: "));
        headings
            .map(|hit| Stated { value: hit.value().to_owned(), place: file.at(hit.start()) })
            .collect()
    }
}
