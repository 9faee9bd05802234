//! When latency alerts, on simulated probes.

use mcpassay_engine::timing::measurement::Tolerance;
use mcpassay_engine::timing::tracker::{SlowThreshold, Tracker, Turn};

use crate::latency::simulation::{DISTRIBUTIONS, Dice};

/// The probes at which an incident opened or was resolved, in turn.
fn turns(
    probes: usize,
    max_p95_ms: Option<f64>,
    mut ms_at: impl FnMut(usize) -> f64,
) -> Vec<usize> {
    let tolerance = Tolerance { max_ratio: 2.5, floor_ms: 20.0 };
    let wait_limit = SlowThreshold { tolerance, max_p95_ms, alert_after: 3, recover_after: 2 };
    let (mut tracker, mut turns) = (Tracker::default(), Vec::new());
    for probe in 0..probes {
        let is_open = turns.len() % 2 == 1;
        if let Some(turn) = tracker.observe(ms_at(probe), probe as i64, is_open, &wait_limit) {
            assert_eq!(turn == Turn::Recovered, is_open);
            turns.push(probe);
        }
    }
    turns
}

const NEVER: [usize; 0] = [];

#[test]
fn a_step_alerts_at_the_third_probe_and_is_never_taken_for_normal() {
    let step =
        |slow: f64| turns(1200, None, |at| if (10..1000).contains(&at) { slow } else { 100.0 });
    assert_eq!(step(260.0), [12, 1001]);
    assert_eq!(step(240.0), NEVER);
    assert_eq!(turns(100, None, |at| if at < 50 { 1.0 } else { 15.0 }), NEVER, "under the floor");
    assert_eq!(
        turns(100, None, |at| if [0, 40, 41].contains(&at) { 9000.0 } else { 100.0 }),
        NEVER
    );
    assert_eq!(turns(100, Some(90.0), |_| 100.0), [2]);
}

#[test]
fn a_creep_alerts_near_the_limit_however_slow_it_is() {
    for growth in [1.02_f64, 1.005, 1.0005] {
        let ms_at = |at: usize| 100.0 * growth.powi(at as i32 - 20).max(1.0);
        let turns = turns((4.0_f64.ln() / growth.ln()) as usize + 20, None, ms_at);
        assert!(
            turns.len() == 1 && (250.0..300.0).contains(&ms_at(turns[0])),
            "{growth}: {turns:?}"
        );
    }
    // From a level that it had fallen to.
    let ms_at =
        |at: usize| if at < 50 { 1000.0 } else { 100.0 + at.saturating_sub(400) as f64 / 4.0 };
    assert_eq!(turns(1400, None, ms_at).len(), 1);
}

#[test]
fn a_slow_tail_is_one_incident_though_no_two_probes_in_a_row_are_slow() {
    let ms_at =
        |at: usize| if (250..500).contains(&at) && at.is_multiple_of(5) { 900.0 } else { 100.0 };
    let turns = turns(600, None, ms_at);
    assert!(matches!(turns[..], [250..290, 500..540]), "{turns:?}");
}

#[test]
fn heavy_tails_alone_seldom_alert() {
    for (name, distribution) in DISTRIBUTIONS {
        let dice = &mut Dice(fastrand::Rng::with_seed(8));
        // Four servers, for a day each.
        let alerts: usize =
            (0..4).map(|_| turns(1440, None, |_| distribution(dice)).len().div_ceil(2)).sum();
        eprintln!("{name}: {alerts} alerts");
        assert!(alerts <= 1, "{name}: {alerts} alerts");
    }
}
