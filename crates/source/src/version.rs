//! Comparing versions as their registries do, and telling a bounded range from an open one.

use std::cmp::Ordering;

use crate::package::Registry;
use crate::pattern::Pattern;

/// A leading `v` is allowed, as tags and Go have it.
pub fn semver(version: &str) -> Option<semver::Version> {
    semver::Version::parse(version.strip_prefix('v').unwrap_or(version)).ok()
}

/// Three numbers, with any suffix in the spelling of SemVer or, for Python, of PEP 440.
pub fn is_semantic(version: &str, registry: Option<Registry>) -> bool {
    let has_three = || pep440(version).is_some_and(|it| it.release().len() == 3);
    semver(version).is_some() || registry == Some(Registry::Pypi) && has_three()
}

/// Whether two spellings, such as `v1.0.0-rc.1` and `1.0.0rc1`, name one release.
pub fn is_same(a: &str, b: &str) -> bool {
    a == b || compare(Registry::Npm, a, b) == Some(Ordering::Equal)
}

/// None if either is no version.
pub fn compare(registry: Registry, a: &str, b: &str) -> Option<Ordering> {
    match semver(a).zip(semver(b)).filter(|_| registry != Registry::Pypi) {
        Some((a, b)) => Some(a.cmp_precedence(&b)),
        None => Some(pep440(a)?.cmp(&pep440(b)?)),
    }
}

/// A local label, as in `2.1.0+cpu`, names a build of a release and not another release.
fn pep440(version: &str) -> Option<pep440_rs::Version> {
    version.parse().ok().map(pep440_rs::Version::without_local)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    /// Any version at all, or a moving tag or branch.
    None,
    /// A least version, and no greatest.
    Below,
    Both,
    Exact,
}

pub fn bound(registry: Registry, range: &str) -> Bound {
    static COMMIT: Pattern = Pattern::new(r"[#@=]([0-9a-f]{7,40}|(semver:)?[v^~]?\d+\.\d+\S*)\b");
    static LOCAL: Pattern = Pattern::new(r"\A(workspace|file|link|portal|catalog|path|patch):");
    let range = range.trim();
    let range = range.strip_prefix("npm:").map_or(range, |it| it.rsplit('@').next().unwrap_or(it));
    let one = |range: &str| {
        let range = range.trim();
        let digits = range.trim_start_matches(['=', 'v', ' ']);
        let is_number = digits.starts_with(|c: char| c.is_ascii_digit());
        let is_whole = match registry {
            Registry::Npm => semver(digits).is_some(),
            Registry::Cargo => range.starts_with('='),
            _ => !range.contains('*'),
        };
        match () {
            _ if is_number && is_whole => Bound::Exact,
            _ if is_number || range.contains(['<', '^', '~']) || range.contains("==") => {
                Bound::Both
            }
            _ if range.contains('>') => Bound::Below,
            _ => Bound::None,
        }
    };
    match () {
        _ if LOCAL.is_match(range) => Bound::Exact,
        _ if range.contains('/') => {
            let is_file = [".tgz", ".whl", ".gz", ".zip"].iter().any(|it| range.ends_with(it));
            if is_file || COMMIT.is_match(range) { Bound::Exact } else { Bound::None }
        }
        _ => range.split("||").map(one).min().unwrap_or(Bound::None),
    }
}
