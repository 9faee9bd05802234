//! Item 13: settings that come from outside the code, and are explained.

use mcpassay_source::Role;
use mcpassay_source::code::secrets::Certainty;
use mcpassay_source::code::settings::{fixed_endpoints, variables};

use super::prelude::*;

rules! {
    gate: AUDIT;
    NOT_FIXED: "audit-endpoints-configurable", Warning, ALL, ANY => {
        source: "https://12factor.net/config",
        expects: "The addresses that the server connects to can be changed without editing it.",
        why: "Otherwise it cannot be pointed at staging, a proxy or a mock.",
        repair: "Read the address from a variable, and keep the present one as its default.",
    }
    DOCUMENTED: "audit-variables-documented", Warning, ALL, ANY => {
        source: "https://12factor.net/config",
        expects: "Every environment variable that the code reads is documented.",
        why: "An operator cannot set, or guard against, what only the code mentions.",
        repair: "List each variable with its meaning and default in the README, `.env.example` or `server.json`.",
    }
    NO_SECRETS: "audit-config-without-secrets", Warning, ALL, ANY => {
        source: "https://12factor.net/config",
        expects: "Credentials come from the environment, not from the code or a committed file.",
        why: "Each environment needs its own, and a file in the repository serves them all.",
        repair: "Read each credential from a variable, and commit only an example file with placeholders.",
    }
}

pub fn assess(facts: &Facts) -> Vec<Part> {
    let Some(source) = facts.source else { return all_untested(RULES, NO_SOURCE) };
    let code = source.code();
    if code.iter().all(|file| file.is_bundle()) {
        return all_untested(
            RULES,
            "there is no code of the author's to read, only bundled or compiled: give the source folder as DIR",
        );
    }
    let (read, fixed, docs) = (variables(&code), fixed_endpoints(&code), source.docs());
    let mut parts = Vec::new();
    parts.push(if fixed.is_empty() {
        Part::pass(&NOT_FIXED, "no endpoint is fixed in the code").shown([source.searched()])
    } else {
        // Where one address is a setting, the others may be a vendor's own, such as its login page.
        let has_setting = read.iter().any(|it| {
            ["URL", "ENDPOINT", "API_BASE", "API_HOST"].iter().any(|word| it.value.contains(word))
        });
        let seen =
            format!("the code fixes the address of {}", listed(fixed.iter().map(|it| &it.value)));
        let part = Part::fail_or_ask(
            &NOT_FIXED,
            !has_setting,
            seen,
            "Is each the same in every environment?",
        );
        part.at_each(fixed.iter().map(|it| &it.place))
    });

    let lacking = docs.lacking(read.iter().map(|it| it.value.as_str()), true);
    let places = read.iter().filter(|it| lacking.contains(&it.value.as_str())).map(|it| &it.place);
    let seen = format!("the code reads {}, which the docs do not mention", listed(&lacking));
    parts.push(match docs.kept_elsewhere() {
        _ if read.is_empty() => Part::pass(&DOCUMENTED, "the code reads no variable by name"),
        _ if lacking.is_empty() => Part::pass(
            &DOCUMENTED,
            format!("the docs cover the {} that it reads", text::count(read.len(), "variable")),
        )
        .at(&read[0].place),
        Some(link) => Part::ask(&DOCUMENTED, seen, "Does the manual that the README links to?")
            .at(&link)
            .at_each(places),
        None => Part::fail(&DOCUMENTED, seen).at_each(places),
    });

    let is_setting = |file: &str| {
        source
            .tree
            .get(file)
            .is_some_and(|it| matches!(it.role, Role::Config | Role::Code | Role::Built))
    };
    let secrets: Vec<_> = source
        .secrets
        .iter()
        .filter(|it| it.certainty == Certainty::Real && is_setting(&it.place.file))
        .collect();
    parts.push(match secrets.first() {
        Some(first) => Part::fail(
            &NO_SECRETS,
            format!("{} is fixed, so it cannot differ between environments", first.what),
        )
        .at(&first.place),
        None => Part::pass(&NO_SECRETS, "no credential is fixed in code or configuration"),
    });
    parts
}
