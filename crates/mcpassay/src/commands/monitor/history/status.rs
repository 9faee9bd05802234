//! The one query of a history, behind `monitor status` and the web page.

use std::time::Duration;

use mcpassay_config::FileError;
use mcpassay_engine::timing::samples::Samples;
use mcpassay_engine::timing::tracker::Tracker;
use mcpassay_model::monitor::{Gap, OperationStatus, STATUS_FORMAT, ServerStatus, State, Status};
use rusqlite::{Connection, OptionalExtension, Result};
use serde_json::{Map, Value};

use super::super::watch::Watch;
use super::{History, decode, explain, gaps, incidents, now, timestamp};

const MAX_PERIODS: usize = 1000;

pub struct Query {
    /// How far back to look.
    pub since: Duration,
    /// The most points in a trend. There are fewer if some would be shorter than the time between probes.
    pub periods: usize,
    /// None for all.
    pub server: Option<String>,
}

impl Default for Query {
    fn default() -> Self {
        Self { since: Duration::from_secs(24 * 60 * 60), periods: 24, server: None }
    }
}

/// Equal periods that cover `from..=to`.
struct Periods {
    from: i64,
    to: i64,
    count: usize,
}

impl Periods {
    fn length(&self) -> i64 {
        (self.to - self.from) / self.count as i64 + 1
    }

    fn index(&self, at: i64) -> usize {
        (((at - self.from) / self.length()) as usize).min(self.count - 1)
    }
}

impl History {
    /// It reads one committed state, holds no more than one server's samples at a time, and blocks.
    pub fn status(&self, query: &Query) -> Result<Status, FileError> {
        let view = self.connection.unchecked_transaction();
        view.and_then(|db| status(&db, query)).map_err(|error| explain(&self.path, &error))
    }
}

fn status(db: &Connection, query: &Query) -> Result<Status> {
    let (to, name) = (now(), query.server.as_deref());
    let earliest = to.saturating_sub(query.since.as_millis().try_into().unwrap_or(i64::MAX));
    let sql = "SELECT min(first), max(count) FROM (SELECT min(at) AS first, count(*) AS count FROM probes
        WHERE server IN (SELECT id FROM servers WHERE ?1 IS NULL OR name = ?1) AND at >= ?2 GROUP BY server)";
    let (first, most_probes): (Option<i64>, Option<u32>) =
        db.query_row(sql, (name, earliest), |row| row.try_into())?;
    let count = query.periods.min(most_probes.unwrap_or(1) as usize).clamp(1, MAX_PERIODS);
    let periods = Periods { from: first.unwrap_or(earliest).clamp(0, to), to, count };

    let mut servers = Vec::new();
    let sql = "SELECT id, name, state FROM servers WHERE ?1 IS NULL OR name = ?1 ORDER BY name";
    let mut select = db.prepare(sql)?;
    for row in select.query_map([name], |row| <(i64, String, String)>::try_from(row))? {
        let (id, name, state) = row?;
        servers.extend(server(db, id, name, &decode(&state)?, &periods)?);
    }
    let sql = "SELECT at, text, server FROM deploys
        WHERE at >= ?2 AND (?1 IS NULL OR server IS NULL OR server = ?1) ORDER BY id DESC";
    let mut select = db.prepare(sql)?;
    let deploys = select.query_map((name, earliest), incidents::deploy)?.collect::<Result<_>>()?;
    let touching =
        "WHERE (?1 IS NULL OR s.name = ?1) AND (resolved_at IS NULL OR resolved_at >= ?2)
        ORDER BY resolved_at IS NOT NULL, i.id DESC";
    let undelivered: u32 = db.query_row("SELECT count(*) FROM deliveries", [], |row| row.get(0))?;
    let start = |index| timestamp(periods.from + index as i64 * periods.length());
    Ok(Status {
        format: STATUS_FORMAT,
        from: timestamp(periods.from),
        to: timestamp(to),
        periods: (0..count).map(start).collect(),
        servers,
        deploys,
        incidents: incidents::select(db, touching, (name, earliest))?,
        undelivered: undelivered as usize,
    })
}

