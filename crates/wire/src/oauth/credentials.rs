//! The token of a run: sent to its own resource alone, and renewed when it runs out.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use mcpassay_model::{Redactor, RunError};
use url::Url;

use super::{Agent, Login, Provider, Settings, Store, covers};
use crate::http::Response;
use crate::{Closing, Detection, Rejection, Server, lock};

/// After this many renewals that did not help, a 401 is taken at its word.
const FUTILE_RENEWALS: u32 = 3;
/// A message may be built with one token and sent after the next has come.
const REMEMBERED_TOKENS: usize = 16;

/// Where a run gets its token.
pub enum Source {
    Stored(Store, Box<Login>),
    /// From the token endpoint in each run. Nothing is written.
    ClientCredentials(Box<Settings>),
}

/// What all connections to one server share about authorization.
#[derive(Default)]
pub(crate) struct Access {
    pub credentials: OnceLock<Arc<Credentials>>,
    /// The first 401 to a correct request, or failing that the first 403.
    denial: Mutex<Option<Arc<Response>>>,
}

pub(crate) struct Credentials {
    agent: Agent,
    source: Source,
    redactor: Arc<Redactor>,
    state: Mutex<State>,
    renewing: tokio::sync::Mutex<()>,
    /// A renewed login that could not be stored. The refresh token on disk is then spent.
    unsaved: Mutex<Option<Login>>,
}

#[derive(Default)]
struct State {
    login: Option<Login>,
    /// The values of `Authorization` that are ours, the current one last.
    headers: VecDeque<String>,
    futile: u32,
    /// Why the last renewal failed, unless the token has worked since.
    trouble: Option<RunError>,
}

impl Access {
    pub fn note(&self, response: &Arc<Response>) {
        if matches!(response.status, 401 | 403) && response.request.purpose != crate::Purpose::Probe
        {
            let mut denial = lock(&self.denial);
            if denial.as_ref().is_none_or(|earlier| response.status < earlier.status) {
                *denial = Some(response.clone());
            }
        }
    }
}

impl Server {
    /// From now on, requests carry a token. `redactor` learns each secret before it is used.
    pub fn authorize_with(&self, source: Source, redactor: Arc<Redactor>) {
        let Some(agent) = self.oauth_agent() else { return };
        let credentials = Credentials {
            agent,
            source,
            redactor,
            state: Mutex::default(),
            renewing: Default::default(),
            unsaved: Mutex::default(),
        };
        if let Source::Stored(_, login) = &credentials.source {
            credentials.adopt(Login::clone(login));
        }
        let _ = self.connector.access.credentials.set(Arc::new(credentials));
    }

    /// The response with which the server first turned a correct request away.
    pub fn denial(&self) -> Option<Arc<Response>> {
        lock(&self.connector.access.denial).clone()
    }

    pub fn login(&self) -> Option<Login> {
        lock(&self.connector.access.credentials.get()?.state).login.clone()
    }

    /// Why we were left without a working token, if we were.
    pub fn login_trouble(&self) -> Option<RunError> {
        lock(&self.connector.access.credentials.get()?.state).trouble.clone()
    }

    /// Gets a token, or renews one that has expired. A failure is kept for [`Self::admitted`].
    pub(crate) async fn sign_in(&self) {
        let Some(credentials) = self.connector.access.credentials.get() else { return };
        let is_wanted = lock(&credentials.state).login.as_ref().is_none_or(Login::has_expired);
        if is_wanted && let Err(run_error) = credentials.renew(credentials.header()).await {
            *lock(&credentials.state) = State { trouble: Some(run_error), ..State::default() };
        }
    }

    /// A failed login explains a rejection best, and a run that was meant to have a token does not go on without.
    pub(crate) async fn admitted(
        &self,
        outcome: Result<Detection, Rejection>,
    ) -> Result<Detection, Rejection> {
        match (outcome, self.login_trouble()) {
            (Ok(detection), Some(trouble)) => {
                detection.client.close(Closing::Brief).await;
                Err(trouble.into())
            }
            (Err(_), Some(trouble)) if self.denial().is_some() => Err(trouble.into()),
            (outcome, _) => outcome,
        }
    }
}

impl Credentials {
    /// The value of `Authorization`.
    pub fn header(&self) -> Option<String> {
        lock(&self.state).headers.back().cloned()
    }

    /// False for a header that a probe has put in the place of ours.
    pub fn owns(&self, header: &[u8]) -> bool {
        lock(&self.state).headers.iter().any(|ours| ours.as_bytes() == header)
    }

    pub fn is_for(&self, url: &Url) -> bool {
        lock(&self.state).login.as_ref().is_some_and(|login| covers(&login.resource, url))
    }

