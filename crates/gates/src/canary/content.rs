//! What a result says, as JSON or as text.

use std::borrow::Cow;

use mcpassay_engine::prelude::*;
use mcpassay_engine::surface::shape;
use mcpassay_scenario::view;

pub enum Content<'a> {
    Json(Cow<'a, Value>),
    Text(String),
}

impl<'a> Content<'a> {
    pub fn of(result: &'a Value) -> Self {
        let text = view::text_of(result);
        // Frameworks wrap a tool's string in an object of one member.
        let is_wrapped = |it: &Value| {
            it.as_object().is_some_and(|it| it.len() == 1 && it.values().all(|it| *it == text))
        };
        let structured = result.get("structuredContent").filter(|it| !it.is_null());
        let blocks = result["content"].as_array().map_or(0, Vec::len);
        let documents = || Some(shape::documents(result)).filter(|it| it.len() == blocks);
        let json = if let Some(structured) = structured.filter(|it| !is_wrapped(it)) {
            Cow::Borrowed(structured)
        } else if let Some(parsed) = view::parsed(&text) {
            Cow::Owned(parsed)
        } else if blocks > 1
            && let Some(documents) = documents()
        {
            Cow::Owned(documents.into_iter().map(Cow::into_owned).collect())
        } else if ["content", "contents", "messages"].iter().all(|key| result[key].is_null()) {
            let members = result.as_object().into_iter().flatten();
            let members = members.filter(|(key, _)| *key != "_meta");
            Cow::Owned(members.map(|(key, it)| (key, it.clone())).collect())
        } else {
            Cow::Owned(Value::Null)
        };
        match &*json {
            Value::Object(_) | Value::Array(_) => Self::Json(json),
            Value::Null => Self::Text(text + &attachments(result)),
            scalar => Self::Text(scalar.to_string()),
        }
    }

    /// What a result says to a model apart from its JSON: any other text, and its attachments.
    pub fn beside_json(result: &'a Value) -> Self {
        let blocks = result["content"].as_array().into_iter().flatten();
        let texts = blocks.filter_map(|block| block["text"].as_str());
        let prose =
            texts.filter(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_err());
        Self::Text(Vec::from_iter(prose).join("\n") + &attachments(result))
    }

    pub fn text(&self) -> String {
        match self {
            Self::Json(json) => format!("{json:#}"),
            Self::Text(text) => text.clone(),
        }
    }

    pub fn json(&self) -> Option<&Value> {
        if let Self::Json(json) = self { Some(json) } else { None }
    }
}

/// A word for each block that is not text, and the words of each embedded text.
fn attachments(result: &Value) -> String {
    let items = |key| result[key].as_array().into_iter().flatten();
    let blocks = items("content").chain(items("messages").map(|message| &message["content"]));
    let word = |block: &Value| {
        if let Some(text) = block["resource"]["text"].as_str() {
            return format!(" {text}");
        }
        let payloads = [&block["data"], &block["blob"], &block["resource"]["blob"], &block["uri"]];
        let payload = payloads.into_iter().find_map(Value::as_str).unwrap_or_default();
        let digest = text::digest(payload, 4);
        format!(" [{}:{digest}]", block["type"].as_str().unwrap_or("blob"))
    };
    blocks.chain(items("contents")).filter(|block| !block["text"].is_string()).map(word).collect()
}
