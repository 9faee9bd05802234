//! Opening a URL in the user's browser. The server chose that URL, so no shell sees it.

use std::process::{Command, Stdio};

use url::Url;

const OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else if cfg!(windows) {
    "rundll32 url.dll,FileProtocolHandler"
} else {
    "xdg-open"
};

/// `$BROWSER` is a list of commands like `PATH`. The first that starts is used.
pub fn open(url: &Url) -> Result<(), String> {
    let choices = std::env::var_os("BROWSER").filter(|choices| !choices.is_empty());
    let mut problem = String::new();
    for choice in std::env::split_paths(&choices.unwrap_or_else(|| OPENER.into())) {
        let line = choice.to_string_lossy();
        let words =
            if choice.is_file() { Some(vec![line.to_string()]) } else { shlex::split(&line) };
        let Some((program, arguments)) = words.as_deref().and_then(<[String]>::split_first) else {
            problem = "BROWSER holds no command".to_owned();
            continue;
        };
        let mut command = Command::new(program);
        command.args(with_url(arguments, url.as_str()));
        match command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
            Ok(_) => return Ok(()),
            Err(error) => problem = format!("{program}: {error}"),
        }
    }
    Err(problem)
}

/// `%s` stands for the URL only as a word of its own: inside another, it may be part of a script.
fn with_url<'a>(arguments: &'a [String], url: &'a str) -> Vec<&'a str> {
    let mut words: Vec<_> = arguments.iter().map(String::as_str).collect();
    match words.iter_mut().find(|word| **word == "%s") {
        Some(word) => *word = url,
        None => words.push(url),
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_is_always_an_argument_of_its_own() {
        let words = |line: &str| with_url(&shlex::split(line).unwrap(), "URL").join("|");
        assert_eq!(words("--new-tab"), "--new-tab|URL");
        assert_eq!(words("%s --private"), "URL|--private");
        assert_eq!(words("-c 'open %s'"), "-c|open %s|URL");
    }
}