    /// The header to send now, renewed first if its time is nearly up.
    pub async fn fresh_header(self: &Arc<Self>) -> Option<String> {
        let (is_due, header) = {
            let state = lock(&self.state);
            let is_due =
                state.login.as_ref().is_some_and(|login| login.is_due() && login.can_renew());
            (is_due && state.futile < FUTILE_RENEWALS, state.headers.back().cloned())
        };
        if is_due && self.renew(header).await.is_err() {
            lock(&self.state).futile += 1;
        }
        self.header()
    }

    /// Whether there is now another token to try. Only a correct request shows that we are locked out.
    pub async fn recover(self: &Arc<Self>, refused: Option<String>, is_correct: bool) -> bool {
        if lock(&self.state).futile >= FUTILE_RENEWALS {
            return false;
        }
        let Err(run_error) = self.renew(refused).await else { return true };
        let mut state = lock(&self.state);
        state.futile += u32::from(is_correct);
        state.trouble = state.trouble.take().or(is_correct.then_some(run_error));
        false
    }

    /// Hears the status that our token got, and whether that was after a renewal.
    pub fn note(&self, status: u16, is_retry: bool) {
        let mut state = lock(&self.state);
        match status {
            401 => state.futile += u32::from(is_retry),
            200..300 => state.trouble = None,
            _ => {}
        }
    }

    /// In a task of its own: a request that is dropped halfway must not lose a rotated refresh token.
    async fn renew(self: &Arc<Self>, stale: Option<String>) -> Result<(), RunError> {
        let this = self.clone();
        let task = tokio::spawn(async move {
            let _renewing = this.renewing.lock().await;
            if this.header() == stale { this.replace().await } else { Ok(()) }
        });
        task.await.map_err(|error| RunError::new(format!("the token was not renewed: {error}")))?
    }

    async fn replace(&self) -> Result<(), RunError> {
        let current = lock(&self.state).login.clone();
        let (outcome, failure, help) = match &self.source {
            Source::Stored(store, _) => (
                self.refresh_stored(store, current).await,
                "the stored login is no longer valid, and could not be renewed",
                "Run `mcpassay login` again for this server, or remove the login with `mcpassay login --forget`.",
            ),
            Source::ClientCredentials(settings) => (
                self.ask_again(settings, current).await,
                "the client credentials gave no token",
                "Check client_id, client_secret and scope in the server's oauth section.",
            ),
        };
        outcome.map_err(|run_error| RunError {
            message: format!("{failure}: {}", run_error.message),
            help: run_error.help.or(Some(help.to_owned())),
            ..run_error
        })
    }

    async fn ask_again(&self, settings: &Settings, current: Option<Login>) -> Result<(), RunError> {
        let (agent, redactor) = (&self.agent, &self.redactor);
        self.adopt(match current {
            Some(login) => login.renewed(agent, redactor).await?,
            None => {
                let provider = Provider::discover(agent).await?;
                Login::with_client_credentials(agent, &provider, settings, redactor).await?
            }
        });
        Ok(())
    }

    /// A refresh token may work only once, so runs take turns, and each first looks at what the last has left.
    async fn refresh_stored(&self, store: &Store, current: Option<Login>) -> Result<(), RunError> {
        let turn = store.turn(self.agent.timeout * 2).await.map_err(RunError::new)?;
        let unsaved = lock(&self.unsaved).clone();
        let stored = store.load().map_err(RunError::new)?.map(|stored| unsaved.unwrap_or(stored));
        let mut login = stored.ok_or_else(|| RunError::new("it has been removed"))?;
        login.teach(&self.redactor);
        if login.is_due()
            || current.is_some_and(|current| current.access_token == login.access_token)
        {
            let reservation = store.reserve(&login.issuer).map_err(|problem| {
                RunError::new(problem).help(
                    "The refresh token was not used. Free some space or make that folder writable, and run the command again.",
                )
            })?;
            login = login.renewed(&self.agent, &self.redactor).await?;
            let saved = store.save(&turn, reservation, &login);
            *lock(&self.unsaved) = saved.is_err().then(|| login.clone());
            saved.map_err(RunError::new)?;
        }
        self.adopt(login);
        Ok(())
    }

    fn adopt(&self, login: Login) {
        login.teach(&self.redactor);
        let mut state = lock(&self.state);
        if state.headers.len() == REMEMBERED_TOKENS {
            state.headers.pop_front();
        }
        state.headers.push_back(format!("Bearer {}", login.access_token));
        (state.login, state.trouble) = (Some(login), None);
    }
}
