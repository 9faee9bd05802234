//! The monitor's SQLite file. It holds all of the monitor's state, so a restart takes up where it left off.

mod fallback;
mod gaps;
mod incidents;
mod outbox;
mod record;
mod status;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use mcpassay_config::FileError;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

pub use self::fallback::HistoryWriter;
pub use self::gaps::ProbeSchedule;
pub use self::outbox::Delivery;
pub use self::record::Policy;
pub use self::status::Query;

/// In SQLite's `user_version`.
const FORMAT: i64 = 1;
/// `MCPA`, which tells our file from any other database.
const APPLICATION_ID: i64 = 0x4D43_5041;
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
/// Checking every page of a larger file would keep `status` and `mark` waiting.
const MAX_CHECKED_BYTES: u64 = 256 << 20;
const TABLES: [&str; 6] = ["servers", "surfaces", "probes", "deploys", "incidents", "deliveries"];

/// Times are milliseconds since 1970.
const SCHEMA: &str = "
CREATE TABLE servers (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, state TEXT NOT NULL);
CREATE TABLE surfaces (server INTEGER PRIMARY KEY, accepted TEXT NOT NULL, seen TEXT NOT NULL);
CREATE TABLE probes (
    id INTEGER PRIMARY KEY, server INTEGER NOT NULL, at INTEGER NOT NULL,
    up INTEGER NOT NULL, problem TEXT, timings TEXT NOT NULL);
CREATE INDEX probes_by_time ON probes (server, at);
CREATE TABLE deploys (id INTEGER PRIMARY KEY, at INTEGER NOT NULL, text TEXT NOT NULL, server TEXT);
CREATE TABLE incidents (
    id INTEGER PRIMARY KEY AUTOINCREMENT, server INTEGER NOT NULL,
    kind TEXT NOT NULL, subject TEXT NOT NULL, message TEXT NOT NULL,
    since INTEGER NOT NULL, alerted_at INTEGER NOT NULL, resolved_at INTEGER, deploy TEXT);
CREATE UNIQUE INDEX open_incidents ON incidents (server, kind, subject) WHERE resolved_at IS NULL;
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY, webhook TEXT NOT NULL, at INTEGER NOT NULL, alert TEXT NOT NULL);
";

pub struct History {
    connection: Connection,
    path: PathBuf,
}

pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

pub fn timestamp(at: i64) -> String {
    // The formatter has no room for a year past 9999.
    let since_1970 = Duration::from_millis(at.clamp(0, 253_402_300_799_000).unsigned_abs());
    humantime::format_rfc3339_millis(UNIX_EPOCH + since_1970).to_string()
}

