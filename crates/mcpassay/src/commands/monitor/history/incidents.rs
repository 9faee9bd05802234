//! The rows of incidents and deploys.

use mcpassay_model::monitor::{Deploy, Incident, Kind};
use rusqlite::{Connection, OptionalExtension, Params, Result, Row};

use super::{decode, encode, timestamp};

/// `rest` is the query from its `WHERE` on, and may speak of `incidents` as `i` and of `servers` as `s`.
pub fn select(db: &Connection, rest: &str, params: impl Params) -> Result<Vec<Incident>> {
    let sql = format!(
        "SELECT i.id, s.name, json_quote(kind), subject, message, since, alerted_at, resolved_at, deploy
         FROM incidents i JOIN servers s ON s.id = i.server {rest}"
    );
    let incident = |row: &Row| {
        Ok(Incident {
            id: row.get(0)?,
            server: row.get(1)?,
            kind: decode(&row.get::<_, String>(2)?)?,
            subject: row.get(3)?,
            message: row.get(4)?,
            since: timestamp(row.get(5)?),
            alerted_at: timestamp(row.get(6)?),
            resolved_at: row.get::<_, Option<i64>>(7)?.map(timestamp),
            deploy: row.get::<_, Option<String>>(8)?.as_deref().map(decode).transpose()?,
        })
    };
    db.prepare_cached(&sql)?.query_map(params, incident)?.collect()
}

pub fn open_of(db: &Connection, server: i64) -> Result<Vec<Incident>> {
    select(db, "WHERE i.server = ? AND resolved_at IS NULL", [server])
}

/// From the columns `at, text, server`.
pub fn deploy(row: &Row) -> Result<Deploy> {
    Ok(Deploy { at: timestamp(row.get(0)?), text: row.get(1)?, server: row.get(2)? })
}

/// Gives the incident's id. It keeps its own copy of the deploy, which retention may remove sooner.
pub fn open(
    db: &Connection,
    server: i64,
    (kind, subject): (Kind, &str),
    message: &str,
    [since, at]: [i64; 2],
) -> Result<i64> {
    let last_deploy = "SELECT at, text, server FROM deploys
        WHERE server IS NULL OR server = (SELECT name FROM servers WHERE id = ?) ORDER BY id DESC";
    let deploy = db.query_row(last_deploy, [server], deploy).optional()?;
    db.execute(
        "INSERT INTO incidents (server, kind, subject, message, since, alerted_at, deploy)
         VALUES (?, ?, ?, ?, ?, ?, ?)",
        (
            server,
            kind.as_str(),
            subject,
            message,
            since,
            at,
            deploy.as_ref().map(encode).transpose()?,
        ),
    )?;
    Ok(db.last_insert_rowid())
}

pub fn resolve(db: &Connection, incident: i64, at: i64) -> Result<()> {
    db.execute("UPDATE incidents SET resolved_at = ? WHERE id = ?", (at, incident)).map(drop)
}
