//! Reading the command line, beyond what clap can be told.

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, Command, CommandFactory, FromArgMatches};
use mcpassay_report::Format;

use super::args::{Cli, ReportArgs};

/// With the reports that were asked for, if the command makes any. Bad usage ends the process.
pub fn command_line() -> (Cli, Option<ReportArgs>) {
    let mut program = Cli::command();
    let matches = program.get_matches_mut();
    let chosen = matches.subcommand();
    if let Some((name, own)) = chosen
        && let Some(command) = program.find_subcommand_mut(name)
    {
        refuse_idle_flag(command, own);
    }
    let makes_reports =
        |own: &&ArgMatches| matches!(own.try_get_one::<Format>("format"), Ok(Some(_)));
    let own = chosen.map(|(_, own)| own).filter(makes_reports);
    let reports = own.and_then(|own| ReportArgs::from_arg_matches(own).ok());
    (Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()), reports)
}

/// As in `monitor --format json status`, where the flag would go unheard.
fn refuse_idle_flag(command: &mut Command, matches: &ArgMatches) {
    let Some(under) = matches.subcommand_name() else { return };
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
        command.error(ErrorKind::ArgumentConflict, message).exit();
    }
}
