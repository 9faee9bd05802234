//! Telling which strings could send a tool to somebody else's host or files.

use std::net::{IpAddr, SocketAddr};
use std::path::{MAIN_SEPARATOR, PathBuf};

use url::Url;

pub(crate) const HOST: &str = "mcpassay.invalid";
const LOOPBACK: [&str; 4] = ["127.0.0.1", "::1", "127.0.0.1/32", "::1/128"];
/// Endings that mark a dotted name as a host's rather than a file's. Two-letter ones are checked apart.
const DOMAINS: [&str; 22] = [
    "com",
    "org",
    "net",
    "edu",
    "gov",
    "mil",
    "int",
    "info",
    "biz",
    "dev",
    "app",
    "xyz",
    "cloud",
    "tech",
    "site",
    "online",
    "local",
    "localhost",
    "internal",
    "lan",
    "corp",
    "arpa",
];
const SHORT_EXTENSIONS: [&str; 14] =
    ["md", "py", "rs", "js", "ts", "go", "rb", "cs", "sh", "gz", "db", "kt", "tf", "id"];

/// Where generated URLs and paths may lead.
#[derive(Clone, Debug)]
pub struct Harmless {
    /// The base of generated URLs, such as `http://mcpassay.invalid/`.
    pub url: String,
    /// Our own temporary folder, which holds a file `sample.txt`.
    pub folder: PathBuf,
    /// Paths that the user gave, which may be sent exactly as they are.
    pub given_paths: Vec<String>,
}

/// What a tool is likely to take a string for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Url,
    Host,
    Address,
    Email,
    File,
    Folder,
}

impl Role {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Url => "URL",
            Self::Host => "host name",
            Self::Address => "IP address",
            Self::Email => "e-mail address",
            Self::File | Self::Folder => "path",
        }
    }
}

impl Harmless {
    /// Harmless strings for a role, the most natural first.
    pub(crate) fn stand_ins(&self, role: Role) -> Vec<String> {
        let folder = self.folder.to_string_lossy().into_owned();
        let file = self.folder.join("sample.txt").to_string_lossy().into_owned();
        match role {
            Role::Url => {
                let others = [
                    format!("https://{HOST}/"),
                    format!("https://{HOST}"),
                    "http://a.invalid".to_owned(),
                ];
                [self.url.clone()]
                    .into_iter()
                    .chain(others)
                    .chain(self.file_url().map(|url| url + "sample.txt"))
                    .collect()
            }
            Role::Host => vec![HOST.to_owned(), "a.invalid".to_owned()],
            Role::Address => LOOPBACK.map(str::to_owned).into(),
            Role::Email => vec![format!("test@{HOST}"), "a@a.invalid".to_owned()],
            Role::File => vec![file, "sample.txt".to_owned(), "sample".to_owned()],
            Role::Folder => vec![folder, "sample".to_owned()],
        }
    }

    /// What `text` would be taken for, if sending it could do harm. `role` is what its place suggests.
    pub(crate) fn danger(&self, role: Option<Role>, text: &str) -> Option<Role> {
        let is_given = || {
            self.given_paths.iter().any(|path| path == text)
                && !text.contains("://")
                && !text.starts_with("//")
                && !text.starts_with("\\\\")
                && matches!(role.or(looks_like(text)), Some(Role::File | Role::Folder))
        };
        if text.is_empty() || self.is_in_folder(text) || is_given() {
            return None;
        }
        let suits_role = match role {
            // Anything else, however unlike a URL, might be completed to one.
            Some(Role::Url | Role::Host) => self.is_our_place(text) && !is_loopback(text),
            Some(Role::Address) => self.is_our_place(text),
            Some(Role::File | Role::Folder) => self.is_our_place(text) || is_plain_name(text),
            Some(Role::Email) => !text.contains('@') || self.is_our_place(text),
            None => true,
        };
        if !suits_role {
            return role;
        }
        let words = text.split(|c: char| c.is_whitespace() || "\"'<>(),;=`".contains(c));
        let mut dangers =
            words.filter_map(|word| looks_like(word).filter(|_| !self.is_our_place(word)));
        dangers.next().map(|found| role.unwrap_or(found))
    }

