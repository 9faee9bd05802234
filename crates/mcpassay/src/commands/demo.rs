//! `demo` and `demo serve`.

use std::net::Ipv4Addr;

use mcpassay_engine::Globs;
use mcpassay_engine::surface::SavedSurface;
use mcpassay_gates::canary::CanaryGate;
use mcpassay_gates::canary::section::CanarySection;
use mcpassay_gates::diff::DiffGate;
use mcpassay_gates::latency::section::LatencySection;
use mcpassay_gates::scenarios::ScenariosGate;
use mcpassay_model::GateId;
use tokio::net::TcpListener;

use super::{audit, canary, eval, gates, latency, load, scenarios, security};
use crate::cli::args::{DemoArgs, DemoCommand, RuleArgs, TargetArgs, ToolArgs};
use crate::cli::console::{self, Console};
use crate::cli::setup::{NO_FILE, Setup};
use crate::cli::{CommandError, ExitResult, exit};
use crate::demo;
use crate::project::Project;

const FILES: [(&str, &str); 2] = [
    ("mcpassay.yaml", include_str!("../demo/project.yaml")),
    ("refund.yaml", include_str!("../demo/refund.yaml")),
];

pub async fn run(args: DemoArgs, console: Console) -> ExitResult {
    if let Some(DemoCommand::Serve { http }) = args.command {
        return serve(http, args.faulty).await;
    }
    let setup = set_up(&args, console).await?;
    gates::run_and_report(setup, &args.report, console).await
}

/// Every gate, each set to take a second or so. The correct server stands for the last release.
async fn set_up(args: &DemoArgs, console: Console) -> Result<Setup, CommandError> {
    let (target, released) = (target(args.faulty, args.trace)?, target(false, false)?);
    // `delete_order` stays uncalled by the gates that choose their own calls, to show how a report says so.
    let tools = ToolArgs { allow_tool: vec!["create_*".to_owned()], ..ToolArgs::default() };
    // A project file in this folder is about some other server, and so are its accepted findings.
    let rules = RuleArgs {
        accepted: args.rules.accepted.clone().or(Some(NO_FILE.into())),
        ..args.rules.clone()
    };
    let all_gates = Vec::from_iter(mcpassay_gates::specs().iter().map(|spec| spec.id));
    let on = |command, gates, target| Setup::new(command, gates, None, target, &tools, &rules);
    let folder = tempfile::tempdir().map_err(CommandError::local)?;
    let [project, scenario] = FILES.map(|(name, _)| folder.path().join(name));
    for (name, text) in FILES {
        std::fs::write(folder.path().join(name), text).map_err(CommandError::local)?;
    }
    let project = Project::load(&project, &[])?;

    let mut setup = on("check", &all_gates, &target)?;
    let flag = if args.faulty { " --faulty" } else { "" };
    setup.plan.invocation.whole_command = Some(format!("demo{flag}"));
    setup.plan.invocation.target.retain(|flag| *flag != format!("--accepted {NO_FILE}"));
    setup.plan.configure_gates(&project.gates.0);
    security::join(&mut setup, None, false)?;
    load::prepare(&mut setup, Some(&project), &target, &load::LoadOptions::default())?;
    latency::prepare(&mut setup, project.section::<LatencySection>(), &[])?;
    // There is no baseline, so a few samples will do.
    setup
        .plan
        .selection
        .severities
        .push((Globs::new(["latency-inconclusive"]).map_err(CommandError::local)?, None));
    canary::prepare(
        &mut setup,
        on("canary", &[GateId::CANARY], &released)?,
        project.section::<CanarySection>(),
        None,
        &target,
    )?;
    scenarios::set_up(&mut setup, &scenarios::load_for(&[scenario], None, &target)?, None);
    setup.plan.gate_mut::<CanaryGate>().scenarios =
        setup.plan.gate::<ScenariosGate>().scenarios.clone();
    eval::prepare_demo(&mut setup)?;
    audit::prepare(&mut setup, None, None, &audit::Options::default())?;

    if !setup.plan.selects(GateId::DIFF) {
        return Ok(setup);
    }
    let earlier = on("smoke", &[], &released)?;
    let (surface, record) =
        earlier.run(console, async |run| mcpassay_gates::diff::snapshot(run, false).await).await?;
    let surface = surface.flatten().ok_or_else(|| {
        let why =
            record.error.as_ref().map_or("it was interrupted", |run_error| &run_error.message);
        CommandError {
            code: record.exit_code(),
            ..CommandError::local(format!("the demo could not start: {why}"))
        }
    })?;
    setup.plan.gate_mut::<DiffGate>().baseline =
        Some(SavedSurface { name: "the correct demo server".to_owned(), surface });
    Ok(setup)
}

fn target(is_faulty: bool, trace: bool) -> Result<TargetArgs, CommandError> {
    let mut command = vec![own_program()?, "demo".to_owned(), "serve".to_owned()];
    command.extend(is_faulty.then(|| "--faulty".to_owned()));
    Ok(TargetArgs { command, trace, ..TargetArgs::default() })
}

async fn serve(http: Option<u16>, faulty: bool) -> ExitResult {
    let served = match http {
        None => demo::serve_stdio(faulty).await,
        Some(port) => {
            let could_not_listen =
                |error| CommandError::local(format!("could not listen on port {port}: {error}"));
            let listener =
                TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(could_not_listen)?;
            console::print(&format!(
                "http://{}/mcp\n",
                listener.local_addr().map_err(could_not_listen)?
            ))?;
            demo::serve_http(listener, faulty).await
        }
    };
    served
        .map(|()| exit::PASSED)
        .map_err(|error| CommandError::local(format!("the demo server failed: {error}")))
}

/// This program, by the name that the user ran it by, which keeps `reproduce` commands short.
fn own_program() -> Result<String, CommandError> {
    let path = std::env::current_exe().map_err(|error| {
        CommandError::local(format!("could not find this program's own file: {error}"))
    })?;
    let is_this_program = |name: &String| {
        which::which(name)
            .and_then(|found| found.canonicalize().map_err(|_| which::Error::CannotCanonicalize))
            .is_ok_and(|found| found == path)
    };
    let name = std::env::args_os().next().map(|name| name.to_string_lossy().into_owned());
    Ok(name.filter(is_this_program).unwrap_or_else(|| path.to_string_lossy().into_owned()))
}
