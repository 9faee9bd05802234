//! Scenarios and their steps, as they are once a file has been read.

use std::collections::BTreeSet;
use std::time::Duration;

use mcpassay_model::{Revision, text};
use mcpassay_wire::List;

use super::answers::Answers;
use super::matchers::{Check, Matcher};
use super::place::Place;
use super::save::Save;
use super::snapshot::Snapshot;
use super::template::Template;
use crate::mock::MockFault;

/// A file, or one row of its table of cases.
#[derive(Clone, Debug, Default)]
pub struct Scenario {
    /// With the label of its case, if it is one.
    pub name: String,
    pub place: Place,
    pub tags: Vec<String>,
    /// Why it is not to be run.
    pub skip: Option<String>,
    /// The revisions that it is for. Empty for all.
    pub revisions: Vec<Revision>,
    /// Whether no other scenario may run meanwhile.
    pub is_serial: bool,
    pub setup: Vec<Step>,
    pub steps: Vec<Step>,
    pub cleanup: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub name: Option<String>,
    pub place: Place,
    pub action: Action,
    pub expect: Vec<Check>,
    pub save: Vec<Save>,
    /// The members of the view that its paths start with, and `*` for a path that may reach any.
    pub mentions: BTreeSet<String>,
    /// Whether `expect` mentions `$.is_error` or `$.error`.
    pub tolerates_error: bool,
    pub timeout: Option<Duration>,
    pub retry: Option<Retry>,
    pub snapshot: Option<Snapshot>,
    /// Why it is not to be run.
    pub skip: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Action {
    Send(Request),
    Wait(Duration),
    /// Asks to hear of changes to the resource with this URI.
    Subscribe(Template),
    /// Runs lists of steps side by side, each on a connection of its own if `is_apart`.
    Parallel {
        branches: Vec<Vec<Step>>,
        is_apart: bool,
    },
    Mock(MockOrder),
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    /// An object, or null for none.
    pub params: Template,
    /// Whether the user wrote the method and its parameters, which are then sent as they are.
    pub is_raw: bool,
    pub answers: Answers,
    pub cancel_after: Option<Duration>,
    /// Whether to ask for a task, where the server and the revision have them.
    pub as_task: bool,
    pub log_level: Option<String>,
}

/// Looks at the requests that a mock has received, and then changes it.
#[derive(Clone, Debug)]
pub struct MockOrder {
    pub name: String,
    /// None leaves the fault as it is, and `Some(None)` ends it.
    pub fault: Option<Option<MockFault>>,
    pub clears_requests: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Retry {
    pub attempts: Option<usize>,
    pub within: Option<Duration>,
    pub every: Duration,
}

impl Scenario {
    /// Every step that is not skipped, those of `setup`, `cleanup` and `parallel` blocks too.
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        [&self.setup, &self.steps, &self.cleanup].into_iter().flat_map(|steps| flattened(steps))
    }

    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.all_steps().filter_map(Step::request)
    }

    /// The tools, resources or prompts that it names, apart from names that depend on saved values.
    pub fn names(&self, list: List) -> impl Iterator<Item = &str> {
        self.requests().filter_map(move |request| request.name_in(list))
    }
}

pub(super) fn flattened(steps: &[Step]) -> impl Iterator<Item = &Step> {
    let is_run = |step: &&Step| step.skip.is_none();
    steps.iter().filter(is_run).flat_map(move |step| {
        let branches = match &step.action {
            Action::Parallel { branches, .. } => &branches[..],
            _ => &[],
        };
        std::iter::once(step).chain(branches.iter().flatten().filter(is_run))
    })
}

impl Step {
    pub fn new(place: Place, action: Action) -> Self {
        Self {
            name: None,
            place,
            action,
            expect: Vec::new(),
            save: Vec::new(),
            mentions: BTreeSet::new(),
            tolerates_error: false,
            timeout: None,
            retry: None,
            snapshot: None,
            skip: None,
        }
    }

    pub fn request(&self) -> Option<&Request> {
        match &self.action {
            Action::Send(request) => Some(request),
            _ => None,
        }
    }

    /// Its name, or else what it does: `call get_order`.
    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| match &self.action {
            Action::Send(request) => request.label(),
            Action::Wait(duration) => format!("wait {}", text::duration(*duration)),
            Action::Subscribe(uri) => format!("subscribe {}", Template::written(uri.unfilled())),
            Action::Parallel { .. } => "parallel".to_owned(),
            Action::Mock(order) => format!("mock {}", order.name),
        })
    }

    pub fn mentions_any(&self, members: &[&str]) -> bool {
        self.mentions.iter().any(|member| member == "*" || members.contains(&member.as_str()))
    }

    /// Whether an error may be what it is after. One that mentions errors only to deny them is not.
    pub fn invites_error(&self) -> bool {
        let is_false =
            |it: &Matcher| matches!(it, Matcher::Equals(flag) if *flag.unfilled() == false);
        self.tolerates_error
            && !self.expects("$.is_error", is_false)
            && !self.denies_protocol_error()
    }

    /// Whether it reads as if it ruled out every error, and yet passes on a tool's.
    pub fn overlooks_tool_error(&self) -> bool {
        self.request().is_some_and(|it| it.method == "tools/call") && self.denies_protocol_error()
    }

    fn denies_protocol_error(&self) -> bool {
        !self.mentions.contains("is_error")
            && self.expects("$.error", |it| matches!(it, Matcher::Exists(false)))
    }

    fn expects(&self, path: &str, is_meant: impl Fn(&Matcher) -> bool) -> bool {
        self.expect.iter().any(|check| match &check.matcher {
            Matcher::At(selector, checks) => {
                selector.written() == path && checks.iter().any(|it| is_meant(&it.matcher))
            }
            _ => false,
        })
    }

    /// Whether it expects anything of notifications.
    pub fn listens(&self) -> bool {
        self.mentions_any(&["notifications", "progress", "logs"])
    }

    /// Whether it answers the server's questions, or expects anything of them.
    pub fn converses(&self) -> bool {
        self.request().is_some_and(|it| !it.answers.is_empty() || self.mentions.contains("asked"))
    }
}

impl Request {
    /// The list that the method uses an entry of, and the word for that in a step.
    pub fn target(&self) -> Option<(List, &'static str)> {
        match self.method.as_str() {
            "tools/call" => Some((List::Tools, "call")),
            "resources/read" => Some((List::Resources, "read")),
            "prompts/get" => Some((List::Prompts, "prompt")),
            _ => None,
        }
    }

    /// The name or URI that it uses from this list, if that is known before it runs.
    pub fn name_in(&self, list: List) -> Option<&str> {
        self.target().filter(|(target, _)| *target == list)?;
        self.params.fixed_member(list.key())
    }

    fn label(&self) -> String {
        match self.target().filter(|_| !self.is_raw) {
            Some((list, verb)) => {
                format!("{verb} {}", Template::written(&self.params.unfilled()[list.key()]))
            }
            None => format!("request {}", self.method),
        }
    }
}
