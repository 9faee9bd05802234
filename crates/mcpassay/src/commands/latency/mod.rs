//! `latency`.

mod baseline;
pub mod calls;

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Subcommand};
use mcpassay_config::{FileError, OverwritePolicy};
use mcpassay_engine::chosen_call::ChosenCall;
use mcpassay_engine::shell_word;
use mcpassay_engine::timing::samples::in_ms;
use mcpassay_gates::latency::LatencyGate;
use mcpassay_gates::latency::section::LatencySection;
use mcpassay_model::{GateId, Transport, text};

use self::baseline::Baseline;
use self::calls::CallFlags;
use super::report;
use crate::cli::args::{GateArgs, duration};
use crate::cli::console::{self, Console};
use crate::cli::setup::{self, Setup};
use crate::cli::{CommandError, ExitResult, exit, values};
use crate::project::Project;

#[derive(Subcommand)]
pub enum Command {
    /// Time the handshake, the listing and chosen calls, and compare them with a baseline
    #[command(
        after_help = "Examples:\n  mcpassay latency --call get_order --args '{\"id\": 412}' --save latency.json -- node server.js\n  mcpassay latency --against latency.json -- node server.js"
    )]
    Latency(Box<LatencyArgs>),
}

#[derive(Args)]
#[command(next_help_heading = "Latency")]
pub struct LatencyArgs {
    /// Store the samples as a baseline
    #[arg(long, value_name = "FILE", conflicts_with = "against")]
    save: Option<PathBuf>,

    /// Repeat the calls of this baseline, and fail if they have become slower [default: latency.baseline]
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,

    /// Replace the file that is there, whatever it holds
    #[arg(long, requires = "save")]
    force: bool,

    /// Measure the baseline again and replace it, rather than compare with it
    #[arg(long)]
    update: bool,

    /// Fail at this many times the baseline, on p50 or p95 [default: 1.5]
    #[arg(long, value_name = "RATIO", value_parser = values::ratio)]
    max_ratio: Option<f64>,

    /// Ignore differences under this [default: 5ms]
    #[arg(long, value_name = "DURATION", value_parser = values::span)]
    floor: Option<Duration>,

    /// Stop sampling after this long, decided or not [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    duration: Option<Duration>,

    /// Take at most this many samples of each operation [default: 5000]
    #[arg(long, value_name = "N", value_parser = values::count::<1>)]
    samples: Option<usize>,

    /// The least time from the start of one sample to the next [default: the baseline's, or 10ms, or 50ms for a remote server]
    #[arg(long, value_name = "DURATION", value_parser = values::span)]
    pace: Option<Duration>,

    /// Throw away this many first samples of each operation [default: 10]
    #[arg(long, value_name = "N", value_parser = values::count::<0>)]
    warm_up_samples: Option<usize>,

    #[command(flatten)]
    calls: CallFlags,

    #[command(flatten)]
    gate: GateArgs,
}

pub async fn run(Command::Latency(args): Command, console: Console) -> ExitResult {
    let GateArgs { target, tools, rules, report } = &args.gate;
    let project = setup::project(target)?;
    let mut setup =
        Setup::new("latency", &[GateId::LATENCY], project.as_ref(), target, tools, rules)?;
    let chosen = args.calls.resolve(&mut setup.plan)?;
    let mut section = args.over(project.as_ref());
    let destination = args.destination(&section)?;
    if destination.is_some() {
        // A baseline that is measured again keeps its calls, unless others are named.
        let earlier = section.baseline.take().filter(|path| args.save.is_none() && path.exists());
        if let Some(path) = earlier.filter(|_| chosen.is_empty() && section.calls.is_empty()) {
            let calls = Baseline::read(&path)?.calls(&[], &[], &setup.redactor);
            let calls = calls.map_err(|why| FileError::new(&path, why))?;
            section.calls = calls.into_iter().map(|(_, call)| call).collect();
        }
    }
    prepare(&mut setup, &section, &chosen)?;
    setup.plan.gate_mut::<LatencyGate>().most_samples = args.samples;
    setup.plan.invocation.gate_flags.extend(args.repeated());
    report::check_outputs(report)?;

    let (settings, redactor) = (setup.plan.gate::<LatencyGate>(), setup.redactor.clone());
    let (measured, calls) = (settings.measured.clone(), settings.calls.clone());
    let (_, record) = setup.run(console, async |run| run.gates().await).await?;
    let Some(path) = destination else { return report::publish(&record, report, console) };
    let measured = measured.get().filter(|_| !record.interrupted && record.error.is_none());
    let saved = measured.map(|it| Baseline::new(&record, it, &calls, &redactor).write(&path));
    let code = report::publish(&record, report, console)?;
    match saved {
        Some(written) => {
            written.map_err(CommandError::local)?;
            console::tell(&format!("Saved the baseline to {}\n", text::path(&path)));
            Ok(code)
        }
        None => {
            let path = text::path(&path);
            console::warn(&format!("{path} was not written, since not everything could be timed"));
            Ok(if code == exit::PASSED { exit::COULD_NOT_TEST } else { code })
        }
    }
}

