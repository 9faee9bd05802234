//! Item 10: what else gets installed.

use mcpassay_source::advisories::{Advisory, Severity as Rating};
use mcpassay_source::lock::State;
use mcpassay_source::package::Registry;
use mcpassay_source::version::{Bound, bound};

use super::prelude::*;

/// The checklist calls this many bloated for a server that wraps one API.
const MANY_PACKAGES: usize = 200;
const MAX_REPORTED: usize = 40;
const NOT_WHOLE: &str = "the whole tree of dependencies is not known: that needs a lockfile";

rules! {
    gate: AUDIT;
    LOCKED: "audit-dependencies-locked", Warning, ALL, ANY => {
        source: "https://github.com/NimbleBrainInc/mpak-trust-framework/blob/main/MTF-0.1.md",
        cwe: [1357], owasp: [4],
        expects: "A lockfile fixes the version of every dependency.",
        why: "Otherwise each install may run code that nobody has tested or reviewed.",
        repair: "Commit the lockfile that your package manager writes, and keep it in step with the manifest.",
    }
    BOUNDED: "audit-ranges-bounded", Warning, ALL, ANY => {
        source: "https://semver.org/spec/v2.0.0.html",
        expects: "No dependency may be any version at all, and the range of the MCP SDK has an upper bound.",
        why: "`npx` and `uvx` ignore the lockfile, so the SDK's next major release breaks every fresh install.",
        repair: "Bound the range, as in `^1.24.0` or `>=1.23,<2`.",
    }
    SIZE: "audit-dependency-count", Warning, ALL, ANY => {
        source: "https://github.com/NimbleBrainInc/mpak-trust-framework/blob/main/MTF-0.1.md",
        expects: "The number of packages installed in production fits the job. From 200 on, this rule asks a person: it never fails.",
        why: "Each is someone who can put code into the server.",
        repair: "Move tools for building and testing out of the production dependencies, and drop what is unused.",
    }
    ADVISORIES: "audit-no-known-advisories", Warning, ALL, ANY => {
        source: "https://ossf.github.io/osv-schema/",
        cwe: [1395], owasp: [4],
        expects: "No production dependency has a known advisory that is rated high or critical.",
        why: "Those are the flaws that are tried first.",
        repair: "Upgrade the package to the release that fixes it.",
    }
}

pub fn assess(facts: &Facts) -> Vec<Part> {
    let Some(source) = facts.source else { return all_untested(RULES, NO_SOURCE) };
    let (subject, dependencies) = (&source.subject, &source.dependencies);
    if dependencies.locks.is_empty() {
        let manifest = subject
            .descriptions
            .iter()
            .find(|it| it.registry.is_some() && !it.file.ends_with("setup.py"));
        let is_listed_elsewhere = |it: &&mcpassay_source::manifest::Description| {
            mcpassay_source::package::items(&it.json["project"]["dynamic"])
                .any(|key| key == "dependencies")
        };
        let is_bundled = source.code().iter().any(|file| file.is_bundle());
        return match manifest
            .filter(|it| subject.unreadable.is_empty() && !is_bundled && !is_listed_elsewhere(it))
        {
            Some(it) => vec![
                Part::pass(&LOCKED, "the server has no production dependencies")
                    .at_each(&source.tree.get(&it.file).map(|it| it.whole())),
            ],
            None => all_untested(
                RULES,
                "no manifest that can be read lists the dependencies: give the folder that has one as DIR",
            ),
        };
    }
    let lock = |lock: &mcpassay_source::lock::Lock| {
        let first =
            subject.requirements().find(|it| it.registry == lock.registry).map(|it| &it.place);
        let part = match &lock.state {
            State::Missing if source.tree.is_published => Part::untested(&LOCKED, ONLY_PUBLISHED),
            State::Missing => Part::fail(
                &LOCKED,
                format!("the {} dependencies have no lockfile", lock.registry.ecosystem()),
            )
            .at_each(first),
            State::Unreadable(place, problem) => {
                Part::fail(&LOCKED, format!("{} cannot be read: {problem}", place.file)).at(place)
            }
            State::Locked(place, lacking) if lacking.is_empty() => {
                Part::pass(&LOCKED, format!("{} fixes the versions", place.file)).at(place)
            }
            State::Locked(place, lacking) => {
                let message = format!(
                    "{} is out of date: it lacks {}",
                    place.file,
                    listed(lacking.iter().map(|it| &it.name))
                );
                Part::fail(&LOCKED, message).at(place).at_each(lacking.iter().map(|it| &it.place))
            }
        };
        part.cause(lock.registry.word())
    };
    let mut parts: Vec<_> = dependencies.locks.iter().map(lock).collect();
    parts.extend(ranges(source));
    parts.push(size(source));
    parts.extend(advisories(facts, source));
    parts
}

