//! Reading a step's answers to elicitation, sampling and roots.

use mcpassay_config::{FileError, Node};
use serde_json::{Value, json};
use url::Url;

use super::reader::{Reader, one_or_more};
use crate::{Answers, Template};

pub const REFUSALS: [&str; 2] = ["decline", "cancel"];

impl Reader {
    pub fn answers(&mut self, node: &Node) -> Result<Answers, FileError> {
        let fields = node.fields(&["elicitation", "sampling", "roots"])?;
        let mut each = |key, read: fn(&mut Self, &Node) -> Result<Value, FileError>| {
            let items = fields.get(key).map(|node| one_or_more(&node)).transpose()?;
            items
                .map(|items| {
                    items.iter().map(|item| read(self, item)).collect::<Result<Vec<_>, _>>()
                })
                .transpose()
        };
        let templates = |answers: Option<Vec<Value>>| {
            answers.into_iter().flatten().map(Template::new).collect()
        };
        Ok(Answers {
            elicitation: templates(each("elicitation", Self::elicitation)?),
            sampling: templates(each("sampling", Self::sampling)?),
            roots: each("roots", Self::root)?.map(|roots| Template::new(json!({"roots": roots}))),
            place: self.place(node),
        })
    }

    /// `decline`, `cancel`, `accept`, `{ accept: FIELDS }`, or the protocol's own `{ action, content }`.
    fn elicitation(&mut self, node: &Node) -> Result<Value, FileError> {
        let actions = ["accept", REFUSALS[0], REFUSALS[1]];
        let mut action = |node: &Node| match self.word(node)? {
            word if actions.contains(&word.as_str()) => Ok(json!({"action": word})),
            _ => Err(node.unknown("action", &actions)),
        };
        if !node.is_mapping() {
            return action(node);
        }
        let help = "write { accept: { field: value } }, decline or cancel";
        let keys: &[&str] =
            if node.get("action").is_some() { &["action", "content"] } else { &["accept"] };
        let fields = node.fields(keys).map_err(|error| error.help(help))?;
        let (mut answer, content) = match fields.get("action") {
            Some(word) => (action(&word)?, fields.get("content")),
            None => (
                json!({"action": "accept"}),
                Some(fields.require("accept").map_err(|error| error.help(help))?),
            ),
        };
        if let Some(content) = content {
            let filled = self.template(&content)?;
            if filled.fixed().is_some_and(|filled| !filled.is_object()) {
                return Err(content.expected("a mapping").help(help));
            }
            answer["content"] = filled.unfilled().clone();
        }
        Ok(answer)
    }

    /// The model's words, or the members of a whole result.
    fn sampling(&mut self, node: &Node) -> Result<Value, FileError> {
        let mut answer = json!({"role": "assistant", "model": "mcpassay", "stopReason": "endTurn"});
        if !node.is_mapping() {
            answer["content"] = json!({"type": "text", "text": self.text(node)?.unfilled()});
            return Ok(answer);
        }
        node.fields(&["content", "role", "model", "stopReason"])?.require("content")?;
        for (key, value) in node.entries()? {
            answer[key.text()?] = self.template(&value)?.unfilled().clone();
        }
        Ok(answer)
    }

    /// A URI, a path from the scenario's folder, or `{ uri, name }`.
    fn root(&mut self, node: &Node) -> Result<Value, FileError> {
        if node.is_mapping() {
            node.fields(&["uri", "name"])?.require("uri")?;
            return Ok(self.template(node)?.unfilled().clone());
        }
        let text = self.text(node)?;
        let Some(path) = text.fixed().and_then(Value::as_str).filter(|it| !it.contains("://"))
        else {
            return Ok(json!({"uri": text.unfilled()}));
        };
        let folder = node.path().with_file_name(path);
        let folder = folder.canonicalize().or_else(|_| std::path::absolute(&folder));
        let uri = folder.ok().and_then(|folder| Url::from_file_path(folder).ok());
        Ok(
            json!({"uri": uri.ok_or_else(|| node.error("this is neither a URI nor a path"))?.as_str()}),
        )
    }
}
