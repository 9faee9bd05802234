//! From messages to calls: a request with its rounds, its task and the questions on the way is one call.

use std::collections::HashMap;

use mcpassay_model::Revision;
use mcpassay_scenario::recording::{Party, Recording};
use mcpassay_wire::{List, task};
use serde_json::Value;

/// `test` does these for itself, in the way of whichever revision it speaks.
const HOUSEKEEPING: [&str; 7] = [
    "initialize",
    "server/discover",
    "ping",
    "logging/setLevel",
    "subscriptions/listen",
    "resources/subscribe",
    "resources/unsubscribe",
];

#[derive(Clone, Default)]
pub struct Call {
    pub method: String,
    /// Without what belongs to a revision or a round.
    pub params: Value,
    /// The last response. None if there was none.
    pub response: Option<Value>,
    /// The host's answers, each with the method of its question.
    pub answers: Vec<(String, Value)>,
    pub roots: Option<Value>,
}

#[derive(Default)]
pub struct Calls {
    pub calls: Vec<Call>,
    /// What the host's `initialize` agreed on, if it sent one.
    pub legacy: Option<Revision>,
    /// The call that each open request is part of, by connection and id, oldest first.
    open: Vec<(String, usize)>,
    /// The server's open requests, each with its method and the call that it interrupted.
    questions: HashMap<String, (String, Option<usize>)>,
    tasks: HashMap<String, usize>,
    roots: Option<Value>,
}

pub fn of_recording(recording: &Recording) -> Calls {
    let mut calls = Calls::default();
    // After one of these, the host logs in or waits, and asks again.
    for line in recording.lines.iter().filter(|line| !matches!(line.status, Some(401 | 403 | 429)))
    {
        line.messages().iter().for_each(|message| calls.hear(&line.connection, line.from, message));
    }
    calls
}

impl Calls {
    pub fn hear(&mut self, connection: &str, from: Party, message: &Value) {
        let key = |id: &Value| format!("{connection} {id}");
        match (from, message["method"].as_str(), message.get("id")) {
            (Party::Client, Some("notifications/cancelled"), _) => {
                self.close(&key(&message["params"]["requestId"]));
            }
            (_, _, None) => {}
            (Party::Client, Some(method), Some(id)) => {
                self.request(key(id), method, &message["params"])
            }
            (Party::Server, None, Some(id)) => self.response(&key(id), message),
            (Party::Server, Some(method), Some(id)) => {
                let is_theirs = |(open, index): &&(String, usize)| {
                    open.starts_with(&format!("{connection} "))
                        && is_work(&self.calls[*index].method)
                };
                let call = self.open.iter().rfind(is_theirs).map(|(_, index)| *index);
                self.questions.insert(key(id), (method.to_owned(), call));
            }
            (Party::Client, None, Some(id)) => {
                if let Some(((method, call), answer)) =
                    self.questions.remove(&key(id)).zip(message.get("result"))
                {
                    self.answer(call, &method, answer);
                }
            }
        }
    }

    fn close(&mut self, key: &str) -> Option<usize> {
        let at = self.open.iter().rposition(|(open, _)| open == key)?;
        Some(self.open.remove(at).1)
    }

    fn request(&mut self, key: String, method: &str, params: &Value) {
        let mut plain = params.clone();
        if let Some(members) = plain.as_object_mut() {
            members.retain(|key, _| {
                !["_meta", "task", "inputResponses", "requestState"].contains(&key.as_str())
            });
        }
        let is_round = params.get("inputResponses").or(params.get("requestState")).is_some();
        let earlier = match method {
            "tasks/get" | "tasks/result" | "tasks/update" => {
                params["taskId"].as_str().and_then(|id| self.tasks.get(id)).copied()
            }
            _ if is_round => self.calls.iter().rposition(|call| {
                call.method == method && call.params == plain && call.is_asking()
            }),
            _ => None,
        };
        let index = earlier.unwrap_or_else(|| {
            let roots = self.roots.clone().filter(|_| is_work(method));
            self.calls.push(Call {
                method: method.to_owned(),
                params: plain,
                roots,
                ..Call::default()
            });
            self.calls.len() - 1
        });
        let asked = self.calls[index]
            .response
            .as_ref()
            .map(|response| response["result"]["inputRequests"].clone())
            .unwrap_or_default();
        for (name, question) in asked.as_object().into_iter().flatten() {
            if let Some((method, answer)) =
                question["method"].as_str().zip(params["inputResponses"].get(name))
            {
                self.answer(Some(index), method, answer);
            }
        }
        if method != "tasks/update" {
            self.open.push((key, index));
        }
    }

    fn answer(&mut self, call: Option<usize>, method: &str, answer: &Value) {
        if method == "roots/list" {
            self.roots = Some(answer.clone()).filter(|answer| answer["roots"].get(0).is_some());
            call.iter().for_each(|index| self.calls[*index].roots.clone_from(&self.roots));
        } else if let Some(index) = call {
            self.calls[index].answers.push((method.to_owned(), answer.clone()));
        }
    }

    fn response(&mut self, key: &str, message: &Value) {
        let Some(index) = self.close(key) else { return };
        let (call, result) = (&mut self.calls[index], &message["result"]);
        if call.method == "initialize" {
            self.legacy =
                result["protocolVersion"].as_str().and_then(|version| version.parse().ok());
        }
        let task = task_in(result).filter(|_| is_work(&call.method));
        if let Some(id) = task.and_then(|task| task["taskId"].as_str()) {
            self.tasks.insert(id.to_owned(), index);
        }
        // A modern task holds its outcome, and a legacy one is asked for it.
        let is_over = |task: &&Value| {
            task["status"].as_str().is_some_and(task::is_terminal)
                && task.get("result").or(task.get("error")).is_some()
        };
        if task.is_none() || call.is_unfinished() {
            call.response = Some(task.filter(is_over).unwrap_or(message).clone());
        }
    }
}

fn task_in(result: &Value) -> Option<&Value> {
    [&result["task"], result]
        .into_iter()
        .find(|task| task["taskId"].is_string() && task["status"].is_string())
}

fn is_work(method: &str) -> bool {
    ["tools/call", "resources/read", "prompts/get"].contains(&method)
}

impl Call {
    fn is_asking(&self) -> bool {
        self.response
            .as_ref()
            .is_some_and(|response| response["result"]["resultType"] == "input_required")
    }

    /// Whether the conversation never shows how it ended.
    pub fn is_unfinished(&self) -> bool {
        self.is_asking()
            || self.response.as_ref().is_none_or(|response| task_in(&response["result"]).is_some())
    }

    pub fn is_error(&self) -> bool {
        self.response.as_ref().is_some_and(|response| {
            !response["error"].is_null() || response["result"]["isError"] == true
        })
    }

    /// Whether it says more about the host than about the server.
    pub fn is_housekeeping(&self) -> bool {
        let is_list = List::of_method(&self.method).is_some();
        HOUSEKEEPING.contains(&self.method.as_str())
            || self.method.starts_with("tasks/")
            || is_list
                && (self.params.get("cursor").is_some_and(|cursor| !cursor.is_null())
                    || self.is_error())
    }
}
