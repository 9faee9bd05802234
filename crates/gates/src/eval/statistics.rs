//! What a few trials can and cannot show.

/// Two-sided 95%.
const Z: f64 = 1.959_964;
const SIGNIFICANCE: f64 = 0.05;

/// Wilson's interval, which stays honest at 0 and at 100%.
pub fn interval(passed: usize, trials: usize) -> [f64; 2] {
    let (passed, trials) = (passed as f64, trials as f64);
    let spread = Z * (passed * (trials - passed) / trials + Z * Z / 4.0).sqrt();
    [-spread, spread].map(|side| ((passed + Z * Z / 2.0 + side) / (trials + Z * Z)).clamp(0.0, 1.0))
}

/// For each k from 1, the unbiased estimate of the chance that k trials all pass.
pub fn pass_k(passed: usize, trials: usize) -> Vec<f64> {
    let next = |chance: &mut f64, drawn: usize| {
        *chance *= passed.saturating_sub(drawn) as f64 / (trials - drawn) as f64;
        Some(*chance)
    };
    (0..trials).scan(1.0, next).collect()
}

/// Fisher's exact test, one-sided: the chance of so few passes now, if both runs had one rate.
/// Each pair is passes and trials.
pub fn chance_of_drop(before: (usize, usize), now: (usize, usize)) -> f64 {
    let passes = before.0 + now.0;
    let ln_choose = |n: usize, k: usize| {
        (0..k).map(|drawn| ((n - drawn) as f64 / (drawn + 1) as f64).ln()).sum::<f64>()
    };
    let all = ln_choose(before.1 + now.1, passes);
    let chance = |k| (ln_choose(now.1, k) + ln_choose(before.1, passes - k) - all).exp();
    (passes.saturating_sub(before.1)..=now.0).map(chance).sum::<f64>().min(1.0)
}

/// Holm's method, so that a suite of many cases cries wolf no more often than one case does.
pub fn significant(chances: &[f64]) -> Vec<bool> {
    let mut order: Vec<_> = (0..chances.len()).collect();
    order.sort_by(|a, b| chances[*a].total_cmp(&chances[*b]));
    let mut flags = vec![false; chances.len()];
    for (rank, place) in order.into_iter().enumerate() {
        if chances[place] * (chances.len() - rank) as f64 >= SIGNIFICANCE - 1e-9 {
            break;
        }
        flags[place] = true;
    }
    flags
}
