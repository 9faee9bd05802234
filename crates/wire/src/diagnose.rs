//! Saying why a server could not be reached, as a colleague would.

use std::time::Duration;

use mcpassay_model::{Evidence, Revision, RunError, Transport, text};
use url::Url;

use crate::http::{Method, Response};
use crate::{Closing, Endpoint, Exchange, Failure, Rejection, Server, Target, Transcript};

const USUAL_PATHS: [&str; 3] = ["/mcp", "/sse", "/"];
const GUESS_TIMEOUT: Duration = Duration::from_secs(2);

/// `exchange` is the first request, which did not open the connection.
pub fn explain(exchange: &Exchange, stderr: Option<Evidence>) -> RunError {
    let method = match exchange.sent.method() {
        // To a server that never got as far as reading it, its name would mean nothing.
        "server/discover" if exchange.reply.is_err() && exchange.response.is_none() => {
            "the first request"
        }
        "" => "the first request",
        method => method,
    };
    let plainly = || RunError::new(format!("{method} failed: the server {}", exchange.outcome()));
    let run_error = match (&exchange.reply, &exchange.response) {
        (Err(Failure::Unreachable(run_error)), _) => return RunError::clone(run_error),
        (Err(Failure::Exited(exit)), _) => {
            let help = match &exit.stderr {
                Some(_) => "The end of its stderr is shown. Running the command by itself should fail in the same way.",
                None if exit.is_success() => "It wrote nothing to stderr. A stdio server must keep running and read requests from stdin.",
                None => "It wrote nothing to stderr. Run the command by itself to see how far it gets.",
            };
            let help = exit.withheld_help().map_or_else(|| help.to_owned(), |withheld| match &exit.stderr {
                Some(_) => format!("The end of its stderr is shown. {withheld}"),
                None => format!("{help} {withheld}"),
            });
            return RunError::new(format!("the server {exit} before it answered")).help(help).evidence(exit.stderr.clone());
        }
        (Err(Failure::OverLimit(exceeded)), _) => plainly().help(exceeded.help()),
        (Err(Failure::TimedOut { .. }), _) if exchange.sent.http.is_none() => plainly().help(match &stderr {
            Some(stderr) if stderr.text.contains("http://") => "Its stderr mentions a URL. If it serves HTTP, test that URL, or start it in its stdio mode.",
            _ => "A stdio server must answer on stdout, one message to a line, and flush. If it is only slow to start, raise --timeout.",
        }),
        (Err(Failure::TimedOut { .. }), _) => plainly().help("If it is only slow, raise --timeout."),
        (Err(Failure::Broken(_)), None) if exchange.sent.http.as_ref().is_some_and(|head| head.url.scheme() == "http") => {
            plainly().help("If the port speaks TLS, use https:// in the URL.")
        }
        (_, Some(response)) => by_status(exchange, response).unwrap_or_else(plainly),
        (Ok(_), None) if exchange.result().is_some() => RunError::new(format!("the server's answer to {method} opens no revision that mcpassay knows")),
        _ => plainly(),
    };
    run_error.evidence(exchange.evidence("")).evidence(stderr)
}

fn by_status(exchange: &Exchange, response: &Response) -> Option<RunError> {
    let head = exchange.sent.http.as_ref()?;
    let status = response.status_line();
    let has_credentials =
        head.headers.0.iter().any(|(name, _)| mcpassay_model::secrets::is_secret_name(name));
    let is_page = response.media_type() == "text/html"
        || matches!(&exchange.reply, Err(Failure::NoReply(Some(body))) if body.raw.trim_ascii_start().starts_with(b"<"));
    let path = head.url.path();
    let (message, help) = match response.status {
        401 if has_credentials => (format!("the server rejected the credentials (HTTP {status})"), "Check that the token is current, and that it is meant for this server. With OAuth, `mcpassay login` gets a new one.".to_owned()),
        401 => (format!("the server wants credentials (HTTP {status})"), format!("Run `mcpassay login {}` if it uses OAuth, or else pass them with --header 'Authorization: Bearer TOKEN'.", &head.url[..url::Position::AfterPath])),
        403 | 421 => (
            format!("the server denied access (HTTP {status})"),
            format!("Check the credentials and their scope, and that the server allows the host name {}.", head.url.host_str()?),
        ),
        407 => (format!("the proxy wants credentials (HTTP {status})"), "Put them in the proxy variable, as in http://user:password@proxy:3128.".to_owned()),
        300..=399 => {
            let location = response.headers.get("location")?;
            let message = format!("the server redirects to {} (HTTP {status})", text::quote(&location));
            (message, "Only a 307 or 308 within the same origin is followed. If that is the endpoint, test it directly.".to_owned())
        }
        404 | 405 if exchange.message().is_none() => {
            (format!("there is no MCP endpoint at {path} (HTTP {status})"), "The path is probably wrong. Most servers use /mcp, and older ones /sse.".to_owned())
        }
        429 => (format!("the server is limiting our requests (HTTP {status})"), "Wait, and try again.".to_owned()),
        502..=504 => (format!("a gateway could not reach the server (HTTP {status})"), "Check that the server behind it is up.".to_owned()),
        _ if is_page => (
            format!("{path} answered with an HTML page (HTTP {status}), not with MCP"),
            "The URL probably points at a website or a login page. The MCP endpoint usually ends in /mcp.".to_owned(),
        ),
        _ => return None,
    };
    Some(RunError::new(message).help(help))
}

/// If the path looks wrong, tries the usual ones on the same origin and names the one that speaks MCP.
pub async fn with_path_advice(server: &Server, rejection: Rejection) -> RunError {
    let looks_wrong = rejection.exchange.as_ref().is_some_and(|exchange| {
        matches!(exchange.failure(), Some(Failure::NoReply(_)))
            && matches!(exchange.status(), Some(200 | 400 | 404 | 405 | 501))
    });
    let Some(endpoint) = server.target.endpoint().filter(|_| looks_wrong) else {
        return rejection.run_error;
    };
    let below = format!("{}/mcp", endpoint.url.path().trim_end_matches('/'));
    let paths = [below.as_str()]
        .into_iter()
        .filter(|below| !USUAL_PATHS.contains(below))
        .chain(USUAL_PATHS);
    for path in paths.filter(|path| *path != endpoint.url.path()) {
        let mut url = endpoint.url.clone();
        url.set_path(path);
        if speaks_mcp(server, endpoint, &url).await {
            return rejection
                .run_error
                .help(format!("The path is wrong: an MCP server answers at {url}"));
        }
    }
    rejection.run_error
}

async fn speaks_mcp(server: &Server, endpoint: &Endpoint, url: &Url) -> bool {
    let endpoint =
        Endpoint { url: url.clone(), transport: Some(Transport::Http), ..endpoint.clone() };
    // What these guesses meet is not the server under test, so no rule hears of it.
    let guess = Server::new(
        Target::Http { endpoint, launch: None },
        server.options.clone(),
        Transcript::new(Vec::new()),
    );
    let Ok(client) = guess.unconnected(Revision::NEWEST) else { return false };
    let posted = client.exchange(client.opener(Revision::NEWEST).timeout(GUESS_TIMEOUT)).await;
    let stream =
        client.send(client.bodiless(Method::GET).without_header(crate::http::VERSION_HEADER));
    let found = posted.message().is_some()
        || stream.response(GUESS_TIMEOUT).await.is_some_and(|response| response.is_event_stream());
    client.close(Closing::Brief).await;
    found
}
