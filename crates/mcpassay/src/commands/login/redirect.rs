//! The loopback listener to which the authorization server sends the browser back.

use std::net::Ipv4Addr;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use http::{StatusCode, Uri};
use mcpassay_model::{RunError, text};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use url::Url;

const PATH: &str = "/callback";
/// A browser may hold spare connections open, which must not keep us.
const FAREWELL: Duration = Duration::from_millis(500);

pub struct Listener {
    pub uri: String,
    socket: TcpListener,
}

impl Listener {
    /// With no port given, that of an `earlier` redirect URI is tried, so that its registration still fits.
    pub async fn bind(port: Option<u16>, earlier: Option<&str>) -> Result<Self, RunError> {
        let earlier = earlier.and_then(|uri| Url::parse(uri).ok()?.port());
        let mut bound =
            TcpListener::bind((Ipv4Addr::LOCALHOST, port.or(earlier).unwrap_or(0))).await;
        if bound.is_err() && port.is_none() {
            bound = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        }
        let (address, socket) =
            bound.and_then(|socket| Ok((socket.local_addr()?, socket))).map_err(|error| {
                RunError::new(format!(
                    "could not listen on 127.0.0.1:{}: {error}",
                    port.unwrap_or(0)
                ))
                .help("Choose another port with --redirect-port.")
            })?;
        Ok(Self { uri: format!("http://{address}{PATH}"), socket })
    }

    /// Hands the query of the first visit to `finish`, and tells the browser how that went.
    pub async fn receive<T>(
        self,
        wait_limit: Duration,
        finish: impl AsyncFnOnce(&str) -> Result<T, RunError>,
    ) -> Result<T, RunError> {
        let (visits, mut visited) = mpsc::channel(1);
        let page = async move |uri: Uri| {
            let (tell, told) = oneshot::channel();
            let Some(query) = uri.query() else {
                return (StatusCode::BAD_REQUEST, "mcpassay is waiting for a login.");
            };
            let _ = visits.send((query.to_owned(), tell)).await;
            match told.await {
                Ok(true) => (StatusCode::OK, "You are logged in, and can close this tab."),
                _ => (StatusCode::BAD_REQUEST, "The login failed. The terminal says why."),
            }
        };
        let (stop, stopped) = oneshot::channel::<()>();
        let serving = axum::serve(self.socket, Router::new().route(PATH, get(page)))
            .with_graceful_shutdown(async { stopped.await.unwrap_or_default() });
        let serving = tokio::spawn(serving.into_future());

        let Ok(Some((query, tell))) = tokio::time::timeout(wait_limit, visited.recv()).await else {
            let message =
                format!("the browser did not come back within {}", text::duration(wait_limit));
            return Err(RunError::new(message).help(format!(
                "If the login page showed an error, check that the client may redirect to {}. Without a browser, use --client-credentials.",
                self.uri
            )));
        };
        let outcome = finish(&query).await;
        let _ = tell.send(outcome.is_ok());
        drop(stop);
        let _ = tokio::time::timeout(FAREWELL, serving).await;
        outcome
    }
}
