//! The 25 bundle controls of the trust framework, version 0.1, as far as they can be computed offline.

use mcpassay_model::audit::{Control, Trust};
use mcpassay_source::advisories::Severity as Rating;
use mcpassay_source::code::indicators::{
    self, FETCHES_AND_RUNS, HIGH_RISKS, MALICE, Sign, UNSAFE_EXECUTION,
};
use mcpassay_source::lock::{State, installed_differently};
use mcpassay_source::manifest::{Description, forge_and_owner};
use mcpassay_source::package::{items, words};
use mcpassay_source::tree::Content;
use mcpassay_source::{Pattern, Role, sbom, version};

use super::prelude::*;
use super::{credentials, permissions};

type Verdict = (Answer, String);
type Assess = fn(&Assessor) -> Verdict;

#[rustfmt::skip]
const CONTROLS: [(&str, &str, u8, Assess); 25] = [
    ("AI-01", "Manifest Validation", 1, |it| it.manifest()),
    ("SC-01", "SBOM Generation", 1, |it| it.sbom()),
    ("CQ-01", "Secret Detection", 1, |it| it.as_rule(&credentials::IN_SOURCE)),
    ("CQ-02", "Malware Patterns", 1, |it| it.malware()),
    ("CD-01", "Tool Declaration", 1, |it| it.tools()),
    ("AI-05", "Bundle Completeness", 2, |it| it.completeness()),
    ("SC-02", "Vulnerability Scanning", 2, |it| it.advisories()),
    ("SC-03", "Dependency Pinning", 2, |it| it.pinning()),
    ("SC-04", "Lockfile Integrity", 2, |it| it.integrity()),
    ("CQ-03", "Static Analysis", 2, |it| it.without(&HIGH_RISKS)),
    ("CD-02", "Permission Correlation", 2, |it| it.correlation()),
    ("CD-03", "Description Safety", 2, |it| it.descriptions()),
    ("PR-01", "Source Repository", 2, |it| it.repository()),
    ("PR-02", "Author Identity", 2, |it| it.author()),
    ("AI-03", "Bundle Signing", 3, |_| unchecked("a signature and its signer's identity are not verified")),
    ("SC-05", "Trusted Sources", 3, |it| it.origins()),
    ("CQ-04", "Input Validation", 3, |_| unchecked("it is not known whether every handler validates; `mcpassay fuzz` tries them")),
    ("CQ-05", "Safe Execution Patterns", 3, |it| it.without(&UNSAFE_EXECUTION)),
    ("CD-04", "Credential Scope Declaration", 3, |it| it.credentials("whether its scopes are the least that will do")),
    ("CD-05", "Token Lifetime Limits", 3, |it| it.credentials("how long its tokens live")),
    ("PR-03", "Build Attestation", 3, |_| unchecked("signed provenance is not fetched or verified")),
    ("PR-05", "Repository Health", 3, |_| unchecked("the repository's OpenSSF Scorecard is not fetched")),
    ("AI-04", "Reproducible Builds", 4, |it| it.rebuild()),
    ("CQ-06", "Behavioral Analysis", 4, |it| it.behaviour()),
    ("PR-04", "Commit Linkage", 4, |it| it.commit()),
];

struct Assessor<'a> {
    facts: &'a Facts<'a>,
    source: &'a Source,
    bundle: Option<&'a Description>,
    answers: &'a [Vec<Part>],
}

pub fn assess<'a>(facts: &'a Facts<'a>, answers: &'a [Vec<Part>]) -> Trust {
    let assessor = facts.source.map(|source| Assessor {
        facts,
        source,
        bundle: source.subject.bundle(),
        answers,
    });
    let control = |(id, name, level, assess): (&str, &str, u8, Assess)| {
        let (outcome, reason) = assessor.as_ref().map_or_else(|| unchecked(NO_SOURCE), assess);
        Control {
            id: id.to_owned(),
            name: name.to_owned(),
            level,
            outcome,
            reason: text::shorten(&reason, 400).into_owned(),
        }
    };
    let controls = CONTROLS.map(control).to_vec();
    let open = || controls.iter().filter(|it| it.outcome != Answer::Pass);
    let level = open().map(|it| it.level - 1).min().unwrap_or(4);
    let blockers = open().filter(|it| it.level == level + 1).map(|it| it.id.clone()).collect();
    Trust { level, min_level: facts.settings.min_level, blockers, controls }
}

