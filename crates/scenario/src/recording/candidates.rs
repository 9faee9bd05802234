//! Arguments for a scenario, which must still mean something when our temporary folder has gone.

use std::path::Path;

use mcpassay_engine::context::{GateContext, Tool};
use mcpassay_engine::passive::shapes::schemas::undeclared;
use mcpassay_schema::{Cases, Validator, Verdict};
use serde_json::{Value, json};

/// Names that nobody's own file has, for tools that write.
const OWN_FILE: &str = "mcpassay-sample.txt";
const OWN_FOLDER: &str = "mcpassay-sample";
const MAX_ENTRIES_SEEN: usize = 1000;
const MAX_PROPERTIES: usize = 100;

/// What stands in for the file and the folder in generated arguments.
pub(super) struct Places {
    file: String,
    folder: String,
}

impl Places {
    pub fn own() -> Self {
        Self { file: OWN_FILE.to_owned(), folder: OWN_FOLDER.to_owned() }
    }

    /// For tools that only read: the folders on the server's command line, and where it runs.
    pub fn likely(cx: &GateContext) -> Vec<Self> {
        let launch = cx.run.server.target().launch();
        let cwd = launch.and_then(|launch| launch.cwd.clone()).unwrap_or_default();
        let given = launch
            .into_iter()
            .flat_map(|launch| &launch.args)
            .rfind(|word| !word.is_empty() && cwd.join(word).is_dir());
        let file =
            given.and_then(|folder| first_file(&cwd.join(folder))).unwrap_or(OWN_FILE.to_owned());
        let here = |file: &str| Self { file: file.to_owned(), folder: ".".to_owned() };
        let there = given.map(|folder| Self {
            file: format!("{}/{file}", folder.trim_end_matches('/')),
            folder: folder.clone(),
        });
        // A `path` that we took for a file's may be a folder's.
        [here(&file)].into_iter().chain(there).chain([here(".")]).collect()
    }

    pub fn put_into(&self, value: &Value, scratch_dir: &Path) -> Value {
        match value {
            Value::String(text) => {
                let (file, folder) =
                    (scratch_dir.join("sample.txt"), scratch_dir.to_string_lossy());
                // A file URL needs an absolute path, so it gets one that leads nowhere.
                let is_url = text.starts_with("file:");
                let nowhere = format!("/{OWN_FOLDER}");
                let text = if is_url { text.replace(&*folder, &nowhere) } else { text.clone() };
                text.replace(&*file.to_string_lossy(), &self.file)
                    .replace(&*folder, &self.folder)
                    .into()
            }
            Value::Array(items) => {
                items.iter().map(|item| self.put_into(item, scratch_dir)).collect()
            }
            Value::Object(members) => members
                .iter()
                .map(|(key, member)| (key.clone(), self.put_into(member, scratch_dir)))
                .collect(),
            other => other.clone(),
        }
    }
}

fn first_file(folder: &Path) -> Option<String> {
    let entries = std::fs::read_dir(folder).ok()?.take(MAX_ENTRIES_SEEN).filter_map(Result::ok);
    let small = entries.filter(|entry| {
        entry.metadata().is_ok_and(|it| it.is_file() && (1..1 << 20).contains(&it.len()))
    });
    let names = small.filter_map(|entry| entry.file_name().into_string().ok());
    names
        .filter(|name| name.starts_with(char::is_alphanumeric) && !name.starts_with("mcpassay"))
        .min()
}

/// Arguments that the tool's schema forbids, each with what is wrong, the clearest first.
pub(super) fn invalid(cx: &GateContext, tool: &Tool, valid: &Value) -> Vec<(String, Value)> {
    let (schema, scratch_dir) = (&tool.definition["inputSchema"], &cx.run.scratch_dir);
    let Ok(validator) = Validator::new(schema, undeclared(cx.revision), scratch_dir.bounds) else {
        return Vec::new();
    };
    let changed = |name: &str, value: Option<Value>| {
        let mut arguments = valid.as_object().cloned().unwrap_or_default();
        match value {
            Some(value) => arguments.insert(name.to_owned(), value),
            None => arguments.shift_remove(name),
        };
        Some(Value::from(arguments))
            .filter(|arguments| matches!(validator.check(arguments), Verdict::Invalid(_)))
    };
    let names = || {
        schema["properties"].as_object().into_iter().flat_map(|all| all.keys()).take(MAX_PROPERTIES)
    };
    let missing = names()
        .find_map(|name| Some((format!("rejects a call without {name}"), changed(name, None)?)));
    let mistyped = names().find_map(|name| {
        let arguments = changed(name, Some(json!({"unexpected": true})))
            .or_else(|| changed(name, Some("text".into())))?;
        Some((format!("rejects a value of the wrong type for {name}"), arguments))
    });
    let other = || {
        let cases =
            Cases::starting_from(schema, Some(valid), &scratch_dir.harmless, scratch_dir.bounds, 0)
                .ok()?;
        let arguments =
            Places::own().put_into(&cases.clearly_invalid()?.value, &scratch_dir.harmless.folder);
        Some(("rejects arguments that break its schema".to_owned(), arguments))
    };
    let mut found: Vec<_> = missing.into_iter().chain(mistyped).collect();
    if found.is_empty() {
        found.extend(other());
    }
    found
}
