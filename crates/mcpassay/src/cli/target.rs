//! Working out which server the user means, from flags, a host's config or the project file.

use std::path::Path;

use mcpassay_agent::Provider;
use mcpassay_config::FileError;
use mcpassay_config::outputs::{possible_paths, protect};
use mcpassay_model::secrets::is_secret_name;
use mcpassay_model::{Transport, text};
use mcpassay_wire::{Endpoint, Launch, Target};
use url::Url;

use super::CommandError;
use super::args::TargetArgs;
use crate::hosts;
use crate::project::{Project, ServerEntry};

const NO_TARGET: &str = "no server to test
Give a URL, a command after --, or --from with a host's config, or name a server in mcpassay.yaml:
  mcpassay check https://example.com/mcp
  mcpassay check -- node server.js";

/// The chosen server, with the flags laid over what its file says.
pub fn resolve(args: &TargetArgs, project: Option<&Project>) -> Result<ServerEntry, CommandError> {
    Launch::withhold(own_variables(project));
    // A mock's URL beats what a file says, so that no test reaches the real API by an oversight.
    let env = [project.map(mock_environment).unwrap_or_default(), variables(args)?].concat();
    let headers = args.headers.iter().map(|line| header(line)).collect::<Result<Vec<_>, _>>()?;
    let is_given = args.url.is_some() || !args.command.is_empty();
    let mut entry = match (&args.from, project) {
        _ if is_given && (args.from.is_some() || args.server.is_some()) => {
            return Err(CommandError::usage(
                "give either a URL or command, or --server or --from, but not both",
            ));
        }
        _ if is_given => ServerEntry::new("", given(args)?),
        (Some(file), _) => hosts::server(file, args.server.as_deref(), &env)?,
        (None, Some(project)) => project.server(args.server.as_deref())?,
        (None, None) if args.server.is_some() => {
            return Err(CommandError::usage(
                "--server needs --from FILE, or an mcpassay.yaml in this folder or one above it",
            ));
        }
        (None, None) => return Err(CommandError::usage(NO_TARGET)),
    };

    match (&mut entry.target, args.transport) {
        (Target::Stdio(_), Some(transport @ (Transport::Http | Transport::Sse))) => {
            return Err(CommandError::usage(format!("--transport {transport} needs a URL")));
        }
        (Target::Http { .. }, Some(Transport::Stdio)) => {
            return Err(CommandError::usage(
                "--transport stdio needs a command after --, and no URL",
            ));
        }
        (Target::Stdio(_), _) if !headers.is_empty() => {
            return Err(CommandError::usage(
                "--header needs a URL. A stdio server takes its credentials from --env NAME=VALUE",
            ));
        }
        (Target::Stdio(launch), _) => launch.env.extend(env),
        (Target::Http { endpoint, launch }, transport) => {
            endpoint.transport = transport.or(endpoint.transport);
            endpoint.headers.extend(headers);
            if let Some(launch) = launch {
                launch.env.extend(env);
            }
        }
    }
    Ok(entry)
}

/// The variables that hold keys of mcpassay's own, which a server gets only if the user passes them on.
pub fn own_variables(project: Option<&Project>) -> Vec<String> {
    let usual = Provider::ALL.iter().flat_map(|provider| provider.key_variables());
    let ours = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let ours = ours.filter(|name| name.starts_with("MCPASSAY_") && is_secret_name(name));
    let mut names: Vec<_> = usual.map(|name| (*name).to_owned()).chain(ours).collect();
    let Some(project) = project else { return names };
    for (model, _) in &project.eval.models {
        let mut vars = project.scope();
        let earlier = vars.used();
        let model = project.eval.model(model, &mut vars).and_then(Result::ok);
        let is_key = |used: &(String, String)| match (&model, used) {
            (_, (_, value)) if value.trim().is_empty() => false,
            (Some(model), (name, value)) => {
                let headers =
                    model.headers.iter().filter(|it| is_secret_name(&it.0) || is_secret_name(name));
                let mut credentials = model.key.iter().chain(headers.map(|(_, value)| value));
                credentials.any(|it| it.split(' ').any(|word| word == value.trim()) || it == value)
            }
            // Another of its variables is not set.
            (None, (name, _)) => is_secret_name(name) && !earlier.contains(used),
        };
        names.extend(vars.used().into_iter().filter(is_key).map(|(name, _)| name));
    }
    names
}

