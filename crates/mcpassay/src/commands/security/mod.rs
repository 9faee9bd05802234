//! `security`, and its place in `check`.

mod dry_run;

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use mcpassay_engine::shell_word;
use mcpassay_gates::security::section::SecuritySection;
use mcpassay_gates::security::{Callback, SecurityGate};
use mcpassay_model::GateId;
use mcpassay_wire::http::is_loopback;
use url::Url;

use super::{diff, gates};
use crate::cli::args::GateArgs;
use crate::cli::console::Console;
use crate::cli::setup::{self, Setup};
use crate::cli::values::web_url;
use crate::cli::{CommandError, ExitResult};
use crate::project::Project;

#[derive(Subcommand)]
pub enum Command {
    /// Probe your own server for injection, SSRF, weak authentication, poisoned text and leaks
    #[command(
        after_help = "Examples:\n  mcpassay security --dry-run -- node server.js\n  mcpassay security --allow-tool 'git_*' -- python server.py\n  mcpassay security --callback-url https://hook.example.com --callback-listen 127.0.0.1:9000 URL"
    )]
    Security(SecurityArgs),
}

#[derive(Args)]
pub struct SecurityArgs {
    /// List the probes, and send none
    #[arg(long, help_heading = "Security")]
    dry_run: bool,
    /// Also send an oversized request, a deeply nested one and a short flood
    #[arg(long, help_heading = "Security")]
    intrusive: bool,
    /// A URL of your own that leads to this machine, for a remote server's URL arguments
    #[arg(long, value_name = "URL", value_parser = callback_url, help_heading = "Security")]
    callback_url: Option<Url>,
    /// Where requests to that URL arrive [default: its own address, or its port on 127.0.0.1]
    #[arg(long, value_name = "IP:PORT", requires = "callback_url", help_heading = "Security")]
    callback_listen: Option<SocketAddr>,
    /// Report definitions that have changed since this snapshot [default: the project's]
    #[arg(long, value_name = "FILE", help_heading = "Security")]
    snapshot: Option<PathBuf>,
    #[command(flatten)]
    gate: GateArgs,
}

pub async fn run(Command::Security(args): Command, console: Console) -> ExitResult {
    let GateArgs { target, tools, rules, report } = &args.gate;
    let project = setup::project(target)?;
    let mut setup = Setup::new("security", &[], project.as_ref(), target, tools, rules)?;
    join(&mut setup, project.as_ref(), true)?;
    let settings = setup.plan.gate_mut::<SecurityGate>();
    if settings.is_harmless {
        return Err(CommandError::usage(
            "this profile allows only harmless probes, and `security` sends others; `check` under it runs the harmless part",
        ));
    }
    settings.is_intrusive = args.intrusive;
    settings.callback =
        args.callback_url.clone().map(|url| Callback { url, listen: args.callback_listen });
    settings.baseline = match &args.snapshot {
        Some(path) => Some(diff::read_baseline(path)?),
        None => diff::project_snapshot(project.as_ref())?,
    };
    let flags = &mut setup.plan.invocation.gate_flags;
    flags.extend(args.intrusive.then(|| "--intrusive".to_owned()));
    flags.extend(
        args.callback_url.iter().map(|url| format!("--callback-url {}", shell_word(url.as_str()))),
    );
    flags.extend(
        args.callback_listen.map(|it| format!("--callback-listen {}", shell_word(&it.to_string()))),
    );
    flags.extend(
        args.snapshot.iter().map(|it| format!("--snapshot {}", shell_word(&it.to_string_lossy()))),
    );
    match args.dry_run {
        true => dry_run::run(setup, report, console).await,
        false => gates::run_and_report(setup, report, console).await,
    }
}

/// Adds this gate to `check`.
pub fn join_check(setup: &mut Setup, project: Option<&Project>) -> Result<(), CommandError> {
    join(setup, project, false)
}

/// Adds this gate to a run. `is_thorough` has it send all that `mcpassay security` does.
pub fn join(
    setup: &mut Setup,
    project: Option<&Project>,
    is_thorough: bool,
) -> Result<(), CommandError> {
    let section =
        project.map(|project| project.section::<SecuritySection>().clone()).unwrap_or_default();
    let is_local = setup.target.launch().is_some()
        || setup.target.endpoint().is_some_and(|endpoint| is_loopback(&endpoint.url));
    *setup.plan.gate_mut::<SecurityGate>() = SecurityGate {
        is_thorough,
        is_harmless: project
            .map_or(setup.plan.profile.as_deref() == Some("production"), |it| it.profile.harmless),
        roots: section.roots(is_local)?,
        hosts: section.hosts,
        authorization_server: section.authorization_server,
        client: setup.oauth.clone().unwrap_or_default(),
        ..SecurityGate::default()
    };
    if !setup.plan.gates.contains(&GateId::SECURITY) {
        setup.plan.gates.push(GateId::SECURITY);
    }
    Ok(())
}

fn callback_url(text: &str) -> Result<Url, String> {
    let url = web_url(text).filter(|url| url.query().is_none() && url.fragment().is_none());
    let url = url.ok_or(
        "expected an http:// or https:// URL with no query, such as https://hook.example.com/probe",
    )?;
    let is_link_local = match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_link_local(),
        Some(url::Host::Ipv6(address)) => {
            address.is_unicast_link_local()
                || address.to_ipv4_mapped().is_some_and(|it| it.is_link_local())
        }
        _ => false,
    };
    match is_link_local {
        true => {
            Err("a link-local address belongs to the server's own network, not to you".to_owned())
        }
        false => Ok(url),
    }
}
