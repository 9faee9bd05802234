//! Percentiles, with confidence intervals that assume nothing about the distribution.

use std::time::Duration;

use mcpassay_model::latency::Percentiles;

/// The chance that the true percentile lies beyond one end of its interval.
const TAIL: f64 = 0.025;
/// A microsecond, so that every ratio of two samples exists.
const MIN_MS: f64 = 0.001;

/// Latencies in milliseconds, in ascending order.
#[derive(Clone, Debug, Default)]
pub struct Samples(Vec<f64>);

/// An end that the samples are too few to give is zero or infinity.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub low: f64,
    pub estimate: f64,
    pub high: f64,
}

/// To the microsecond.
pub fn in_ms(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values: Vec<_> = values.into_iter().map(|ms| ms.max(MIN_MS)).collect();
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl Samples {
    pub fn push(&mut self, ms: f64) {
        let ms = ms.max(MIN_MS);
        self.0.insert(self.0.partition_point(|each| *each < ms), ms);
    }

    pub fn values(&self) -> &[f64] {
        &self.0
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The smallest sample that this share of all does not exceed. Zero if there are none.
    pub fn percentile(&self, share: f64) -> f64 {
        let rank = (share * self.len() as f64 - 1e-9).ceil() as usize;
        self.0.get(rank.saturating_sub(1)).copied().unwrap_or_default()
    }

    pub fn percentiles(&self) -> Percentiles {
        let [p50, p95, p99] = [0.5, 0.95, 0.99].map(|share| self.percentile(share));
        Percentiles { p50, p95, p99 }
    }

    /// How many samples lie under the true percentile is binomial, which gives the ranks of the ends.
    pub fn interval(&self, share: f64) -> Interval {
        let count = self.len();
        let (below, above) = (safe_rank(count, share), safe_rank(count, 1.0 - share));
        Interval {
            low: below.checked_sub(1).map_or(0.0, |index| self.0[index]),
            estimate: self.percentile(share),
            high: self.0.get(count - above).copied().unwrap_or(f64::INFINITY),
        }
    }
}

/// The highest rank whose sample exceeds the true percentile with a chance of at most [`TAIL`], or zero.
fn safe_rank(count: usize, share: f64) -> usize {
    // In logarithms, since the first terms underflow.
    let (mut term, mut total) = (count as f64 * (1.0 - share).ln(), 0.0);
    let odds = share / (1.0 - share);
    for rank in 0..count {
        total += term.exp();
        if total > TAIL {
            return rank;
        }
        term += (odds * (count - rank) as f64 / (rank + 1) as f64).ln();
    }
    count
}

impl Interval {
    /// For a function that never falls, which carries percentiles to percentiles.
    pub fn map(self, rising: impl Fn(f64) -> f64) -> Self {
        Self { low: rising(self.low), estimate: rising(self.estimate), high: rising(self.high) }
    }

    /// The interval of a ratio of independent estimates, whose errors add in quadrature on a log scale.
    pub fn over(self, other: Self) -> Self {
        let down = |it: Self| (it.estimate / it.low).ln();
        let up = |it: Self| (it.high / it.estimate).ln();
        let estimate = self.estimate / other.estimate;
        Self {
            low: estimate / down(self).hypot(up(other)).exp(),
            estimate,
            high: estimate * up(self).hypot(down(other)).exp(),
        }
    }
}