/// What tells a server where the project's mocks are, and keeps a proxy from coming between them.
fn mock_environment(project: &Project) -> Vec<(String, String)> {
    let mut env = project.mocks.env.clone();
    let either_case = |name: &str| {
        let names = [name.to_owned(), name.to_uppercase()];
        names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
    };
    let has_proxy = ["http_proxy", "all_proxy"].into_iter().any(|name| either_case(name).is_some());
    let exempt = either_case("no_proxy");
    if has_proxy && !env.is_empty() && exempt.as_deref() != Some("*") {
        let exempt = exempt.map_or_else(|| "127.0.0.1".to_owned(), |hosts| hosts + ",127.0.0.1");
        env.extend(["no_proxy", "NO_PROXY"].map(|name| (name.to_owned(), exempt.clone())));
    }
    env
}

/// The file that stands for the server in SARIF and annotations: its script, or else its config.
pub fn source_file(target: &Target, config: Option<&Path>) -> Option<String> {
    let here = std::env::current_dir().ok()?;
    let scripts = target.launch().into_iter().flat_map(|launch| {
        let folder = launch.cwd.clone().unwrap_or_default();
        launch
            .args
            .iter()
            .map(move |word| folder.join(word))
            .filter(|path| path.extension().is_some())
    });
    let root = here
        .ancestors()
        .find(|folder| folder.join(".git").exists())
        .unwrap_or(&here)
        .canonicalize()
        .ok()?;
    let mut files = scripts.chain(config.map(Path::to_owned)).filter(|path| path.is_file());
    files.find_map(|file| {
        Some(
            file.canonicalize()
                .ok()?
                .strip_prefix(&root)
                .ok()?
                .to_string_lossy()
                .replace('\\', "/"),
        )
    })
}

fn given(args: &TargetArgs) -> Result<Target, CommandError> {
    let launch = args.command.split_first().map(|(program, args)| Launch {
        program: program.clone(),
        args: args.to_vec(),
        ..Launch::default()
    });
    Ok(match &args.url {
        Some(text) => Target::Http {
            endpoint: Endpoint { url: url(text)?, headers: Vec::new(), transport: None },
            launch,
        },
        None => Target::Stdio(launch.unwrap_or_default()),
    })
}

/// The errors do not repeat a whole URL, which may hold a secret.
fn url(text: &str) -> Result<Url, CommandError> {
    let Some((scheme, _)) = text.split_once("://") else {
        let start =
            text.split('?').next().and_then(|start| start.rsplit('@').next()).unwrap_or_default();
        let is_address =
            text.contains(':') || text.contains("/mcp") || text.starts_with("localhost");
        let advice = if is_address {
            "Put http:// or https:// before it".to_owned()
        } else {
            format!("A command goes after --, as in: mcpassay check -- {start}")
        };
        return Err(CommandError::usage(format!("{} is not a URL. {advice}", text::quote(start))));
    };
    let url = Url::parse(text)
        .map_err(|error| CommandError::usage(format!("the URL is not valid: {error}")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(CommandError::usage(format!(
            "MCP runs over http:// and https://, not {}://",
            text::shorten(scheme, 20)
        )));
    }
    Ok(url)
}

pub fn variables(args: &TargetArgs) -> Result<Vec<(String, String)>, CommandError> {
    args.env.iter().map(|pair| variable(pair)).collect()
}

/// A name alone passes on our own variable of that name.
fn variable(pair: &str) -> Result<(String, String), CommandError> {
    let given = pair.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
    let variable = given.or_else(|| Some((pair.to_owned(), std::env::var(pair).ok()?)));
    variable.filter(|(name, _)| !name.is_empty()).ok_or_else(|| {
        CommandError::usage(
            "--env takes NAME=VALUE or the name of a variable that is set, but one is neither",
        )
    })
}

fn header(line: &str) -> Result<(String, String), CommandError> {
    let named =
        line.split_once(':').filter(|(name, _)| http::HeaderName::try_from(name.trim()).is_ok());
    let (name, value) = named.ok_or_else(|| {
        CommandError::usage(
            "--header takes 'Name: value', but one does not start with a header name and a colon",
        )
    })?;
    if http::HeaderValue::from_bytes(value.trim().as_bytes()).is_err() {
        return Err(CommandError::usage(format!(
            "the value of --header {name} holds a line break or another control character"
        )));
    }
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// Keeps `--output` from replacing the server's program, or a file that its arguments or variables name.
pub fn protect_files(launch: &Launch) -> Result<(), FileError> {
    let folder = launch.cwd.clone().unwrap_or_default();
    let values = launch.env.iter().map(|(_, value)| value);
    let words = launch.args.iter().chain([&launch.program]).chain(values);
    let paths = words.flat_map(|word| possible_paths(word)).map(|path| folder.join(path));
    paths.chain(which::which(&launch.program)).try_for_each(|path| protect(&path))
}
