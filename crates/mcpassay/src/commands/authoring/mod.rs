//! Setting a project up: `init`, `generate`, `record` and `mock`.

pub mod convert;
pub mod generate;
mod init;
mod mock;
pub mod output;
mod record;
mod recordings;

use clap::Subcommand;

pub use self::recordings::read_recording;
use crate::cli::ExitResult;
use crate::cli::console::Console;

#[derive(Subcommand)]
pub enum Command {
    /// Write a commented project file for a server
    #[command(
        after_help = "Examples:\n  mcpassay init -- node server.js\n  mcpassay init https://example.com/mcp --header \"Authorization: Bearer $TOKEN\"\n  mcpassay init --from .mcp.json --server orders"
    )]
    Init(init::InitArgs),

    /// Write scenarios from a live server, or convert a recording or another tool's scenario
    #[command(
        after_help = "Examples:\n  mcpassay generate -- node server.js\n  mcpassay generate --allow-tool 'create_*' --out mcp-tests/generated\n  mcpassay generate --convert session.jsonl"
    )]
    Generate(generate::GenerateArgs),

    /// Stand between a real host and a server, write down what they say, and check it
    #[command(
        after_help = "Examples:\n  mcpassay record --save session.jsonl -- node server.js    (as the command in a host's config)\n  mcpassay record --port 8080 https://example.com/mcp       (give the host the URL that it prints)\n  mcpassay record --recording session.jsonl"
    )]
    Record(record::RecordArgs),

    /// Run the project's mock upstreams alone, and show each request that they get
    #[command(
        after_help = "Examples:\n  mcpassay mock\n  mcpassay mock weather --fault '{status: 429, retry_after: 2}'"
    )]
    Mock(mock::MockArgs),
}

pub async fn run(command: Command, console: Console) -> ExitResult {
    match command {
        Command::Init(args) => init::run(&args, console).await,
        Command::Generate(args) => generate::run(&args, console).await,
        Command::Record(args) => record::run(&args, console).await,
        Command::Mock(args) => mock::run(&args).await,
    }
}
