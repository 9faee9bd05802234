//! Item 9: one version, everywhere, that means what SemVer says.

use std::cmp::Ordering;

use mcpassay_model::diff::Class;
use mcpassay_source::Place;
use mcpassay_source::manifest::Stated;
use mcpassay_source::package::Registry;
use mcpassay_source::version::{compare, is_same, is_semantic, semver};

use super::prelude::*;

rules! {
    gate: AUDIT;
    SEMANTIC: "audit-version-semantic", Warning, ALL, ANY => {
        source: "https://semver.org/spec/v2.0.0.html",
        expects: "The server has a SemVer version.",
        why: "Users cannot otherwise pin it, or tell a safe upgrade from one that breaks them.",
        repair: "Give the manifest a version such as 1.4.0.",
    }
    AGREES: "audit-version-agrees", Warning, ALL, ANY => {
        source: "https://semver.org/spec/v2.0.0.html",
        expects: "The manifest, the tag, the changelog, `server.json` and the running server give the same version.",
        why: "Otherwise nobody can tell which code is running, or what changed in it.",
        repair: "Set the version in one place, have the server read it from there, and tag and describe each release.",
    }
    NOT_LATEST: "audit-install-pinned", Warning, ALL, ANY => {
        source: "https://semver.org/spec/v2.0.0.html",
        expects: "The install steps name a version, not `latest`.",
        why: "Each start of the host would run whatever was published last, unreviewed.",
        repair: "Write the version into the install steps, as in `npx my-server@1.4.0`.",
    }
    BUMPED: "audit-breaking-needs-major", Warning, ALL, ANY => {
        source: "https://semver.org/spec/v2.0.0.html#spec-item-8",
        expects: "A breaking change from the project's snapshot comes with a new major version.",
        why: "Users take a minor release without looking.",
        repair: "Raise the major version, or keep the old tool working. `mcpassay diff` lists the changes.",
    }
}

pub fn assess(facts: &Facts) -> Vec<Part> {
    let mut parts = match facts.source {
        Some(source) => {
            let mut parts = versions(facts, source);
            let (docs, rule) = (source.docs(), &NOT_LATEST);
            let latest = docs.latest();
            parts.extend(match docs.readme {
                _ if !latest.is_empty() => {
                    Some(Part::fail(rule, "the install steps ask for `latest`").at_each(&latest))
                }
                readme => readme.map(|it| {
                    Part::pass(rule, "no install step asks for `latest`").at(&it.whole())
                }),
            });
            parts
        }
        None => {
            let mut parts = all_untested(&[&AGREES, &NOT_LATEST], NO_SOURCE);
            parts.push(served(facts).map_or_else(
                || Part::untested(&SEMANTIC, NO_SOURCE),
                |it| semantic(it, None).shown([told(it)]),
            ));
            parts
        }
    };
    parts.push(breaking(facts));
    parts
}

fn served<'f>(facts: &'f Facts) -> Option<&'f str> {
    facts.live.ok()?.server_info["version"].as_str()
}

fn told(version: &str) -> Evidence {
    Evidence::observed(format!("the server gives its version as {}", text::quote(version)))
}

fn semantic(version: &str, registry: Option<Registry>) -> Part {
    match is_semantic(version, registry) {
        true => Part::pass(&SEMANTIC, format!("the version is {version}")),
        false => {
            Part::fail(&SEMANTIC, format!("the version {} is not SemVer", text::quote(version)))
        }
    }
}

fn newest(all: &[Stated]) -> Option<&Stated> {
    all.iter().max_by(|a, b| compare(Registry::Npm, &a.value, &b.value).unwrap_or(Ordering::Equal))
}

