//! Deciding, as samples arrive, whether there are enough and what they say.

use mcpassay_model::latency::{Comparison, Ratio, Verdict};

use super::samples::{Interval, Samples};

/// Every look at the samples is a chance to be wrong, so each waits for half as many again.
const FIRST_LOOK: usize = 16;
const GROWTH: f64 = 1.5;
/// A baseline serves many comparisons, so it gets more samples than one of them needs.
const MIN_IN_BASELINE: usize = 200;
const ENOUGH_FOR_P50: usize = 60;
/// The greatest chance that a handful of unchanged samples all lie beyond the baseline's slowest.
const FLUKE: f64 = 0.001;

/// How much slower than the baseline is too slow.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    pub max_ratio: f64,
    pub floor_ms: f64,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { max_ratio: 1.5, floor_ms: 5.0 }
    }
}

impl Tolerance {
    pub fn limit(self, baseline_ms: f64) -> f64 {
        (baseline_ms * self.max_ratio).max(baseline_ms + self.floor_ms)
    }
}

/// The samples of one operation.
pub struct Measurement {
    pub samples: Samples,
    baseline: Option<Samples>,
    tolerance: Tolerance,
    /// False where samples are too dear for a p95, which then can fail but need not pass.
    needs_p95: bool,
    next_look: usize,
    last_look: Verdict,
    is_settled: bool,
}

impl Measurement {
    /// With no baseline, the trial makes one.
    pub fn new(baseline: Option<Samples>, tolerance: Tolerance, needs_p95: bool) -> Self {
        Self {
            samples: Samples::default(),
            baseline,
            tolerance,
            needs_p95,
            next_look: if needs_p95 { FIRST_LOOK } else { FIRST_LOOK / 2 },
            last_look: Verdict::Inconclusive,
            is_settled: false,
        }
    }

    pub fn add(&mut self, ms: f64) {
        self.samples.push(ms);
        if self.samples.len() < self.next_look {
            return;
        }
        self.next_look = (self.next_look as f64 * GROWTH) as usize;
        let Some(verdict) = self.comparison().map(|comparison| comparison.verdict) else {
            self.is_settled = self.is_precise();
            return;
        };
        // One stall of the machine slows many samples in a row, so a bad verdict has to come twice.
        self.is_settled =
            verdict == Verdict::Pass || [self.last_look, verdict] == [Verdict::Slower; 2];
        self.last_look = verdict;
    }

    /// Whether further samples would be wasted.
    pub fn is_settled(&self) -> bool {
        self.is_settled
    }

    pub fn looks_slower(&self) -> bool {
        self.last_look == Verdict::Slower
    }

    /// Whether there are enough samples for an interval of each percentile that counts.
    pub fn is_bounded(&self) -> bool {
        self.samples.interval(if self.needs_p95 { 0.95 } else { 0.5 }).high.is_finite()
    }

    /// Whether these samples, as a baseline, leave most of the tolerance to the later run.
    fn is_precise(&self) -> bool {
        let is_within = |share, part_of_tolerance: f64| {
            let Interval { low, estimate, high } = self.samples.interval(share);
            high - low <= (self.tolerance.limit(estimate) - estimate) * part_of_tolerance
        };
        if self.needs_p95 {
            self.samples.len() >= MIN_IN_BASELINE && is_within(0.5, 0.25) && is_within(0.95, 0.5)
        } else {
            self.samples.len() >= ENOUGH_FOR_P50
                || self.samples.len() >= FIRST_LOOK && is_within(0.5, 0.5)
        }
    }

    /// None without a baseline or without samples.
    pub fn comparison(&self) -> Option<Comparison> {
        let baseline = self.baseline.as_ref().filter(|_| !self.samples.is_empty())?;
        let [mut p50, p95] = [0.5, 0.95].map(|share| self.ratio(baseline, share));
        if p50.verdict == Verdict::Inconclusive && self.is_wholly_beyond(baseline) {
            p50.verdict = Verdict::Slower;
        }
        let counts_p95 = self.needs_p95 || p95.verdict == Verdict::Slower;
        Some(Comparison {
            verdict: if counts_p95 { p50.verdict.max(p95.verdict) } else { p50.verdict },
            baseline_samples: baseline.len(),
            baseline_ms: baseline.percentiles(),
            p50,
            p95,
        })
    }

    fn ratio(&self, baseline: &Samples, share: f64) -> Ratio {
        let (now, before) = (self.samples.interval(share), baseline.interval(share));
        let excess = now.over(before.map(|ms| self.tolerance.limit(ms)));
        let verdict = match excess {
            Interval { low, .. } if low >= 1.0 => Verdict::Slower,
            Interval { high, .. } if high < 1.0 => Verdict::Pass,
            _ => Verdict::Inconclusive,
        };
        let Interval { low, estimate, high } =
            now.over(before).map(|ratio| (ratio * 1000.0).round() / 1000.0);
        let bounded = |end: f64| end.is_normal().then_some(end);
        Ratio { verdict, ratio: estimate, low: bounded(low), high: bounded(high) }
    }

    /// A call that has become very slow fits too few samples in the budget for any interval.
    fn is_wholly_beyond(&self, baseline: &Samples) -> bool {
        let chance: f64 = (1..=self.samples.len())
            .map(|rank| rank as f64 / (baseline.len() + rank) as f64)
            .product();
        self.samples.len() > 1
            && chance <= FLUKE
            && self.samples.percentile(0.0) >= self.tolerance.limit(baseline.percentile(1.0))
    }
}
