//! Reading a snapshot or a saved list of tools, in the forms that people have one.

use std::collections::BTreeMap;
use std::path::Path;

use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use mcpassay_config::FileError;
use mcpassay_model::{Revision, SURFACE_FORMAT, Surface, text};
use serde::Deserialize;
use serde_json::Value;

const MAX_FILE_BYTES: u64 = 64 << 20;
const FORMS: &str = "give a snapshot, the output of `mcpassay list --format json`, a tools/list result or response, or an array of tools";
/// The keys of a tool as Python's `model_dump` writes them, and as the protocol does.
const PYTHON_KEYS: [(&str, &str); 8] = [
    ("input_schema", "inputSchema"),
    ("output_schema", "outputSchema"),
    ("meta", "_meta"),
    ("read_only_hint", "readOnlyHint"),
    ("destructive_hint", "destructiveHint"),
    ("idempotent_hint", "idempotentHint"),
    ("open_world_hint", "openWorldHint"),
    ("task_support", "taskSupport"),
];

pub struct Saved {
    pub surface: Surface,
    /// Its last page has a cursor to a further one.
    pub is_partial: bool,
}

pub fn read(path: &Path) -> Result<Saved, FileError> {
    let text = mcpassay_config::read_text(path, MAX_FILE_BYTES)?;
    let refuse = |why: String| FileError::new(path, why).help(FORMS);
    let documents = match parse(path, &text)? {
        Value::Null => return Err(refuse("the file is empty".to_owned())),
        Value::Array(messages)
            if messages.first().is_some_and(|it| it.get("jsonrpc").is_some()) =>
        {
            messages
        }
        document => vec![document],
    };
    let mut saved: Option<Saved> = None;
    let mut problem = "there is no list of tools in the file".to_owned();
    for mut document in documents {
        if let Some(format) = document.get("format").filter(|format| **format != SURFACE_FORMAT) {
            let message = format!(
                "the file has format {}, and this mcpassay reads format {SURFACE_FORMAT}",
                text::show(format)
            );
            return Err(FileError::new(path, message)
                .help("upgrade mcpassay, or save the list again with this one"));
        }
        if let Some(error) = document.pointer("/error/message") {
            problem =
                format!("the file holds an error, not a list of tools: {}", text::show(error));
        }
        // A message or a file of ours has what the server sent, and no client would fix that.
        let is_verbatim = ["jsonrpc", "revisions"].iter().any(|key| document.get(key).is_some());
        let mut page = document.get_mut("result").map(Value::take).unwrap_or(document);
        let mut tools = match if page.is_array() {
            Some(page.take())
        } else {
            page.get_mut("tools").map(Value::take)
        } {
            Some(Value::Array(tools)) => tools,
            Some(other) => {
                return Err(refuse(format!(
                    "\"tools\" is {}, but must be an array",
                    text::kind(&other)
                )));
            }
            None => continue,
        };
        if !is_verbatim {
            tools.iter_mut().for_each(respell);
        }
        let saved = match &mut saved {
            Some(saved) => saved,
            None => saved.insert(Saved {
                surface: described(&mut page).map_err(refuse)?,
                is_partial: false,
            }),
        };
        saved.surface.tools.extend(tools);
        saved.is_partial = ["nextCursor", "next_cursor"].iter().any(|key| page[key].is_string());
    }
    saved.ok_or_else(|| refuse(problem))
}

/// Undoes `model_dump`, which writes keys in snake case and absent values as null.
fn respell(tool: &mut Value) {
    for pointer in ["", "/annotations", "/execution"] {
        let Some(Value::Object(members)) = tool.pointer_mut(pointer) else { continue };
        if PYTHON_KEYS.iter().any(|(python, _)| members.contains_key(*python)) {
            members.retain(|_, value| !value.is_null());
        }
        for (python, key) in PYTHON_KEYS {
            if !members.contains_key(key)
                && let Some(value) = members.shift_remove(python)
            {
                members.insert(key.to_owned(), value);
            }
        }
    }
}

/// All but the tools.
fn described(page: &mut Value) -> Result<Surface, String> {
    if let Some(templates) = page.get_mut("resourceTemplates").map(Value::take) {
        page["resource_templates"] = templates;
    }
    let parts =
        ["revisions", "capabilities", "instructions", "prompts", "resources", "resource_templates"];
    let unknown = parts.into_iter().filter(|key| page.get(key).is_none()).collect();
    let mut list = |key: &str| match page.get_mut(key).map(Value::take) {
        None | Some(Value::Null) => Ok(Vec::new()),
        Some(Value::Array(entries)) => Ok(entries),
        Some(other) => Err(format!("\"{key}\" is {}, but must be an array", text::kind(&other))),
    };
    let (prompts, resources) = (list("prompts")?, list("resources")?);
    let (resource_templates, stated) = (list("resource_templates")?, list("revisions")?);
    let stated = stated.iter().filter_map(|revision| revision.as_str()?.parse().ok());
    let shapes = page.get("shapes").map(BTreeMap::deserialize).transpose();
    Ok(Surface {
        server: page["server"].clone(),
        revisions: stated.chain(page.get("resultType").map(|_| Revision::NEWEST)).collect(),
        capabilities: page["capabilities"].clone(),
        instructions: page["instructions"].as_str().map(str::to_owned),
        prompts,
        resources,
        resource_templates,
        shapes: shapes
            .map_err(|error| format!("\"shapes\" is damaged: {error}"))?
            .unwrap_or_default(),
        unknown,
        ..Surface::default()
    })
}

/// JSON, with or without comments, or else the messages that a server printed.
pub fn parse(path: &Path, text: &str) -> Result<Value, FileError> {
    mcpassay_config::reject_dense(path, text)?;
    if let Some(value) = serde_json::from_str(text).ok().or_else(|| messages(text)) {
        return Ok(value);
    }
    // This is the reader whose errors have a line and column.
    mcpassay_config::parse_json(path, text)?;
    parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default())
        .map(|parsed| parsed.value.map(Value::from).unwrap_or_default())
        .map_err(|error| FileError::new(path, format!("invalid JSON: {error}")))
}

/// One JSON-RPC message on each line, bare as on stdio or in an event stream.
fn messages(text: &str) -> Option<Value> {
    let is_framing = |line: &str| {
        matches!(line, "" | "data:")
            || ["event:", "id:", "retry:", ":"].iter().any(|field| line.starts_with(field))
    };
    let lines = text.lines().map(str::trim).filter(|line| !is_framing(line));
    let message = |line: &str| {
        let message: Value =
            serde_json::from_str(line.strip_prefix("data:").unwrap_or(line)).ok()?;
        message.get("jsonrpc").is_some().then_some(message)
    };
    lines.map(message).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()).map(Value::Array)
}
