//! The files of `--save-replies` and `--replay`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use mcpassay_agent::{Model, Provider};
use mcpassay_config::{FileError, suggest};
use mcpassay_gates::eval::{EvalGate, Profile, RECORDING_FORMAT, RecordedModel, Recording};
use mcpassay_model::text;
use serde_json::Value;

use super::options::Options;
use crate::cli::{CommandError, console};

const MAX_FILE_BYTES: u64 = 256 << 20;

/// A folder stands for one file in it.
fn file(path: &Path) -> PathBuf {
    if path.is_dir() { path.join("replies.json") } else { path.to_owned() }
}

pub fn read(path: &Path) -> Result<Recording, FileError> {
    let path = &file(path);
    parse(path, &mcpassay_config::read_text(path, MAX_FILE_BYTES)?)
}

pub fn parse(path: &Path, text: &str) -> Result<Recording, FileError> {
    let damaged = |error: serde_json::Error| {
        FileError::new(path, format!("this is not a file of model replies: {error}"))
            .help("make one with mcpassay eval --save-replies FILE")
    };
    let json: Value = serde_json::from_str(text).map_err(damaged)?;
    if let Some(format) = json["format"].as_u64().filter(|format| *format > RECORDING_FORMAT) {
        let message =
            format!("this file has format {format}; the newest we read is {RECORDING_FORMAT}");
        return Err(FileError::new(path, message).help("upgrade mcpassay"));
    }
    serde_json::from_value(json).map_err(damaged)
}

/// Takes the models and the host from the recording, as far as the options do not narrow them.
pub fn replay(
    recording: Recording,
    options: &Options,
    settings: &mut EvalGate,
) -> Result<(), CommandError> {
    let names: Vec<_> = recording.models.iter().map(|model| model.name.as_str()).collect();
    if let Some(name) = options.models.iter().find(|name| !names.contains(&name.as_str())) {
        let (advice, name) = (suggest(name, &names), text::quote(name));
        return Err(CommandError::usage(format!("the recording has no model {name}; {advice}")));
    }
    let host = text::quote(&recording.host);
    settings.profile = Profile::named(&recording.host)
        .filter(|recorded| options.host.is_none_or(|asked| asked.name == recorded.name))
        .ok_or_else(|| {
            CommandError::usage(format!("the recording is of the host {host}, and fits no other"))
        })?;
    let model = |recorded: &RecordedModel| match Provider::named(&recorded.provider) {
        Some(provider) => Ok(Model::new(&recorded.name, provider, &recorded.model)),
        None => {
            let provider = text::quote(&recorded.provider);
            Err(CommandError::usage(format!("the recording has an unknown provider, {provider}")))
        }
    };
    let is_wanted =
        |it: &&RecordedModel| options.models.is_empty() || options.models.contains(&it.name);
    settings.models =
        recording.models.iter().filter(is_wanted).map(model).collect::<Result<_, _>>()?;
    settings.judge = recording.judge.as_ref().map(model).transpose()?;
    settings.alias = Some(recording.alias.clone());
    settings.replay = Some(recording);
    Ok(())
}

/// Where a run's replies go.
pub struct Recorder {
    path: PathBuf,
    pub slot: Arc<Mutex<Option<Recording>>>,
}

impl Recorder {
    /// Finds out before anything is paid for whether it could be kept.
    pub fn new(path: &Path, may_overwrite: bool) -> Result<Self, FileError> {
        let path = file(path);
        if !may_overwrite && path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0) {
            let error = FileError::new(&path, "this file exists");
            return Err(error.help("pass --force to overwrite it, or name another"));
        }
        mcpassay_config::check_writable(&path)?;
        Ok(Self { path, slot: Arc::default() })
    }

    pub fn save(self) -> Result<(), CommandError> {
        let Some(recording) = mcpassay_wire::lock(&self.slot).take() else {
            console::warn(&format!(
                "no trial was finished, so {} is not written",
                self.path.display()
            ));
            return Ok(());
        };
        let json = serde_json::to_string_pretty(&recording).map_err(CommandError::local)? + "\n";
        mcpassay_config::write_atomically(&self.path, text::printable_json(&json).as_bytes())
            .map_err(CommandError::local)
    }
}
