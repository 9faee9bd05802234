//! Standard output for results, standard error for progress and problems.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::Mutex;
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use indicatif::{ProgressBar, ProgressStyle};
use mcpassay_model::text;
use mcpassay_report::Style;

use super::CommandError;

/// For a pipe or a file.
const DEFAULT_WIDTH: usize = 100;
const MAX_WIDTH: usize = 140;

#[derive(Clone, Copy)]
pub struct Console {
    pub verbose: bool,
}

impl Console {
    pub fn stdout_style(self) -> Style {
        self.style(AutoStream::choice(&io::stdout()), terminal_size::terminal_size_of(io::stdout()))
    }

    pub fn stderr_style(self) -> Style {
        self.style(AutoStream::choice(&io::stderr()), terminal_size::terminal_size_of(io::stderr()))
    }

    pub fn file_style(self) -> Style {
        Style { color: false, width: DEFAULT_WIDTH, verbose: self.verbose }
    }

    fn style(
        self,
        choice: ColorChoice,
        size: Option<(terminal_size::Width, terminal_size::Height)>,
    ) -> Style {
        let columns = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let width =
            columns.or(size.map(|(width, _)| usize::from(width.0))).filter(|width| *width > 0);
        Style {
            color: choice != ColorChoice::Never,
            width: width.unwrap_or(DEFAULT_WIDTH).min(MAX_WIDTH),
            verbose: self.verbose,
        }
    }
}

/// A reader that has left, as `head` does, is no problem.
pub fn print(text: &str) -> Result<(), CommandError> {
    let mut stdout = AutoStream::always(io::stdout().lock());
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(CommandError::local(format!("could not write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<(), CommandError> {
    let json = serde_json::to_string_pretty(value).map_err(CommandError::local)?;
    print(&text::printable_json(&(json + "\n")))
}

/// If even standard error fails, there is nobody left to tell.
pub fn tell(text: &str) {
    let _ = AutoStream::always(io::stderr().lock()).write_all(text.as_bytes());
}

pub fn complain(label: &str, color: anstyle::AnsiColor, message: &str) {
    let style = color.on_default().bold();
    let _ = writeln!(
        anstream::stderr(),
        "{style}{label}:{style:#} {}",
        text::printable(message.trim_end())
    );
}

pub fn warn(message: &str) {
    complain("warning", anstyle::AnsiColor::Yellow, message);
}

/// For a warning that every probe of a monitor, or each side of a canary, would repeat.
pub fn warn_once(message: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if mcpassay_wire::lock(&SAID).insert(message.to_owned()) {
        warn(message);
    }
}

/// One line that says what a run is doing, and vanishes with the run. None unless a person is watching.
pub fn spinner() -> Option<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}")
        .ok()
        .filter(|_| io::stderr().is_terminal())?;
    let spinner = ProgressBar::new_spinner()
        .with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    Some(spinner)
}
