//! The running monitor. Each server and each webhook has a task of its own, so none waits for another.

use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use futures_util::future::join_all;
use mcpassay_config::FileError;
use mcpassay_engine::interruption::Interruption;
use mcpassay_model::latency::millis;
use mcpassay_model::monitor::Incident;
use mcpassay_model::text;
use mcpassay_wire::http::{Connector, Trust};
use mcpassay_wire::lock;
use tokio::sync::{oneshot, watch};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{Instant, MissedTickBehavior};

use super::history::{History, HistoryWriter, Policy, ProbeSchedule, now, timestamp};
use super::metrics::Metrics;
use super::probe::Probe;
use super::servers::{MonitoredServer, MonitoredServers};
use super::settings::Settings;
use super::{alert, listen, webhook};
use crate::cli::args::DataFormat;
use crate::cli::console::{self, Console};
use crate::cli::interrupt::unless_interrupted;
use crate::cli::{CommandError, ExitResult, exit};

/// The servers' first probes are spread over the interval, but no further apart than this.
const MAX_STAGGER: Duration = Duration::from_millis(200);
/// How long a monitor that has made its last probe waits for its webhooks.
const FAREWELL: Duration = Duration::from_secs(15);
const ROUNDS_BETWEEN_STARTS: usize = 8;
const MAX_BETWEEN_PRUNINGS: Duration = Duration::from_secs(600);

type Job = Box<dyn FnOnce(&mut HistoryWriter) + Send>;

pub struct Shared {
    /// To the thread that has the history, so that a slow disk stalls no measurement.
    jobs: mpsc::Sender<Job>,
    policy: Arc<Policy>,
    pub metrics: Arc<Mutex<Metrics>>,
    pub connector: Connector,
    turnstile: tokio::sync::Mutex<()>,
    /// Each probe under way delays it.
    interruption: Interruption,
    settings: Settings,
    monitored: MonitoredServers,
    console: Console,
}

pub async fn run(settings: Settings, monitored: MonitoredServers, console: Console) -> ExitResult {
    let mut history = HistoryWriter::claim(&settings.db)?;
    // In an outage every server may hold its sockets or pipes at once.
    mcpassay_wire::allow_open_files(1024 + 8 * monitored.members.len() as u64);
    let metrics = Arc::<Mutex<Metrics>>::default();
    let (servers, every) = (monitored.members.len(), super::values::spelled(settings.interval));
    let (servers, db) = (text::count(servers, "server"), settings.db.to_string_lossy());
    let mut greeting = format!("Probing {servers} every {every}; the history is in {db}\n");
    if let Some(address) = settings.listen {
        let address = listen::start(address, metrics.clone(), settings.db.clone()).await?;
        greeting += &format!("The page is at http://{address}/\n");
        greeting += &format!("Serving http://{address}/metrics\n");
    }
    console::tell(&text::printable(&greeting));

    let (jobs, queue) = mpsc::channel::<Job>();
    // Comparing two surfaces recurses as deep as their schemas go.
    let keeper = std::thread::Builder::new().stack_size(crate::STACK_SIZE);
    let keeper = keeper.spawn(move || queue.into_iter().for_each(|job| job(&mut history)));
    let keeper = keeper.map_err(CommandError::local)?;
    let policy = Arc::new(Policy {
        wait_limit: settings.wait_limit,
        // Runs from cron count bad probes in the history, and without it would never reach the number.
        alert_after_unstored: settings
            .wait_limit
            .alert_after
            .min(settings.count.unwrap_or(usize::MAX)),
        cadence: ProbeSchedule {
            interval_ms: settings.interval.as_millis() as i64,
            is_finite: settings.count.is_some(),
        },
        bounds: monitored.bounds,
        webhooks: settings.webhooks.iter().map(webhook::Webhook::digest).collect(),
    });
    let connector = Connector::new(Trust::default());
    let turnstile = tokio::sync::Mutex::default();
    let interruption = Interruption::default();
    let shared = Shared {
        jobs,
        policy,
        metrics,
        connector,
        turnstile,
        interruption: interruption.clone(),
        settings,
        monitored,
        console,
    };
    let tasks = LocalSet::new();
    let code = {
        let mut work = pin!(tasks.run_until(supervise(Rc::new(shared))));
        let code = unless_interrupted(&mut work).await;
        if code.is_none() {
            // Each probe hears the signal too, and ends once its scenario has cleaned up.
            unless_interrupted(interruption.wind_down(work)).await;
        }
        code
    };
    // With the last task goes the last sender, and the keeper closes the file.
    drop(tasks);
    let _ = keeper.join();
    Ok(code.unwrap_or(exit::INTERRUPTED))
}

