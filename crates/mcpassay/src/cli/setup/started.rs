//! A run that is under way: its interruption, its end, and its masked record.

use std::pin::pin;

use futures_util::future::LocalBoxFuture;
use mcpassay_engine::Run;
use mcpassay_model::{Outcome, RunRecord};
use tokio::sync::watch;

use super::Stopwatch;
use super::mocks::warn_of_unrouted;
use crate::cli::interrupt::unless_interrupted;

pub(super) struct StartedRun {
    pub run: Run,
    pub stopwatch: Stopwatch,
    /// The target as reports show it.
    pub described: String,
    pub file: Option<String>,
    pub ends_on_signal: bool,
    pub stop: Option<watch::Receiver<bool>>,
    pub is_verbose: bool,
}

impl StartedRun {
    /// Does the work and stops the server. False if it was interrupted.
    pub async fn drive(&self, work: LocalBoxFuture<'_, ()>) -> bool {
        let mut work = pin!(async {
            work.await;
            self.run.stop().await;
        });
        if self.ends_on_signal {
            work.await;
            return true;
        }
        let ending = unless_interrupted(unless_stopped(self.stop.clone(), &mut work)).await;
        if ending != Some(true) {
            // Scenarios get to clean up, unless Ctrl-C is pressed again.
            unless_interrupted(self.run.plan.interruption.wind_down(work)).await;
        }
        ending == Some(true)
    }

    pub fn finish(self, has_ended: bool) -> RunRecord {
        let (mocks, redactor) = (self.run.plan.mocks.clone(), self.run.plan.redactor.clone());
        let mut record = self.run.finish(!has_ended);
        self.stopwatch.stamp(&mut record);
        (record.server.target, record.server.file) = (self.described, self.file);
        redactor.mask_record(&mut record);
        if record.outcome != Outcome::Pass || self.is_verbose {
            warn_of_unrouted(&mocks, &redactor);
        }
        record
    }
}

/// Whether the work came to its end.
async fn unless_stopped(
    stop: Option<watch::Receiver<bool>>,
    work: impl Future<Output = ()>,
) -> bool {
    let Some(mut stop) = stop else {
        work.await;
        return true;
    };
    tokio::select! {
        () = work => true,
        _ = stop.wait_for(|is_raised| *is_raised) => false,
    }
}
