//! What one thread has counted. Its size does not grow with the number of requests.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;
use mcpassay_model::Evidence;
use mcpassay_model::load::{Bucket, ErrorKind, Latency};

use super::rate::ServiceTimes;
use super::request_error::RequestError;

const MAX_GROUPS: usize = 200;
const MAX_BUCKETS: usize = 14;

/// Durations in microseconds, to three digits. It takes no room until it is used.
#[derive(Clone, Default)]
pub struct Times(Option<Histogram<u64>>);

impl Times {
    pub fn record(&mut self, time: Duration) {
        if self.0.is_none() {
            self.0 = Histogram::new(3).ok();
        }
        if let Some(histogram) = &mut self.0 {
            let _ = histogram.record(time.as_secs() * 1_000_000 + u64::from(time.subsec_micros()));
        }
    }

    pub fn add(&mut self, other: &Self) {
        match (&mut self.0, &other.0) {
            (Some(ours), Some(theirs)) => drop(ours.add(theirs)),
            (None, theirs) => self.0.clone_from(theirs),
            (Some(_), None) => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn shortest(&self) -> Duration {
        Duration::from_micros(self.0.as_ref().map_or(0, Histogram::min))
    }

    /// In milliseconds.
    pub fn percentile(&self, rank: f64) -> f64 {
        self.0.as_ref().map_or(0.0, |histogram| histogram.value_at_percentile(rank) as f64 / 1000.0)
    }

    pub fn latency(&self) -> Latency {
        self.0.as_ref().map_or_else(Latency::default, |histogram| Latency {
            count: histogram.len(),
            min: histogram.min() as f64 / 1000.0,
            mean: histogram.mean().round() / 1000.0,
            p50: self.percentile(50.0),
            p90: self.percentile(90.0),
            p95: self.percentile(95.0),
            p99: self.percentile(99.0),
            max: histogram.max() as f64 / 1000.0,
        })
    }

    /// With round bounds, as close together as a short table allows.
    pub fn buckets(&self) -> Vec<Bucket> {
        const SCALES: [&[u64]; 4] = [
            &[10, 12, 15, 20, 25, 30, 40, 50, 60, 80],
            &[10, 15, 20, 30, 50, 70],
            &[10, 20, 50],
            &[10, 30],
        ];
        let Some(histogram) = &self.0 else { return Vec::new() };
        let mut bounds = Vec::new();
        for scale in SCALES {
            let all =
                (0..12).flat_map(|power| scale.iter().map(move |step| step * 10_u64.pow(power)));
            bounds = all.filter(|bound| *bound >= histogram.min()).collect();
            bounds.truncate(bounds.partition_point(|bound| *bound < histogram.max()) + 1);
            if bounds.len() <= MAX_BUCKETS {
                break;
            }
        }
        let mut below = 0;
        let bucket = |bound: u64| {
            let within = histogram.count_between(0, bound);
            Bucket {
                up_to_ms: bound as f64 / 1000.0,
                count: within - std::mem::replace(&mut below, within),
            }
        };
        bounds.into_iter().map(bucket).collect()
    }
}

#[derive(Clone, Default)]
pub struct Count {
    pub requests: u64,
    pub errors: u64,
    /// Those of the requests that were sent once the load was over, and are no part of its rate.
    pub afterwards: u64,
    pub times: Times,
}

impl Count {
    /// A broken connection says nothing of how long an answer takes, and would flatter the times.
    pub fn record(&mut self, latency: Duration, error: Option<ErrorKind>) {
        self.requests += 1;
        self.errors += u64::from(error.is_some());
        if error != Some(ErrorKind::Connection) {
            self.times.record(latency);
        }
    }

    pub fn under_load(&self) -> u64 {
        self.requests - self.afterwards
    }

    pub fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.errors += other.errors;
        self.afterwards += other.afterwards;
        self.times.add(&other.times);
    }
}

#[derive(Clone)]
pub struct Group {
    pub count: u64,
    pub message: String,
    pub evidence: Vec<Evidence>,
}

/// Moments are since the end of the warm-up.
#[derive(Clone, Default)]
pub struct Tally {
    /// One for each row of the report.
    pub rows: Vec<Count>,
    /// One for each row too. Only a fixed rate fills them.
    pub service: Vec<ServiceTimes>,
    /// Those that have not been collected yet, counted from zero.
    pub seconds: Vec<(u64, Count)>,
    pub kinds: BTreeMap<ErrorKind, u64>,
    /// By row, kind and code.
    pub groups: BTreeMap<(usize, ErrorKind, i64), Group>,
    pub connect: Times,
    pub first_event: Times,
    pub session: Times,
    /// How late a request left although a connection was free.
    pub lag: Times,
    pub closed: u64,
    pub abandoned: u64,
    pub warm_up: u64,
    /// Operations that were carried out. A scenario is one, however many its requests.
    pub turns: u64,
    /// Those answered so long after the end that they are no part of the rate.
    pub late_turns: u64,
    /// How far past the end the last answers came, in all.
    pub overhang: Duration,
    pub last_answer: Option<Duration>,
    pub last_loss: Option<Duration>,
    /// The largest share of its time that a thread of ours was at work.
    pub busy: f64,
}

impl Tally {
    pub fn new(rows: usize) -> Self {
        Self {
            rows: vec![Count::default(); rows],
            service: vec![ServiceTimes::default(); rows],
            ..Self::default()
        }
    }