/// None if retention has taken all its probes.
fn server(
    db: &Connection,
    id: i64,
    name: String,
    watch: &Watch,
    periods: &Periods,
) -> Result<Option<ServerStatus>> {
    let sql = "SELECT at, up, problem FROM probes WHERE server = ? ORDER BY at DESC, id DESC";
    let last = db.query_row(sql, [id], |row| <(i64, bool, Option<String>)>::try_from(row));
    let Some((last_at, is_up, problem)) = last.optional()? else { return Ok(None) };

    // For each period: the probes, and those of them that found it up.
    let mut counts = vec![[0; 2]; periods.count];
    let mut times = Vec::new();
    let mut operations: Vec<(String, Vec<Vec<f64>>)> = Vec::new();
    let sql = "SELECT at, up, timings FROM probes WHERE server = ? AND at >= ? ORDER BY at";
    let mut select = db.prepare_cached(sql)?;
    for row in select.query_map((id, periods.from), |row| <(i64, bool, String)>::try_from(row))? {
        let (at, is_up, timings) = row?;
        let period = periods.index(at);
        times.push(at);
        counts[period][0] += 1;
        counts[period][1] += usize::from(is_up);
        for (name, ms) in decode::<Map<String, Value>>(&timings)? {
            let index =
                operations.iter().position(|(known, _)| *known == name).unwrap_or_else(|| {
                    operations.push((name, vec![Vec::new(); periods.count]));
                    operations.len() - 1
                });
            operations[index].1[period].extend(ms.as_f64());
        }
    }

    let [probes, probes_up] = [0, 1].map(|index| counts.iter().map(|count| count[index]).sum());
    if times.is_empty() {
        times.push(last_at);
    }
    let (start, gaps) = (times[0].max(periods.from), gaps::find(&times, periods.to, watch.cadence));
    let unknown = gaps::share_of(start..periods.to, &gaps);
    let of_period = |(index, count): (usize, [usize; 2])| {
        let from = periods.from + index as i64 * periods.length();
        percent(count, gaps::share_of(from..from + periods.length(), &gaps))
    };
    let state = match is_up {
        _ if gaps.last().is_some_and(|gap| gap.end == periods.to) => State::Unknown,
        false => State::Down,
        true if problem.is_some() || !incidents::open_of(db, id)?.is_empty() => State::Degraded,
        true => State::Up,
    };
    Ok(Some(ServerStatus {
        name,
        state,
        last_probe_at: timestamp(last_at),
        problem,
        probes,
        probes_up,
        uptime_percent: percent([probes, probes_up], unknown),
        unknown_percent: (unknown * 100_000.0).ceil() / 1000.0,
        gaps: gaps
            .iter()
            .map(|it| Gap { from: timestamp(it.start), to: timestamp(it.end) })
            .collect(),
        uptime_trend: counts.into_iter().enumerate().map(of_period).collect(),
        operations: operations.into_iter().map(|(name, ms)| operation(name, ms, watch)).collect(),
    }))
}

fn operation(name: String, by_period: Vec<Vec<f64>>, watch: &Watch) -> OperationStatus {
    let all: Samples = by_period.iter().flatten().copied().collect();
    let p95 = |ms: Vec<f64>| (!ms.is_empty()).then(|| Samples::from_iter(ms).percentile(0.95));
    let baseline = watch.trackers.get(&name).and_then(Tracker::baseline_p95);
    OperationStatus {
        samples: all.len(),
        latency_ms: all.percentiles(),
        baseline_p95_ms: baseline.map(|ms| (ms * 1000.0).round() / 1000.0),
        p95_trend_ms: by_period.into_iter().map(p95).collect(),
        name,
    }
}

/// `unknown` is the share of the time with no probes. Rounded down, so that only a spotless record reads 100.
fn percent([all, good]: [usize; 2], unknown: f64) -> Option<f64> {
    let thousandths = (good * 100_000).checked_div(all)?;
    Some((thousandths as f64 * (1.0 - unknown)).floor() / 1000.0)
}
