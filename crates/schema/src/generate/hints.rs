//! What a property's format, name and description suggest about its value.

use super::Shape;
use crate::harmless::Role;

const DATE: &str = "2024-01-15";
pub(super) const DATE_TIME: &str = "2024-01-15T12:00:00Z";
const QUOTES: [char; 3] = ['\'', '"', '`'];
const UUID: &str = "3f2b8c1e-5a47-4d09-9b6e-7c1d2e3f4a5b";

/// A name's words in lower case, whichever way they were joined.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in name.chars().take(80) {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

pub(crate) fn role(name: &str, shape: &Shape) -> Option<Role> {
    let by_format = shape.formats().find_map(|format| match format {
        "uri" | "url" | "iri" | "uri-reference" | "iri-reference" | "uri-template"
        | "multi-host-uri" => Some(Role::Url),
        "hostname" | "idn-hostname" => Some(Role::Host),
        "ipv4" | "ipv6" | "ip" | "ipvanyaddress" | "cidrv4" | "cidrv6" | "ipv4network"
        | "ipv6network" | "ipvanynetwork" => Some(Role::Address),
        "email" | "idn-email" | "name-email" => Some(Role::Email),
        "path" | "file-path" => Some(Role::File),
        "directory-path" => Some(Role::Folder),
        _ => None,
    });
    if by_format.is_some() || shape.formats().any(|format| for_format(format).is_some()) {
        return by_format;
    }
    let (name, description) = (words(name), words(shape.description()));
    // The last word says what a thing is: `file_type` is no file.
    let head = name.iter().rfind(|word| {
        !matches!(word.as_str(), "name" | "names" | "list" | "address" | "addresses" | "addr" | "v")
    });
    let is_filler = |word: &str| {
        matches!(
            word,
            "the"
                | "a"
                | "an"
                | "optional"
                | "absolute"
                | "relative"
                | "full"
                | "target"
                | "base"
                | "list"
                | "of"
        )
    };
    let role = head.and_then(|word| role_of_word(word)).or_else(|| {
        let first = description.iter().find(|word| !is_filler(word))?;
        matches!(
            first.as_str(),
            "url" | "urls" | "uri" | "hostname" | "path" | "paths" | "directory"
        )
        .then(|| role_of_word(first))?
    })?;
    let is_folder = |word: &String| {
        role_of_word(word) == Some(Role::Folder)
            || matches!(word.as_str(), "repo" | "repository" | "project")
    };
    Some(if role == Role::File && name.iter().chain(description.iter().take(6)).any(is_folder) {
        Role::Folder
    } else {
        role
    })
}

fn role_of_word(word: &str) -> Option<Role> {
    Some(match word.strip_suffix('s').unwrap_or(word) {
        "url" | "uri" | "link" | "href" | "endpoint" | "website" | "webhook" | "baseurl"
        | "proxy" | "dsn" => Role::Url,
        "host" | "hostname" | "domain" | "fqdn" | "server" | "nameserver" => Role::Host,
        "ip" | "ipv" | "ipaddr" => Role::Address,
        "email" | "mail" | "recipient" | "cc" | "bcc" => Role::Email,
        "path" | "file" | "filename" | "filepath" | "pathname" => Role::File,
        "dir" | "directory" | "directorie" | "dirname" | "folder" | "cwd" | "workdir" | "root" => {
            Role::Folder
        }
        _ => return None,
    })
}

pub(super) fn for_format(format: &str) -> Option<&str> {
    Some(match format {
        "date" => DATE,
        "date-time" => DATE_TIME,
        "time" => "12:00:00Z",
        "partial-time" => "12:00:00",
        "partial-date-time" => "2024-01-15T12:00:00",
        "duration" | "time-delta" => "PT1S",
        "uuid" | "uuid4" | "guid" => UUID,
        "json-pointer" => "",
        "relative-json-pointer" => "0",
        "byte" | "base64" | "base64url" => "dGVzdDEy",
        "regex" => "test",
        "json-string" => "{}",
        "int32" | "int64" | "uint64" | "decimal" => "1",
        _ => return None,
    })
}

/// A string that a tool would probably accept.
pub(super) fn plausible_text<'d>(name: &str, description: &'d str) -> Option<&'d str> {
    let quoted = quoted_word(description);
    let description = description.to_ascii_lowercase();
    let layouts = [
        ("yyyy-mm-ddt", DATE_TIME),
        ("yyyy-mm-dd", DATE),
        ("hh:mm:ss", "12:00:00"),
        ("hh:mm", "12:00"),
    ];
    let topics = [
        ("iana", "UTC"),
        ("8601", DATE_TIME),
        ("3339", DATE_TIME),
        ("uuid", UUID),
        ("base64", "dGVzdDEy"),
    ];
    let mentioned = |table: &[(&str, &'static str)]| {
        table.iter().find(|(clue, _)| description.contains(clue)).map(|(_, text)| *text)
    };
    let by_name = || {
        words(name)
            .iter()
            .rev()
            .take_while(|word| !matches!(word.as_str(), "type" | "kind" | "format"))
            .find_map(|word| {
                Some(match word.as_str() {
                    "timezone" | "tz" | "zone" => "UTC",
                    "date" | "day" => DATE,
                    "datetime" | "timestamp" | "time" | "since" | "until" | "at" => DATE_TIME,
                    "language" | "lang" => "en",
                    "locale" => "en-US",
                    "country" => "US",
                    "currency" => "USD",
                    "city" | "location" => "London",
                    "uuid" | "guid" => UUID,
                    "version" => "1.0.0",
                    "color" | "colour" => "#336699",
                    "encoding" | "charset" => "utf-8",
                    "branch" => "main",
                    "revision" | "commit" => "HEAD",
                    "json" => "{}",
                    "expression" => "1 + 1",
                    "id" | "number" | "limit" | "count" | "page" | "amount" | "duration" => "1",
                    _ => return None,
                })
            })
    };
    let is_zone = words(name).last().is_some_and(|word| word.ends_with("zone"));
    mentioned(&layouts)
        .filter(|_| !is_zone)
        .or_else(by_name)
        .or_else(|| mentioned(&topics))
        .or(quoted)
}

/// The first word in quotes, which in a description is mostly an example or one of the choices.
fn quoted_word(description: &str) -> Option<&str> {
    let is_plain = |word: &&str| {
        word.starts_with(char::is_alphanumeric)
            && word.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c))
    };
    let (before_last_quote, _) = description.rsplit_once(QUOTES)?;
    before_last_quote.split(QUOTES).skip(1).find(is_plain)
}

/// Whether a tool of this name takes a plain `path` for a folder.
pub(super) fn is_about_folders(tool: &str) -> bool {
    words(tool).iter().any(|word| {
        role_of_word(word) == Some(Role::Folder)
            || matches!(word.as_str(), "list" | "ls" | "tree" | "search" | "find" | "glob")
    })
}

pub(super) fn plausible_number(name: &str) -> f64 {
    match words(name).last().map(String::as_str) {
        Some("offset" | "skip" | "index" | "cursor") => 0.0,
        Some("year") => 2024.0,
        _ => 1.0,
    }
}
