//! Alerts must not depend on the disk. While the file cannot be written, the monitor works on a copy of
//! its state in memory, and writes that back when it can. Probes are not kept there, so they leave a gap.

use std::fs::{File, OpenOptions, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use mcpassay_config::FileError;
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::{History, SCHEMA, beside, connect_to_look, explain, inspect};

/// All that a monitor changes, but for its probes. The last has the next incident's id.
const STATE: [&str; 5] = ["servers", "surfaces", "incidents", "deliveries", "sqlite_sequence"];
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// The history, for the one monitor that probes into it.
pub struct HistoryWriter {
    path: PathBuf,
    /// None until there is room to open it.
    file: Option<History>,
    /// The system frees it however the monitor ends.
    lock: Option<File>,
    fallback: Option<Fallback>,
}

struct Fallback {
    memory: History,
    problem: FileError,
    /// None if the file could not be read either, so that writing back would erase what it holds.
    retry_at: Option<Instant>,
}

impl HistoryWriter {
    pub fn claim(path: &Path) -> Result<Self, FileError> {
        let mut writer = Self { path: path.to_owned(), file: None, lock: None, fallback: None };
        match History::open_checking(path, u64::MAX) {
            Ok(file) => writer.file = Some(file),
            Err(problem) if mcpassay_config::is_disk_full(path) => {
                inspect(path, u64::MAX)?;
                writer.fall_back(problem)?;
            }
            Err(problem) => return Err(problem),
        }
        match lock(path) {
            Ok(lock) => writer.lock = Some(lock),
            Err(TryLockError::Error(_)) if mcpassay_config::is_disk_full(path) => {}
            Err(error) => {
                writer.fallback = None;
                return Err(not_locked(path, &error));
            }
        }
        Ok(writer)
    }

    /// Why the file is not being written, if it is not.
    pub fn problem(&self) -> Option<String> {
        self.fallback.as_ref().map(|fallback| fallback.problem.to_string())
    }

    /// Does `work` in the file, or else in memory.
    pub fn apply<T>(
        &mut self,
        work: impl Fn(&mut History) -> Result<T, FileError>,
    ) -> Result<T, FileError> {
        if self.fallback.as_ref().and_then(|it| it.retry_at).is_some_and(|at| at <= Instant::now())
        {
            self.write_back();
        }
        let memory = match (&mut self.fallback, &mut self.file) {
            (Some(fallback), _) => &mut fallback.memory,
            (None, Some(file)) => match work(file) {
                Err(problem) => self.fall_back(problem)?,
                done => return done,
            },
            (None, None) => return Err(FileError::new(&self.path, "the history is not open")),
        };
        let outcome = work(memory)?;
        memory.write(|db| db.execute("DELETE FROM probes", []))?;
        Ok(outcome)
    }

    fn fall_back(&mut self, problem: FileError) -> Result<&mut History, FileError> {
        let empty =
            Connection::open_in_memory().and_then(|db| db.execute_batch(SCHEMA).map(|()| db));
        let connection = empty.map_err(|error| explain(&self.path, &error))?;
        let mut memory = History { connection, path: self.path.clone() };
        let tables = [&STATE[..], &["deploys"]].concat();
        let copied = match (&self.file, self.path.canonicalize()) {
            (Some(file), _) => memory.write(|db| copy(&file.connection, db, &tables)),
            (None, Ok(file)) if !matches!(inspect(&file, 0), Ok(false)) => {
                memory.write(|db| copy(&connect_to_look(&file)?, db, &tables))
            }
            (None, _) => Ok(()),
        };
        let retry_at = copied.ok().map(|()| Instant::now() + RETRY_PAUSE);
        Ok(&mut self.fallback.insert(Fallback { memory, problem, retry_at }).memory)
    }

    fn write_back(&mut self) {
        let Some(fallback) = self.fallback.as_mut().filter(|it| it.retry_at.is_some()) else {
            return;
        };
        let began = Instant::now();
        if self.file.is_none() {
            self.file = History::open(&self.path).ok();
        }
        if self.lock.is_none() {
            self.lock = lock(&self.path).ok();
        }
        let file = self.file.as_mut().filter(|_| self.lock.is_some());
        match file.map(|file| file.write(|db| copy(&fallback.memory.connection, db, &STATE))) {
            Some(Ok(())) => self.fallback = None,
            // A locked file fails slowly, and alerts wait meanwhile.
            _ => fallback.retry_at = Some(Instant::now() + RETRY_PAUSE.max(began.elapsed() * 10)),
        }
    }
}

impl Drop for HistoryWriter {
    fn drop(&mut self) {
        self.write_back();
    }
}

fn copy(from: &Connection, to: &Connection, tables: &[&str]) -> rusqlite::Result<()> {
    for table in tables {
        to.execute(&format!("DELETE FROM {table}"), [])?;
        let mut select = from.prepare(&format!("SELECT * FROM {table}"))?;
        let columns = select.column_count();
        let places = vec!["?"; columns].join(", ");
        let mut insert = to.prepare(&format!("INSERT INTO {table} VALUES ({places})"))?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let values: rusqlite::Result<Vec<Value>> = (0..columns).map(|at| row.get(at)).collect();
            insert.execute(params_from_iter(values?))?;
        }
    }
    Ok(())
}

fn lock(path: &Path) -> Result<File, TryLockError> {
    let open =
        |file: PathBuf| OpenOptions::new().append(true).create(true).open(beside(&file, ".lock"));
    let lock = path.canonicalize().and_then(open).map_err(TryLockError::Error)?;
    lock.try_lock().map(|()| lock)
}

fn not_locked(path: &Path, error: &TryLockError) -> FileError {
    match error {
        TryLockError::Error(cause) => {
            FileError::new(path, format!("cannot lock the history: {cause}"))
        }
        TryLockError::WouldBlock => {
            FileError::new(path, "another monitor is writing to this history")
                .help("stop that one, or name another file with --db")
        }
    }
}
