//! What must hold over the life of a task: its id, its statuses and the keys of its questions.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use mcpassay_wire::{Sent, task};

use crate::passive::node::Node;
use crate::prelude::*;

const MAX_TASKS: usize = 128;
const MAX_KEYS: usize = 256;
const MAX_ID_LENGTH: usize = 16 << 10;

rules! {
    gate: CONFORMANCE;
    UNIQUE_ID: "task-id-unique-string", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#task-id-requirements",
        expects: "Each task has a string id that no other task has.",
        why: "With a shared id, a client collects the result of another call, or cancels it.",
        repair: "Make a new random string, such as a UUID, for each task.",
    }
    UNGUESSABLE_ID: "task-id-unguessable", Warning, revision::TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#task-isolation-and-access-control",
        covers: ["task-id-unguessable", "xtask-id-unguessable"],
        expects: "A task's id cannot be guessed from the clock or from another id.",
        why: "The id may be all that guards a task, so whoever guesses it can read the result or cancel the work.",
        repair: "Take ids from a secure random source, such as a version 4 UUID, rather than a counter.",
    }
    STARTS_WORKING: "task-starts-working", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#task-status-lifecycle",
        expects: "A task is `working` in the result that creates it.",
        why: "Clients begin to follow a task from that status, and may miss a question or a result that comes with another.",
        repair: "Create the task as `working`, answer with that, and only then start the work.",
    }
    STAYS_ENDED: "task-transitions-valid", Error, revision::TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#task-status-lifecycle",
        covers: ["task-transitions-valid", "xtask-terminal-is-final"],
        expects: "Once a task has ended, its status never changes.",
        why: "A client stops polling at the first final status, so two clients would disagree on how the task ended.",
        repair: "Reject any change to a task that is completed, failed or cancelled, in the one place that sets the status.",
    }
    CANCELLED: "task-cancel-sets-status", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#task-cancellation",
        expects: "`tasks/cancel` makes a running task `cancelled` before it answers, and for good.",
        why: "The host has told its user that the task was stopped, and then finds it running or finished.",
        repair: "Set the status first and answer with the task. When the work ends later, leave the status as it is.",
    }
    UNIQUE_KEYS: "xtask-input-keys-unique", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#task-update-requests",
        expects: "A task never uses one key of `inputRequests` for two questions.",
        why: "Clients answer each key once, so the second question is never shown and the task waits for ever.",
        repair: "Give each question a new key, for example by numbering them within the task.",
    }
}

pub struct TaskHistory {
    pub id: String,
    pub call: Arc<Sent>,
    /// Its final status, and when we first saw that.
    pub end: Option<(String, Duration)>,
    created_at: u64,
    /// Hashes of each key and of its request.
    questions: HashMap<u64, u64>,
}

/// The latest tasks of a connection, oldest first.
#[derive(Default)]
pub struct TaskHistories {
    courses: VecDeque<TaskHistory>,
    hasher: RandomState,
}

impl TaskHistories {
    pub fn find(&self, matches: impl Fn(&TaskHistory) -> bool) -> Option<&TaskHistory> {
        self.courses.iter().rfind(|course| matches(course))
    }

    /// The call that started a task.
    pub fn call(&self, id: &str) -> Option<&Sent> {
        self.find(|course| course.id == id).map(|course| &*course.call)
    }

    pub fn created(&mut self, call: &Arc<Sent>, task: &Node) {
        let (recorder, status) = (task.seen.recorder, task.optional("status"));
        if let Some(word) = status.as_str() {
            // A task that ends at once may have begun as it should.
            recorder.check(&STARTS_WORKING, word == "working", || {
                let complaint = format!("of a new task is {}", text::quote(word));
                status.draft(&complaint).at_most_if(task::is_terminal(word), Severity::Warning)
            });
        }
        let node = task.optional("taskId");
        let Some(id) = node.as_str().filter(|id| id.len() <= MAX_ID_LENGTH) else { return };
        let created_at = self.hasher.hash_one(task.optional("createdAt").as_str());
        let is_core = task.seen.revision.has(revision::CORE_TASKS);
        if let Some(earlier) = self.find(|course| course.id == id) {
            let is_same_call = ["name", "arguments"]
                .iter()
                .all(|key| earlier.call.params()[key] == call.params()[key]);
            // A server may hand a repeated call the task that it already has.
            let is_same_task = is_same_call && earlier.created_at == created_at;
            let draft =
                node.draft(&format!("is {}, as was that of an earlier task", text::quote(id)));
            if is_core || !is_same_task {
                let rule = if is_core { &UNIQUE_ID } else { &UNGUESSABLE_ID };
                recorder.fail(rule, draft.at_most_if(is_same_task, Severity::Warning));
            }
        } else {
            let weakness = weakness(id, self.courses.back().map(|course| course.id.as_str()));
            recorder.check(&UNGUESSABLE_ID, weakness.is_none(), || {
                node.draft(&format!("is {}, {}", text::quote(id), weakness.unwrap_or_default()))
                    .at_most_if(is_core && has_credentials(call), Severity::Note)
            });
        }
        if self.courses.len() == MAX_TASKS {
            self.courses.pop_front();
        }
        let (id, call) = (id.to_owned(), call.clone());
        self.courses.push_back(TaskHistory {
            id,
            call,
            end: None,
            created_at,
            questions: HashMap::new(),
        });
    }

