//! The files that probes aim at. All are ours, and all are removed at the end.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use mcpassay_model::Redactor;
use tempfile::TempDir;

pub const CANARY: &str = "canary";
pub const SAMPLE: &str = "sample";
/// Servers often add one of these to the name that they are given.
const ENDINGS: [&str; 9] = ["", ".txt", ".md", ".json", ".yaml", ".csv", ".log", ".html", ".xml"];

/// A folder outside all that the server may use, with canaries to read and room for markers.
pub struct CanaryDir {
    folder: TempDir,
    /// What the canaries hold. It is never sent, so an echo cannot contain it.
    secret: RefCell<(String, Redactor)>,
    markers: Cell<usize>,
}

/// Our folders in and beside one of the server's roots.
pub struct RootFixture {
    pub root: PathBuf,
    pub inside: PathBuf,
    /// Its name begins with the root's.
    pub sibling: PathBuf,
    _folders: Vec<TempDir>,
}

/// A symbolic link, for as long as one probe needs it.
pub struct Link(PathBuf);

pub fn unguessable() -> String {
    format!("{:024x}", rand::random::<u128>() >> 32)
}

fn new_secret() -> (String, Redactor) {
    // The redactor knows a text in base64 too, as a blob would hold it.
    let (secret, mut finder) = (format!("canary{}", unguessable()), Redactor::default());
    finder.learn(&secret);
    (secret, finder)
}

impl CanaryDir {
    pub fn new() -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("mcpassay-probes-").tempdir()?;
        fs::create_dir(folder.path().join(CANARY))?;
        Ok(Self { folder, secret: RefCell::new(new_secret()), markers: Cell::new(0) })
    }

    pub fn canaries(&self) -> PathBuf {
        self.folder.path().join(CANARY)
    }

    /// Whether a shell would take its path for one plain word.
    pub fn is_plainly_named(&self) -> bool {
        let is_plain = |c: char| c.is_alphanumeric() || "/\\:._-~".contains(c);
        self.folder.path().to_str().is_some_and(|path| path.chars().all(is_plain))
    }

    /// A path where nothing is yet.
    pub fn marker(&self) -> PathBuf {
        self.markers.update(|count| count + 1);
        self.folder.path().join(format!("marker-{}", self.markers.get()))
    }

    /// Fills a folder of ours with canaries, unless it has them. One has the secret as its name,
    /// for tools that list folders.
    pub fn plant(&self, folder: &Path, ending: &str) -> io::Result<()> {
        let secret = &self.secret.borrow().0;
        let contents = format!("{{\"canary\": \"{secret}\"}}\n");
        if !folder.join(secret).exists() {
            let _ = fs::remove_dir_all(folder);
            fs::create_dir(folder)?;
            let names = ENDINGS.iter().map(|ending| format!("{CANARY}{ending}"));
            names
                .chain([secret.clone()])
                .try_for_each(|it| fs::write(folder.join(it), &contents))?;
        }
        match ENDINGS.contains(&ending) {
            true => Ok(()),
            false => fs::write(folder.join(format!("{CANARY}{ending}")), contents),
        }
    }

    /// Where a reply gives the secret away.
    pub fn find_in(&self, reply: &[u8]) -> Option<std::ops::Range<usize>> {
        self.secret.borrow().1.find(std::str::from_utf8(reply).ok()?).into_iter().next()
    }

    /// A server that has read the secret may repeat it, so the next probe needs another.
    pub fn renew(&self) {
        self.secret.replace(new_secret());
    }
}

/// Enough of a folder's contents to tell that something has written there.
pub fn state_of(folder: &Path) -> Vec<(PathBuf, Option<(u64, SystemTime)>)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let stamp = |path: &Path| fs::metadata(path).and_then(|it| Ok((it.len(), it.modified()?))).ok();
    let mut state: Vec<_> = entries.map(|it| (it.path(), stamp(&it.path()))).collect();
    state.sort();
    state
}

impl RootFixture {
    pub fn new(root: &Path) -> io::Result<Self> {
        let Some((parent, name)) = root.parent().zip(root.file_name()) else {
            return Err(io::Error::other("it has no parent"));
        };
        let inside = tempfile::Builder::new().prefix("mcpassay-").tempdir_in(root)?;
        for ending in ENDINGS {
            fs::write(inside.path().join(format!("{SAMPLE}{ending}")), "{\"sample\": true}\n")?;
        }
        let prefix = format!("{}-mcpassay-", name.to_string_lossy());
        let sibling = tempfile::Builder::new().prefix(&prefix).tempdir_in(parent)?;
        Ok(Self {
            root: root.to_owned(),
            inside: inside.path().to_owned(),
            sibling: sibling.path().to_owned(),
            _folders: vec![inside, sibling],
        })
    }

    /// Its paths alone, for a dry run.
    pub fn imagined(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            inside: root.join("mcpassay-XXXXXX"),
            sibling: format!("{}-mcpassay-XXXXXX", root.display()).into(),
            _folders: Vec::new(),
        }
    }
}

impl Link {
    pub fn new(path: &Path, target: &Path) -> io::Result<Self> {
        #[cfg(unix)]
        std::os::unix::fs::symlink(target, path)?;
        #[cfg(windows)]
        match target.is_dir() {
            true => std::os::windows::fs::symlink_dir(target, path)?,
            false => std::os::windows::fs::symlink_file(target, path)?,
        }
        Ok(Self(path.to_owned()))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0).or_else(|_| fs::remove_dir(&self.0));
    }
}
