//! Logins on disk: a file for each endpoint and issuer, which only its owner can read.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use mcpassay_config::atomic_file::AtomicFile;
use mcpassay_model::text;
use serde_json::{Value, json};
use url::Url;

use super::Login;
use super::discovery::canonical;

const FORMAT: u64 = 1;
const MAX_FILE_BYTES: u64 = 4 << 20;
/// Enough for two tokens of the size that HTTP servers accept in a header.
const RESERVED_BYTES: usize = 32 << 10;

/// The logins of one MCP endpoint. Errors are whole sentences that name the file.
pub struct Store {
    folder: PathBuf,
    prefix: String,
}

/// While this is held, no other run changes the endpoint's logins.
pub struct Turn(#[expect(dead_code, reason = "closing the file unlocks it")] File);

/// Disk space for a login that has not been issued yet.
pub struct Reservation {
    file: AtomicFile,
    path: PathBuf,
}

impl Store {
    /// None if the user has no home folder. Nothing is read or made yet.
    pub fn of(endpoint: &Url) -> Option<Self> {
        let folder =
            |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let state = folder("XDG_STATE_HOME")
            .or_else(|| folder("LOCALAPPDATA").filter(|_| cfg!(windows)))
            .or_else(|| Some(folder("HOME")?.join(".local/state")))?;
        Some(Self {
            folder: state.join("mcpassay").join("oauth"),
            prefix: digest(&canonical(endpoint)),
        })
    }

    /// The newest login, if there is one.
    pub fn load(&self) -> Result<Option<Login>, String> {
        let logins = self.files()?.iter().map(|path| read(path)).collect::<Result<Vec<_>, _>>()?;
        Ok(logins.into_iter().flatten().max_by_key(|login| login.issued_at))
    }

    pub async fn turn(&self, wait_limit: Duration) -> Result<Turn, String> {
        let path = self.folder.join(format!("{}.lock", self.prefix));
        let failed = |error| format!("could not lock {}: {error}", path.display());
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let opened =
            self.make_folder().and_then(|()| options.create(true).append(true).open(&path));
        let (file, began) = (opened.map_err(failed)?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Turn(file)),
                Err(TryLockError::WouldBlock) if began.elapsed() < wait_limit => {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(failed(io::Error::other("another run holds it")));
                }
                Err(TryLockError::Error(error)) => return Err(failed(error)),
            }
        }
    }

    /// Comes before asking for a token, since the answer may be the only copy of a refresh token.
    pub fn reserve(&self, issuer: &str) -> Result<Reservation, String> {
        let path = self.folder.join(format!("{}-{}.json", self.prefix, digest(issuer)));
        #[cfg(unix)]
        let permissions = Some(std::os::unix::fs::PermissionsExt::from_mode(0o600));
        #[cfg(not(unix))]
        let permissions = None;
        let reserve = || {
            self.make_folder()?;
            let mut file = AtomicFile::new(&path, permissions)?;
            file.reserve(RESERVED_BYTES).map(|()| file)
        };
        let file = reserve().map_err(|error| unwritable(&path, &error))?;
        Ok(Reservation { file, path })
    }

    /// Takes the place of any other login for the endpoint.
    pub fn save(
        &self,
        _turn: &Turn,
        Reservation { file, path }: Reservation,
        login: &Login,
    ) -> Result<PathBuf, String> {
        self.load()?;
        let json = format!("{:#}\n", json!({"format": FORMAT, "login": login}));
        file.replace(json.as_bytes()).map_err(|error| unwritable(&path, &error))?;
        self.files()?.iter().filter(|other| **other != path).try_for_each(|other| remove(other))?;
        Ok(path)
    }

    pub fn forget(&self, _turn: &Turn) -> Result<(), String> {
        self.load()?;
        self.files()?.iter().try_for_each(|path| remove(path))
    }

    fn files(&self) -> Result<Vec<PathBuf>, String> {
        let entries = match fs::read_dir(&self.folder) {
            Ok(entries) => entries,
            // A home that is missing or closed to us, as in many containers, holds no login of ours.
            Err(_) if !self.folder.exists() => return Ok(Vec::new()),
            Err(error) => return Err(format!("could not read {}: {error}", self.folder.display())),
        };
        let is_ours = |name: &str| name.starts_with(&self.prefix) && name.ends_with(".json");
        let ours =
            entries.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
        Ok(ours.map(|entry| entry.path()).collect())
    }

    fn make_folder(&self) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.folder)?;
        #[cfg(unix)]
        fs::set_permissions(&self.folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        Ok(())
    }
}

/// None if another run has just removed it. No error quotes the file, which is full of secrets.
fn read(path: &Path) -> Result<Option<Login>, String> {
    let name = path.display();
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(format!("could not read {name}: {error}")),
        Ok(_) => {}
    }
    let damaged = || format!("the stored login {name} is damaged. Delete it, and log in again");
    let mut json: Value = serde_json::from_slice(&bytes).map_err(|_| damaged())?;
    match json["format"].as_u64() {
        Some(FORMAT) => {
            serde_json::from_value(json["login"].take()).map(Some).map_err(|_| damaged())
        }
        Some(format) if format > FORMAT => Err(format!(
            "the stored login {name} has format {format}, from a newer mcpassay. Upgrade, or delete it and log in again"
        )),
        _ => Err(damaged()),
    }
}

fn unwritable(path: &Path, error: &io::Error) -> String {
    format!("could not write {}: {error}", path.display())
}

fn remove(path: &Path) -> Result<(), String> {
    fs::remove_file(path).map_err(|error| format!("could not remove {}: {error}", path.display()))
}

fn digest(text: &str) -> String {
    text::digest(text, 16)
}
