//! The server's own notifications and requests, as far as tasks go.

use std::collections::VecDeque;

use mcpassay_model::Transport;
use mcpassay_wire::meta;

use super::lifecycle::TaskHistories;
use super::{labels, view};
use crate::passive::node::Node;
use crate::prelude::*;

const MAX_REMEMBERED: usize = 32;

rules! {
    gate: CONFORMANCE;
    PROGRESS: "task-progress-token", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/progress#behavior-requirements",
        expects: "A task reports progress under the token of the call that started it, and only until it ends.",
        why: "The client knows no other token, and forgets this one when the task ends.",
        repair: "Store the call's `progressToken` with the task, and send the last progress before setting the final status.",
    }
    CLIENT_TASKS: "task-client-capability-checked", Error, revision::CORE_TASKS, ANY => {
        source: "2025-11-25/basic/utilities/tasks#capability-negotiation",
        covers: ["task-client-capability-checked", "task-not-cancelled-by-notification"],
        expects: "The server asks a client for a task only if the client offers that, and cancels one only with `tasks/cancel`.",
        why: "Other clients answer with a plain result where the server expects a task, and a notification stops no task.",
        repair: "Add `task` to a request only if the client's `tasks.requests` lists its method. Cancel it with `tasks/cancel`.",
    }
    QUIET_STREAM: "xtask-no-progress-or-logs", Error, MODERN, ANY => {
        source: "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#task-status-notifications",
        expects: "A subscription to tasks carries no progress or log notifications.",
        why: "Both belong to an open request, and the call that made the task is over, so a client cannot place them.",
        repair: "Put news of the work in the task's `statusMessage`, and send `notifications/tasks`.",
    }
}

#[derive(Default)]
pub struct SideMessages {
    /// The ids of the server's requests for a task, or in the extension of our subscriptions to tasks.
    ids: VecDeque<String>,
}

impl SideMessages {
    pub fn check(&mut self, method: &str, message: &Node, courses: &TaskHistories) {
        let params = message.optional("params");
        if message.seen.revision.has(MODERN) {
            return self.on_subscription(method, &params);
        }
        match method {
            "notifications/tasks/status" => {
                view::summary(&params);
                labels::unrelated(&params);
            }
            "notifications/progress" => progress(&params, courses),
            "sampling/createMessage" | "elicitation/create" => self.request(method, message),
            "notifications/cancelled" if self.knows(&params.optional("requestId")) => {
                let draft = params
                    .optional("requestId")
                    .draft("cancels a request for a task, which takes tasks/cancel");
                message.seen.recorder.fail(&CLIENT_TASKS, draft);
            }
            _ => {}
        }
    }

    fn request(&mut self, method: &str, message: &Node) {
        let (seen, task) = (message.seen, message.optional("params").optional("task"));
        let listings = format!("/capabilities/tasks/requests/{method}");
        let opener = seen.scope.opening.exchange.as_ref();
        let is_offered =
            opener.is_some_and(|opener| opener.sent.params().pointer(&listings).is_some());
        let is_asked = task.value().is_some_and(Value::is_object);
        seen.recorder.check(&CLIENT_TASKS, !is_asked || is_offered, || {
            task.draft(&format!("asks for {method} as a task, which the client did not offer"))
                .at_most(Severity::Warning)
        });
        if is_asked {
            self.remember(&message.optional("id"));
        }
    }

    fn on_subscription(&mut self, method: &str, params: &Node) {
        let (seen, id) = (params.seen, params.optional("_meta").optional(meta::SUBSCRIPTION_ID));
        match method {
            "notifications/subscriptions/acknowledged"
                if params.optional("notifications").optional("taskIds").value().is_some() =>
            {
                self.remember(&id);
            }
            "notifications/tasks" => {
                view::detailed(params, &view::NOTIFICATION);
                seen.recorder.pass(&QUIET_STREAM);
            }
            "notifications/progress" | "notifications/message" => {
                let carrier =
                    seen.message.channel.response().map(|response| response.request.params());
                if self.knows(&id)
                    || carrier.is_some_and(|asked| asked["notifications"]["taskIds"].is_array())
                {
                    let draft =
                        FindingDraft::server(format!("{method} came on a subscription to tasks"));
                    seen.recorder
                        .fail(&QUIET_STREAM, draft.cause(method).at(seen.message, "/method"));
                }
            }
            _ => {}
        }
    }

    fn remember(&mut self, id: &Node) {
        if self.ids.len() == MAX_REMEMBERED {
            self.ids.pop_front();
        }
        self.ids.extend(id.value().map(text::show));
    }

    fn knows(&self, id: &Node) -> bool {
        !self.ids.is_empty() && id.value().is_some_and(|id| self.ids.contains(&text::show(id)))
    }
}

fn progress(params: &Node, courses: &TaskHistories) {
    let (seen, token) = (params.seen, params.optional("progressToken"));
    let named = params.value().and_then(labels::related_id);
    let by_token = courses
        .find(|course| token.value().is_some() && course.call.progress_token() == token.value());
    let Some(course) =
        by_token.or_else(|| courses.find(|course| Some(course.id.as_str()) == named))
    else {
        return;
    };
    token.under(&PROGRESS).check(by_token.is_some(), |token| {
        format!(
            "is {}, which is not the token of the call that started the task",
            text::show(token)
        )
    });
    // Streams of Streamable HTTP keep no order among them, and work that is cancelled takes a while to stop.
    let end = course.end.as_ref().filter(|(status, _)| status != "cancelled");
    if let Some((status, _)) = end.filter(|_| seen.recorder.transport != Some(Transport::Http)) {
        let message =
            format!("progress was reported for a task that had ended as {}", text::quote(status));
        seen.recorder.fail(&PROGRESS, params.draft_saying(message, ""));
    }
    seen.recorder.check(&labels::RELATED, named.is_some(), || {
        let message = format!("a task's progress has no _meta with {}", meta::RELATED_TASK);
        params.draft_saying(message, "").at_most(Severity::Warning)
    });
}
