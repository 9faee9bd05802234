//! The results of `initialize` and `server/discover`.

use mcpassay_model::{Era, Revision};
use mcpassay_wire::{Purpose, Sent};

use super::content;
use crate::passive::excess::printable;
use crate::passive::node::Node;
use crate::prelude::*;

/// A draft from before the first revision, which the TypeScript SDK still accepts.
const FIRST_DRAFT: &str = "2024-10-07";

rules! {
    gate: CONFORMANCE;
    INITIALIZE: "life-initialize-result", Error, LEGACY, ANY => {
        source: "2025-11-25/basic/lifecycle#initialization",
        expects: "`initialize` is answered with a known `protocolVersion`, `capabilities`, and a `serverInfo` with `name` and `version`.",
        why: "Clients validate this result and refuse to connect if it is wrong.",
        repair: "Send all three members. Echo the client's version if you support it, and otherwise name your newest.",
    }
    DISCOVERY: "discover-implemented", Error, MODERN, ANY => {
        source: "2026-07-28/server/discover#response",
        expects: "`server/discover` is answered with `supportedVersions` and `capabilities`.",
        why: "It is how a client learns the server's protocol version and features. Without it, clients fall back to `initialize` or give up.",
        repair: "Implement `server/discover`, with an array of the versions that you serve and your capabilities.",
    }
}

pub fn initialize(request: &Sent, result: &Node) {
    let result = result.under(&INITIALIZE).about("initialize");
    let version = result.required("protocolVersion").string();
    let is_legacy = |version: &str| {
        version == FIRST_DRAFT
            || version.parse().is_ok_and(|revision: Revision| revision.era() == Era::Legacy)
    };
    // A probe may ask for an unknown version, and checks the echo itself.
    let is_probed = request.purpose == Purpose::Probe
        && version.value() == request.params().get("protocolVersion");
    version.check(is_probed || version.as_str().is_some_and(is_legacy), |version| {
        format!("is {}, which is not a revision that begins with initialize", text::show(version))
    });
    capabilities(&result.required("capabilities"));
    implementation(&result.required("serverInfo"));
    result.optional("instructions").string();
}

pub fn discovery(result: &Node) {
    let result = result.under(&DISCOVERY).about("server/discover");
    result.required("supportedVersions").items().for_each(|version| drop(version.string()));
    capabilities(&result.required("capabilities"));
    result.optional("instructions").string();
}

pub fn implementation(info: &Node) {
    let info = info.object();
    printable(&info.required("name").string());
    printable(&info.required("version").string());
    info.with(revision::TITLES).optional("title").string();
    for key in ["description", "websiteUrl"] {
        info.with(revision::ICONS).optional(key).string();
    }
    content::icons(&info);
}

fn capabilities(capabilities: &Node) {
    let capabilities = capabilities.object();
    capabilities.optional("logging").object();
    capabilities.with(revision::COMPLETIONS_CAPABILITY).optional("completions").object();
    for key in ["tools", "prompts", "resources"] {
        capabilities.optional(key).object().optional("listChanged").boolean();
    }
    capabilities.optional("resources").optional("subscribe").boolean();
    for settings in
        [capabilities.optional("experimental"), capabilities.with(MODERN).optional("extensions")]
    {
        settings.members().for_each(|(_, each)| drop(each.object()));
    }
    super::meta_keys::extension_ids(&capabilities.with(MODERN).optional("extensions"));
    let tasks = capabilities.with(revision::CORE_TASKS).optional("tasks").object();
    tasks.optional("list").object();
    tasks.optional("cancel").object();
    tasks.optional("requests").object().optional("tools").object().optional("call").object();
}
