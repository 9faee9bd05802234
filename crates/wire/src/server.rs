//! The server under test: where it is, and its process if we run one that serves HTTP.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpassay_model::{Limits, RunError, Transport, text};
use percent_encoding::percent_decode_str;
use tokio::process::ChildStdin;

use crate::http::{Connector, Trust, authority, dial, is_loopback};
use crate::process::{Process, Stdout};
use crate::stderr::StderrRouter;
use crate::transcript::Recorder;
use crate::{Client, Ending, Endpoint, Exit, Host, Launch, Target, Transcript, lock};

#[derive(Clone)]
pub struct Options {
    /// For each request, and for start-up.
    pub timeout: Duration,
    pub limits: Limits,
    pub trust: Trust,
    /// Answers for each new client, until that client is given another.
    pub host: Arc<dyn Host>,
    pub guard: Arc<dyn crate::CallGuard>,
}

pub struct Server {
    pub(crate) target: Target,
    pub(crate) options: Options,
    pub(crate) transcript: Transcript,
    pub(crate) connector: Arc<Connector>,
    pub(crate) transport: Mutex<Transport>,
    pub(crate) mirrored: crate::client::Mirrored,
    /// Its stdin stays open, since some HTTP servers exit when it closes.
    process: Mutex<Option<(Arc<Process>, ChildStdin)>>,
    /// Of that process, which serves every connection.
    stderr: Arc<StderrRouter>,
}

impl Server {
    /// Nothing is started or sent yet.
    pub fn new(mut target: Target, options: Options, transcript: Transcript) -> Self {
        let transport = match &mut target {
            Target::Stdio(_) => Transport::Stdio,
            Target::Http { endpoint, .. } => {
                move_credentials_to_header(endpoint);
                endpoint.transport.unwrap_or(Transport::Http)
            }
        };
        let connector = Arc::new(Connector::new(options.trust.clone()));
        Self {
            target,
            options,
            transcript,
            connector,
            transport: Mutex::new(transport),
            mirrored: Arc::default(),
            stderr: Arc::default(),
            process: Mutex::default(),
        }
    }

    /// The same server with no transcript, for traffic too heavy to check. It goes where `client`
    /// was redirected to, and leaves the process of an HTTP server to this one.
    pub fn unobserved(&self, client: &Client) -> Self {
        let mut target = self.target.clone();
        if let Target::Http { endpoint, launch } = &mut target {
            *launch = None;
            if let Some(url) = client.posts_to().filter(|_| self.transport() == Transport::Http) {
                endpoint.url = url;
            }
        }
        Self {
            target,
            options: self.options.clone(),
            transcript: self.transcript.unread(),
            connector: self.connector.clone(),
            transport: Mutex::new(self.transport()),
            mirrored: self.mirrored.clone(),
            stderr: Arc::default(),
            process: Mutex::default(),
        }
    }

    /// How the HTTP server that we started has ended, if it has.
    pub fn exit(&self) -> Option<Exit> {
        self.process()?.exit()
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// How many connections have been made so far.
    pub fn connections(&self) -> u32 {
        self.transcript.connections()
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    /// As given, or as detected once a client has opened.
    pub fn transport(&self) -> Transport {
        *lock(&self.transport)
    }

    /// Whether we start it, or it is on loopback.
    pub fn is_local(&self) -> bool {
        self.target.launch().is_some()
            || self.target.endpoint().is_some_and(|endpoint| is_loopback(&endpoint.url))
    }

    /// The processes of the HTTP server that we started.
    pub fn process_ids(&self) -> Vec<u32> {
        self.process().map(|process| process.ids()).unwrap_or_default()
    }

    /// How the HTTP server that we started has died, if it has. Its socket closes a moment before that shows.
    pub async fn crash(&self) -> Option<Exit> {
        let exit =
            tokio::time::timeout(Duration::from_millis(500), self.process()?.exit_watch().wait())
                .await;
        exit.ok().flatten()
    }

    /// Starts the command of an HTTP target, unless it is running, and waits for its URL.
    pub async fn start(&self) -> Result<(), RunError> {
        let Target::Http { endpoint, launch: Some(launch) } = &self.target else { return Ok(()) };
        // After a clean exit the command may have left the server running, as `docker run -d` does.
        if let Some(process) = self.process() {
            if process.exit().is_none_or(|exit| exit.is_success())
                && dial(&endpoint.url).await.is_ok()
            {
                return Ok(());
            }
            self.stop().await;
        }
        if is_loopback(&endpoint.url) && dial(&endpoint.url).await.is_ok() {
            let message = format!(
                "something is already listening on {}, so the command was not started",
                authority(&endpoint.url)
            );
            return Err(RunError::new(message)
                .help("Stop that process, or give only the URL to test it as it is."));
        }
        self.launch(launch, endpoint).await
    }

    pub async fn stop(&self) -> Option<Ending> {
        self.connector.close_idle();
        let (process, _) = lock(&self.process).take()?;
        Some(process.end(Duration::ZERO, || ()).await)
    }

    /// For a new connection or process.
    pub(crate) fn recorder(&self) -> Recorder {
        let mut recorder = self.transcript.next_connection();
        if self.target.endpoint().is_some() {
            recorder.stderr = self.stderr.clone();
        }
        if self.target.launch().is_some() && self.transcript.is_read() {
            recorder.stderr.enable();
        }
        recorder
    }

    fn process(&self) -> Option<Arc<Process>> {
        lock(&self.process).as_ref().map(|(process, _)| process.clone())
    }

    async fn launch(&self, launch: &Launch, endpoint: &Endpoint) -> Result<(), RunError> {
        let (process, stdin, _) = Process::start(launch, Stdout::Log, &self.recorder())?;
        let process = Arc::new(process);
        *lock(&self.process) = Some((process.clone(), stdin));
        let (began, address) = (Instant::now(), authority(&endpoint.url));
        while !tokio::time::timeout(self.options.timeout, dial(&endpoint.url))
            .await
            .is_ok_and(|dialled| dialled.is_ok())
        {
            let is_late = began.elapsed() >= self.options.timeout;
            if let Some(exit) = process.exit().filter(|exit| is_late || !exit.is_success()) {
                let run_error =
                    RunError::new(format!("the server {exit} before it listened on {address}"));
                let help = exit.withheld_help();
                return Err(RunError { help, ..run_error }.evidence(exit.stderr));
            }
            if is_late {
                let waited = text::duration(self.options.timeout);
                return Err(RunError::new(format!("the server is running, but nothing listened on {address} within {waited}"))
                    .help("Check that the URL has the port that the server uses. If it is slow to start, raise --timeout.")
                    .evidence(process.stderr()));
            }
            tokio::time::sleep(
                (began.elapsed() / 20).clamp(Duration::from_millis(2), Duration::from_millis(50)),
            )
            .await;
        }
        Ok(())
    }
}

/// `https://user:password@host/` means Basic authentication, unless a header says otherwise.
fn move_credentials_to_header(endpoint: &mut Endpoint) {
    let url = &mut endpoint.url;
    if url.username().is_empty() && url.password().is_none() {
        return;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>());
    endpoint.headers.insert(0, ("authorization".to_owned(), format!("Basic {encoded}")));
    let _ = url.set_username("").and(url.set_password(None));
}
