//! What a repository's own files say. Git is never run, since a stranger's config can make it run anything.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::pattern::Pattern;
use crate::tree::{MAX_FILE_BYTES, read_plain};

const MAX_TAGS: usize = 20_000;

static REMOTE: Pattern = Pattern::new(r"^\[remote [^\[]*?^\s*url\s*=\s*(\S+)");

#[derive(Default)]
pub struct Repository {
    top: PathBuf,
    /// Without any credentials. None if it is only a path on this machine.
    pub remote: Option<String>,
    pub head: Option<String>,
    /// Each with the commit that it marks, or with its own id where that could not be read.
    pub tags: BTreeMap<String, String>,
    tracked: BTreeSet<Vec<u8>>,
}

impl Repository {
    /// A `.git` that is a file or a link points out of the tree, and so says only that there is one.
    pub(crate) fn read(top: &Path) -> Option<Self> {
        let store = top.join(".git");
        let mut repository = Self { top: top.to_owned(), ..Self::default() };
        if !store.symlink_metadata().ok()?.is_dir() {
            return Some(repository);
        }
        let inside = |name: &str| {
            let path = store.join(name);
            (!name.contains("..") && path.canonicalize().ok()? == path).then_some(path)
        };
        let bytes = |name: &str| read_plain(&inside(name)?, MAX_FILE_BYTES);
        let text = |name: &str| Some(String::from_utf8_lossy(&bytes(name)?).trim().to_owned());

        let mut refs = packed_refs(&text("packed-refs").unwrap_or_default());
        let mut folders = vec!["refs/tags".to_owned()];
        while let Some(folder) = folders.pop().filter(|_| refs.len() < MAX_TAGS) {
            let entries = inside(&folder).and_then(|it| std::fs::read_dir(it).ok());
            for entry in entries.into_iter().flatten().flatten().take(MAX_TAGS) {
                let name = format!("{folder}/{}", entry.file_name().to_string_lossy());
                let Some(id) = text(&name).filter(|id| is_id(id)) else {
                    folders.push(name);
                    continue;
                };
                let object = bytes(&format!("objects/{}/{}", &id[..2], &id[2..]));
                refs.insert(name, object.and_then(|it| tagged_commit(&it)).unwrap_or(id));
            }
        }
        let head = text("HEAD").and_then(|head| match head.strip_prefix("ref: refs/") {
            Some(name) => text(&format!("refs/{name}")).or(refs.get(&head[5..]).cloned()),
            None => Some(head),
        });
        repository.head = head.filter(|id| is_id(id));
        let tag = |(name, id): (String, _)| Some((name.strip_prefix("refs/tags/")?.to_owned(), id));
        repository.tags = refs.into_iter().filter_map(tag).collect();
        let config = text("config").unwrap_or_default();
        repository.remote = REMOTE.all(&config).find_map(|hit| web_address(hit.group(1)));
        repository.tracked = tracked(&bytes("index").unwrap_or_default());
        Some(repository)
    }

    /// A folder is tracked if anything in it is.
    pub(crate) fn tracks(&self, path: &Path) -> bool {
        let path =
            path.strip_prefix(&self.top).unwrap_or(path).to_string_lossy().replace('\\', "/");
        let inside = format!("{path}/").into_bytes();
        self.tracked.contains(path.as_bytes())
            || self.tracked.range(inside.clone()..).next().is_some_and(|it| it.starts_with(&inside))
    }
}

fn is_id(text: &str) -> bool {
    text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn packed_refs(text: &str) -> BTreeMap<String, String> {
    let (mut refs, mut last) = (BTreeMap::new(), "");
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let (id, name) = line.split_once(' ').unwrap_or((line.trim_start_matches('^'), last));
        refs.insert(name.to_owned(), id.to_owned());
        last = name;
    }
    refs
}

fn tagged_commit(object: &[u8]) -> Option<String> {
    let mut start = Vec::new();
    flate2::read::ZlibDecoder::new(object).take(200).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(start.strip_prefix(b"tag ")?).into_owned();
    Some(start.split_once("\0object ")?.1.lines().next()?.to_owned())
}

/// The paths in an index of version 2 or 3 with SHA-1 ids, which is what Git writes unless told otherwise.
fn tracked(index: &[u8]) -> BTreeSet<Vec<u8>> {
    const FLAGS_AT: usize = 60;
    let mut paths = BTreeSet::new();
    let Some(([b'D', b'I', b'R', b'C', 0, 0, 0, 2 | 3, count @ ..], mut rest)) =
        index.split_first_chunk::<12>()
    else {
        return paths;
    };
    for _ in 0..u32::from_be_bytes(*count) {
        let Some(flags) = rest.get(FLAGS_AT) else { break };
        let start = FLAGS_AT + if flags & 0x40 == 0 { 2 } else { 4 };
        let path = rest.get(start..).and_then(|it| it.split(|byte| *byte == 0).next());
        let path = path.unwrap_or_default();
        paths.insert(path.to_vec());
        rest = rest.get((start + path.len() + 8) & !7..).unwrap_or_default();
    }
    paths
}

/// `git@host:a/b.git`, `github:a/b` or `git+https://user:token@host/a/b` as `https://host/a/b`.
pub fn web_address(remote: &str) -> Option<String> {
    let forges =
        [("github:", "github.com"), ("gitlab:", "gitlab.com"), ("bitbucket:", "bitbucket.org")];
    let short =
        forges.iter().find_map(|(it, host)| Some(format!("{host}/{}", remote.strip_prefix(it)?)));
    let address = match (short, remote.split_once("://")) {
        (Some(short), _) => short,
        (None, Some((scheme, rest))) if scheme != "file" => rest.to_owned(),
        (None, None) if remote.contains('@') => remote.replacen(':', "/", 1),
        _ => return None,
    };
    let address = address.rsplit('@').next()?.trim_end_matches('/').trim_end_matches(".git");
    address.contains('.').then(|| format!("https://{address}"))
}
