//! Following one operation's latency from probe to probe, with a baseline that a slow creep cannot raise.
//!
//! The baseline p95 is a level (the median) times a spread (the p95 of each sample over its neighbours'
//! median). Both roll with the latest samples, but neither may rise above what was first learned.

use serde::{Deserialize, Serialize};

use super::measurement::Tolerance;
use super::samples::Samples;

/// The baseline rests on at most this many samples, all older than the latest [`LAG`].
const WINDOW: usize = 200;
const LAG: usize = 30;
const MIN_COUNT: usize = 5;
const FIRST_LEVEL: usize = 20;
const NEIGHBOURS: usize = 10;
/// What a fast sample takes off the score, to which a slow one adds 1. The score climbs only while
/// clearly more than one sample in twenty is slow, which is what a p95 above the limit means.
const LEAK: f64 = 0.07;
const MAX_RECOVERY: usize = 40;

/// When an operation counts as slow, and for how long before that is said.
#[derive(Clone, Copy, Debug)]
pub struct SlowThreshold {
    pub tolerance: Tolerance,
    pub max_p95_ms: Option<f64>,
    pub alert_after: usize,
    pub recover_after: usize,
}

#[derive(Debug, PartialEq)]
pub enum Turn {
    /// `since` is the time of the first slow sample. `baseline_ms` is None if the fixed limit was the lower.
    Slowed {
        since: i64,
        p95_ms: f64,
        limit_ms: f64,
        baseline_ms: Option<f64>,
    },
    Recovered,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tracker {
    /// The oldest first, and none from an incident.
    samples: Vec<f64>,
    first_level: Option<f64>,
    first_spread: Option<[f64; 2]>,
    slow_run: usize,
    fast_run: usize,
    /// The most fast samples between two slow ones, since the score was last zero.
    longest_lull: usize,
    score: f64,
    since: i64,
}

impl Tracker {
    /// None until there have been a few samples.
    pub fn baseline_p95(&self) -> Option<f64> {
        self.baseline().map(|[p95, _]| p95)
    }

    /// Takes the sample of the probe at time `at`. `is_open` says whether the operation is known to be slow.
    pub fn observe(
        &mut self,
        ms: f64,
        at: i64,
        is_open: bool,
        wait_limit: &SlowThreshold,
    ) -> Option<Turn> {
        let baseline = self.baseline();
        let fixed = wait_limit.max_p95_ms.unwrap_or(f64::INFINITY);
        let relative = baseline.map_or(f64::INFINITY, |[p95, _]| wait_limit.tolerance.limit(p95));
        let limit_ms = fixed.min(relative);
        // A server that has always had the odd stall is not blamed for scattered ones of that size.
        let usual_stall = baseline.map_or(0.0, |[_, p99]| p99 * 1.5);
        self.count(ms > limit_ms, ms > fixed.min(relative.max(usual_stall)), at, is_open);
        if is_open {
            let needed = wait_limit.recover_after.max((self.longest_lull * 3).min(MAX_RECOVERY));
            let has_recovered = self.fast_run >= needed;
            self.score = if has_recovered { 0.0 } else { 1.0 };
            return has_recovered.then_some(Turn::Recovered);
        }
        self.learn(ms);
        let is_steady = self.slow_run >= wait_limit.alert_after;
        if !is_steady && self.score < wait_limit.alert_after as f64 + 1.0 {
            return None;
        }
        if is_steady {
            self.longest_lull = 0;
        }
        let latest = self.samples.split_off(self.samples.len().saturating_sub(LAG));
        let (slow, fast): (Vec<_>, Vec<_>) = latest.iter().partition(|ms| **ms > limit_ms);
        self.samples.extend(fast);
        self.slow_run = 0;
        let p95_ms = Samples::from_iter(latest).percentile(0.95);
        Some(Turn::Slowed {
            since: self.since,
            p95_ms: p95_ms.max(Samples::from_iter(slow).percentile(0.0)),
            limit_ms,
            baseline_ms: baseline.filter(|_| relative < fixed).map(|[p95, _]| p95),
        })
    }

    fn count(&mut self, is_slow: bool, is_unusual: bool, at: i64, is_open: bool) {
        if !is_slow {
            (self.slow_run, self.fast_run) = (0, self.fast_run + 1);
            self.score = (self.score - LEAK).max(0.0);
            return;
        }
        if self.score == 0.0 && self.slow_run == 0 && !is_open {
            (self.since, self.longest_lull) = (at, 0);
        } else {
            self.longest_lull = self.longest_lull.max(self.fast_run);
        }
        // Slow samples of an incident are not among `samples`, at whose end the run is counted.
        (self.slow_run, self.fast_run) = (if is_open { 0 } else { self.slow_run + 1 }, 0);
        self.score += f64::from(u8::from(is_unusual));
    }

    fn learn(&mut self, ms: f64) {
        self.samples.push(ms);
        self.samples.drain(..self.samples.len().saturating_sub(WINDOW + LAG));
        let reference = self.reference();
        let (count, level) = (reference.len(), median(reference));
        // After a lasting speed-up, the old level would let the server creep back unnoticed.
        if count >= WINDOW && self.first_level.is_some_and(|first| level < first / 2.0) {
            (self.first_level, self.first_spread) = (None, None);
        }
        if count >= FIRST_LEVEL {
            self.first_level.get_or_insert(level);
        }
        if count >= WINDOW && self.first_spread.is_none() {
            self.first_spread = Some(spread(self.reference()));
        }
    }

    /// The samples that the baseline rests on. While there are few, it cannot wait for them to age.
    fn reference(&self) -> &[f64] {
        let count = self.samples.len();
        let early = count.saturating_sub(self.slow_run).min(FIRST_LEVEL);
        &self.samples[..count.saturating_sub(LAG).max(early)]
    }

    /// The p95 and the p99.
    fn baseline(&self) -> Option<[f64; 2]> {
        let reference = Some(self.reference()).filter(|samples| samples.len() >= MIN_COUNT)?;
        let level = median(reference).min(self.first_level.unwrap_or(f64::INFINITY));
        let (now, first) = (spread(reference), self.first_spread.unwrap_or([f64::INFINITY; 2]));
        Some([0, 1].map(|index| level * now[index].min(first[index])))
    }
}

fn median(samples: &[f64]) -> f64 {
    samples.iter().copied().collect::<Samples>().percentile(0.5)
}

/// The p95 and the p99 as multiples of the median, with any trend taken out.
fn spread(samples: &[f64]) -> [f64; 2] {
    let relative = samples.chunks(NEIGHBOURS).flat_map(|neighbours| {
        let level = median(neighbours);
        neighbours.iter().map(move |ms| ms / level)
    });
    let relative: Samples = relative.collect();
    // One slow sample, such as a cold first call, does not make a p95.
    let all_but_one = 1.0 - 1.0 / relative.len() as f64;
    [all_but_one.min(0.95), 0.99].map(|share| relative.percentile(share))
}
