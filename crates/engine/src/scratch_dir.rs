//! Our own temporary folder, and arguments that can do no harm.

use std::io;

use mcpassay_model::Limits;
use mcpassay_schema::{Bounds, Example, Harmless, Undeclared, Validator, Verdict};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

/// An argument with one of these in its name probably says how long the tool will take.
const WAITING_WORDS: [&str; 4] = ["duration", "delay", "sleep", "wait"];

pub struct ScratchDir {
    _folder: Option<TempDir>,
    pub harmless: Harmless,
    pub bounds: Bounds,
}

impl ScratchDir {
    /// Only gates need the folder. Without it, a monitor can still probe when the disk is full.
    pub fn new(limits: &Limits, needs_folder: bool) -> io::Result<Self> {
        let made = tempfile::Builder::new().prefix("mcpassay-").tempdir().and_then(|folder| {
            std::fs::write(folder.path().join("sample.txt"), "A sample file from mcpassay.\n")?;
            Ok(folder)
        });
        let folder = if needs_folder { Some(made?) } else { made.ok() };
        let absent = || std::env::temp_dir().join(format!("mcpassay-{}", std::process::id()));
        let harmless = Harmless {
            url: "http://mcpassay.invalid/".to_owned(),
            folder: folder.as_ref().map_or_else(absent, |folder| folder.path().to_owned()),
            given_paths: Vec::new(),
        };
        Ok(Self {
            _folder: folder,
            harmless,
            bounds: Bounds { max_subschemas: limits.schema_size },
        })
    }

    pub fn name(&self) -> String {
        self.harmless.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn uri(&self) -> String {
        url::Url::from_file_path(&self.harmless.folder).map(String::from).unwrap_or_default()
    }

    pub fn example(&self, schema: &Value) -> Result<Example, String> {
        mcpassay_schema::example(schema, &self.harmless, self.bounds)
    }

    /// Arguments for one quick call to a tool.
    pub fn arguments(&self, input_schema: &Value) -> Result<Example, String> {
        self.arguments_for("", input_schema)
    }

    /// The same, with the tool's name as a hint of what it wants.
    pub fn arguments_for(&self, tool: &str, input_schema: &Value) -> Result<Example, String> {
        let example =
            mcpassay_schema::example_for_tool(tool, input_schema, &self.harmless, self.bounds)?;
        if !example.value.is_object() {
            return Err("its inputSchema does not describe an object".to_owned());
        }
        Ok(self
            .without_waiting(input_schema, &example.value)
            .map_or(example, |value| Example { value, invented: true }))
    }

    /// A string for each name, as prompts and URI templates take them.
    pub fn strings<'a>(
        &self,
        described_names: impl Iterator<Item = (&'a str, &'a Value)>,
    ) -> Map<String, Value> {
        let properties: Map<_, _> = described_names
            .map(|(name, description)| (name.to_owned(), json!({"type": "string", "description": description.as_str().unwrap_or_default()})))
            .collect();
        let schema = json!({"type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties});
        match self.example(&schema).map(|example| example.value) {
            Ok(Value::Object(strings)) => strings,
            _ => Map::new(),
        }
    }

    /// Overrides a default such as `duration: 10`, which would have us sit out ten seconds.
    fn without_waiting(&self, schema: &Value, arguments: &Value) -> Option<Value> {
        let mut quicker = arguments.clone();
        for (name, property) in schema["properties"].as_object()? {
            let is_wait = WAITING_WORDS.iter().any(|word| name.to_lowercase().contains(word));
            if is_wait && property["default"].as_f64().is_some_and(|default| default > 0.0) {
                let floor = property.get("exclusiveMinimum").map(|_| json!(1));
                quicker[name] = property.get("minimum").cloned().or(floor).unwrap_or(json!(0));
            }
        }
        let is_valid = || {
            Validator::new(schema, Undeclared::Draft7OrDraft2020, self.bounds)
                .is_ok_and(|validator| matches!(validator.check(&quicker), Verdict::Valid))
        };
        (quicker != *arguments && is_valid()).then_some(quicker)
    }
}