    /// Whether it is the first error of its group.
    pub fn record(
        &mut self,
        row: usize,
        latency: Duration,
        (moment, second): (Duration, u64),
        request_error: Option<&RequestError>,
    ) -> bool {
        let kind = request_error.map(|request_error| request_error.kind);
        self.rows[row].record(latency, kind);
        if self.seconds.last().is_none_or(|(last, _)| *last != second) {
            self.seconds.push((second, Count::default()));
        }
        if let Some((_, count)) = self.seconds.last_mut() {
            count.record(latency, kind);
        }
        match request_error.is_some_and(RequestError::is_loss) {
            true => self.last_loss = Some(moment),
            false => self.last_answer = Some(moment),
        }
        request_error.is_some_and(|request_error| self.blame(row, request_error))
    }

    /// A request to the idle server, once the load is over. Its time would flatter the load's.
    pub fn count_afterwards(
        &mut self,
        row: usize,
        second: u64,
        request_error: Option<&RequestError>,
    ) {
        let errors = u64::from(request_error.is_some());
        let count = Count { requests: 1, errors, afterwards: 1, ..Count::default() };
        self.rows[row].add(&count);
        self.seconds.push((second, count));
        if let Some(request_error) = request_error {
            self.blame(row, request_error);
        }
    }

    /// Counts an error by its kind and its group. Whether it is the first of that group.
    pub fn blame(&mut self, row: usize, request_error: &RequestError) -> bool {
        *self.kinds.entry(request_error.kind).or_default() += 1;
        let key = (row, request_error.kind, request_error.code);
        if let Some(group) = self.groups.get_mut(&key) {
            group.count += 1;
        } else if self.groups.len() < MAX_GROUPS {
            let (message, evidence) = (request_error.message(), request_error.evidence());
            self.groups.insert(key, Group { count: 1, message, evidence });
            return true;
        }
        false
    }

    /// All but the seconds.
    pub fn add(&mut self, other: &Self) {
        self.rows.iter_mut().zip(&other.rows).for_each(|(ours, theirs)| ours.add(theirs));
        self.service.iter_mut().zip(&other.service).for_each(|(ours, theirs)| ours.add(theirs));
        for (kind, count) in &other.kinds {
            *self.kinds.entry(*kind).or_default() += count;
        }
        for (key, theirs) in &other.groups {
            let ours = self.groups.entry(*key).and_modify(|ours| ours.count += theirs.count);
            ours.or_insert_with(|| theirs.clone());
        }
        self.connect.add(&other.connect);
        self.first_event.add(&other.first_event);
        self.session.add(&other.session);
        self.lag.add(&other.lag);
        self.closed += other.closed;
        self.abandoned += other.abandoned;
        self.warm_up += other.warm_up;
        self.turns += other.turns;
        self.late_turns += other.late_turns;
        self.overhang += other.overhang;
        self.last_answer = self.last_answer.max(other.last_answer);
        self.last_loss = self.last_loss.max(other.last_loss);
        self.busy = self.busy.max(other.busy);
    }
}