fn ranges(source: &Source) -> Vec<Part> {
    let is_locked = source.dependencies.is_whole();
    let (mut parts, mut loose, mut open_ended) = (Vec::new(), Vec::new(), 0);
    for it in
        source.subject.requirements().filter(|it| !source.dependencies.members.contains(&it.name))
    {
        match bound(it.registry, &it.range) {
            Bound::None | Bound::Below if it.is_sdk() => {
                let range = if it.range.is_empty() {
                    "any version".to_owned()
                } else {
                    text::quote(&it.range)
                };
                parts.push(
                    Part::fail(
                        &BOUNDED,
                        format!(
                            "the MCP SDK {} is required as {range}, with no upper bound",
                            it.name
                        ),
                    )
                    .cause(&it.name)
                    .at(&it.place),
                );
            }
            Bound::None if !is_locked || it.registry != Registry::Pypi => loose.push(it),
            // It is the custom in Python to leave the upper end to the lockfile.
            Bound::Below
                if it.registry != Registry::Pypi || !is_locked && !source.tree.is_published =>
            {
                loose.push(it)
            }
            Bound::None | Bound::Below => open_ended += 1,
            Bound::Both | Bound::Exact => {}
        }
    }
    if !loose.is_empty() {
        let message =
            format!("no upper bound is set on {}", listed(loose.iter().map(|it| &it.name)));
        parts.push(Part::fail(&BOUNDED, message).at_each(loose.iter().map(|it| &it.place)));
    }
    if parts.is_empty() {
        parts.push(Part::pass(
            &BOUNDED,
            match open_ended {
                0 => "every range has an upper bound".to_owned(),
                number => format!(
                    "the MCP SDK is not left unbounded, though {} only a least version",
                    text::count(number, "other range") + if number == 1 { " has" } else { " have" }
                ),
            },
        ));
    }
    parts
}

fn size(source: &Source) -> Part {
    let number = source.dependencies.packages.len();
    let seen = format!("production installs {}", text::count(number, "package"));
    match () {
        _ if number >= MANY_PACKAGES => {
            Part::ask(&SIZE, seen, "Does the server's job need that many?")
        }
        _ if source.dependencies.is_whole() => Part::pass(&SIZE, seen),
        _ => Part::untested(&SIZE, NOT_WHOLE),
    }
}

fn advisories(facts: &Facts, source: &Source) -> Vec<Part> {
    let data = match &facts.advisories {
        Ok(data) => data,
        Err(why) => return vec![Part::untested(&ADVISORIES, why)],
    };
    let describe = |it: &Advisory| {
        let fix =
            it.fixed_in.as_ref().map(|version| format!(", fixed in {version}")).unwrap_or_default();
        let summary = if it.summary.is_empty() {
            String::new()
        } else {
            format!(": {}", text::quote(&it.summary))
        };
        format!(
            "{} {} has {} ({}{fix}){summary}",
            it.package.name,
            it.package.version,
            it.id,
            it.severity.word()
        )
    };
    let of = |wanted: fn(Rating) -> bool| data.found.iter().filter(move |it| wanted(it.severity));
    let failure = |it: &Advisory| {
        let part = Part::fail(&ADVISORIES, describe(it))
            .about(mcpassay_engine::draft::named("package", &it.package.name));
        let aliases =
            Evidence::observed(format!("{} lists it as {}", data.origin, listed(&it.aliases)));
        part.cause(&it.id).at(&it.package.place(&source.tree)).shown([aliases])
    };
    let mut parts: Vec<_> = of(|it| it >= Rating::High).take(MAX_REPORTED).map(failure).collect();
    if of(|it| it == Rating::Unrated).next().is_some() {
        let seen = listed(of(|it| it == Rating::Unrated).map(describe));
        parts.push(Part::ask(
            &ADVISORIES,
            seen,
            "Can this server be made to reach the flawed code?",
        ));
    }
    if !data.lacking.is_empty() {
        let reason = format!(
            "{} has no records of {}: give that ecosystem's export too",
            data.origin,
            data.lacking.join(" or ")
        );
        parts.push(Part::untested(&ADVISORIES, reason));
    } else if !source.dependencies.is_whole() {
        parts.push(Part::untested(&ADVISORIES, NOT_WHOLE));
    } else if parts.is_empty() {
        let at_most = match data.found.len() {
            0 => String::new(),
            _ => format!(
                "; milder ones: {}",
                listed(data.found.iter().map(|it| format!("{} in {}", it.id, it.package.name)))
            ),
        };
        let seen = format!(
            "looked up {} in {}",
            text::count(source.dependencies.packages.len(), "package"),
            data.origin
        );
        parts.push(
            Part::pass(&ADVISORIES, format!("no high or critical advisory is known{at_most}"))
                .shown([Evidence::observed(seen)]),
        );
    }
    parts
}