/// This package's tags, as versions, and those of them that mark the commit checked out.
pub fn tags(source: &Source) -> (Vec<Stated>, Vec<Stated>) {
    let Some(repository) = &source.tree.repository else { return Default::default() };
    let short = source.subject.name().and_then(|it| it.rsplit('/').next()).unwrap_or("\0");
    let is_member = !source.tree.above.is_empty() || !source.home().is_empty();
    let (mut all, mut here) = (Vec::new(), Vec::new());
    for (tag, commit) in &repository.tags {
        let starts = tag.char_indices().filter(|(at, c)| {
            c.is_ascii_digit() && (*at == 0 || tag[..*at].ends_with(['v', '@', '/', '-']))
        });
        let Some((prefix, version)) = starts
            .map(|(at, _)| tag.split_at(at))
            .find(|it| is_semantic(it.1, Some(Registry::Pypi)))
        else {
            continue;
        };
        let is_current = source.subject.version().is_some_and(|it| is_same(&it.value, version));
        // In a monorepo, a bare tag may be any package's.
        if prefix.contains(short)
            || matches!(prefix, "" | "v" | "release-" | "release/" | "release/v")
                && (!is_member || is_current)
        {
            let place =
                Place { file: format!(".git/refs/tags/{tag}"), line: None, text: String::new() };
            all.push(Stated { value: version.to_owned(), place });
            here.extend(all.last().filter(|_| Some(commit) == repository.head.as_ref()).cloned());
        }
    }
    (all, here)
}

fn versions(facts: &Facts, source: &Source) -> Vec<Part> {
    let subject = &source.subject;
    if let Some(reason) = source.ambiguity() {
        return all_untested(&[&SEMANTIC, &AGREES], &reason);
    }
    let (tags, here) = tags(source);

    let stated: Vec<_> = subject.versions().collect();
    let is_derived =
        subject.descriptions.iter().any(|it| it.has_derived_version && it.version.is_none());
    let from_tag = newest(&here).or(newest(&tags));
    let Some(own) = from_tag.filter(|_| is_derived).or(stated.first().copied()).or(from_tag) else {
        let seen = "neither a manifest nor a tag gives a version".to_owned();
        let is_certain = !is_derived && subject.unreadable.is_empty() && !source.tree.is_published;
        let part = Part::fail_or_ask(
            &SEMANTIC,
            is_certain,
            seen,
            "Which version does the build give it, and is each release tagged?",
        );
        return vec![part.shown([source.searched()])];
    };
    if own.value.starts_with("0.0.0") {
        return vec![
            Part::ask(
                &SEMANTIC,
                format!("the version is {}", text::quote(&own.value)),
                "Does the release process put the real one in?",
            )
            .at(&own.place),
        ];
    }
    let mut parts =
        vec![semantic(&own.value, subject.main().and_then(|it| it.registry)).at(&own.place)];
    let mut agreeing = vec![own.place.file.clone()];
    let differs = |who: &str, version: &str| {
        format!(
            "{who} has {}, but {} has {}",
            text::quote(version),
            own.place.file,
            text::quote(&own.value)
        )
    };
    let mut weigh = |who: &str, version: &str, place: Option<&Place>, is_certain: bool| {
        if !is_same(version, &own.value) {
            let part = Part::fail_or_ask(
                &AGREES,
                is_certain,
                differs(who, version),
                "Is that version still to be released?",
            );
            parts.push(
                part.cause(who)
                    .at_each(place)
                    .at(&own.place)
                    .shown(place.is_none().then(|| told(version))),
            );
        } else if place != Some(&own.place) && !agreeing.iter().any(|it| it == who) {
            agreeing.push(who.to_owned());
        }
    };
    stated.iter().for_each(|it| weigh(&it.place.file, &it.value, Some(&it.place), true));
    for description in &subject.descriptions {
        let listed = description
            .listed_packages()
            .filter(|(name, version)| Some(*name) == subject.name() && !version.contains('$'));
        for (_, version) in listed {
            let place =
                source.tree.get(&description.file).map(|file| file.find(&format!("\"{version}\"")));
            weigh(&description.file, version, place.as_ref(), true);
        }
    }
    let current = |all: &'_ [Stated]| all.iter().find(|it| is_same(&it.value, &own.value)).cloned();
    let is_ahead =
        |it: &Stated| compare(Registry::Npm, &it.value, &own.value) == Some(Ordering::Greater);
    if let Some(tag) =
        current(&here).or(newest(&here).cloned()).or(current(&tags)).or(newest(&tags).cloned())
    {
        weigh("the tag", &tag.value, Some(&tag.place), !here.is_empty() || is_ahead(&tag));
    }
    let docs = source.docs();
    let releases = docs.releases();
    let is_shared = docs.changelog.is_some_and(|file| file.folder() != source.home());
    if let Some(release) = current(&releases).or(releases.first().filter(|_| !is_shared).cloned()) {
        weigh("the changelog", &release.value, Some(&release.place), true);
    }
    // An empty version is an SDK's way of giving none.
    served(facts)
        .filter(|it| !it.is_empty())
        .into_iter()
        .for_each(|it| weigh("the running server", it, None, true));
    if agreeing.len() > 1 {
        parts.push(Part::pass(&AGREES, format!("{} agree on it", agreeing.join(", "))));
    }
    if releases.is_empty() && source.tree.is_published {
        parts.push(Part::untested(&AGREES, ONLY_PUBLISHED).optional());
    } else if releases.is_empty() || is_shared && current(&releases).is_none() {
        parts.push(
            Part::ask(
                &AGREES,
                "no changelog lists its releases",
                "Where are the changes of each release described?",
            )
            .shown([source.searched()]),
        );
    }
    if tags.is_empty() && !source.tree.is_published {
        parts.push(
            Part::untested(
                &AGREES,
                "no Git tag of this package was found: tag each release, and fetch the tags",
            )
            .optional(),
        );
    }
    parts
}

