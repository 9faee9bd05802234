//! `ui`: the local web page.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use tokio::net::TcpListener;
use url::Url;

use super::eval::options;
use crate::cli::args::{RuleArgs, TargetArgs, ToolArgs};
use crate::cli::interrupt::unless_interrupted;
use crate::cli::{CommandError, ExitResult, console, exit};
use crate::web::WebApp;

#[derive(Args)]
pub struct UiArgs {
    /// Serve the page on this port of 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "PORT", help_heading = "Page")]
    port: Option<u16>,

    /// Also open the page in the browser
    #[arg(long, help_heading = "Page")]
    open: bool,

    /// Offer this model for chat, as PROVIDER:MODEL, beside the project's; repeatable
    #[arg(long = "model", value_name = "MODEL", help_heading = "Page")]
    pub models: Vec<String>,

    /// Where the API of the first --model is
    #[arg(long, value_name = "URL", value_parser = options::base_url, requires = "models", help_heading = "Page")]
    pub base_url: Option<Url>,

    /// The monitor's history [default: .mcpassay/monitor.db]
    #[arg(long, value_name = "FILE", help_heading = "Page")]
    pub db: Option<PathBuf>,

    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub tools: ToolArgs,
    #[command(flatten)]
    pub rules: RuleArgs,
}

pub async fn run(args: UiArgs) -> ExitResult {
    let (port, opens) = (args.port.unwrap_or(0), args.open);
    let app = Arc::new(WebApp::new(args)?);
    let refused = |error| CommandError::local(format!("cannot listen on port {port}: {error}"));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(refused)?;
    let address = listener.local_addr().map_err(refused)?;
    let link = app.link(address);
    let serving = async {
        console::print(&format!("{link}\n"))?;
        console::tell("Open this link. Whoever has it can use your servers. Ctrl-C stops.\n");
        if opens
            && let Err(problem) = super::login::browser::open(
                &app.one_time_link(address).parse().map_err(CommandError::local)?,
            )
        {
            console::warn(&format!("could not open a browser: {problem}"));
        }
        axum::serve(listener, app.router()).await.map_err(CommandError::local)
    };
    let served = unless_interrupted(serving).await;
    unless_interrupted(app.stop_all()).await;
    served.transpose().map(|_| exit::INTERRUPTED)
}
