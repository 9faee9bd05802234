//! Reading the monitor's history for a page.

use std::path::PathBuf;

use mcpassay_model::monitor::Status;
use serde::Deserialize;

use crate::cli::CommandError;
use crate::commands::monitor::history::{History, Query};
use crate::commands::monitor::settings::age;

/// What a URL's query may say.
#[derive(Deserialize)]
pub struct Span {
    since: Option<String>,
    periods: Option<usize>,
}

impl Span {
    pub fn query(&self) -> Result<Query, CommandError> {
        let usual = Query::default();
        let since = self.since.as_deref().map(age).transpose().map_err(CommandError::usage)?;
        let periods = self.periods.unwrap_or(usual.periods);
        Ok(Query { since: since.unwrap_or(usual.since), periods, ..usual })
    }
}

/// `turn` is held until the query ends, even if whoever asked has left.
pub async fn read(
    path: PathBuf,
    query: Query,
    turn: impl Send + 'static,
) -> Result<Status, CommandError> {
    let read = move || {
        let _turn = turn;
        History::check_format(&path)?;
        History::read(&path)?.status(&query)
    };
    Ok(tokio::task::spawn_blocking(read).await.map_err(CommandError::local)??)
}
