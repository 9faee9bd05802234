//! The flags of the lint gate, laid over the project file's `lint` section.

use std::path::PathBuf;

use clap::Args;
use mcpassay_config::suggest;
use mcpassay_engine::{Plan, shell_word};
use mcpassay_gates::lint::LintGate;
use mcpassay_gates::lint::section::LintSection;
use mcpassay_model::hosts::Host;
use mcpassay_wire::Target;

use super::CommandError;
use super::args::{GateArgs, MinToolsArgs, TargetArgs};
use crate::package;
use crate::project::Project;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Lint")]
pub struct LintArgs {
    /// Make what this host or model API rejects an error, such as cursor or openai; repeatable
    #[arg(long = "host", value_name = "NAME", value_delimiter = ',', value_parser = host)]
    pub hosts: Vec<&'static Host>,

    /// Fail if the publishability score is below this, from 0 to 100
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(0..=100))]
    pub min_score: Option<u8>,

    /// Fail if the tool definitions take more tokens than this
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<usize>,

    /// The folder with the server's manifest, README and server.json [default: the package that holds its script]
    #[arg(long, value_name = "DIR")]
    pub package_dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct CheckArgs {
    #[command(flatten)]
    pub gate: GateArgs,
    #[command(flatten)]
    pub minimum: MinToolsArgs,
    #[command(flatten)]
    pub lint: LintArgs,
}

#[derive(Args)]
pub struct LintCommandArgs {
    #[command(flatten)]
    pub gate: GateArgs,
    #[command(flatten)]
    pub lint: LintArgs,

    /// Lint a saved list of tools, with no server: the output of `list --format json`, or a tools/list result
    #[arg(long, value_name = "FILE", help_heading = "Target", conflicts_with_all = ["url", "command", "server", "from"])]
    pub snapshot: Option<PathBuf>,
}

fn host(name: &str) -> Result<&'static Host, String> {
    Host::named(name.trim())
        .ok_or_else(|| format!("no such host; {}", suggest(name, &Host::names())))
}

impl LintArgs {
    /// `target` is none for a saved list.
    pub fn apply(
        &self,
        plan: &mut Plan,
        project: Option<&Project>,
        args: &TargetArgs,
        target: Option<&Target>,
    ) -> Result<(), CommandError> {
        let section =
            project.map(|project| project.section::<LintSection>().clone()).unwrap_or_default();
        // A project file that was only found near the current folder may be about another server.
        let is_projects = target.is_some()
            && args.url.is_none()
            && args.command.is_empty()
            && args.from.is_none();
        let own_folder =
            project.filter(|_| is_projects || args.config.is_some()).map(Project::folder);
        let package = match self.package_dir.as_ref().or(section.package_dir.as_ref()) {
            Some(folder) if folder.is_dir() => Some(package::read(folder)),
            Some(folder) => {
                return Err(CommandError::usage(format!(
                    "the package folder {} is not a folder that exists",
                    folder.display()
                )));
            }
            None => package::find(target.and_then(Target::launch), own_folder.as_deref()),
        };
        *plan.gate_mut::<LintGate>() = LintGate {
            hosts: [self.hosts.as_slice(), &section.hosts].concat(),
            min_score: self.min_score.or(section.min_score),
            max_tokens: self.max_tokens.or(section.max_tokens),
            package,
            ..LintGate::default()
        };
        plan.alias = section.alias.or(args.from.as_ref().and(args.server.clone()));

        let flags = &mut plan.invocation.gate_flags;
        flags.extend(self.hosts.iter().map(|host| format!("--host {}", host.name)));
        flags.extend(self.min_score.map(|score| format!("--min-score {score}")));
        flags.extend(self.max_tokens.map(|tokens| format!("--max-tokens {tokens}")));
        let folder = self.package_dir.as_ref().map(|folder| shell_word(&folder.to_string_lossy()));
        flags.extend(folder.map(|folder| format!("--package-dir {folder}")));
        Ok(())
    }
}
