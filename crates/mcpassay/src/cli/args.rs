//! Every command and flag. These names are the public interface.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
pub use mcpassay_config::values::duration;
use mcpassay_engine::{Plan, RevisionChoice};
use mcpassay_model::{FailOn, GateId, Transport};
use mcpassay_report::Format;

use super::CommandError;
use super::lint::{CheckArgs, LintCommandArgs};

const CLOSING: &str = "\
Examples:
  mcpassay check -- node server.js
  mcpassay check --profile ci https://example.com/mcp

Exit codes:
  0    Something was tested, and nothing reached --fail-on
  1    The server failed
  2    Bad usage or a bad file; nothing was sent
  3    Could not test, or no tool worked
  130  Interrupted";

/// Test an MCP server before you ship it
#[derive(Parser)]
#[command(name = "mcpassay", version, after_help = CLOSING, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    /// Show notes, and everything else that is folded
    #[arg(short, long, global = true, help_heading = "Output")]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Take a server through the gates of a profile; by default, those that need no set-up
    #[command(
        after_help = "Examples:\n  mcpassay check -- node server.js\n  mcpassay check https://example.com/mcp --header \"Authorization: Bearer $TOKEN\"\n  mcpassay check --from .mcp.json --server orders\n  mcpassay check --profile ci --output html=report.html"
    )]
    Check(CheckArgs),

    /// Start a server, list everything, and use each thing once
    #[command(
        after_help = "Example:\n  mcpassay smoke --allow-tool 'create_*' -- python server.py"
    )]
    Smoke(SmokeArgs),

    #[command(flatten)]
    Gate(crate::commands::GateCommand),

    /// Say whether hosts will accept the tools and a model can use them, and score the server
    #[command(
        after_help = "Examples:\n  mcpassay lint --host cursor --min-score 80 -- node server.js\n  mcpassay lint --snapshot tools.json"
    )]
    Lint(LintCommandArgs),

    /// Call tools with arguments generated from their schemas, and shrink whatever breaks them
    #[command(
        after_help = "Examples:\n  mcpassay fuzz -- node server.js\n  mcpassay fuzz --cases 5000 --seed 7 --allow-tool 'create_*' -- python server.py"
    )]
    Fuzz(FuzzArgs),

    #[command(flatten)]
    Security(crate::commands::security::Command),

    #[command(flatten)]
    Scenarios(crate::commands::scenarios::Command),

    #[command(flatten)]
    Load(crate::commands::load::Command),

    #[command(flatten)]
    Diff(crate::commands::diff::Command),

    #[command(flatten)]
    Latency(crate::commands::latency::Command),

    #[command(flatten)]
    Canary(crate::commands::canary::Command),

    #[command(flatten)]
    Monitor(crate::commands::monitor::Command),

    #[command(flatten)]
    Eval(crate::commands::eval::Command),

    #[command(flatten)]
    Audit(crate::commands::audit::Command),

    #[command(flatten)]
    Authoring(crate::commands::authoring::Command),

    /// Show a server's tools, resources and prompts
    #[command(after_help = "Example:\n  mcpassay list --format json -- node server.js")]
    List(ListArgs),

    /// Call one tool and show its result
    #[command(
        after_help = "Example:\n  mcpassay call get_order --args '{\"id\": 412}' -- node server.js"
    )]
    Call(CallArgs),

    /// Serve a local page to explore a server, chat through it, run gates, and keep what you try as tests
    #[command(
        after_help = "Examples:\n  mcpassay ui --open -- node server.js\n  mcpassay ui --port 6280 --model anthropic:MODEL"
    )]
    Ui(crate::commands::UiArgs),

    /// Log in to a server with OAuth, for every later command to use
    #[command(
        after_help = "Examples:\n  mcpassay login https://example.com/mcp\n  mcpassay login --client-id my-app --redirect-port 8765 https://example.com/mcp\n  mcpassay login --forget https://example.com/mcp"
    )]
    Login(crate::commands::LoginArgs),

    /// Accept today's findings, so that later runs fail only on new ones
    #[command(
        after_help = "Examples:\n  mcpassay accept --profile ci --reason 'known before 2.0' --expires 2027-06-30\n  mcpassay accept --update -- node server.js\n  mcpassay accept --run run.json"
    )]
    Accept(crate::commands::AcceptArgs),

    /// List the rules
    #[command(
        after_help = "Examples:\n  mcpassay rules --format json\n  mcpassay rules --save mcpassay-rules.json"
    )]
    Rules {
        /// Write today's rules to a file, for `rule_set` in the project file to pin them
        #[arg(long, value_name = "FILE", conflicts_with = "format")]
        save: Option<PathBuf>,
        /// Replace the rule set that is there
        #[arg(long, requires = "save")]
        update: bool,
        /// Replace the file that is there, whatever it holds
        #[arg(long, requires = "save")]
        force: bool,
        #[arg(long, value_enum, default_value_t, help_heading = "Output")]
        format: DataFormat,
    },

    /// Say what a rule expects, why, and how to meet it
    #[command(after_help = "Example:\n  mcpassay explain stdio-stdout-only-messages")]
    Explain {
        /// The rule's id, or the id of a requirement that it covers
        rule: String,
        #[arg(long, value_enum, default_value_t, help_heading = "Output")]
        format: DataFormat,
    },

    /// Render a saved run record again, and exit as that run did
    #[command(after_help = "Example:\n  mcpassay report run.json --format markdown")]
    Report {
        /// A file written by --format json or --output json=PATH
        #[arg(value_name = "RUN.json")]
        record: PathBuf,
        #[command(flatten)]
        report: ReportArgs,
    },

    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  mcpassay completions bash > ~/.local/share/bash-completion/completions/mcpassay"
    )]
    Completions { shell: clap_complete::Shell },

    /// Run every gate on the built-in demo server
    #[command(
        after_help = "Examples:\n  mcpassay demo --faulty\n  mcpassay demo serve --http 3000"
    )]
    Demo(DemoArgs),
}

