//! A scenario that is yet to be written. Its values are as the file will have them: `${` is a variable.

use std::path::Path;

use mcpassay_config::{FileError, Variables, parse_yaml, yaml_writer};
use mcpassay_mock::Mocks;
use mcpassay_model::text::{shorten, size};
use serde_json::{Map, Value, json};

use crate::read::document::Suite;

/// The largest that `test` reads.
pub const MAX_FILE_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Scenario {
    pub comments: Vec<String>,
    /// Every key but the lists of steps.
    pub head: Map<String, Value>,
    pub setup: Vec<Step>,
    pub steps: Vec<Step>,
    pub cleanup: Vec<Step>,
}

#[derive(Default)]
pub struct Step {
    pub comments: Vec<String>,
    pub keys: Map<String, Value>,
}

impl Scenario {
    pub fn named(name: &str) -> Self {
        let name = yaml_writer::escape_variables(&shorten(name, 200));
        Self { head: Map::from_iter([("name".to_owned(), name.into())]), ..Self::default() }
    }

    /// The file's text, once `test`'s own reader has accepted it.
    pub fn checked_text(
        &self,
        path: &Path,
        vars: Variables,
        mocks: Option<&Mocks>,
    ) -> Result<String, FileError> {
        let text = self.text();
        if text.len() > MAX_FILE_BYTES {
            return Err(FileError::new(
                path,
                format!("it would be larger than the limit of {}", size(MAX_FILE_BYTES)),
            ));
        }
        Suite::default().read(&parse_yaml(path, &text)?, vars, mocks)?;
        Ok(text)
    }

    fn text(&self) -> String {
        let mut text: String =
            self.comments.iter().map(|words| yaml_writer::comment(0, words)).collect();
        text += &yaml_writer::document(&self.head.clone().into());
        for (key, steps) in
            [("setup", &self.setup), ("steps", &self.steps), ("cleanup", &self.cleanup)]
        {
            for (index, step) in steps.iter().enumerate() {
                text += &if index == 0 { format!("{key}:\n") } else { "\n".to_owned() };
                text.extend(step.comments.iter().map(|words| yaml_writer::comment(2, words)));
                yaml_writer::item(&mut text, 2, &step.keys.clone().into());
            }
        }
        text
    }
}

impl Step {
    /// The shortest step that sends this request. `params` has no `_meta`.
    pub fn sending(title: Option<&str>, method: &str, params: &Value) -> Self {
        let mut step = Self::default();
        title.iter().for_each(|title| step.set("name", yaml_writer::escape_variables(title)));
        let (verb, key) = match method {
            "tools/call" => ("call", "name"),
            "resources/read" => ("read", "uri"),
            "prompts/get" => ("prompt", "name"),
            _ => ("", ""),
        };
        let arguments = &params["arguments"];
        let is_usual = params[key].as_str().is_some_and(|name| !name.is_empty())
            && (arguments.is_object() || arguments.is_null());
        let (verb, object, with) = match is_usual {
            true if !verb.is_empty() => (verb, params[key].clone(), arguments),
            _ => ("request", yaml_writer::escape_variables(method).into(), params),
        };
        step.set(verb, object);
        if !with.is_null() && *with != json!({}) {
            step.set("with", with.clone());
        }
        step
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.keys.insert(key.to_owned(), value.into());
    }

    /// Adds to one of the step's mappings, such as `expect` or `save`.
    pub fn add(&mut self, mapping: &str, key: &str, value: impl Into<Value>) {
        self.keys.entry(mapping).or_insert(json!({}))[key] = value.into();
    }
}