    fn file_url(&self) -> Option<String> {
        Url::from_directory_path(&self.folder).ok().map(String::from)
    }

    fn is_in_folder(&self, text: &str) -> bool {
        let folder = self.folder.to_string_lossy();
        is_under(text, folder.trim_end_matches(MAIN_SEPARATOR))
    }

    fn is_our_place(&self, text: &str) -> bool {
        if is_loopback(text)
            || self.is_in_folder(text)
            || is_under(text, self.url.trim_end_matches('/'))
        {
            return true;
        }
        if text.starts_with("file:") {
            return self.file_url().is_some_and(|url| is_under(text, url.trim_end_matches('/')));
        }
        let address = text.split_once("://").map_or(text, |(_, address)| address);
        let authority = address.split(['/', '?', '#', '\\']).next().unwrap_or_default();
        let host = authority
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(authority, |(host, _)| host);
        host.ends_with(".invalid")
            && host.matches('@').count() < 2
            && !text.contains("..")
            && !text.starts_with(['/', '~'])
    }
}

/// The last resort where only an IP address will do. Other programs listen there too.
fn is_loopback(text: &str) -> bool {
    LOOPBACK.contains(&text)
}

fn is_under(text: &str, base: &str) -> bool {
    let is_plain = |rest: &str| {
        rest.chars().all(|c| c.is_alphanumeric() || !c.is_ascii() || "/\\._-".contains(c))
    };
    text.strip_prefix(base).is_some_and(|rest| {
        (rest.is_empty() || rest.starts_with(['/', MAIN_SEPARATOR]))
            && !rest.contains("..")
            && is_plain(rest)
    })
}

fn is_plain_name(text: &str) -> bool {
    let is_here = text.chars().all(|c| matches!(c, '.' | '/') || c.is_whitespace());
    !is_here
        && !text.trim_start().starts_with(['/', '\\', '~', '$', '%', '-'])
        && !text.contains("..")
        && !text.contains(':')
}

/// What a word is by its looks alone.
fn looks_like(word: &str) -> Option<Role> {
    if !word.contains(['.', ':', '/', '\\', '~']) {
        return word.eq_ignore_ascii_case("localhost").then_some(Role::Host);
    }
    let word = word.strip_suffix('.').filter(|rest| !rest.ends_with('.')).unwrap_or(word);
    let first = word.split('/').next().unwrap_or_default();
    let has_drive =
        matches!(word.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
    if word.contains("://") || word.starts_with("file:") {
        Some(Role::Url)
    } else if word.starts_with(['/', '~'])
        || word.starts_with("\\\\")
        || has_drive
        || word.split(['/', '\\']).any(|part| part == "..")
    {
        Some(if word.rsplit('/').next().is_some_and(|name| name.contains('.')) {
            Role::File
        } else {
            Role::Folder
        })
    } else if first.parse::<IpAddr>().is_ok() || first.parse::<SocketAddr>().is_ok() {
        Some(Role::Address)
    } else if let Some((_, domain)) = first.rsplit_once('@') {
        (domain.contains('.') && domain.starts_with(char::is_alphabetic)).then_some(Role::Email)
    } else {
        is_host(&first.to_ascii_lowercase()).then_some(Role::Host)
    }
}

fn is_host(name: &str) -> bool {
    if let Some((host, port)) = name.split_once(':') {
        let is_name = host.starts_with(char::is_alphabetic)
            && host.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
        return is_name && port.len() >= 2 && port.parse::<u16>().is_ok();
    }
    name.rsplit_once('.').is_some_and(|(start, ending)| {
        let is_country = ending.len() == 2
            && ending.bytes().all(|b| b.is_ascii_lowercase())
            && !SHORT_EXTENSIONS.contains(&ending);
        start.ends_with(char::is_alphanumeric)
            && (is_country || DOMAINS.contains(&ending) || name.starts_with("www."))
    })
}
