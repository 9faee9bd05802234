//! Item 11: an image that is small, pinned and unprivileged.

use mcpassay_source::container::{self, Aspect, Flaw};

use super::prelude::*;

rules! {
    gate: AUDIT;
    IMAGE: "audit-container-hardened", Warning, ALL, ANY => {
        source: "https://docs.docker.com/build/building/best-practices/",
        expects: "A Dockerfile's final stage is pinned, small and not root, and holds no build tools, SSH or secrets.",
        why: "Whoever gets into the server gets all that the image holds, as the user that it runs as.",
        repair: "Build in one stage, copy the result into a slim image of a fixed version, and end with `USER`.",
    }
    LIMITS: "audit-container-limits-stated", Warning, ALL, ANY => {
        source: "https://docs.docker.com/engine/containers/resource_constraints/",
        expects: "The memory that the container needs is stated.",
        why: "An operator must otherwise guess, or let it take the whole machine.",
        repair: "Put `--memory` and `--cpus` in the README's `docker run`, or limits in the Compose or Kubernetes file.",
    }
}

pub fn assess(facts: &Facts) -> Vec<Part> {
    let Some(source) = facts.source else { return all_untested(RULES, NO_SOURCE) };
    if let Some(reason) = source.ambiguity() {
        return all_untested(RULES, &reason);
    }
    let Some(image) = container::read(&source.tree, source.home()) else {
        return match source.tree.is_published {
            true => all_untested(RULES, ONLY_PUBLISHED),
            false => vec![Part::fail(&IMAGE, "no Dockerfile was found").shown([source.searched()])],
        };
    };
    let part = |flaw: &Flaw| {
        let question = match flaw.aspect {
            Aspect::User => "Does the base image set a user of its own?",
            Aspect::Pinning => "Which version does the build pass in?",
            _ => "Does that image hold only what the server needs?",
        };
        Part::fail_or_ask(&IMAGE, flaw.is_certain, flaw.message.clone(), question)
            .cause(&flaw.message)
            .at(&flaw.place)
    };
    let mut parts: Vec<_> = image.flaws.iter().take(20).map(part).collect();
    if parts.is_empty() {
        let message = "the final stage is pinned, small and not root, and adds no build tools, SSH or secrets";
        parts.push(Part::pass(&IMAGE, message).at(&image.base));
    }
    parts.push(match container::resource_limits(&source.tree, source.home(), &source.docs()) {
        Some(place) => Part::pass(&LIMITS, "resource limits are stated").at(&place),
        None => Part::fail(&LIMITS, "neither the docs nor a deployment file states a memory limit")
            .shown([source.searched()]),
    });
    parts
}
