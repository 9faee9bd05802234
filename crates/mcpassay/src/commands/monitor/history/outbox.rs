//! Alerts that a webhook has yet to take. They are queued in the transaction that raises them.

use mcpassay_config::FileError;
use mcpassay_model::monitor::Incident;
use rusqlite::{Connection, OptionalExtension, Row};

use super::{History, decode, encode, explain};

pub struct Delivery {
    pub id: i64,
    pub queued_at: i64,
    /// As it stood when it was opened, or resolved.
    pub incident: Incident,
}

/// `webhook` is a digest, since a webhook's URL is a secret.
pub fn queue(db: &Connection, webhook: &str, incident: &Incident, at: i64) -> rusqlite::Result<()> {
    let sql = "INSERT INTO deliveries (webhook, at, alert) VALUES (?, ?, ?)";
    db.execute(sql, (webhook, at, encode(incident)?)).map(drop)
}

impl History {
    /// The oldest, so that a recovery never overtakes its alert.
    pub fn next_delivery(&self, webhook: &str) -> Result<Option<Delivery>, FileError> {
        let sql = "SELECT id, at, alert FROM deliveries WHERE webhook = ? ORDER BY id LIMIT 1";
        let delivery = |row: &Row| {
            let incident = decode(&row.get::<_, String>(2)?)?;
            Ok(Delivery { id: row.get(0)?, queued_at: row.get(1)?, incident })
        };
        let next = self.connection.query_row(sql, [webhook], delivery).optional();
        next.map_err(|error| explain(&self.path, &error))
    }

    pub fn finish_delivery(&mut self, id: i64) -> Result<(), FileError> {
        self.write(|db| db.execute("DELETE FROM deliveries WHERE id = ?", [id]).map(drop))
    }

    /// For those whose webhook is no longer configured, which nobody would give up on.
    pub fn drop_deliveries(&mut self, before: i64) -> Result<(), FileError> {
        self.write(|db| db.execute("DELETE FROM deliveries WHERE at < ?", [before]).map(drop))
    }
}
