//! Scenarios and their steps, as they are once a file has been read.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use mcpassay_mock::MockFault;
use mcpassay_model::{Revision, text};
use mcpassay_wire::List;
use serde_json::json;

use super::answers::Answers;
use super::matchers::{Check, Matcher, mismatches};
use super::place::Place;
use super::save::Save;
use super::snapshot::Snapshot;
use super::template::{Saved, Template};

/// Methods that change nothing, apart from `tools/call` and the lists.
const READING_METHODS: [&str; 5] =
    ["resources/read", "prompts/get", "completion/complete", "ping", "server/discover"];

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
    /// Whether `expect` decides if the reply may be an error.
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
    /// None leaves the problem as it is, and `Some(None)` ends it.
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
    pub const CHECKS_NOTHING: &str = "none of its steps checks the server";

    /// Why its `steps` would pass on any server, if they would.
    pub fn reason_to_be_empty(&self) -> Option<String> {
        let branches = self.steps.iter().flat_map(Step::branch_steps);
        let skipped = self.steps.iter().chain(branches).find_map(|step| step.skip.clone());
        let is_empty = !flattened(&self.steps).any(Step::checks_server);
        is_empty.then(|| skipped.unwrap_or_else(|| Self::CHECKS_NOTHING.to_owned()))
    }

    pub fn may_write(&self, read_only_tools: &HashSet<&str>) -> bool {
        self.requests().any(|request| request.may_write(read_only_tools))
    }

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
    let with_branches =
        move |step| std::iter::once(step).chain(Step::branch_steps(step).filter(is_run));
    steps.iter().filter(is_run).flat_map(with_branches)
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

    fn branch_steps(&self) -> impl Iterator<Item = &Self> {
        let branches = match &self.action {
            Action::Parallel { branches, .. } => &branches[..],
            _ => &[],
        };
        branches.iter().flatten()
    }

    /// Whether anything that the server does could fail it.
    fn checks_server(&self) -> bool {
        let expects = !self.expect.is_empty();
        match &self.action {
            Action::Send(request) if !request.is_notification() => true,
            Action::Send(_) | Action::Wait(_) => expects && self.listens(),
            Action::Subscribe(_) => true,
            Action::Mock(_) => expects,
            Action::Parallel { .. } => false,
        }
    }

    pub(super) fn may_write(&self, read_only_tools: &HashSet<&str>) -> bool {
        let mut requests = flattened(std::slice::from_ref(self)).filter_map(Self::request);
        requests.any(|request| request.may_write(read_only_tools))
    }

    /// Whether `expect` tells an error from a success, or names `$.is_error` as either. What merely
    /// holds for both, as `$.error: { exists: false }` does, must not let a tool error through.
    pub fn decides_on_errors(&self) -> bool {
        self.expect.iter().any(|check| {
            let Matcher::At(selector, inner) = &check.matcher else { return false };
            let is_either = |it: &Check| matches!(it.matcher, Matcher::Type(_) | Matcher::OneOf(_));
            let [on_error, on_success] = [true, false].map(|flag| holds_if_error_is(flag, check));
            match selector.first_member().as_deref() {
                Some("is_error") => !on_error || !on_success || inner.iter().any(is_either),
                Some("error") => !on_success,
                Some("result") => on_error && !on_success,
                _ => false,
            }
        })
    }

    /// Whether an error may be what it is after. One that mentions errors only to deny them is not.
    pub fn invites_error(&self) -> bool {
        let denies = |it| !holds_if_error_is(true, it) && holds_if_error_is(false, it);
        self.tolerates_error && !self.expect.iter().any(denies)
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

/// Whether a check holds for a result that has nothing but this error flag.
fn holds_if_error_is(flag: bool, check: &Check) -> bool {
    let view = json!({"is_error": flag, "result": {"isError": flag}});
    mismatches(std::slice::from_ref(check), &view, &Saved::new()).is_empty()
}

impl Request {
    pub(super) fn is_notification(&self) -> bool {
        self.method.starts_with("notifications/")
    }

    fn may_write(&self, read_only_tools: &HashSet<&str>) -> bool {
        match self.method.as_str() {
            "tools/call" => {
                !self.name_in(List::Tools).is_some_and(|it| read_only_tools.contains(it))
            }
            method => !READING_METHODS.contains(&method) && List::of_method(method).is_none(),
        }
    }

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
