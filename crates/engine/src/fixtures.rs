//! What the user has named so that more can be tested. Naming a tool here allows calling it for that.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fixtures {
    pub calls: BTreeMap<Role, Vec<ToolCall>>,
    /// A resource that the `change` call updates.
    pub changing_resource: Option<String>,
    pub failing_resource: Option<String>,
    pub failing_prompt: Option<String>,
    /// How long the server waits for the answer to one of its questions.
    pub input_timeout: Option<Duration>,
    pub tokens: BTreeMap<Token, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    pub tool: String,
    pub arguments: Value,
}

impl ToolCall {
    pub fn params(&self) -> Value {
        serde_json::json!({"name": self.tool, "arguments": self.arguments})
    }
}

/// What a call is good for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Slow,
    Failing,
    Input,
    Task,
    Change,
    OneTimeInput,
}

impl Role {
    pub const ALL: [Self; 6] =
        [Self::Slow, Self::Failing, Self::Input, Self::Task, Self::Change, Self::OneTimeInput];

    /// Its key under `fixtures` in the project file.
    pub fn key(self) -> &'static str {
        ["slow", "failing", "input", "task", "change", "one_time_input"][self as usize]
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Slow => "a call that takes a second or so",
            Self::Failing => "a call that fails inside the tool",
            Self::Input => "a call that asks for input",
            Self::Task => "a call that can run as a task",
            Self::Change => "a call that changes a list or a resource",
            Self::OneTimeInput => "a call that asks for input and takes its answer only once",
        }
    }
}

/// A real access token, other than the one that the run uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Token {
    Expired,
    WrongAudience,
    NarrowScope,
    OtherUser,
}

impl Token {
    pub const ALL: [Self; 4] =
        [Self::Expired, Self::WrongAudience, Self::NarrowScope, Self::OtherUser];

    /// Its key under `fixtures.tokens` in the project file.
    pub fn key(self) -> &'static str {
        ["expired", "wrong_audience", "narrow_scope", "other_user"][self as usize]
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Expired => "a token that has expired",
            Self::WrongAudience => "a token for another resource",
            Self::NarrowScope => "a valid token with too little scope",
            Self::OtherUser => "a valid token of a second user",
        }
    }
}
