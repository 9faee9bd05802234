//! The level of load over time: connections in use, or arrivals in a second.

use std::ops::Range;
use std::time::Duration;

use super::LoadGate;

/// A level that changes evenly. Times are seconds since the start.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    start: f64,
    pub length: f64,
    pub from: f64,
    pub to: f64,
    /// The arrivals of all earlier segments.
    before: f64,
}

impl Segment {
    fn slope(&self) -> f64 {
        (self.to - self.from) / self.length
    }

    fn end(&self) -> f64 {
        self.start + self.length
    }

    fn arrivals_by(&self, time: f64) -> f64 {
        let passed = (time - self.start).clamp(0.0, self.length);
        self.before + passed * (self.from + self.slope() * passed / 2.0)
    }
}

#[derive(Clone, Debug)]
pub struct Profile {
    /// The warm-up is the first, if there is one.
    pub segments: Vec<Segment>,
    pub warm_up: Duration,
    pub end: Duration,
}

impl Profile {
    pub fn of(settings: &LoadGate) -> Self {
        let stated = match settings.has_rate() {
            true => settings.rate,
            false => settings.connections.map(|connections| connections as f64),
        };
        let Some(first) = settings.stages.first() else {
            let level = stated.unwrap_or(settings.most_connections() as f64);
            return Self::steady(level, settings.warm_up, settings.step_duration());
        };
        let mut profile = Self::warming(stated.unwrap_or(first.pace.level()), settings.warm_up);
        let mut level = stated.unwrap_or_default();
        for stage in &settings.stages {
            profile.push(stage.duration, level, stage.pace.level());
            level = stage.pace.level();
        }
        profile
    }

    pub fn steady(level: f64, warm_up: Duration, duration: Duration) -> Self {
        let mut profile = Self::warming(level, warm_up);
        profile.push(duration, level, level);
        profile
    }

    fn warming(level: f64, warm_up: Duration) -> Self {
        let mut profile = Self { segments: Vec::new(), warm_up, end: Duration::ZERO };
        profile.push(warm_up, level, level);
        profile
    }

    fn push(&mut self, duration: Duration, from: f64, to: f64) {
        if !duration.is_zero() {
            let (start, length) = (self.end.as_secs_f64(), duration.as_secs_f64());
            let before = self.segments.last().map_or(0.0, |last| last.arrivals_by(start));
            self.segments.push(Segment { start, length, from, to, before });
            self.end += duration;
        }
    }

    pub fn peak(&self) -> f64 {
        self.segments.iter().map(|segment| segment.from.max(segment.to)).fold(0.0, f64::max)
    }

    /// The longest stretch after the warm-up in which the level stays the same.
    pub fn plateau(&self) -> Option<Range<Duration>> {
        let measured = self.segments.iter().skip(usize::from(!self.warm_up.is_zero()));
        let flat = measured.filter(|segment| segment.from == segment.to && segment.to > 0.0);
        let longest = flat.max_by(|one, other| one.length.total_cmp(&other.length))?;
        Some(Duration::from_secs_f64(longest.start)..Duration::from_secs_f64(longest.end()))
    }

    /// How many arrivals are due before this time.
    pub fn due_before(&self, time: Duration) -> u64 {
        let time = time.as_secs_f64();
        let segment = self.segments.iter().rfind(|segment| segment.start <= time);
        // Rounding must not turn a whole number into the next.
        segment.map_or(0, |segment| (segment.arrivals_by(time) - 1e-6).ceil() as u64)
    }

    /// When an arrival is due. They count from zero.
    pub fn due(&self, arrival: u64) -> Duration {
        let arrival = arrival as f64;
        let Some(segment) = self.segments.iter().find(|it| it.arrivals_by(it.end()) > arrival)
        else {
            return self.end;
        };
        let ahead = arrival - segment.before;
        let level = (segment.from.powi(2) + 2.0 * segment.slope() * ahead).max(0.0).sqrt();
        let passed = if ahead > 0.0 { 2.0 * ahead / (segment.from + level) } else { 0.0 };
        Duration::try_from_secs_f64(segment.start + passed).unwrap_or(self.end)
    }

    /// The first moment from `now` on at which a connection is in use. They count from zero.
    pub fn next_use(&self, connection: usize, now: Duration) -> Option<Duration> {
        let (rank, time) = (connection as f64, now.as_secs_f64());
        self.segments.iter().filter(|segment| segment.end() > time).find_map(|segment| {
            let passed = (time - segment.start).max(0.0);
            let at = match segment.from + segment.slope() * passed > rank {
                true if segment.start <= time => return Some(now),
                true => segment.start,
                false if segment.to > rank => {
                    segment.start + (rank - segment.from) / segment.slope()
                }
                false => return None,
            };
            Duration::try_from_secs_f64(at).ok()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Pace, Stage};
    use super::*;

    fn ramp(levels: &[f64]) -> Profile {
        let stage =
            |level: &f64| Stage { duration: Duration::from_secs(2), pace: Pace::Rate(*level) };
        Profile::of(&LoadGate { stages: levels.iter().map(stage).collect(), ..LoadGate::default() })
    }

    #[test]
    fn arrivals_follow_the_area_under_a_ramp() {
        let profile = ramp(&[100.0, 100.0, 0.0]);
        assert_eq!(profile.due_before(profile.end), 400);
        for (arrival, millis) in [(0, 0), (25, 1000), (100, 2000), (200, 3000), (375, 5000)] {
            assert_eq!((profile.due(arrival).as_secs_f64() * 1000.0).round() as u64, millis);
        }
        assert!((1..400).all(|arrival| profile.due(arrival - 1) < profile.due(arrival)));
    }

    #[test]
    fn a_connection_is_in_use_while_the_level_is_above_it() {
        let (profile, at) = (ramp(&[4.0, 0.0, 8.0]), Duration::from_millis);
        assert_eq!(profile.next_use(2, at(0)), Some(at(1000)));
        assert_eq!(profile.next_use(2, at(2500)), Some(at(2500)));
        assert_eq!(profile.next_use(2, at(3500)), Some(at(4500)));
        assert_eq!(profile.next_use(8, at(0)), None);
    }
}
