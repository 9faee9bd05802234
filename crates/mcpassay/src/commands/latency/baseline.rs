//! The file that `latency --save` writes and `--against` reads.

use std::collections::BTreeMap;
use std::path::Path;

use mcpassay_config::FileError;
use mcpassay_engine::chosen_call::ChosenCall;
use mcpassay_engine::timing::samples::{Samples, in_ms};
use mcpassay_gates::latency::Measured;
use mcpassay_model::latency::Percentiles;
use mcpassay_model::{Redactor, RunRecord, ServerSummary, text};
use mcpassay_scenario::recording::Masker;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

const FORMAT: u64 = 1;
const MAX_FILE_BYTES: u64 = 16 << 20;
const HELP: &str = "write one with `mcpassay latency --save FILE`";

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    format: u64,
    saved_at: String,
    pub server: ServerSummary,
    pub pace_ms: f64,
    operations: Vec<Stored>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    call: Option<StoredCall>,
    latency_ms: Percentiles,
    /// A comparison needs them all, for its confidence intervals.
    #[serde(serialize_with = "on_one_line")]
    samples_ms: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct StoredCall {
    tool: String,
    arguments: Box<RawValue>,
    /// A secret was taken out of the arguments.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    masked: bool,
}

fn on_one_line<S: serde::Serializer>(samples: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
    let raw = serde_json::value::to_raw_value(samples).map_err(serde::ser::Error::custom)?;
    raw.serialize(serializer)
}

impl StoredCall {
    fn of(call: &ChosenCall, redactor: &Redactor) -> Option<Self> {
        let mut value = call.value();
        // A password may be too short for the redactor to have learned it.
        Masker::new(Default::default()).mask_message(&mut value);
        redactor.mask_json(&mut value);
        let masked = value != call.value();
        let json = if masked { value.to_string() } else { call.arguments.clone() };
        Some(Self { tool: call.tool.clone(), arguments: RawValue::from_string(json).ok()?, masked })
    }

    fn call(&self) -> ChosenCall {
        ChosenCall { tool: self.tool.clone(), arguments: self.arguments.get().to_owned() }
    }

    fn stands_for(&self, call: &ChosenCall, redactor: &Redactor) -> bool {
        let other = Self::of(call, redactor);
        self.tool == call.tool && other.is_some_and(|it| it.call().value() == self.call().value())
    }
}

impl Baseline {
    pub fn new(
        record: &RunRecord,
        measured: &Measured,
        calls: &[(String, ChosenCall)],
        redactor: &Redactor,
    ) -> Self {
        let stored = |(name, samples): &(String, Samples)| Stored {
            name: name.clone(),
            call: calls
                .iter()
                .find(|(each, _)| each == name)
                .and_then(|(_, call)| StoredCall::of(call, redactor)),
            latency_ms: samples.percentiles(),
            samples_ms: samples.values().to_vec(),
        };
        Self {
            format: FORMAT,
            saved_at: record.started_at.clone(),
            server: record.server.clone(),
            pace_ms: in_ms(measured.pace),
            operations: measured.operations.iter().map(stored).collect(),
        }
    }

    pub fn write(&self, path: &Path) -> Result<(), FileError> {
        let json = serde_json::to_string_pretty(self)
            .map_err(|error| FileError::new(path, error.to_string()))?;
        mcpassay_config::write_atomically(path, text::printable_json(&(json + "\n")).as_bytes())
    }

    pub fn read(path: &Path) -> Result<Self, FileError> {
        let text = mcpassay_config::read_text(path, MAX_FILE_BYTES)
            .map_err(|error| if path.exists() { error } else { error.help(HELP) })?;
        let refuse = |why: &str| {
            FileError::new(path, format!("this is not a latency baseline: {why}")).help(HELP)
        };
        let value = crate::saved_tools::parse(path, &text)?;
        match value.get("format").map(Value::as_u64) {
            Some(Some(FORMAT)) => {}
            Some(Some(format @ 1..)) => {
                let message =
                    format!("this file has format {format}; the newest we read is {FORMAT}");
                return Err(FileError::new(path, message).help("upgrade mcpassay"));
            }
            _ => return Err(refuse("it has no format")),
        }
        // From the text if that is strict JSON, which keeps the spelling of the arguments.
        let baseline: Self = serde_json::from_str(&text)
            .or_else(|_| serde_json::from_value(value))
            .map_err(|error| refuse(&error.to_string()))?;
        let is_unsound = |stored: &&Stored| {
            stored.samples_ms.is_empty()
                || stored.samples_ms.iter().any(|ms| *ms < 0.0)
                || stored.call.as_ref().is_some_and(|it| !it.call().value().is_object())
        };
        match baseline.operations.iter().find(is_unsound) {
            Some(stored) => Err(refuse(&format!("{} is damaged", text::quote(&stored.name)))),
            None if baseline.operations.is_empty() => Err(refuse("it has no operations")),
            None => Ok(baseline),
        }
    }

    pub fn samples(&self) -> BTreeMap<String, Samples> {
        let entry = |it: &Stored| (it.name.clone(), it.samples_ms.iter().copied().collect());
        self.operations.iter().map(entry).collect()
    }

    /// The calls to repeat: those `chosen`, or else all. One that lost a secret has to be among `known`.
    pub fn calls(
        &self,
        chosen: &[ChosenCall],
        known: &[ChosenCall],
        redactor: &Redactor,
    ) -> Result<Vec<(String, ChosenCall)>, String> {
        let stored = || self.operations.iter().filter_map(|it| Some((&it.name, it.call.as_ref()?)));
        let named = |call: &ChosenCall| {
            let found = stored().find(|(_, stored)| stored.stands_for(call, redactor));
            found.map(|(name, _)| (name.clone(), call.clone())).ok_or_else(|| {
                let tool = text::quote(&call.tool);
                format!("it has no call of {tool} with these arguments; leave out --call to repeat those that it has")
            })
        };
        let repeated = |(name, stored): (&String, &StoredCall)| {
            let call = match stored.masked {
                true => known.iter().find(|call| stored.stands_for(call, redactor)).cloned(),
                false => Some(stored.call()),
            };
            call.map(|call| (name.clone(), call)).ok_or_else(|| {
                format!("the arguments of {name} held a secret, which was not stored; give the call again with --call and --args, or under latency.calls")
            })
        };
        if chosen.is_empty() {
            stored().map(repeated).collect()
        } else {
            chosen.iter().map(named).collect()
        }
    }
}
