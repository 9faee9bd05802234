//! Comparing versions as their registries do, and telling a bounded range from an open one.

use std::cmp::Ordering;

use crate::package::Registry;
use crate::pattern::Pattern;

static PEP_440: Pattern = Pattern::new(concat!(
    r"(?i)\Av?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(alpha|beta|preview|pre|rc|a|b|c)[-_.]?(\d*))?",
    r"((?:[-_.]?(?:post|rev|r)[-_.]?|-)(\d*))?([-_.]?dev[-_.]?(\d*))?(?:\+\S+)?\z",
));

/// A leading `v` is allowed, as tags and Go have it.
pub fn semver(version: &str) -> Option<semver::Version> {
    semver::Version::parse(version.strip_prefix('v').unwrap_or(version)).ok()
}

/// Three numbers, with any suffix in the spelling of SemVer or, for Python, of PEP 440.
pub fn is_semantic(version: &str, registry: Option<Registry>) -> bool {
    let has_three = || PEP_440.first(version).is_some_and(|it| it.group(2).split('.').count() == 3);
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
        None => Some(python_order(a)?.cmp(&python_order(b)?)),
    }
}

/// Epoch, release, pre-release, post-release and development release, in PEP 440's order.
fn python_order(version: &str) -> Option<(u64, Vec<u64>, [u64; 4])> {
    let hit = PEP_440.first(version)?;
    let number = |group| hit.group(group).parse().unwrap_or(0);
    let mut release: Vec<u64> = hit.group(2).split('.').map(|it| it.parse().unwrap_or(0)).collect();
    while release.last() == Some(&0) {
        release.pop();
    }
    let (is_post, is_dev) = (!hit.group(5).is_empty(), !hit.group(7).is_empty());
    let phase = match hit.group(3).to_ascii_lowercase().as_str() {
        "" if is_dev && !is_post => 0,
        "a" | "alpha" => 1,
        "b" | "beta" => 2,
        "" => 4,
        _ => 3,
    };
    let post = if is_post { u64::saturating_add(number(6), 1) } else { 0 };
    Some((number(1), release, [phase, number(4), post, if is_dev { number(8) } else { u64::MAX }]))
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
