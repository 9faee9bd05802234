//! `mock`: the project's stubs, for a server that the user starts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use mcpassay_config::{parse_yaml, suggest};
use mcpassay_engine::shell_word;
use mcpassay_mock::{Mock, Received, section};
use mcpassay_model::{Redactor, text};
use serde_json::{Value, json};

use crate::cli::args::{DataFormat, TargetArgs};
use crate::cli::interrupt::unless_interrupted;
use crate::cli::{CommandError, ExitResult, console, exit, setup};
use crate::project::Project;

const NO_MOCKS: &str = "there are no mocks to run
Add a section such as this to mcpassay.yaml:
  mocks:
    api:
      env: API_URL
      routes:
        - { path: /health, reply: { json: { ok: true } } }";

#[derive(Args)]
pub struct MockArgs {
    /// The mocks to run [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// Start with this fault: a status, hang, reset, garbage, none, or a mapping as in a scenario
    #[arg(long)]
    fault: Option<String>,

    /// The project file [default: mcpassay.yaml, here or in a folder above]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// How to print the addresses: as NAME=URL lines, or as one line of JSON
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    format: DataFormat,
}

pub async fn run(args: &MockArgs) -> ExitResult {
    let project =
        setup::project(&TargetArgs { config: args.config.clone(), ..TargetArgs::default() })?;
    let project = project
        .filter(|project| !project.mocks.mocks.is_empty())
        .ok_or_else(|| CommandError::usage(NO_MOCKS))?;
    let all = &project.mocks.mocks;
    if let Some(name) = args.names.iter().find(|name| all.get(name).is_none()) {
        return Err(CommandError::usage(format!(
            "there is no mock named {}; {}",
            text::quote(name),
            suggest(name, &all.names())
        )));
    }
    let fault = args
        .fault
        .as_ref()
        .map(|fault| {
            section::fault(&parse_yaml(Path::new("--fault"), fault)?, &mut project.scope())
        })
        .transpose()?;
    let chosen: Vec<_> = all
        .iter()
        .filter(|mock| args.names.is_empty() || args.names.iter().any(|name| name == mock.name()))
        .collect();
    let mut redactor = Redactor::default();
    project
        .variables
        .iter()
        .chain(&project.mocks.env)
        .for_each(|(name, value)| redactor.learn_variable(name, value));
    let redactor = Arc::new(redactor);

    let serve = async {
        for mock in &chosen {
            fault.iter().for_each(|fault| mock.set_fault(fault.clone()));
            let redactor = redactor.clone();
            mock.tell(Arc::new(move |request| console::tell(&line(request, &redactor))));
            setup::start_mock(mock).map_err(CommandError::local)?;
        }
        announce(&project, &chosen, args.format, &redactor)?;
        std::future::pending().await
    };
    unless_interrupted(serve).await.unwrap_or(Ok(exit::INTERRUPTED))
}

fn announce(
    project: &Project,
    mocks: &[&Mock],
    format: DataFormat,
    redactor: &Redactor,
) -> Result<(), CommandError> {
    let is_stopped = |value: &str| {
        project.mocks.mocks.iter().any(|mock| {
            value.contains(&mock.url()) && mocks.iter().all(|it| it.name() != mock.name())
        })
    };
    let env = project
        .mocks
        .env
        .iter()
        .filter(|(_, value)| !is_stopped(value))
        .map(|(name, value)| (name, redactor.mask(value)));
    console::print(&match format {
        DataFormat::Human => env
            .map(|(name, value)| {
                format!("{}\n", text::one_line(&format!("{name}={}", shell_word(&value))))
            })
            .collect(),
        DataFormat::Json => {
            let urls: Value =
                mocks.iter().map(|mock| (mock.name(), json!({"url": mock.url()}))).collect();
            format!(
                "{}\n",
                json!({"mocks": urls, "env": env.map(|(name, value)| (name.clone(), value)).collect::<Value>()})
            )
        }
    })?;
    for mock in mocks {
        console::tell(&format!(
            "{} is at {} with {}\n",
            mock.name(),
            mock.url(),
            text::count(mock.routes().len(), "route")
        ));
    }
    console::tell("Ctrl-C stops.\n");
    Ok(())
}

/// The query is left out, since that is where API keys travel.
fn line(request: &Received, redactor: &Redactor) -> String {
    let asked = format!("{} {}", request.method, redactor.mask(request.path()));
    let why = match request {
        Received { is_faulted: true, .. } => " (fault)",
        Received { is_routed: false, .. } => " (no route)",
        _ => "",
    };
    format!(
        "{}  {}  {}{why}\n",
        request.mock,
        text::one_line(&text::shorten(&asked, 200)),
        request.answer
    )
}