/// Which server, and how to reach it.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// The server's http:// or https:// URL
    pub url: Option<String>,

    /// The command that starts it: a stdio server, or with a URL, one that will listen there
    #[arg(last = true)]
    pub command: Vec<String>,

    /// A server of the project file, or of --from [default: the first]
    #[arg(long, value_name = "NAME")]
    pub server: Option<String>,

    /// Take the server from a host's config, such as .mcp.json or claude_desktop_config.json
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,

    /// The project file [default: mcpassay.yaml, here or in a folder above]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// dev, ci, release, production, or a profile of the project file
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,

    /// Use this transport, rather than detecting it
    #[arg(long, value_parser = word::<Transport>(Transport::WORDS))]
    pub transport: Option<Transport>,

    /// Use this protocol revision, or `all` [default: the newest that the server supports with a handshake, and the newest without]
    #[arg(long, value_parser = revision)]
    pub revision: Option<RevisionChoice>,

    /// Send this header with every request; repeatable
    #[arg(long = "header", short = 'H', value_name = "'NAME: VALUE'")]
    pub headers: Vec<String>,

    /// Add a variable to the server's environment; a name alone passes on your own; repeatable
    #[arg(long, value_name = "NAME=VALUE")]
    pub env: Vec<String>,

    /// How long to wait for start-up and for each request [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,

    /// Trust the certificates in this PEM file, beside the system's
    #[arg(long, value_name = "FILE")]
    pub ca_cert: Option<PathBuf>,

    /// Do not verify the server's TLS certificate
    #[arg(long)]
    pub insecure: bool,

    /// Change a limit, such as message_size=256MiB or pages=50000; repeatable
    #[arg(long = "limit", value_name = "NAME=VALUE")]
    pub limits: Vec<String>,

    /// Show the traffic on standard error as it happens
    #[arg(long)]
    pub trace: bool,
}

/// Which tools may be called.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Tools")]
pub struct ToolArgs {
    /// Also call these tools, though they are not marked read-only; repeatable
    #[arg(long, value_name = "GLOB")]
    pub allow_tool: Vec<String>,

    /// Never call these tools; repeatable
    #[arg(long, value_name = "GLOB")]
    pub deny_tool: Vec<String>,

    /// Call no tools at all
    #[arg(long)]
    pub no_calls: bool,
}

/// Which rules are checked.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Rules")]
pub struct RuleArgs {
    /// Check only these rules, or the rules of this gate; repeatable
    #[arg(long, value_name = "GLOB")]
    pub only: Vec<String>,

    /// Leave out these rules, or the rules of this gate; repeatable
    #[arg(long, value_name = "GLOB")]
    pub skip: Vec<String>,

    /// The mildest finding that fails the run [default: error]
    #[arg(long, value_name = "SEVERITY", value_parser = word::<FailOn>(FailOn::WORDS))]
    pub fail_on: Option<FailOn>,

    /// The findings that do not count, or `none` [default: mcpassay-accepted.yaml, if there is one]
    #[arg(long, value_name = "FILE")]
    pub accepted: Option<PathBuf>,

    /// The seed of generated values
    #[arg(long, value_name = "N", default_value_t)]
    pub seed: u64,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Output")]
pub struct ReportArgs {
    /// The report on standard output
    #[arg(long, default_value = "human", value_parser = word::<Format>(Format::WORDS))]
    pub format: Format,

