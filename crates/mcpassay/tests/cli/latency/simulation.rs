//! The promised error rates, on simulated servers with heavy tails and a simulated budget.

use mcpassay_engine::timing::measurement::{Measurement, Tolerance};
use mcpassay_engine::timing::samples::Samples;
use mcpassay_model::latency::Verdict;

const RUNS: usize = 400;
/// The default budget, less what the warm-up, the handshake and the listing take.
const BUDGET_MS: f64 = 25_000.0;
const PACE_MS: f64 = 10.0;

pub struct Dice(pub fastrand::Rng);

pub type Distribution = fn(&mut Dice) -> f64;

impl Dice {
    /// Above zero.
    fn uniform(&mut self) -> f64 {
        1.0 - self.0.f64()
    }

    /// With a median of 20 ms.
    fn log_normal(&mut self, sigma: f64) -> f64 {
        let radius = (-2.0 * self.uniform().ln()).sqrt();
        20.0 * (sigma * radius * (std::f64::consts::TAU * self.uniform()).cos()).exp()
    }

    fn with_stalls(&mut self, share: f64, factor: f64) -> f64 {
        self.log_normal(0.3) * if self.uniform() < share { factor } else { 1.0 }
    }
}

pub const DISTRIBUTIONS: [(&str, Distribution); 5] = [
    ("log-normal, sigma 0.5", |dice| dice.log_normal(0.5)),
    ("log-normal, sigma 1", |dice| dice.log_normal(1.0)),
    ("Pareto, infinite variance", |dice| 12.0 / dice.uniform().powf(1.0 / 1.5)),
    ("5% of calls stall tenfold, right at the p95", |dice| dice.with_stalls(0.05, 10.0)),
    ("2% of calls stall fiftyfold", |dice| dice.with_stalls(0.02, 50.0)),
];

fn measurement(
    baseline: Option<Samples>,
    budget_ms: f64,
    mut draw: impl FnMut() -> f64,
) -> Measurement {
    let (mut measurement, mut spent) =
        (Measurement::new(baseline, Tolerance::default(), true), 0.0);
    while !measurement.is_settled() && spent < budget_ms {
        let ms = draw();
        measurement.add(ms);
        spent += ms.max(PACE_MS);
    }
    measurement
}

fn verdict(baseline: &Samples, budget_ms: f64, draw: impl FnMut() -> f64) -> Verdict {
    measurement(Some(baseline.clone()), budget_ms, draw).comparison().unwrap().verdict
}

fn baseline(dice: &mut Dice, distribution: Distribution) -> Samples {
    measurement(None, BUDGET_MS, || distribution(dice)).samples
}

#[test]
fn at_most_one_percent_are_false_alarms_and_95_percent_of_doublings_are_caught() {
    for (name, distribution) in DISTRIBUTIONS {
        let dice = &mut Dice(fastrand::Rng::with_seed(8));
        let (mut unchanged, mut doubled) = ([0; 3], [0; 3]);
        for _ in 0..RUNS {
            let baseline = baseline(dice, distribution);
            unchanged[verdict(&baseline, BUDGET_MS, || distribution(dice)) as usize] += 1;
            doubled[verdict(&baseline, BUDGET_MS, || 2.0 * distribution(dice)) as usize] += 1;
        }
        let tally =
            format!("{name}: pass, inconclusive, slower: {unchanged:?}, doubled {doubled:?}");
        eprintln!("{tally}");
        // A run has three operations, any of which could raise the alarm.
        assert!(3 * unchanged[Verdict::Slower as usize] * 100 <= RUNS, "{tally}");
        assert!(doubled[Verdict::Slower as usize] * 100 >= RUNS * 95, "{tally}");
        assert_eq!(doubled[Verdict::Pass as usize], 0, "{tally}");
    }
}

#[test]
fn a_slower_tail_is_caught_though_the_median_holds() {
    let dice = &mut Dice(fastrand::Rng::with_seed(9));
    let mut is_caught = || {
        let baseline = baseline(dice, DISTRIBUTIONS[0].1);
        verdict(&baseline, BUDGET_MS, || dice.with_stalls(0.1, 8.0)) == Verdict::Slower
    };
    assert!((0..100).filter(|_| is_caught()).count() >= 95);
}

#[test]
fn twenty_samples_never_pass_and_the_floor_hides_small_differences() {
    let steady = |ms: f64| Samples::from_iter([ms; 300]);
    assert_eq!(verdict(&steady(20.0), 400.0, || 20.0), Verdict::Inconclusive);
    assert_eq!(verdict(&steady(20.0), BUDGET_MS, || 29.0), Verdict::Pass);
    assert_eq!(verdict(&steady(20.0), BUDGET_MS, || 31.0), Verdict::Slower);
    assert_eq!(verdict(&steady(1.0), BUDGET_MS, || 5.5), Verdict::Pass);
    assert_eq!(verdict(&steady(1.0), BUDGET_MS, || 6.5), Verdict::Slower);
    // Three samples are all that fit, and they are enough.
    assert_eq!(verdict(&steady(20.0), BUDGET_MS, || 10_000.0), Verdict::Slower);
}

#[test]
fn an_interval_has_the_textbook_ranks() {
    let ends = |count: u32, share| {
        let interval = (1..=count).map(f64::from).collect::<Samples>().interval(share);
        (interval.low, interval.high)
    };
    assert_eq!(ends(100, 0.5), (40.0, 61.0));
    assert_eq!(ends(5, 0.5), (0.0, f64::INFINITY));
    assert_eq!((ends(71, 0.95).1, ends(72, 0.95).1), (f64::INFINITY, 72.0));
}
