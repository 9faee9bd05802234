//! Item 1: who stands behind the server, and whether what is shipped is what can be read.

use mcpassay_source::artifact::{Comparison, compare, manifest_additions};
use mcpassay_source::manifest::Stated;
use mcpassay_source::tree::Content;
use mcpassay_source::version::is_same;

use super::prelude::*;

rules! {
    gate: AUDIT;
    IDENTITY: "audit-source-identified", Error, ALL, ANY => {
        source: "https://github.com/NimbleBrainInc/mpak-trust-framework/blob/main/MTF-0.1.md",
        expects: "The server has source that can be read, a repository, a named publisher and a licence.",
        why: "It runs with its user's credentials, so someone must be able to read it and someone must answer for it.",
        repair: "Give the manifest a repository, an author and a licence.",
    }
    MANIFEST: "audit-manifest-readable", Error, ALL, ANY => {
        source: "https://github.com/NimbleBrainInc/mpak-trust-framework/blob/main/MTF-0.1.md",
        expects: "The package's manifests can be parsed.",
        why: "Otherwise it cannot be installed, and nothing that it says of itself can be checked.",
        repair: "Correct the file at the line named.",
    }
    ARTIFACT: "audit-artifact-matches", Error, ALL, ANY => {
        source: "https://reproducible-builds.org/docs/definition/",
        expects: "The published package holds the code of the source, or of a rebuild from it.",
        why: "A review of the source says nothing about code that was changed or added on the way to the registry.",
        repair: "Publish from a clean checkout of the tagged commit. If you did, find out who changed the package.",
    }
}

pub fn assess(facts: &Facts) -> Vec<Part> {
    let Some(source) = facts.source else { return all_untested(RULES, NO_SOURCE) };
    let subject = &source.subject;
    let mut parts = vec![identity(source)];
    for (place, problem) in &subject.unreadable {
        // Lint reports a bad server.json, and the package installs without it.
        let is_needed = !place.file.ends_with("server.json");
        let seen = format!("{} cannot be read: {problem}", place.file);
        parts.push(
            Part::fail_or_ask(
                &MANIFEST,
                is_needed,
                seen,
                "Is it the server's entry for the MCP registry?",
            )
            .at(place),
        );
    }
    if let Some(main) = subject.main().filter(|_| subject.unreadable.is_empty()) {
        parts.push(Part::pass(&MANIFEST, format!("{} can be read", main.file)));
    }
    match &facts.settings.artifact {
        Some(artifact) => parts.extend(published(facts, source, artifact)),
        None => {
            let reason =
                "to compare the published package with the source, give it with --artifact FILE";
            parts.push(Part::untested(&ARTIFACT, reason).optional());
        }
    }
    parts
}

fn identity(source: &Source) -> Part {
    let subject = &source.subject;
    let fields = [
        ("repository", &subject.repository),
        ("publisher", &subject.publisher),
        ("licence", &subject.licence),
    ];
    let stated = || fields.iter().filter_map(|(name, it)| Some((name, it.as_ref()?)));
    let lacking: Vec<_> =
        fields.iter().filter(|(_, it)| it.is_none()).map(|(name, _)| *name).collect();
    let program = source.tree.files.iter().find(|file| file.content == Content::Program);
    let part = match program.filter(|_| source.code().is_empty()) {
        Some(program) => {
            let seen = "the package holds a compiled program and none of its source".to_owned();
            let question = "Was it built from the repository that the package names?";
            Part::fail_or_ask(&IDENTITY, subject.repository.is_none(), seen, question)
                .at(&program.whole())
        }
        None if lacking.is_empty() => {
            let said = stated().map(|(name, Stated { value, .. })| {
                format!("{name} {}", text::shorten(value, 100))
            });
            Part::pass(&IDENTITY, said.collect::<Vec<_>>().join("; "))
        }
        None => {
            let is_anonymous = subject.repository.is_none() && subject.publisher.is_none();
            // The history may name its authors, and an unreadable manifest may too.
            let is_certain = is_anonymous && source.tree.repository.is_none() && subject.unreadable.is_empty()
 // An installed module keeps its metadata in a folder beside it.
 && (subject.main().is_some() || !source.tree.is_published);
            let question = match lacking[0] {
                _ if is_anonymous => "Who maintains this server, and where is its source kept?",
                "repository" => "Where is its source kept, and was this release made from it?",
                "publisher" => "Who publishes this server, and answers for it?",
                _ => "On what terms may you run it?",
            };
            let seen = format!("the tree names no {}", lacking.join(", no "));
            let manifest =
                subject.main().and_then(|it| source.tree.get(&it.file)).map(|it| it.whole());
            Part::fail_or_ask(&IDENTITY, is_certain, seen, question)
                .at_each(&manifest)
                .shown([source.searched()])
        }
    };
    part.at_each(stated().map(|(_, it)| &it.place))
}

