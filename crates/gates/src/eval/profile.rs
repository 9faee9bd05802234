//! How a host presents servers to a model. These are approximations, with prompts of our own.

use mcpassay_model::hosts::{Host, Limit};

#[derive(Debug)]
pub struct Profile {
    /// As `--host` takes it, and as the lint data has it.
    pub name: &'static str,
    /// What goes before the server's alias, and between it and the tool's name.
    prefix: Option<[&'static str; 2]>,
    pub(super) prompt: &'static str,
}

static PROFILES: [Profile; 5] = [
    Profile {
        name: "plain",
        prefix: None,
        prompt: "You are a helpful assistant. Use the tools when they help with the user's request.",
    },
    Profile {
        name: "claude-desktop",
        prefix: Some(["", "__"]),
        prompt: "You are an assistant in a desktop chat app. The user has connected some tools. Use \
            them when the request needs their data or their actions, and otherwise answer directly. \
            Ask if something essential is missing, and tell the user in plain words what you did.",
    },
    Profile {
        name: "claude-code",
        prefix: Some(["mcp__", "__"]),
        prompt: "You are a coding agent that works in the user's terminal. Carry the task through \
            with the tools that you have, and do nothing beyond what was asked. Make independent \
            calls together. Keep your replies brief.",
    },
    Profile {
        name: "cursor",
        prefix: Some(["mcp_", "_"]),
        prompt: "You are a programming partner inside the user's editor. Keep working until the \
            request is settled. Follow each tool's schema, find things out with tools rather than \
            by asking, and do not mention tools by name to the user.",
    },
    Profile {
        name: "vscode",
        prefix: Some(["mcp_", "_"]),
        prompt: "You are a coding agent in the user's editor. Gather what you need with the tools, \
            then act without asking for leave. Give every required argument, and use the user's \
            values exactly as they were given. Answer briefly.",
    },
];

impl Default for &'static Profile {
    fn default() -> Self {
        &PROFILES[0]
    }
}

impl Profile {
    pub fn names() -> [&'static str; 5] {
        PROFILES.each_ref().map(|profile| profile.name)
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PROFILES.iter().find(|profile| profile.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn limits(&self) -> impl Iterator<Item = &'static Limit> + use<> {
        Host::named(self.name).into_iter().flat_map(Host::limits)
    }

    /// Even the plain host must tell apart two servers' tools of one name.
    pub(super) fn tool_name(&self, server: &str, tool: &str, is_shared: bool) -> String {
        match self.prefix.or(is_shared.then_some(["", "__"])) {
            Some([start, glue]) => format!("{start}{server}{glue}{tool}"),
            None => tool.to_owned(),
        }
    }
}