    /// Also write a report to a file; repeatable
    #[arg(long = "output", value_name = "FORMAT=PATH", value_parser = output)]
    pub outputs: Vec<(Format, PathBuf)>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct DataArgs {
    /// The form on standard output
    #[arg(long, value_enum, default_value_t)]
    pub format: DataFormat,

    /// Also write it to a file, as human or json; repeatable
    #[arg(long = "output", value_name = "FORMAT=PATH", value_parser = data_output)]
    pub outputs: Vec<(DataFormat, PathBuf)>,
}

#[derive(Args)]
pub struct GateArgs {
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub tools: ToolArgs,
    #[command(flatten)]
    pub rules: RuleArgs,
    #[command(flatten)]
    pub report: ReportArgs,
}

#[derive(Args)]
pub struct SmokeArgs {
    #[command(flatten)]
    pub gate: GateArgs,
    #[command(flatten)]
    pub minimum: MinToolsArgs,
}

#[derive(Args, Default)]
pub struct MinToolsArgs {
    /// Fail if a smaller share of the tools worked. 0 also accepts a run in which none did
    #[arg(long, value_name = "PERCENT", value_parser = mcpassay_gates::scenarios::section::percentage, help_heading = "Tools")]
    pub min_tools: Option<f64>,
}

impl MinToolsArgs {
    /// For the commands whose pass means that tools work.
    pub fn apply(&self, plan: &mut Plan) -> Result<(), CommandError> {
        if plan.calls.no_calls && self.min_tools.is_some_and(|percent| percent > 0.0) {
            return Err(CommandError::usage(
                "--min-tools needs tool calls, so it cannot go with --no-calls",
            ));
        }
        plan.min_tools = self.min_tools;
        plan.invocation.gate_flags.extend(self.min_tools.map(|it| format!("--min-tools {it}")));
        plan.needs_working_tool = plan.gates.contains(&GateId::SMOKE)
            && !plan.calls.no_calls
            && plan.selection.only.is_none()
            && self.min_tools != Some(0.0);
        Ok(())
    }
}

#[derive(Args)]
pub struct FuzzArgs {
    /// Stop after this many cases in all, shared between the tools; calls that shrink a failure are extra
    #[arg(long, value_name = "N", help_heading = "Fuzzing")]
    pub cases: Option<NonZeroUsize>,

    /// Fuzz for this long, shrinking and restarts included [default: a fixed number of cases for each tool]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Fuzzing")]
    pub duration: Option<Duration>,

    #[command(flatten)]
    pub gate: GateArgs,
}

#[derive(Args)]
pub struct ListArgs {
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub data: DataArgs,
}

#[derive(Args)]
pub struct CallArgs {
    /// The tool's name. It is called even if it is not marked read-only
    pub tool: String,
    /// The arguments, as a JSON object that is sent exactly as given
    #[arg(long, value_name = "JSON", default_value = "{}")]
    pub args: String,
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub tools: ToolArgs,
    #[command(flatten)]
    pub rules: RuleArgs,
    #[command(flatten)]
    pub data: DataArgs,
}

#[derive(Args)]
pub struct DemoArgs {
    #[command(subcommand)]
    pub command: Option<DemoCommand>,
    /// Plant typical mistakes in the demo server
    #[arg(long, global = true)]
    pub faulty: bool,
    /// Show the traffic on standard error as it happens
    #[arg(long)]
    pub trace: bool,
    #[command(flatten)]
    pub rules: RuleArgs,
    #[command(flatten)]
    pub report: ReportArgs,
}

#[derive(Subcommand)]
pub enum DemoCommand {
    /// Run just the demo server, on stdio or over HTTP
    #[command(after_help = "Example:\n  mcpassay check -- mcpassay demo serve")]
    Serve {
        /// Serve Streamable HTTP on this port of 127.0.0.1, and print the URL; 0 picks a free one
        #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "0")]
        http: Option<u16>,
    },
}

/// For commands that print data rather than a report.
#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum DataFormat {
    #[default]
    Human,
    Json,
}

pub fn word<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = String> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words).try_map(|word| word.parse::<T>())
}

fn revision(text: &str) -> Result<RevisionChoice, String> {
    if text == "all" { Ok(RevisionChoice::All) } else { text.parse().map(RevisionChoice::Only) }
}

fn output(text: &str) -> Result<(Format, PathBuf), String> {
    let (format, path) = text
        .split_once('=')
        .filter(|(_, path)| !path.is_empty())
        .ok_or("expected FORMAT=PATH, such as junit=report.xml")?;
    Ok((format.parse()?, path.into()))
}

fn data_output(text: &str) -> Result<(DataFormat, PathBuf), String> {
    match output(text) {
        Ok((Format::Human, path)) => Ok((DataFormat::Human, path)),
        Ok((Format::Json, path)) => Ok((DataFormat::Json, path)),
        _ => Err("expected human=PATH or json=PATH".to_owned()),
    }
}