fn breaking(facts: &Facts) -> Part {
    let Some(snapshot) = &facts.settings.snapshot else {
        return Part::untested(
            &BUMPED,
            "breaking changes need --config, and a `snapshot` in the project file",
        )
        .optional();
    };
    let surface = match facts.live.map(|live| live.surface.as_ref()) {
        Ok(Some(surface)) => surface,
        Ok(None) => return Part::untested(&BUMPED, "the server's lists did not arrive whole"),
        Err(why) => return Part::untested(&BUMPED, why).optional(),
    };
    // An audit opens one revision, and so knows nothing of the others.
    let mut surface = surface.clone();
    surface.unknown.push("revisions");
    let changes = mcpassay_engine::surface::compare(
        &snapshot.surface,
        &surface,
        mcpassay_schema::Bounds::default(),
    );
    let breaking: Vec<_> =
        changes.iter().filter(|change| change.class == Class::Breaking).collect();
    let shown = breaking
        .iter()
        .take(5)
        .map(|it| Evidence::observed(format!("{}: {}", it.subject, it.message)));
    let since =
        format!("{} since {}", text::count(breaking.len(), "breaking change"), snapshot.name);
    let versions = snapshot.surface.server["version"]
        .as_str()
        .and_then(semver)
        .zip(served(facts).and_then(semver));
    let part = match versions {
        _ if breaking.is_empty() => {
            Part::pass(&BUMPED, format!("nothing has broken since {}", snapshot.name))
        }
        // Before 1.0, the minor version plays that part.
        Some((old, new))
            if new.major > old.major
                || (old.major, new.major) == (0, 0) && new.minor > old.minor =>
        {
            Part::pass(&BUMPED, format!("{since}, and the version went from {old} to {new}"))
        }
        Some((old, new)) => {
            Part::fail(&BUMPED, format!("{since}, but the version went only from {old} to {new}"))
        }
        None => Part::ask(&BUMPED, since, "Was the major version raised?"),
    };
    part.shown(shown)
}
