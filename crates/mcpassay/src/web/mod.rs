//! The local web page. Each tab of a browser hears events on one stream, and posts actions. What
//! talks to a server is a job, with a thread of its own, so that no run can stall the page.

mod actions;
mod chat;
mod explore;
mod guard;
pub mod history;
mod job;
mod log;
pub mod page;
mod runs;
mod save;
mod servers;
mod tab;

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Json, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
use futures_util::stream;
use mcpassay_wire::lock;
use serde_json::json;

use self::guard::Access;
use self::job::Jobs;
use self::tab::Tab;
use crate::cli::{CommandError, setup};
use crate::commands::UiArgs;
use crate::commands::monitor::settings::history_path;
use crate::project::Project;

const MAX_TABS: usize = 32;
const MAX_ACTION_BYTES: usize = 16 << 20;

pub struct WebApp {
    args: UiArgs,
    access: Arc<Access>,
    tabs: Mutex<HashMap<String, Arc<Tab>>>,
    jobs: Jobs,
    /// One query of the history at a time, however many ask.
    history_turn: Arc<tokio::sync::Mutex<()>>,
}

impl WebApp {
    /// Rejects a bad project file or target now, rather than in the page.
    pub fn new(args: UiArgs) -> Result<Self, CommandError> {
        let app = Self {
            args,
            access: Arc::new(Access::new()),
            tabs: Mutex::default(),
            jobs: Jobs::default(),
            history_turn: Arc::default(),
        };
        app.check_target()?;
        Ok(app)
    }

    pub fn link(&self, address: SocketAddr) -> String {
        format!("http://{address}/?token={}", self.access.token)
    }

    /// A link that works once, and only for a minute.
    pub fn one_time_link(&self, address: SocketAddr) -> String {
        format!("http://{address}/?code={}", self.access.issue_code())
    }

    /// All but the link lies under the token, which relative URLs then carry with no cookie.
    pub fn router(self: &Arc<Self>) -> Router {
        let within = Router::new()
            .route("/events", get(events))
            .route("/tabs/{tab}", post(act))
            .route("/tabs/{tab}/reports/{file}", get(report))
            .route("/status", get(status))
            .route("/{file}", get(page::asset));
        let index = page::document("ui", &self.access.token);
        Router::new()
            .route("/", get(async move || index))
            .nest(&format!("/{}", self.access.token), within)
            .with_state(self.clone())
            .layer(DefaultBodyLimit::max(MAX_ACTION_BYTES))
            .layer(middleware::from_fn_with_state(self.access.clone(), guard::admit))
            .layer(middleware::map_response(page::protect))
    }

    /// Waits until every server that was started has stopped.
    pub async fn stop_all(&self) {
        self.jobs.stop(|_| true).await;
    }

    /// Read afresh each time, so that an edit needs no restart.
    fn project(&self) -> Result<Option<Project>, CommandError> {
        setup::project(&self.args.target)
    }

    fn tab(&self, id: &str) -> Option<Arc<Tab>> {
        lock(&self.tabs).get(id).cloned()
    }
}

fn random_word() -> String {
    format!("{:032x}", rand::random::<u128>())
}

/// While this is held, a tab is open.
struct Presence(Arc<WebApp>, Arc<Tab>);

impl Drop for Presence {
    fn drop(&mut self) {
        lock(&self.0.tabs).remove(&self.1.id);
        drop(self.0.jobs.signal(|job| job.tab == self.1.id));
    }
}

async fn events(State(app): State<Arc<WebApp>>) -> Response {
    if lock(&app.tabs).len() >= MAX_TABS {
        return (StatusCode::TOO_MANY_REQUESTS, "too many tabs are open\n").into_response();
    }
    let tab = Arc::new(Tab::new(random_word()));
    lock(&app.tabs).insert(tab.id.clone(), tab.clone());
    tab.tell("hello", json!({"tab": tab.id, "project": app.overview()}));
    let lines = stream::unfold(Presence(app, tab), async |presence| {
        Some((Ok::<_, Infallible>(presence.1.next_events().await), presence))
    });
    ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
}

/// A problem that the user can fix is an answer like any other, not a failure of HTTP.
async fn act(
    State(app): State<Arc<WebApp>>,
    Path(tab): Path<String>,
    Json(action): Json<actions::Action>,
) -> Response {
    let Some(tab) = app.tab(&tab) else { return StatusCode::NOT_FOUND.into_response() };
    let answer = actions::run_and_report(&app, &tab, action).await;
    Json(answer.unwrap_or_else(|problem| json!({"problem": problem.message}))).into_response()
}

async fn report(
    State(app): State<Arc<WebApp>>,
    Path((tab, file)): Path<(String, String)>,
) -> Response {
    let report = app.tab(&tab).and_then(|tab| runs::report(&tab, &file));
    report.unwrap_or_else(|| StatusCode::NOT_FOUND.into_response())
}

async fn status(State(app): State<Arc<WebApp>>, Query(span): Query<history::Span>) -> Response {
    let read = async {
        let path = history_path(app.args.db.as_deref(), app.project()?.as_ref());
        if path.symlink_metadata().is_err() {
            return Ok(json!({"missing": path.to_string_lossy()}));
        }
        let turn = app.history_turn.clone().lock_owned().await;
        Ok::<_, CommandError>(json!(history::read(path, span.query()?, turn).await?))
    };
    Json(read.await.unwrap_or_else(|problem| json!({"problem": problem.message}))).into_response()
}
