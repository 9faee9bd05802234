//! The file that `envFile` names, read as editors read it: `$` and unquoted `\` are plain text.

use std::path::Path;

use mcpassay_config::{FileError, is_variable_name, read_text};

const MAX_FILE_BYTES: u64 = 1 << 20;

pub(super) fn read(path: &Path) -> Result<Vec<(String, String)>, FileError> {
    let text = read_text(path, MAX_FILE_BYTES)?;
    let mut variables = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let fail = |problem| FileError::at(path, &text, text.len() - rest.len(), problem);
        if !rest.starts_with('#') {
            let assignment = rest.strip_prefix("export ").unwrap_or(rest).split_once('=');
            let (name, after) = assignment
                .filter(|(name, _)| is_variable_name(name.trim_matches([' ', '\t'])))
                .ok_or_else(|| fail("this line is not NAME=value"))?;
            let (value, after) =
                value(after).ok_or_else(|| fail("this value has an open quote"))?;
            variables.push((name.trim().to_owned(), value));
            rest = after;
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next).trim_start();
    }
    Ok(variables)
}

/// The value at the start of `text`, and what follows it.
fn value(text: &str) -> Option<(String, &str)> {
    let trimmed = text.trim_start_matches([' ', '\t']);
    if let Some(quote @ ('\'' | '`')) = trimmed.chars().next() {
        return trimmed[1..].split_once(quote).map(|(value, rest)| (value.to_owned(), rest));
    }
    let Some(quoted) = trimmed.strip_prefix('"') else {
        let (line, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
        let comment = line.find(" #").or_else(|| line.find("\t#")).unwrap_or(line.len());
        return Some((line[..comment].trim().to_owned(), rest));
    };
    let mut value = String::new();
    let mut chars = quoted.chars();
    loop {
        match chars.next()? {
            '"' => return Some((value, chars.as_str())),
            '\\' => match chars.next()? {
                'n' => value.push('\n'),
                'r' => value.push('\r'),
                c @ ('"' | '\\') => value.push(c),
                c => value.extend(['\\', c]),
            },
            c => value.push(c),
        }
    }
}
