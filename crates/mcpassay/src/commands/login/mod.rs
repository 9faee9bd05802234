//! `login`: getting a token from a server's authorization server, and storing it.

pub mod browser;
mod redirect;

use std::time::Duration;

use clap::Args;
use mcpassay_model::{Redactor, RunError, text};
use mcpassay_report::terminal;
use mcpassay_wire::Server;
use mcpassay_wire::oauth::{Agent, CodeRequest, Login, Provider, Reservation, Settings, Store};
use url::Url;

use self::redirect::Listener;
use crate::cli::args::{RuleArgs, TargetArgs, ToolArgs};
use crate::cli::console::{self, Console};
use crate::cli::setup::{self, Setup};
use crate::cli::{CommandError, ExitResult, credentials, exit};

/// How long the user gets in the browser, unless --timeout is given.
const WAIT_LIMIT: Duration = Duration::from_secs(300);

#[derive(Args)]
#[command(next_help_heading = "Login")]
#[command(mut_arg("timeout", |arg| arg.help("How long to wait for each request [default: 30s], and for the browser [default: 5m]")))]
pub struct LoginArgs {
    /// A client that the authorization server already knows [env: MCPASSAY_CLIENT_ID]
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,

    /// That client's secret. Other users of this machine can see a flag [env: MCPASSAY_CLIENT_SECRET]
    #[arg(long, value_name = "SECRET", allow_hyphen_values = true)]
    client_secret: Option<String>,

    /// The authorization server that issued that client. A secret goes to no other [env: MCPASSAY_ISSUER]
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,

    /// Be the client that the metadata document at this URL describes
    #[arg(long, value_name = "URL", value_parser = crate::project::oauth::metadata_url)]
    client_metadata_url: Option<Url>,

    /// Log in as the client itself, with no user and no browser
    #[arg(long)]
    client_credentials: bool,

    /// Ask for these scopes; repeatable [default: those that the server names]
    #[arg(long)]
    scope: Vec<String>,

    /// Have the browser come back to http://127.0.0.1:PORT/callback [default: a free port]
    #[arg(long, value_name = "PORT")]
    redirect_port: Option<u16>,

    /// Only print the URL to visit
    #[arg(long)]
    no_browser: bool,

    /// Remove the stored login instead
    #[arg(long)]
    forget: bool,

    #[command(flatten)]
    target: TargetArgs,
}

pub async fn run(args: &LoginArgs, console: Console) -> ExitResult {
    let project = setup::project(&args.target)?;
    let (tools, rules) = (ToolArgs::default(), RuleArgs::default());
    let mut setup = Setup::new("login", &[], project.as_ref(), &args.target, &tools, &rules)?;
    setup.shows_progress = false;
    let settings = args.over(setup.oauth.take().unwrap_or_default());
    let redactor = setup.redactor.clone();
    settings.client_secret.iter().for_each(|secret| redactor.learn_late(secret));

    let work =
        async |run: &mcpassay_engine::Run| act(args, &settings, run.server(), &redactor).await;
    let (outcome, record) = setup.run(console, work).await?;
    match outcome.transpose()? {
        None => Ok(record.exit_code()),
        Some(Ok(news)) => {
            console::tell(&format!("{}\n", text::one_line(&redactor.mask(&news))));
            Ok(exit::PASSED)
        }
        Some(Err(mut run_error)) => {
            redactor.mask_run_error(&mut run_error);
            console::tell(&terminal::run_error(&run_error, console.stderr_style()));
            Ok(exit::COULD_NOT_TEST)
        }
    }
}

