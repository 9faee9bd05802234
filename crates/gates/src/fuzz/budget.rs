//! How much fuzzing there is to be.

use std::time::Duration;

use tokio::time::Instant;

const DEFAULT_DURATION: Duration = Duration::from_secs(30);

/// Whichever runs out first ends the gate. With neither, it lasts 30 s.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// Over all tools, without the calls that shrink or confirm a failure.
    pub cases: Option<usize>,
    pub duration: Option<Duration>,
}

#[derive(Clone, Copy)]
pub struct Clock {
    began: Instant,
    /// None if only the number of cases is limited.
    pub allowed: Option<Duration>,
}

impl Clock {
    pub fn start(budget: Budget) -> Self {
        let allowed = budget.duration.or(budget.cases.is_none().then_some(DEFAULT_DURATION));
        Self { began: Instant::now(), allowed }
    }

    pub fn elapsed(self) -> Duration {
        self.began.elapsed()
    }

    /// Waits are sized from this, so a run with no time limit waits as a default one does at its start.
    pub fn left(self) -> Duration {
        self.allowed.map_or(DEFAULT_DURATION, |allowed| allowed.saturating_sub(self.elapsed()))
    }

    pub fn whole(self) -> Duration {
        self.allowed.unwrap_or(DEFAULT_DURATION)
    }

    pub async fn run_out(self) {
        match self.allowed {
            Some(allowed) => tokio::time::sleep_until(self.began + allowed).await,
            None => std::future::pending().await,
        }
    }
}