impl History {
    /// For writing beside a monitor that may be running. A missing file is made.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        Self::open_checking(path, MAX_CHECKED_BYTES)
    }

    /// For queries alone, of a file that has been [checked](Self::check).
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY).and_then(|db| {
            // Even a reader makes an index of the log, which a full disk has no room for.
            match (pragma(&db, "user_version"), path.canonicalize()) {
                (Err(_), Ok(file)) => connect_to_look(&file),
                _ => Ok(db),
            }
        });
        let connection = connection.map_err(|error| explain(path, &error))?;
        Ok(Self { connection, path: path.to_owned() })
    }

    /// Rejects all but a sound history of our format.
    pub fn check(path: &Path) -> Result<(), FileError> {
        Self::check_up_to(path, MAX_CHECKED_BYTES)
    }

    /// The same without reading every page, for a reader that comes back every few seconds.
    pub fn check_format(path: &Path) -> Result<(), FileError> {
        Self::check_up_to(path, 0)
    }

    fn check_up_to(path: &Path, largest_checked: u64) -> Result<(), FileError> {
        let missing = || {
            FileError::new(path, "there is no history here yet")
                .help("`mcpassay monitor` writes it; --db names another file")
        };
        inspect(path, largest_checked)?.then_some(()).ok_or_else(missing)
    }

    fn open_checking(path: &Path, largest_checked: u64) -> Result<Self, FileError> {
        inspect(path, largest_checked)?;
        mcpassay_config::check_writable(path)?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let connection = connect(path, flags).and_then(prepare);
        let connection = connection.map_err(|error| explain(path, &error))?;
        Ok(Self { connection, path: path.to_owned() })
    }

    /// Does all of `work` or none of it.
    fn write<T>(
        &mut self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, FileError> {
        let begun = self.connection.transaction_with_behavior(TransactionBehavior::Immediate);
        let done = begun.and_then(|transaction| {
            let outcome = work(&transaction)?;
            transaction.commit().map(|()| outcome)
        });
        done.map_err(|error| explain(&self.path, &error))
    }

    /// With no `server`, the deploy concerns all.
    pub fn mark(&mut self, text: &str, server: Option<&str>, at: i64) -> Result<(), FileError> {
        let sql = "INSERT INTO deploys (at, text, server) VALUES (?, ?, ?)";
        self.write(|db| db.execute(sql, (at, text, server)).map(drop))
    }

    /// Forgets what is older, but for open incidents and each server's last deploy.
    pub fn prune(&mut self, before: i64) -> Result<(), FileError> {
        self.write(|db| {
            for sql in [
                "DELETE FROM probes WHERE server IN (SELECT id FROM servers) AND at < ?",
                "DELETE FROM incidents WHERE resolved_at < ?",
                "DELETE FROM deploys WHERE at < ? AND id NOT IN (SELECT max(id) FROM deploys GROUP BY server)",
            ] {
                db.execute(sql, [before])?;
            }
            Ok(())
        })
    }

    pub fn server_names(&self) -> Result<Vec<String>, FileError> {
        let names = self.connection.prepare("SELECT name FROM servers ORDER BY id");
        let names = names.and_then(|mut names| names.query_map([], |row| row.get(0))?.collect());
        names.map_err(|error| explain(&self.path, &error))
    }
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    // SQLite gives names such as `:memory:` and `file:x` a meaning of their own.
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

fn prepare(mut connection: Connection) -> rusqlite::Result<Connection> {
    // With a write-ahead log, a commit survives the process's death, and readers never hold up a probe.
    connection.pragma_update(None, "journal_mode", "WAL")?;
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    connection.pragma_update(None, "journal_size_limit", 16 << 20)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if pragma(&transaction, "user_version")? == 0 {
        transaction.execute_batch(SCHEMA)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", FORMAT)?;
    }
    transaction.commit()?;
    Ok(connection)
}

fn pragma(connection: &Connection, name: &str) -> rusqlite::Result<i64> {
    connection.pragma_query_value(None, name, |row| row.get(0))
}

/// Whether there is a history yet. It changes nothing, and makes no file beside it.
fn inspect(path: &Path, largest_checked: u64) -> Result<bool, FileError> {
    let Ok((file, metadata)) = path.canonicalize().and_then(|file| Ok((file, path.metadata()?)))
    else {
        return Ok(false);
    };
    if !metadata.is_file() {
        return Err(FileError::new(path, "this is not a file"));
    }
    // SQLite takes a file of one byte for an empty database.
    if (1..512).contains(&metadata.len()) {
        return Err(damaged(path, "it is too short to be a database"));
    }
    let checks_pages = metadata.len() <= largest_checked;
    let verdict = connect_to_look(&file).and_then(|db| check_all(&db, path, checks_pages));
    verdict.map_err(|error| explain(path, &error))?
}

/// Makes no file beside it, and so works on a full disk. `file` is canonical.
fn connect_to_look(file: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY;
    let through_log =
        || connect(file, flags).and_then(|db| pragma(&db, "user_version").map(|_| db));
    let Ok(url) = url::Url::from_file_path(file) else { return through_log() };
    let without_log = || {
        Connection::open_with_flags(
            format!("{url}?immutable=1"),
            flags | OpenFlags::SQLITE_OPEN_URI,
        )
    };
    match beside(file, "-wal").metadata().map(|log| log.len()) {
        Err(_) => without_log(),
        // A writer that found the disk full leaves an empty log, and no room for its index.
        Ok(0) => through_log().or_else(|_| without_log()),
        Ok(_) => through_log(),
    }
}

fn check_all(
    db: &Connection,
    path: &Path,
    checks_pages: bool,
) -> rusqlite::Result<Result<bool, FileError>> {
    // One view of the file, though a monitor may be making it just now.
    db.execute_batch("BEGIN")?;
    let mut tables = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?;
    let tables: Vec<String> = tables.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let error = match (pragma(db, "application_id")?, pragma(db, "user_version")?) {
        (0, 0) if tables.is_empty() => return Ok(Ok(false)),
        (APPLICATION_ID, FORMAT) => {
            let lacking = TABLES.iter().find(|table| tables.iter().all(|each| each != *table));
            let soundness: String = match checks_pages {
                true => db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?,
                false => "ok".to_owned(),
            };
            match lacking {
                Some(table) => damaged(path, &format!("it has no table {table}")),
                None if soundness == "ok" => return Ok(Ok(true)),
                None => damaged(path, soundness.lines().last().unwrap_or_default()),
            }
        }
        (APPLICATION_ID, format) if format > FORMAT => {
            let message = format!(
                "this history has the newer format {format}; the newest we read is {FORMAT}"
            );
            FileError::new(path, message).help("upgrade mcpassay, or name another file with --db")
        }
        _ => FileError::new(path, "this database is not a history of mcpassay's")
            .help("name another file with --db"),
    };
    Ok(Err(error))
}

fn damaged(path: &Path, how: &str) -> FileError {
    FileError::new(path, format!("the history is damaged, and was left as it is: {how}"))
        .help("restore it from a backup, or move it away to start a new one")
}

fn explain(path: &Path, error: &rusqlite::Error) -> FileError {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            damaged(path, &error.to_string())
        }
        _ => FileError::new(path, format!("cannot use the history: {error}")),
    }
}

/// A column that holds JSON.
fn decode<T: serde::de::DeserializeOwned>(json: &str) -> rusqlite::Result<T> {
    serde_json::from_str(json).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, error.into())
    })
}

fn encode(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value)
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}
