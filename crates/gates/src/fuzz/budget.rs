//! How much fuzzing there is to be.

use std::time::Duration;

use mcpassay_engine::Run;
use tokio::time::Instant;

/// For each tool, after its systematic cases: on a local server, and on a remote one.
const RANDOM_CASES: [usize; 2] = [500, 50];
/// Keeps slow tools from holding up a run that has no `--duration`.
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(300);
/// Waits are sized as in a run of this length, unless there is a `--duration`.
const DEFAULT_DURATION: Duration = Duration::from_secs(30);

/// Whichever runs out first ends the gate. With neither, each tool gets a fixed number of cases.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// Over all tools, without the calls that shrink or confirm a failure.
    pub cases: Option<usize>,
    pub duration: Option<Duration>,
}

impl Budget {
    /// Whether each tool gets [`random_cases`], and no more.
    pub(super) fn is_default(self) -> bool {
        self.cases.is_none() && self.duration.is_none()
    }
}

/// How many random cases each tool gets by default.
pub fn random_cases(run: &Run) -> usize {
    RANDOM_CASES[usize::from(!run.server.is_local())]
}

#[derive(Clone, Copy)]
pub struct Clock {
    began: Instant,
    /// The user's duration.
    allowed: Option<Duration>,
    /// When the gate is stopped. None if only the number of cases is limited.
    pub limit: Option<Duration>,
}

impl Clock {
    pub fn start(budget: Budget) -> Self {
        let limit = budget.duration.or(budget.cases.is_none().then_some(DEFAULT_TIME_LIMIT));
        Self { began: Instant::now(), allowed: budget.duration, limit }
    }

    pub fn elapsed(self) -> Duration {
        self.began.elapsed()
    }

    /// Waits are sized from this, so without a duration they are the same throughout a run.
    pub fn left(self) -> Duration {
        self.allowed.map_or(DEFAULT_DURATION, |allowed| allowed.saturating_sub(self.elapsed()))
    }

    pub fn whole(self) -> Duration {
        self.allowed.unwrap_or(DEFAULT_DURATION)
    }

    pub async fn run_out(self) {
        match self.limit {
            Some(limit) => tokio::time::sleep_until(self.began + limit).await,
            None => std::future::pending().await,
        }
    }
}
