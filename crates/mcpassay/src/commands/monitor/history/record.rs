//! Recording a probe. The probe, what is learned from it and its alerts are committed together.

use mcpassay_config::FileError;
use mcpassay_engine::timing::tracker::SlowThreshold;
use mcpassay_model::Surface;
use mcpassay_model::monitor::{Incident, Kind};
use mcpassay_schema::Bounds;
use rusqlite::{Connection, OptionalExtension, Result};
use serde_json::{Map, Value};

use super::super::digest;
use super::super::watch::{Drift, Event, Watch};
use super::{History, ProbeSchedule, decode, encode, incidents, outbox};
use crate::commands::monitor::probe::Probe;

pub struct Policy {
    pub wait_limit: SlowThreshold,
    /// Takes the place of `patience.alert_after` while nothing can be stored for a later run.
    pub alert_after_unstored: usize,
    pub cadence: ProbeSchedule,
    pub bounds: Bounds,
    /// The digest of each webhook.
    pub webhooks: Vec<String>,
}

pub struct Recorded {
    /// The incidents that this probe opened or resolved.
    pub alerts: Vec<Incident>,
    /// The kind of each incident that is open now.
    pub open: Vec<Kind>,
}

impl History {
    pub fn record(
        &mut self,
        name: &str,
        at: i64,
        probe: &Probe,
        policy: &Policy,
    ) -> Result<Recorded, FileError> {
        let mut wait_limit = policy.wait_limit;
        if self.connection.path().is_none_or(str::is_empty) {
            wait_limit.alert_after = policy.alert_after_unstored;
        }
        self.write(|db| {
            let (server, mut watch) = load(db, name)?;
            watch.cadence = policy.cadence;
            let timings: Map<_, _> =
                probe.timings.iter().map(|(name, ms)| (name.clone(), Value::from(*ms))).collect();
            let sql =
                "INSERT INTO probes (server, at, up, problem, timings) VALUES (?, ?, ?, ?, ?)";
            let row = (server, at, probe.down.is_none(), probe.problem(), encode(&timings)?);
            db.prepare_cached(sql)?.execute(row)?;
            if let Some(surface) = &probe.surface {
                note_surface(db, server, surface, &mut watch.drift, policy.bounds)?;
            }
            let open = incidents::open_of(db, server)?;
            let mut alerts = Vec::new();
            for event in watch.observe(probe, at, &open, &wait_limit) {
                let id = match event {
                    Event::Open { kind, subject, message, since } => {
                        incidents::open(db, server, (kind, &subject), &message, [since, at])?
                    }
                    Event::Resolve(id) => incidents::resolve(db, id, at).map(|()| id)?,
                };
                alerts.extend(incidents::select(db, "WHERE i.id = ?", [id])?);
            }
            for alert in &alerts {
                policy.webhooks.iter().try_for_each(|it| outbox::queue(db, it, alert, at))?;
            }
            store(db, server, &watch)?;
            let open = incidents::open_of(db, server)?.iter().map(|it| it.kind).collect();
            Ok(Recorded { alerts, open })
        })
    }

    /// Takes a server's present surface and speed for normal. The next probes resolve their incidents.
    pub fn accept(&mut self, name: &str) -> Result<(), FileError> {
        self.write(|db| {
            let (server, mut watch) = load(db, name)?;
            db.execute("UPDATE surfaces SET accepted = seen WHERE server = ?", [server])?;
            watch.forget_what_is_normal();
            store(db, server, &watch)
        })
    }
}

/// A server that is not there yet is added.
fn load(db: &Connection, name: &str) -> Result<(i64, Watch)> {
    let mut select = db.prepare_cached("SELECT id, state FROM servers WHERE name = ?")?;
    let row = select.query_row([name], |row| Ok((row.get(0)?, decode(&row.get::<_, String>(1)?)?)));
    if let Some(known) = row.optional()? {
        return Ok(known);
    }
    db.execute("INSERT INTO servers (name, state) VALUES (?, '{}')", [name])?;
    Ok((db.last_insert_rowid(), Watch::default()))
}

fn store(db: &Connection, server: i64, watch: &Watch) -> Result<()> {
    let mut update = db.prepare_cached("UPDATE servers SET state = ? WHERE id = ?")?;
    update.execute((encode(watch)?, server)).map(drop)
}

/// The first surface of a server is accepted. Any other is compared with that once, when it appears.
fn note_surface(
    db: &Connection,
    server: i64,
    surface: &Surface,
    drift: &mut Drift,
    bounds: Bounds,
) -> Result<()> {
    let seen = encode(surface)?;
    let digest = digest(&seen);
    if drift.digest == digest {
        return Ok(());
    }
    let sql = "INSERT INTO surfaces (server, accepted, seen) VALUES (?1, ?2, ?2)
        ON CONFLICT (server) DO UPDATE SET seen = ?2 RETURNING accepted";
    let accepted: String = db.query_row(sql, (server, &seen), |row| row.get(0))?;
    // The client has bounded the depth, at a limit that may lie above the parser's own.
    let mut parser = serde_json::Deserializer::from_str(&accepted);
    parser.disable_recursion_limit();
    let accepted = serde::Deserialize::deserialize(&mut parser).or_else(|_| decode(&accepted))?;
    *drift = Drift::new(digest, &mcpassay_engine::surface::compare(&accepted, surface, bounds));
    Ok(())
}