fn published(facts: &Facts, source: &Source, artifact: &Source) -> Vec<Part> {
    if let Some((ours, theirs)) = source.subject.version().zip(artifact.subject.version())
        && !is_same(&ours.value, &theirs.value)
    {
        let seen = format!(
            "the package is version {}, but the source is {}",
            text::quote(&theirs.value),
            text::quote(&ours.value)
        );
        let question = "Which commit was it made from? Check that out, and compare again.";
        return vec![Part::ask(&ARTIFACT, seen, question).at(&ours.place)];
    }
    let additions =
        manifest_additions(&artifact.tree, &artifact.subject, &source.subject).into_iter();
    let mut parts: Vec<_> = additions
        .map(|(what, place)| {
            Part::fail(&ARTIFACT, format!("the package has {what}, which the source has not"))
                .cause(what)
                .at(&place)
        })
        .collect();
    match &facts.rebuild {
        Some(Ok(rebuilt)) => parts.extend(differences(rebuilt, artifact, "the rebuild")),
        failed => {
            parts.extend(differences(
                &compare(&artifact.tree, &source.tree, false),
                artifact,
                "the source",
            ));
            parts.extend(
                failed
                    .iter()
                    .filter_map(|it| it.as_ref().err())
                    .map(|why| Part::untested(&ARTIFACT, why)),
            );
        }
    }
    // The source may simply have moved on since the release.
    let (tags, here) = super::versioning::tags(source);
    let release = artifact
        .subject
        .version()
        .and_then(|version| tags.iter().find(|tag| is_same(&tag.value, &version.value)));
    match release.filter(|_| here.is_empty() && parts.iter().any(|it| it.outcome == Answer::Fail)) {
        Some(tag) => {
            let seen = "the package differs from the source, which is not at the release's tag";
            let part = Part::ask(&ARTIFACT, seen, "Does it match once that tag is checked out?");
            vec![part.at(&tag.place).at_each(parts.iter().flat_map(|it| &it.places))]
        }
        None => parts,
    }
}

fn differences(comparison: &Comparison, artifact: &Source, other: &str) -> Vec<Part> {
    let failure = |what: String, place: &mcpassay_source::Place| {
        let message = format!("{} in {} {what}", place.file, artifact.label);
        let place = mcpassay_source::Place {
            file: format!("{}/{}", artifact.label, place.file),
            ..place.clone()
        };
        Part::fail(&ARTIFACT, message).at(&place)
    };
    let changed = comparison.changed.iter().map(|it| failure(format!("differs from {other}"), it));
    let added = comparison.added.iter().map(|it| failure(format!("is not in {other}"), it));
    let mut parts: Vec<_> = changed.chain(added).collect();
    let matched = text::count(comparison.matched, "code file");
    if !comparison.built.is_empty() {
        let seen = format!(
            "{} of the package came out of a build",
            text::count(comparison.built.len(), "file")
        );
        let question = "Does a rebuild give the same? Give the command with --build to find out.";
        parts.push(Part::ask(&ARTIFACT, seen, question).at_each(&comparison.built));
    } else if parts.is_empty() && comparison.matched == 0 {
        parts.push(Part::ask(
            &ARTIFACT,
            "the package holds no code to compare",
            "Where does its code come from?",
        ));
    } else if parts.is_empty() {
        let seen = Evidence::observed(format!("compared {matched} of {}", artifact.label));
        parts.push(
            Part::pass(&ARTIFACT, format!("the package's code is the same as in {other}"))
                .shown([seen]),
        );
    }
    parts
}
