//! Which name each value of a command line has.

use std::path::Path;

use super::names::is_path;
use super::{Strength, is_credential_name, strength};

/// To these, `-p` before the program that they run is a package, a version or a port.
#[rustfmt::skip]
const RUNNERS: &[&str] = &["bunx", "cargo", "docker", "dotnet", "npm", "npx", "pnpm", "podman", "uv", "uvx", "yarn"];
const SUBCOMMANDS: &[&str] = &["compose", "dlx", "exec", "run", "tool"];

/// Each value, with the flag before it or the `NAME` of `NAME=value` and `Name: value`, or with no name.
pub fn named_arguments<'a>(program: &str, arguments: &'a [String]) -> Vec<(&'a str, &'a str)> {
    let words: Vec<_> = arguments.iter().map(String::as_str).collect();
    let mut named = named_words(program, &words);
    // An argument of `sh -c` is a command line itself.
    for line in words.iter().filter(|word| word.contains(' ') && !word.contains('\n')) {
        let words: Vec<_> = line.split(' ').map(|word| word.trim_matches(['"', '\''])).collect();
        let inner = named_words(words[0], &words).into_iter();
        named.extend(inner.filter(|(name, _)| !name.is_empty()));
    }
    named
}

fn named_words<'a>(program: &str, words: &[&'a str]) -> Vec<(&'a str, &'a str)> {
    let program = Path::new(program).file_stem().and_then(|stem| stem.to_str());
    let mut is_for_runner = program.is_some_and(|program| RUNNERS.contains(&program));
    let (mut named, mut flag) = (Vec::new(), "");
    for word in words.iter().copied() {
        let is_flag = word.starts_with('-');
        match flag {
            _ if is_flag => named.push(("", word)),
            "-p" | "-k" if is_for_runner || !may_be_password(word) => named.push(("", word)),
            "-u" | "--user" if !is_for_runner && !word.contains("://") => {
                named.push(
                    word.split_once(':').map_or(("", word), |(_, password)| ("-p", password)),
                );
            }
            // A switch, such as `--no-auth`, takes no value.
            _ if flag.starts_with("--no-") => named.push(("", word)),
            _ => named.push((flag, word)),
        }
        let mut rest = word;
        // Twice, for `--env=NAME=value`.
        for _ in 0..2 {
            let is_name =
                |name: &str| name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
            let pair = rest.split_once(['=', ':']);
            let Some((name, value)) = pair.filter(|it| is_name(it.0) && !it.1.starts_with("//"))
            else {
                break;
            };
            // `auth-server:latest` is an image, and no header.
            let is_header = matches!(flag, "-H" | "--header") || value.starts_with(' ');
            if rest[name.len()..].starts_with(':') && !is_header && !is_credential_name(name) {
                break;
            }
            rest = value.trim();
            named.push((name, rest));
        }
        let attached = word.strip_prefix("-p").filter(|it| !is_for_runner && !it.contains('='));
        named.extend(attached.filter(|it| strength(it) >= Strength::Mixed).map(|it| ("-p", it)));
        let is_operand = !is_flag && matches!(flag, "" | "-y" | "--yes" | "-i" | "--rm");
        is_for_runner &= word != "--" && (!is_operand || SUBCOMMANDS.contains(&word));
        flag = if is_flag && !word.contains('=') { word } else { "" };
    }
    named
}

/// `-p` also gives a port, a path or a protocol.
fn may_be_password(value: &str) -> bool {
    !value.chars().all(|c| c.is_ascii_digit() || ".:".contains(c))
        && !is_path(value)
        && !["stdio", "http", "https", "sse", "streamable-http", "tcp"].contains(&value)
}
