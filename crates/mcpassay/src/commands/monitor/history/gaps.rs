//! The times about which a history says nothing: no monitor ran, or it could not store its probes.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The usual time between probes is taken from this many on each side.
const NEIGHBOURS: usize = 4;
/// Beyond one missed probe, for a machine that is busy.
const SLACK_MS: i64 = 1000;
const DEFAULT_INTERVAL_MS: i64 = 60_000;

/// How the last monitor was told to probe.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ProbeSchedule {
    pub interval_ms: i64,
    /// With `--count` or `--once`, whose result stays current for a while after the end.
    pub is_finite: bool,
}

impl Default for ProbeSchedule {
    fn default() -> Self {
        Self { interval_ms: DEFAULT_INTERVAL_MS, is_finite: false }
    }
}

/// `probes` are the times of a server's probes, in order. Cron, slow probes or an earlier monitor
/// may have set a slower pace than the interval, so a pause is also compared with those around it.
pub fn find(probes: &[i64], now: i64, cadence: ProbeSchedule) -> Vec<Range<i64>> {
    let pauses: Vec<_> = probes.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let gap = |(index, &at): (usize, &i64)| {
        let next = probes.get(index + 1).copied();
        let floor = match next.is_none() && cadence.is_finite {
            true => cadence.interval_ms.max(DEFAULT_INTERVAL_MS),
            false => cadence.interval_ms,
        };
        let end = next.unwrap_or(now).min(now);
        let is_late = |usual: i64| end - at > usual * 2 + SLACK_MS;
        if !is_late(floor) {
            return None;
        }
        let around = index.saturating_sub(NEIGHBOURS)..pauses.len().min(index + NEIGHBOURS + 1);
        let mut others: Vec<_> = around.filter(|it| *it != index).map(|it| pauses[it]).collect();
        others.sort_unstable();
        let usual =
            others.get(others.len().saturating_sub(1) / 2).map_or(floor, |it| floor.max(*it));
        is_late(usual).then_some(at + usual..end)
    };
    probes.iter().enumerate().filter_map(gap).collect()
}

/// From 0 to 1.
pub fn share_of(span: Range<i64>, gaps: &[Range<i64>]) -> f64 {
    let overlap = |gap: &Range<i64>| (gap.end.min(span.end) - gap.start.max(span.start)).max(0);
    gaps.iter().map(overlap).sum::<i64>() as f64 / (span.end - span.start).max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_minutes(probes: &[i64], now: i64) -> Vec<(i64, i64)> {
        let probes: Vec<_> = probes.iter().map(|minute| minute * 60_000).collect();
        let gaps = find(&probes, now * 60_000, ProbeSchedule::default());
        gaps.iter().map(|gap| (gap.start / 60_000, gap.end / 60_000)).collect()
    }

    #[test]
    fn a_long_pause_is_a_gap_in_the_middle_or_at_the_end() {
        assert_eq!(in_minutes(&[0, 1, 2, 30, 31], 50), [(3, 30), (32, 50)]);
        assert_eq!(in_minutes(&[0], 10), [(1, 10)]);
    }

    #[test]
    fn one_missed_probe_or_a_slower_steady_pace_is_no_gap() {
        assert_eq!(in_minutes(&[0, 1, 3, 4], 5), []);
        assert_eq!(in_minutes(&[0, 15, 30, 45], 59), []);
        assert_eq!(in_minutes(&[0, 15, 30, 120, 135], 140), [(45, 120)]);
    }
}
