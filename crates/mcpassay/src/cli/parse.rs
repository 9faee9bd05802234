//! Reading the command line, beyond what clap can be told.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, Command, CommandFactory, FromArgMatches};
use mcpassay_report::Format;

use super::args::{Cli, ReportArgs};

pub struct CommandLine {
    pub cli: Cli,
    /// If the command makes any.
    pub reports: Option<ReportArgs>,
    /// The value of each flag and argument that is a path.
    pub paths: Vec<PathBuf>,
}

/// What can be told of `--output` even if the command line is not valid.
#[derive(Default)]
pub struct Outputs {
    pub files: Vec<(Format, PathBuf)>,
    pub command: String,
    /// Any of these may name an input.
    pub other_words: Vec<String>,
}

pub fn command_line() -> Result<CommandLine, clap::Error> {
    let mut program = Cli::command();
    let matches = program.try_get_matches_from_mut(std::env::args_os())?;
    let chosen = matches.subcommand();
    if let Some((name, own)) = chosen
        && let Some(command) = program.find_subcommand_mut(name)
    {
        reject_idle_flag(command, own)?;
    }
    let own = chosen.map(|(_, own)| own);
    let makes_reports =
        |own: &&ArgMatches| matches!(own.try_get_one::<Format>("format"), Ok(Some(_)));
    let reports = own.filter(makes_reports).and_then(|own| ReportArgs::from_arg_matches(own).ok());
    let paths = own.into_iter().flat_map(|own| {
        own.ids().filter_map(|id| own.try_get_many::<PathBuf>(id.as_str()).ok()?).flatten()
    });
    Ok(CommandLine {
        cli: Cli::from_arg_matches(&matches)?,
        reports,
        paths: paths.cloned().collect(),
    })
}

/// Reads the words itself, since clap stops at the first one that it rejects.
pub fn outputs() -> Outputs {
    let text = |word: OsString| word.to_string_lossy().into_owned();
    let (mut words, mut outputs) = (std::env::args_os().skip(1).map(text), Outputs::default());
    while let Some(word) = words.next() {
        let value = match word.as_str() {
            "--" => break,
            "--output" => words.next(),
            _ => word.strip_prefix("--output=").map(str::to_owned),
        };
        match value {
            Some(value) => outputs.files.extend(
                value
                    .split_once('=')
                    .and_then(|(format, path)| Some((format.parse().ok()?, PathBuf::from(path)))),
            ),
            None if outputs.command.is_empty() && !word.starts_with('-') => outputs.command = word,
            None => outputs.other_words.push(word),
        }
    }
    outputs.other_words.extend(words);
    outputs
}

/// As in `monitor --format json status`, where the flag would go unheard.
fn reject_idle_flag(command: &mut Command, matches: &ArgMatches) -> Result<(), clap::Error> {
    let Some(under) = matches.subcommand_name() else { return Ok(()) };
    let idle = command.get_arguments().find(|arg| {
        let id = arg.get_id().as_str();
        matches.value_source(id) == Some(ValueSource::CommandLine)
            && !arg.is_global_set()
            && !["config", "server"].contains(&id)
    });
    if let Some(arg) = idle {
        let message = format!(
            "'{arg}' has no effect before '{under}'; give that command's own flags after it"
        );
        return Err(command.error(ErrorKind::ArgumentConflict, message));
    }
    Ok(())
}