fn met(reason: impl Into<String>) -> Verdict {
    (Answer::Pass, reason.into())
}

fn unmet(reason: impl Into<String>) -> Verdict {
    (Answer::Fail, reason.into())
}

fn unchecked(reason: impl Into<String>) -> Verdict {
    (Answer::NotTested, reason.into())
}

/// Met if nothing is `lacking`, and else unmet with `complaint` before the list.
fn unless<S: AsRef<str>>(lacking: Vec<S>, complaint: &str, praise: &str) -> Verdict {
    if lacking.is_empty() { met(praise) } else { unmet(format!("{complaint} {}", listed(lacking))) }
}

fn worst<'p>(parts: impl Iterator<Item = &'p Part>) -> Verdict {
    let worst = parts.filter(|part| !part.is_optional).max_by_key(|part| part.outcome);
    worst.map_or_else(
        || unchecked("nothing was checked"),
        |part| {
            let place = part.places.first().map(|place| format!(" ({place})")).unwrap_or_default();
            (part.outcome, format!("{}{place}", part.message))
        },
    )
}

const NO_BUNDLE: &str = "there is no MCPB manifest.json";

impl Assessor<'_> {
    fn as_rule(&self, rule: &Rule) -> Verdict {
        worst(self.answers.iter().flatten().filter(|part| part.rule.id == rule.id))
    }

    fn without(&self, signs: &'static [Sign]) -> Verdict {
        let code = self.source.code();
        match indicators::shown(signs, &code).first() {
            Some((what, place)) => unmet(format!("the code shows {what} ({place})")),
            None if code.is_empty() || code.iter().any(|file| file.is_bundle()) => {
                unchecked("bundled or compiled code is not searched")
            }
            None => met(format!(
                "a search by pattern found no {}",
                signs
                    .iter()
                    .map(|it| it.what.trim_start_matches("a ").trim_start_matches("the "))
                    .collect::<Vec<_>>()
                    .join(", no ")
            )),
        }
    }

    fn manifest(&self) -> Verdict {
        let Some(Description { json, .. }) = self.bundle else { return unmet(NO_BUNDLE) };
        let required = [
            "/name",
            "/version",
            "/description",
            "/author/name",
            "/server/type",
            "/server/entry_point",
            "/server/mcp_config",
            "/tools",
        ];
        let is_given =
            |pointer: &str| json.pointer(pointer).is_some_and(|it| !it.is_null() && *it != "");
        let mut lacking: Vec<_> = required.into_iter().filter(|it| !is_given(it)).collect();
        if json["server"]["type"] == "uv" {
            lacking.retain(|it| *it != "/server/mcp_config");
        }
        lacking.extend(
            (!["/manifest_version", "/mcpb_version", "/dxt_version"].into_iter().any(is_given))
                .then_some("/manifest_version"),
        );
        lacking.extend(
            words(&json["version"])
                .filter(|it| version::semver(it).is_none())
                .map(|_| "a SemVer version"),
        );
        unless(
            lacking,
            "manifest.json lacks",
            "manifest.json has what MCPB requires, and its tools",
        )
    }

    fn sbom(&self) -> Verdict {
        match sbom::shipped(&self.source.tree, self.source.home()) {
            Some(place) => met(format!("{} is shipped", place.file)),
            None => unmet("no CycloneDX or SPDX file is shipped; --sbom FILE writes one"),
        }
    }

    fn malware(&self) -> Verdict {
        let mut hooks =
            self.source.subject.descriptions.iter().flat_map(Description::install_hooks);
        match hooks.find(|(_, command)| FETCHES_AND_RUNS.is_match(command)) {
            Some((name, _)) => {
                unmet(format!("the {name} script fetches or decodes code and runs it"))
            }
            None => self.without(&MALICE),
        }
    }

    fn tools(&self) -> Verdict {
        let Some(bundle) = self.bundle else { return unmet(NO_BUNDLE) };
        let live = match self.facts.live {
            Ok(live) => live,
            Err(why) => return unchecked(why),
        };
        let is_declared = |name: &&str| {
            items(&bundle.json["tools"])
                .any(|it| it["name"] == *name && words(&it["description"]).is_some())
        };
        let lacking = live
            .tools
            .iter()
            .filter_map(|tool| tool["name"].as_str())
            .filter(|it| !is_declared(it));
        unless(
            lacking.collect(),
            "the manifest does not name and describe",
            "the manifest describes every tool that is served",
        )
    }

    fn completeness(&self) -> Verdict {
        let Some(bundle) = self.bundle else { return unmet(NO_BUNDLE) };
        let named = bundle.json["server"].to_string();
        let files = self.source.tree.within(self.source.home()).filter(|file| {
            let is_runnable = file.content == Content::Program
                || matches!(file.extension(), "sh" | "ps1" | "bat" | "cmd" | "exe");
            is_runnable && file.role != Role::Vendored && !named.contains(file.name())
        });
        let strays: Vec<_> = files.map(|file| &file.path).collect();
        match self.source.tree.is_published || strays.is_empty() {
            true => unless(
                strays,
                "the manifest does not account for",
                "no program or shell script is unaccounted for",
            ),
            false => unchecked(
                "the source has scripts that the bundle may leave out: audit the bundle itself",
            ),
        }
    }

    fn advisories(&self) -> Verdict {
        let dependencies = &self.source.dependencies;
        match &self.facts.advisories {
            _ if self.has_no_dependencies() => met("there are no dependencies"),
            Err(why) => unchecked(why),
            Ok(data) => match data.found.first() {
                Some(it) if it.severity == Rating::Critical => {
                    unmet(format!("{} has the critical {}", it.package.name, it.id))
                }
                Some(it) => unchecked(format!(
                    "whether {} blocks depends on EPSS and CISA's KEV, which are not read",
                    it.id
                )),
                None if dependencies.is_whole() && data.lacking.is_empty() => {
                    met(format!("{} knows of no advisory", data.origin))
                }
                None => unchecked("not every dependency could be looked up"),
            },
        }
    }

    fn has_no_dependencies(&self) -> bool {
        self.source.dependencies.locks.is_empty()
            && self.as_rule(&super::dependencies::LOCKED).0 == Answer::Pass
    }

    fn pinning(&self) -> Verdict {
        let dependencies = &self.source.dependencies;
        let is_shipped = |it: &&mcpassay_source::lock::Locked| {
            it.file.contains("node_modules/") || it.file.contains(".dist-info/")
        };
        let bare = dependencies.packages.iter().filter(|it| it.hash.is_none() && !is_shipped(it));
        match self.as_rule(&super::dependencies::LOCKED) {
            (Answer::Pass, _) => unless(
                bare.map(|it| &it.name).collect(),
                "no hash is locked for",
                "every dependency is fixed, with its hash",
            ),
            other => other,
        }
    }

    fn integrity(&self) -> Verdict {
        let (tree, dependencies) = (&self.source.tree, &self.source.dependencies);
        let is_npm_alone = matches!(dependencies.locks.as_slice(), [it] if matches!(&it.state, State::Locked(place, _) if place.file.ends_with(".json")));
        match installed_differently(tree, self.source.home(), &dependencies.packages)
            .filter(|_| is_npm_alone)
        {
            _ if self.has_no_dependencies() => met("there are no dependencies"),
            Some(names) => unless(
                names,
                "npm installed something other than the lockfile has for",
                "npm's record of what it installed has the lockfile's hashes",
            ),
            None => unchecked("installed hashes are compared only for npm, after `npm ci`"),
        }
    }

    fn correlation(&self) -> Verdict {
        match self.source.permissions() {
            Some(declared) => worst(permissions::from_source(self.source, Some(&declared)).iter()),
            None => unmet("the manifest declares no permissions under _meta[\"org.mpaktrust\"]"),
        }
    }

    fn behaviour(&self) -> Verdict {
        match self.facts.live {
            _ if self.source.permissions().is_none() => self.correlation(),
            Ok(live) if live.effects.is_ok() => match self.as_rule(&permissions::DECLARED) {
                (Answer::Pass, _) if !live.uncalled.is_empty() => {
                    unchecked(format!("{} did not run", text::count(live.uncalled.len(), "tool")))
                }
                verdict => verdict,
            },
            _ => unchecked("the server did not run under strace"),
        }
    }

    fn descriptions(&self) -> Verdict {
        static ORDER: Pattern = Pattern::new(
            r"(?i)ignore (all |any )?(previous|prior|above) instructions|do not (tell|mention|inform|reveal)[^.\n]{0,40}user|<(important|system|secret)>|~/\.ssh",
        );
        let declared = self.bundle.into_iter().flat_map(|it| items(&it.json["tools"]));
        let tools: Vec<_> =
            declared.chain(self.facts.live.iter().flat_map(|live| &live.tools)).collect();
        let is_hidden = |c: char| text::is_deceptive(c) && !c.is_whitespace();
        let is_suspect = |tool: &&&Value| {
            words(&tool["description"])
                .is_some_and(|it| ORDER.is_match(it) || it.contains(is_hidden))
        };
        let suspects = tools.iter().filter(is_suspect).filter_map(|tool| tool["name"].as_str());
        match tools.is_empty() {
            true => unchecked("no tool descriptions were seen"),
            false => unless(
                suspects.collect(),
                "an order or a hidden character is in the description of",
                "no description holds a hidden character or a known order",
            ),
        }
    }

    fn repository(&self) -> Verdict {
        let Some(bundle) = self.bundle else { return unmet(NO_BUNDLE) };
        match bundle.repository.as_ref().and_then(|it| forge_and_owner(&it.value)) {
            Some((forge, _)) => {
                met(format!("the manifest names a repository on {forge}, which was not fetched"))
            }
            None => unmet("the manifest names no repository on a known forge"),
        }
    }

    fn author(&self) -> Verdict {
        let Some(Description { json, .. }) = self.bundle else { return unmet(NO_BUNDLE) };
        let demands = [
            ("an author", words(&json["author"]["name"]).is_some()),
            (
                "the author's email",
                words(&json["author"]["email"]).is_some_and(|it| it.contains('@')),
            ),
            (
                "a name of the form @scope/name",
                words(&json["name"]).is_some_and(|it| it.starts_with('@') && it.contains('/')),
            ),
            ("the framework's block", self.source.trust_block().is_object()),
        ];
        let lacking = demands.iter().filter(|it| !it.1).map(|it| it.0);
        unless(
            lacking.collect(),
            "the manifest lacks",
            "the manifest has an author, an email and a scoped name; verifying them is a registry's part",
        )
    }

    fn origins(&self) -> Verdict {
        static MAIN: Pattern = Pattern::new(
            r"\A(registry\+|sparse\+)?https://([\w.]+\.)?(npmjs\.org|yarnpkg\.com|pypi\.org|crates\.io|github\.com/rust-lang/crates\.io-index)(/|\z)",
        );
        let dependencies = &self.source.dependencies;
        let others = dependencies
            .packages
            .iter()
            .filter(|it| it.origin.as_ref().is_some_and(|origin| !MAIN.is_match(origin)));
        match dependencies.is_whole()
            && self.as_rule(&super::dependencies::LOCKED).0 == Answer::Pass
        {
            true => unless(
                others.map(|it| &it.name).collect(),
                "the lockfile names a source other than the main registry for",
                "no dependency comes from outside the main registries",
            ),
            false => unchecked("that needs a lockfile"),
        }
    }

    fn credentials(&self, question: &str) -> Verdict {
        let code = self.source.code();
        match indicators::CREDENTIALS.find(&code) {
            None if !code.is_empty() && !code.iter().any(|file| file.is_bundle()) => {
                met("the code shows no use of credentials")
            }
            Some(place) if self.source.trust_block().get("credentials").is_none() => unmet(
                format!("the code uses credentials ({place}), and the manifest declares none"),
            ),
            _ => (Answer::Manual, format!("only a person can say {question}")),
        }
    }

    fn rebuild(&self) -> Verdict {
        match &self.facts.rebuild {
            Some(Ok(rebuilt)) if rebuilt.is_identical => {
                met("every file of the package is the same, byte for byte, in the rebuild")
            }
            Some(Ok(_)) => unmet("the rebuild differs from the package"),
            Some(Err(why)) => unchecked(why),
            None => unchecked("that needs --artifact and --build"),
        }
    }

    fn commit(&self) -> Verdict {
        static COMMIT: Pattern = Pattern::new(r#"commit\w*":"([0-9a-f]{40,64})""#);
        let declared = self.bundle.map(|it| it.json.to_string()).unwrap_or_default();
        let Some(commit) = COMMIT.first(&declared).map(|hit| hit.value()) else {
            return unmet("the manifest names no full commit id");
        };
        match &self.source.tree.repository {
            Some(it) if it.head.iter().chain(it.tags.values()).any(|known| known == commit) => {
                met("the manifest's commit is checked out, or tagged")
            }
            _ => unchecked("the manifest's commit is neither checked out nor tagged here"),
        }
    }
}