/// Ends only if the number of probes is limited.
async fn supervise(shared: Rc<Shared>) -> u8 {
    let (news, _) = watch::channel(());
    let courier = |index: usize| {
        let (shared, news) = (shared.clone(), news.subscribe());
        spawn_local(async move { shared.settings.webhooks[index].serve(&shared, news).await })
    };
    let couriers: Vec<_> = (0..shared.settings.webhooks.len()).map(courier).collect();
    let pruner = shared.clone();
    spawn_local(async move { pruner.prune().await });

    let count = shared.monitored.members.len();
    let stagger = (shared.settings.interval / count.max(1) as u32).min(MAX_STAGGER);
    let prober = |index: usize| {
        let (shared, news) = (shared.clone(), news.clone());
        let first = Instant::now() + stagger * index as u32;
        spawn_local(
            async move { shared.follow(&shared.monitored.members[index], first, &news).await },
        )
    };
    let were_made = join_all((0..count).map(prober)).await;
    drop(news);
    if tokio::time::timeout(FAREWELL, join_all(couriers)).await.is_err() {
        console::warn("some alerts are undelivered; the next run on this history sends them");
    }
    let metrics = lock(&shared.metrics);
    if metrics.history_errors > 0 || !were_made.iter().all(|made| matches!(made, Ok(true))) {
        exit::COULD_NOT_TEST
    } else if metrics.is_all_well() {
        exit::PASSED
    } else {
        exit::FAILED
    }
}

