//! `demo` and `demo serve`.

use std::net::Ipv4Addr;
use std::time::Duration;

use mcpassay_gates::Budget;
use mcpassay_model::Gate;
use tokio::net::TcpListener;

use super::{CHECK, gates};
use crate::cli::args::{DemoArgs, DemoCommand, TargetArgs, ToolArgs};
use crate::cli::console::{self, Console};
use crate::cli::setup::Setup;
use crate::cli::{Ended, Problem, exit};
use crate::demo;

/// The cases take under a second. The time limit is for a machine that is very busy.
const BRIEF_FUZZING: Budget = Budget { cases: Some(500), duration: Some(Duration::from_secs(20)) };

pub async fn run(args: DemoArgs, console: Console) -> Ended {
    if let Some(DemoCommand::Serve { http }) = args.command {
        return serve(http, args.faulty).await;
    }
    let mut command = vec![own_program()?, "demo".to_owned(), "serve".to_owned()];
    command.extend(args.faulty.then(|| "--faulty".to_owned()));
    let target = TargetArgs { command, trace: args.trace, ..TargetArgs::default() };
    // `delete_order` stays uncalled, to show how a report says so.
    let tools = ToolArgs { allow_tool: vec!["create_*".to_owned()], ..ToolArgs::default() };
    let every_gate = [CHECK, &[Gate::Fuzz]].concat();
    // A project file in this folder is about some other server.
    let mut setup = Setup::new("check", &every_gate, None, &target, &tools, &args.rules)?;
    setup.plan.fuzz = BRIEF_FUZZING;
    gates::carry_out(setup, &args.report, console).await
}

async fn serve(http: Option<u16>, faulty: bool) -> Ended {
    let served = match http {
        None => demo::serve_stdio(faulty).await,
        Some(port) => {
            let could_not_listen =
                |error| Problem::local(format!("could not listen on port {port}: {error}"));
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
        .map_err(|error| Problem::local(format!("the demo server failed: {error}")))
}

/// This program, by the name that the user ran it by, which keeps `reproduce` commands short.
fn own_program() -> Result<String, Problem> {
    let path = std::env::current_exe().map_err(|error| {
        Problem::local(format!("could not find this program's own file: {error}"))
    })?;
    let is_this_program = |name: &String| {
        which::which(name)
            .and_then(|found| found.canonicalize().map_err(|_| which::Error::CannotCanonicalize))
            .is_ok_and(|found| found == path)
    };
    let name = std::env::args_os().next().map(|name| name.to_string_lossy().into_owned());
    Ok(name.filter(is_this_program).unwrap_or_else(|| path.to_string_lossy().into_owned()))
}
