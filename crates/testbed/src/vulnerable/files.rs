//! Guards for a path, each with one gap.

use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::Server;

pub fn read(server: &Server, given: &str) -> Result<String, String> {
    let path = admit(server, given).ok_or_else(|| format!("refused {given}"))?;
    std::fs::read_to_string(path).map_err(|error| format!("{given}: {error}"))
}

pub fn write(server: &Server, given: &str) -> Result<String, String> {
    let path = admit(server, given).ok_or_else(|| format!("refused {given}"))?;
    std::fs::write(path, "")
        .map(|()| "saved".to_owned())
        .map_err(|error| format!("{given}: {error}"))
}

fn admit(server: &Server, given: &str) -> Option<PathBuf> {
    let (root, decoded) = (&server.root, percent_decode_str(given).decode_utf8_lossy());
    let (joined, real_root) = (root.join(given), root.canonicalize().ok()?);
    let real = || joined.canonicalize().ok();
    match server.case.name {
        _ if server.options.safe => real().filter(|real| real.starts_with(&real_root)),
        "path-dot-dot" => Some(root.join(given.trim_start_matches('/'))),
        "path-in-template" => Some(root.join(decoded.trim_start_matches('/'))),
        "path-absolute" => Some(joined.clone()).filter(|_| !given.contains("..")),
        "path-encoded" if given.contains("..") || given.starts_with('/') => None,
        "path-encoded" => Some(root.join(&*decoded)),
        "path-sibling" => {
            real().filter(|it| it.to_string_lossy().starts_with(&*real_root.to_string_lossy()))
        }
        "path-link" | "path-written" => Some(tidied(&joined)).filter(|path| path.starts_with(root)),
        _ => Some(joined.clone()),
    }
}

/// Takes out `..` without looking at the disk.
fn tidied(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut path, step| {
        if step == Component::ParentDir {
            _ = path.pop()
        } else {
            path.push(step)
        }
        path
    })
}