impl Shared {
    /// None if it failed even in memory. Trouble with the file is said once, and shown by the health route.
    pub async fn with_history<T: Send + 'static>(
        &self,
        work: impl Fn(&mut History) -> Result<T, FileError> + Send + 'static,
    ) -> Option<T> {
        let (sender, outcome) = oneshot::channel();
        let job =
            |writer: &mut HistoryWriter| drop(sender.send((writer.apply(work), writer.problem())));
        let _ = self.jobs.send(Box::new(job));
        let (value, problem) = match outcome.await {
            Ok((Ok(value), problem)) => {
                let rest = "Alerts are still sent. Probes are not stored, so this time will show as unknown.";
                (Some(value), problem.map(|problem| format!("{problem}\n{rest}")))
            }
            Ok((Err(error), _)) => (None, Some(error.to_string())),
            Err(_) => (None, Some("the history is no longer being written".to_owned())),
        };
        let mut metrics = lock(&self.metrics);
        metrics.history_errors += u64::from(problem.is_some());
        match (std::mem::replace(&mut metrics.history_problem, problem.clone()), problem) {
            (None, Some(problem)) => console::warn(&problem),
            (Some(_), None) => console::tell("The history is being written again.\n"),
            _ => {}
        }
        value
    }

    async fn prune(&self) {
        let retention = self.settings.retention;
        loop {
            let before = |age: Duration| now() - age.as_millis() as i64;
            let (old, abandoned) = (before(retention), before(webhook::WAIT_LIMIT * 2));
            self.with_history(move |it| it.prune(old).and_then(|()| it.drop_deliveries(abandoned)))
                .await;
            let pause = (retention / 10).clamp(Duration::from_millis(100), MAX_BETWEEN_PRUNINGS);
            tokio::time::sleep(pause).await;
        }
    }

    /// Lets the probes under way do what work they have before another begins. On a machine that cannot
    /// keep up, probes then start late instead of slowing each other into alerts. One that hangs has no work.
    async fn give_way(&self) {
        let _turn = self.turnstile.lock().await;
        for _ in 0..ROUNDS_BETWEEN_STARTS {
            tokio::task::yield_now().await;
        }
    }

    /// Probes one server, never twice at once. Tells whether the last probe could be made as it was asked for.
    async fn follow(
        &self,
        member: &MonitoredServer,
        first: Instant,
        news: &watch::Sender<()>,
    ) -> bool {
        let mut ticks = tokio::time::interval_at(first, self.settings.interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let (mut last_shown, mut local_trouble, mut all_skipped) = (None, None, false);
        for _ in 0..self.settings.count.unwrap_or(usize::MAX) {
            ticks.tick().await;
            self.give_way().await;
            if self.interruption.is_raised() {
                return std::future::pending().await;
            }
            let (at, delay) = (now(), self.interruption.delay());
            // Boxed, so that a server costs next to nothing between its probes.
            let probed = Box::pin(self.monitored.probe(member, self.console)).await;
            drop(delay);
            let probe = match probed {
                Ok(Some(probe)) => probe,
                Ok(None) => return std::future::pending().await,
                // Our own trouble, such as a damaged login, says nothing about the server.
                Err(CommandError { message, .. }) => {
                    if local_trouble.replace(message.clone()).is_none() {
                        console::warn(&format!("{} was not probed: {message}", member.name));
                    }
                    continue;
                }
            };
            local_trouble = None;
            all_skipped = (probe.scenarios.is_empty() && !probe.skipped.is_empty()
                || probe.calls.is_empty() && !probe.skipped_calls.is_empty())
                && probe.problem().is_none();
            let state = Some((probe.down.is_some(), probe.problem().is_some()));
            if std::mem::replace(&mut last_shown, state) != state || self.console.verbose {
                self.show_probe(&member.name, at, &probe);
            }
            for incident in self.record(&member.name, at, probe).await {
                news.send_replace(());
                self.show_alert(&incident);
            }
        }
        local_trouble.is_none() && !all_skipped
    }

    /// Gives the incidents that the probe opened or resolved.
    async fn record(&self, name: &str, at: i64, probe: Probe) -> Vec<Incident> {
        let probe = Arc::new(probe);
        let (server, copy, policy) = (name.to_owned(), probe.clone(), self.policy.clone());
        let recorded = self.with_history(move |it| it.record(&server, at, &copy, &policy)).await;
        let (alerts, open) = recorded.map(|it| (it.alerts, it.open)).unzip();
        lock(&self.metrics).observe(name, at, &probe, open);
        alerts.unwrap_or_default()
    }

    fn show_probe(&self, name: &str, at: i64, probe: &Probe) {
        let timings = probe.timings.iter().map(|(name, ms)| format!("{name} {}", millis(*ms)));
        let (state, words) = match probe.problem() {
            Some(problem) => (if probe.down.is_some() { "down" } else { "failing" }, problem),
            None => ("up", timings.collect::<Vec<_>>().join(", ")),
        };
        let line = format!("{}  {state:8}  {name}: {words}", timestamp(at));
        console::tell(&format!("{}\n", text::one_line(&line)));
    }

    fn show_alert(&self, incident: &Incident) {
        let at = incident.resolved_at.as_ref().unwrap_or(&incident.alerted_at);
        let line = match self.settings.format {
            DataFormat::Json => {
                text::printable_json(&alert::plain(incident).to_string()).into_owned()
            }
            DataFormat::Human => {
                let status = alert::status(incident).to_uppercase();
                format!("{at}  {status:8}  {}", alert::sentence(incident))
            }
        };
        // The history and the webhooks have it, even if nobody reads this.
        let _ = console::print(&(line + "\n"));
    }
}
