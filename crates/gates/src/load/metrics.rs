//! What a round comes to.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use mcpassay_model::load::{ErrorGroup, ErrorKind, LoadDetails, OperationFigures, Sessions};

use super::round::Round;
use super::shared_state::SharedLoadState;
use super::tally::{Count, Tally, Times};

const MAX_GROUPS_SHOWN: usize = 50;

pub struct Metrics {
    pub details: LoadDetails,
    pub tally: Tally,
    pub total: Count,
    /// From the end of the warm-up to the last moment at which a request could begin.
    pub window: Duration,
    /// The time over which the requests were served.
    serving_s: f64,
    shared_state: Arc<SharedLoadState>,
}

impl Metrics {
    /// Without the series, and what is no round's own.
    pub fn of(round: &Round) -> Self {
        let (field, tally) = (&round.field, round.tally());
        let (shared_state, profile) = (field.shared_state.clone(), &field.profile);
        let mut total = Count::default();
        for (_, count) in
            shared_state.rows.iter().zip(&tally.rows).filter(|it| it.0.is_of_requests())
        {
            total.add(count);
        }
        let window = round.end() - profile.warm_up;
        // Replies that come after the end took time that the window lacks.
        let serving_s = match field.pacer {
            Some(_) if tally.late_turns < tally.turns => {
                window.as_secs_f64() * tally.turns as f64 / (tally.turns - tally.late_turns) as f64
            }
            Some(_) => tally.last_answer.unwrap_or_default().max(window).as_secs_f64(),
            None => (window + tally.overhang / shared_state.users.max(1) as u32).as_secs_f64(),
        };
        let unsent = field.pacer.as_ref().map_or(0, |pacer| {
            let (taken, waiting) = pacer.progress();
            let is_whole = round.end() == profile.end;
            let due = if is_whole { profile.due_before(profile.end) } else { taken + waiting };
            due.saturating_sub(taken.max(profile.due_before(profile.warm_up)))
        });
        let measured = |times: &Times| (!times.is_empty()).then(|| times.latency());
        let count_of =
            |kind: &ErrorKind| (*kind, tally.kinds.get(kind).copied().unwrap_or_default());
        let details = LoadDetails {
            requests: total.requests,
            errors: total.errors,
            unsent,
            warm_up_requests: tally.warm_up,
            latency_ms: total.times.latency(),
            connect_ms: measured(&tally.connect),
            first_event_ms: measured(&tally.first_event),
            rate: field.pacer.as_ref().map(|_| profile.peak()),
            connections: shared_state.users,
            duration_s: rounded(window.as_secs_f64()),
            errors_by_kind: ErrorKind::ALL.iter().map(count_of).collect(),
            error_groups: error_groups(&shared_state, &tally),
            histogram: total.times.buckets(),
            judged_replies: round.judged_replies,
            sessions: measured(&tally.session).map(|open_ms| Sessions {
                opened: open_ms.count,
                closed: tally.closed,
                abandoned: tally.abandoned,
                open_ms,
            }),
            ..LoadDetails::default()
        };
        let mut metrics = Self { details, tally, total, window, serving_s, shared_state };
        metrics.details.rps = metrics.rate_of(metrics.total.under_load());
        metrics.details.operations = metrics.operations();
        metrics
    }

    fn operations(&self) -> Vec<OperationFigures> {
        let rows = self.shared_state.rows.iter().zip(&self.tally.rows);
        rows.map(|(row, count)| OperationFigures {
            name: row.name.clone(),
            kind: row.kind.clone(),
            requests: count.requests,
            errors: count.errors,
            rps: self.rate_of(count.under_load()),
            latency_ms: count.times.latency(),
        })
        .collect()
    }

    pub fn rate_of(&self, count: u64) -> f64 {
        if self.serving_s > 0.0 { rounded(count as f64 / self.serving_s) } else { 0.0 }
    }

    pub fn row_of(&self, operation: &str) -> Option<usize> {
        self.shared_state.rows.iter().position(|row| row.name == operation)
    }

    /// Of one operation, or of all.
    pub fn count_of(&self, operation: Option<&str>) -> Option<&Count> {
        match operation {
            Some(name) => self.tally.rows.get(self.row_of(name)?),
            None => Some(&self.total),
        }
    }
}

fn error_groups(shared_state: &SharedLoadState, tally: &Tally) -> Vec<ErrorGroup> {
    let groups = tally.groups.iter().map(|((row, kind, _), group)| ErrorGroup {
        kind: *kind,
        operation: shared_state.rows[*row].name.clone(),
        count: group.count,
        message: group.message.clone(),
    });
    let mut groups: Vec<_> = groups.collect();
    groups.sort_by_key(|group| Reverse(group.count));
    groups.truncate(MAX_GROUPS_SHOWN);
    groups
}

/// To three decimals.
pub fn rounded(number: f64) -> f64 {
    (number * 1000.0).round() / 1000.0
}