/// Adds this gate to `check`, if the project has a baseline to compare with.
pub fn join_check(setup: &mut Setup, project: Option<&Project>) -> Result<(), CommandError> {
    let section = project.map(|project| project.section::<LatencySection>());
    let Some(section) = section.filter(|section| section.baseline.is_some()) else { return Ok(()) };
    setup.plan.gates.push(GateId::LATENCY);
    prepare(setup, section, &[])
}

/// Sets the gate up to compare with the section's baseline, or with none to measure. `chosen` beats its calls.
pub fn prepare(
    setup: &mut Setup,
    section: &LatencySection,
    chosen: &[ChosenCall],
) -> Result<(), CommandError> {
    let given = chosen.iter().chain(&section.calls);
    calls::teach_secrets(&setup.redactor, given.map(|call| &call.arguments));
    let settings = setup.plan.gate_mut::<LatencyGate>();
    let tolerance = &mut settings.tolerance;
    tolerance.max_ratio = section.max_ratio.unwrap_or(tolerance.max_ratio);
    tolerance.floor_ms = section.floor.map_or(tolerance.floor_ms, in_ms);
    settings.budget = section.duration.unwrap_or(settings.budget);
    settings.warm_up = section.warm_up_samples.unwrap_or(settings.warm_up);
    settings.pace = section.pace;
    let Some(path) = &section.baseline else {
        let calls = if chosen.is_empty() { &section.calls } else { chosen };
        settings.calls = ChosenCall::names(calls).into_iter().zip(calls.to_vec()).collect();
        return Ok(());
    };
    let baseline = Baseline::read(path)?;
    let is_stdio = setup.target.endpoint().is_none();
    if let Some(transport) = baseline.server.transport
        && (transport == Transport::Stdio) != is_stdio
    {
        let message = format!("this baseline was measured over {transport}, and the server is not");
        let help = "times compare only on the same transport; save a baseline for each";
        return Err(FileError::new(path, message).help(help).into());
    }
    let calls = baseline.calls(chosen, &section.calls, &setup.redactor);
    settings.calls = calls.map_err(|why| FileError::new(path, why))?;
    let is_timed = |call: &ChosenCall| {
        let mut timed = settings.calls.iter();
        timed.any(|(_, timed)| timed.tool == call.tool && timed.value() == call.value())
    };
    for call in section.calls.iter().filter(|call| chosen.is_empty() && !is_timed(call)) {
        let (tool, path) = (&call.tool, text::path(path));
        console::warn(&format!(
            "a call of {tool} in latency.calls is not in {path}, so it is not timed"
        ));
    }
    let stored_pace = Duration::try_from_secs_f64(baseline.pace_ms / 1000.0).ok();
    settings.pace = section.pace.or(stored_pace.map(|pace| pace.min(settings.budget)));
    settings.baseline = Some(baseline.samples());
    Ok(())
}

impl LatencyArgs {
    /// The project's settings, with the flags laid over them.
    fn over(&self, project: Option<&Project>) -> LatencySection {
        let section =
            project.map(|project| project.section::<LatencySection>().clone()).unwrap_or_default();
        LatencySection {
            calls: section.calls,
            baseline: self.against.clone().or(section.baseline),
            max_ratio: self.max_ratio.or(section.max_ratio),
            floor: self.floor.or(section.floor),
            duration: self.duration.or(section.duration),
            pace: self.pace.or(section.pace),
            warm_up_samples: self.warm_up_samples.or(section.warm_up_samples),
        }
    }

    /// Where a baseline is to be written, if anywhere.
    fn destination(&self, section: &LatencySection) -> Result<Option<PathBuf>, CommandError> {
        let path = match (&self.save, &section.baseline) {
            (Some(path), _) if path == Path::new("-") => {
                return Err(CommandError::usage(
                    "--save needs a file, since the report is on standard output",
                ));
            }
            (Some(path), _) => path,
            _ if !self.update => return Ok(None),
            (None, Some(path)) => path,
            (None, None) => {
                let message = "--update needs a baseline: name one with --against FILE, or as latency.baseline in the project file";
                return Err(CommandError::usage(message));
            }
        };
        OverwritePolicy { update: self.update, force: self.force }.earlier(path, Baseline::read)?;
        Ok(Some(path.clone()))
    }

    /// The flags that bear on a finding, for `reproduce`.
    fn repeated(&self) -> Vec<String> {
        let against = self.against.as_ref().map(|path| shell_word(&path.to_string_lossy()));
        values::flags([
            ("--against", against.filter(|_| !self.update)),
            ("--max-ratio", self.max_ratio.map(|ratio| ratio.to_string())),
            ("--floor", self.floor.map(values::spelled)),
            ("--duration", self.duration.map(values::spelled)),
            ("--samples", self.samples.map(|count| count.to_string())),
            ("--pace", self.pace.map(values::spelled)),
            ("--warm-up-samples", self.warm_up_samples.map(|count| count.to_string())),
        ])
    }
}