    /// Takes the task as the answer to `request` shows it.
    pub fn reported(&mut self, request: &Sent, task: &Node) {
        let (seen, node) = (task.seen, task.optional("status"));
        let course =
            self.courses.iter_mut().rfind(|course| request.params()["taskId"] == course.id);
        let Some((course, status)) = course.zip(node.as_str()) else { return };
        let is_core = seen.revision.has(revision::CORE_TASKS);
        match &course.end {
            // Replies may overtake each other, so only a later request can show a change.
            Some((end, at)) if request.at >= *at => {
                let rule = if is_core && end == "cancelled" { &CANCELLED } else { &STAYS_ENDED };
                seen.recorder.check(rule, status == end, || {
                    let complaint = format!(
                        "is {}, though the task had ended as {}",
                        text::quote(status),
                        text::quote(end)
                    );
                    node.draft(&complaint).at_most_if(!is_core, Severity::Warning)
                });
            }
            None if task::is_terminal(status) => {
                course.end = Some((status.to_owned(), seen.message.at))
            }
            None if request.method() == "tasks/cancel" => {
                let complaint =
                    format!("is still {} in the answer to tasks/cancel", text::quote(status));
                seen.recorder.fail(&CANCELLED, node.draft(&complaint));
            }
            _ => {}
        }

        let requests = task.with(MODERN).optional("inputRequests");
        for (key, value) in
            requests.value().and_then(Value::as_object).into_iter().flatten().take(MAX_KEYS)
        {
            let mut question = value.clone();
            question.sort_all_objects();
            let (slot, question) =
                (self.hasher.hash_one(key), self.hasher.hash_one(question.to_string()));
            let earlier = course.questions.get(&slot).copied();
            seen.recorder.check(
                &UNIQUE_KEYS,
                earlier.is_none_or(|earlier| earlier == question),
                || {
                    requests
                        .optional(key)
                        .draft("stood for another request earlier in this task")
                        .cause("")
                },
            );
            if course.questions.len() < MAX_KEYS {
                course.questions.insert(slot, question);
            }
        }
    }
}

/// Whether the request carries anything by which the server could tell who sent it.
pub fn has_credentials(request: &Sent) -> bool {
    let mut names = request.http.iter().flat_map(|head| &head.headers.0).map(|(name, _)| name);
    names.any(|name| ["auth", "key", "token", "cookie"].iter().any(|word| name.contains(word)))
}

fn weakness(id: &str, previous: Option<&str>) -> Option<&'static str> {
    let (label, number) = id.rsplit_once(['-', '_', ':']).unwrap_or(("", id));
    let is_numbered = (1..=13).contains(&number.len())
        && number.bytes().all(|byte| byte.is_ascii_digit())
        && label.len() <= 12
        && label.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_next = previous.filter(|previous| previous.len() == id.len()).is_some_and(|previous| {
        previous.bytes().zip(id.bytes()).filter(|(before, now)| before != now).count() <= 3
    });
    match () {
        () if is_numbered => Some("which looks like a counter or a time"),
        () if id.len() < 8 => Some("which is short enough to guess"),
        () if is_next => Some("which is nearly the id of the task before"),
        () => None,
    }
}

#[cfg(test)]
mod tests {
    use super::weakness;

    #[test]
    fn counters_and_clocks_are_weak_and_random_ids_are_not() {
        for weak in ["7", "task-12", "job_000041", "1767945600123", "a9Zk"] {
            assert!(weakness(weak, None).is_some(), "{weak}");
        }
        let (uuid, other) =
            ("0b1f6c52-7d3e-4a19-9c40-123456789012", "e4a7d9b0-15c2-4f83-b6de-90ac3f71d845");
        for strong in [uuid, "pQ3xv8LmZ1", "task_5f0c1e9a7b3d4c62"] {
            assert_eq!(weakness(strong, Some(other)), None, "{strong}");
        }
        assert!(weakness(uuid, Some("0b1f6c52-7d3e-4a19-9c40-123456789011")).is_some());
    }
}
