//! Tasks as they pass on the wire, in the design of 2025-11-25 and in that of the later extension.

pub mod labels;
pub mod lifecycle;
pub mod side_messages;
pub mod view;

use std::sync::Arc;

use mcpassay_wire::{Sent, task};

use self::lifecycle::TaskHistories;
use self::side_messages::SideMessages;
use super::node::Node;
use super::shapes::tools::KnownTools;
use super::shapes::{SHAPE, tool_results};
use super::{Seen, Watcher};
use crate::draft::subject_of;
use crate::prelude::*;

pub struct Tasks {
    tools: KnownTools,
    courses: TaskHistories,
    side_messages: SideMessages,
}

impl Tasks {
    pub fn new(tools: KnownTools) -> Self {
        Self { tools, courses: TaskHistories::default(), side_messages: SideMessages::default() }
    }

    fn result(&mut self, request: &Arc<Sent>, result: &Node) {
        let (seen, method) = (result.seen, request.method());
        let is_core = seen.revision.has(revision::CORE_TASKS);
        labels::result(request, result);
        let id = request.params()["taskId"].as_str().unwrap_or_default();
        let is_new_task = |result: &Value| {
            task::created(seen.revision, result)
                .is_some_and(|task| task.get("content").is_none() || task.get("taskId").is_some())
        };
        match method {
            "tools/call" if result.value().is_some_and(is_new_task) => {
                let task = if is_core { result.optional("task") } else { result.clone() };
                self.courses.created(request, &view::summary(&task));
            }
            // What is said of a task that we never started is for the probe that asked to check.
            "tasks/get" | "tasks/cancel" | "tasks/result" if self.courses.call(id).is_none() => {}
            "tasks/get" => {
                let task = view::detailed(result, &view::PAYLOAD);
                self.courses.reported(request, &task);
                self.tool_result(id, &task.with(MODERN).optional("result"));
            }
            "tasks/cancel" if is_core => self.courses.reported(request, &view::summary(result)),
            "tasks/result" if is_core => {
                labels::related(result, id);
                self.tool_result(id, result);
            }
            "tasks/list" if is_core => {
                result
                    .required("tasks")
                    .items()
                    .for_each(|task| drop(view::summary(&task.object())));
            }
            _ => {}
        }
    }

    fn tool_result(&self, id: &str, result: &Node) {
        if let Some(call) =
            self.courses.call(id).filter(|_| result.value().is_some_and(Value::is_object))
        {
            tool_results::call(call, &result.under(&SHAPE).about(subject_of(call)), &self.tools);
        }
    }
}

impl Watcher for Tasks {
    fn message(&mut self, seen: &Seen) {
        if !seen.revision.has(revision::TASKS) || seen.message.parsed.cut.is_some() {
            return;
        }
        let root = seen.root(&SHAPE);
        match (seen.message.method(), seen.message.request()) {
            (Some(method), _) => self.side_messages.check(method, &root, &self.courses),
            (None, Some(request)) if seen.message.json()["result"].is_object() => {
                self.result(request, &root.optional("result"));
            }
            (None, Some(request)) => labels::error(request, &root.optional("error")),
            (None, None) => {}
        }
    }
}
