//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::Revision;

/// An exemplary MCP server that misbehaves on request.
#[derive(Debug, Parser)]
#[command(name = "mcpassay-testbed")]
pub struct Options {
    #[arg(long, value_enum, default_value = "stdio")]
    pub transport: Transport,
    /// How Streamable HTTP answers a request that needs no stream.
    #[arg(long, value_enum, default_value = "json")]
    pub replies: Replies,
    /// The revisions to serve.
    #[arg(long, value_delimiter = ',', default_values_t = Revision::ALL)]
    pub revisions: Vec<Revision>,
    /// The port on 127.0.0.1; 0 takes a free one. The URL is the first line of output.
    #[arg(long, default_value_t = 0)]
    pub port: u16,
    /// Misbehave in this way.
    #[arg(long = "fault", value_name = "NAME")]
    pub faults: Vec<String>,
    /// Serve this many generated read-only tools, and nothing else.
    #[arg(long, value_name = "N")]
    pub tools: Option<usize>,
    /// Serve the `tools` of this JSON file, with its `results` and `refusals` by name, and nothing else.
    #[arg(long, value_name = "FILE", value_parser = crate::features::canned::read)]
    pub canned: Option<serde_json::Value>,
    /// Entries on a page of any list.
    #[arg(long, value_name = "N")]
    pub page_size: Option<NonZeroUsize>,
    /// Append a JSON line for the start and for each message received.
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// Serve https, and write the certificate of a fresh authority here.
    #[arg(long, value_name = "CA_PEM_OUT")]
    pub tls: Option<PathBuf>,
    /// Answer 401 without this token.
    #[arg(long, value_name = "TOKEN")]
    pub bearer: Option<String>,
    /// Protect the server with OAuth, and be the authorization server that grants that token.
    #[arg(long, value_enum, requires = "bearer")]
    pub oauth: Option<OAuth>,
    /// Print the command line of each fault, and exit.
    #[arg(long)]
    pub list_faults: bool,
    /// List only those that break a rule, and that show with no fixture and no token.
    #[arg(long, requires = "list_faults")]
    pub unaided: bool,
    /// Be the child that the fault of this name leaves behind.
    #[arg(long, hide = true)]
    pub child_of: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Transport {
    Stdio,
    /// Streamable HTTP.
    Http,
    /// HTTP+SSE.
    Sse,
}

impl Transport {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stdio => "stdio",
            Self::Http => "http",
            Self::Sse => "sse",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Replies {
    /// One JSON object; progress and logs are left out.
    Json,
    /// An event stream.
    Sse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum OAuth {
    /// With protected resource metadata.
    Current,
    /// As in 2025-03-26, with only the authorization server's metadata.
    Early,
}

impl Replies {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Sse => "sse",
        }
    }
}