/// Gives what to tell the user, or what stood in the way once something had been sent.
async fn act(
    args: &LoginArgs,
    settings: &Settings,
    server: &Server,
    redactor: &Redactor,
) -> Result<Result<String, RunError>, CommandError> {
    let agent = server.oauth_agent().ok_or_else(|| {
        CommandError::usage(
            "login needs a URL. A stdio server takes its credentials from --env NAME=VALUE",
        )
    })?;
    let store = Store::of(agent.target()).ok_or_else(|| {
        CommandError::local("there is no folder to keep the login in: set HOME or XDG_STATE_HOME")
    })?;
    let earlier = store.load().map_err(CommandError::usage)?;
    let turn = async || store.turn(server.options().timeout).await.map_err(CommandError::local);
    if args.forget {
        let Some(earlier) = earlier else {
            return Ok(Ok("No login is stored for this server.".to_owned()));
        };
        store.forget(&turn().await?).map_err(CommandError::local)?;
        return Ok(Ok(format!("Removed the login for {}.", earlier.resource)));
    }
    credentials::check(settings)?;
    // A folder that cannot be written should show before the user has been to the browser.
    drop(turn().await?);
    let (login, reservation) =
        match log_in(args, settings, server, &agent, &store, earlier, redactor).await {
            Ok(done) => done,
            Err(run_error) => return Ok(Err(run_error)),
        };
    let path = store.save(&turn().await?, reservation, &login).map_err(CommandError::local)?;
    let caveat = if login.can_renew() {
        ""
    } else {
        " There is no refresh token, so log in again when it expires."
    };
    Ok(Ok(format!("Logged in to {}. The token is in {}.{caveat}", login.resource, path.display())))
}

async fn log_in(
    args: &LoginArgs,
    settings: &Settings,
    server: &Server,
    agent: &Agent,
    store: &Store,
    earlier: Option<Login>,
    redactor: &Redactor,
) -> Result<(Login, Reservation), RunError> {
    server.start().await?;
    let provider = Provider::discover(agent).await?;
    let reservation = store.reserve(&provider.issuer).map_err(RunError::new)?;
    // A stored login of the same client says whose it is.
    let same = earlier.as_ref().filter(|it| settings.client_id.as_ref() == Some(&it.client.id));
    let issuer = settings.issuer.clone().or(same.map(|login| login.issuer.clone()));
    let settings = &Settings { issuer, ..settings.clone() };
    if settings.client_credentials {
        let login = Login::with_client_credentials(agent, &provider, settings, redactor).await?;
        return Ok((login, reservation));
    }

    let client = earlier.filter(|login| {
        login.issuer == provider.issuer
            && (settings.scope.is_none() || login.scope == settings.scope)
    });
    let client = client.map(|login| login.client);
    let registered = client.as_ref().and_then(|client| client.registered_for.as_deref());
    let listener = Listener::bind(settings.redirect_port, registered).await?;
    let request =
        CodeRequest::new(agent, &provider, settings, &listener.uri, client, redactor).await?;
    console::tell("To log in, visit:\n");
    console::print(&format!("{}\n", request.url))
        .map_err(|problem| RunError::new(problem.message))?;
    if !args.no_browser
        && let Err(problem) = browser::open(&request.url)
    {
        console::warn(&format!("no browser was opened ({problem}), so open that URL yourself"));
    }
    let wait_limit = args.target.timeout.unwrap_or(WAIT_LIMIT);
    let finish = async |query: &str| request.finish(agent, query, redactor).await;
    Ok((listener.receive(wait_limit, finish).await?, reservation))
}

impl LoginArgs {
    fn over(&self, file: Settings) -> Settings {
        let is_other_client = self.client_metadata_url.is_some()
            || self.client_id.is_some()
                && file.client_id.is_some()
                && self.client_id != file.client_id;
        let client = if is_other_client { Settings::default() } else { file.clone() };
        Settings {
            client_id: self.client_id.clone().or(client.client_id),
            client_secret: self.client_secret.clone().or(client.client_secret),
            issuer: self.issuer.clone().or(file.issuer),
            client_metadata_url: self.client_metadata_url.clone().or(file.client_metadata_url),
            client_credentials: self.client_credentials || client.client_credentials,
            scope: Some(self.scope.join(" ")).filter(|scope| !scope.is_empty()).or(file.scope),
            redirect_port: self.redirect_port.or(file.redirect_port),
        }
    }
}
