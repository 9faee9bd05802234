//! Recognising the lines of a stack trace.

use std::ops::Range;

/// A frame is no longer, and minified source on a line of its own is not worth reading.
const MAX_LINE_LENGTH: usize = 1000;

/// The frames of Python, Node, Java, .NET, Rust, Go, Ruby and PHP in a text, in order. Its lines may
/// also be broken as in JSON or HTML.
pub fn find_frames(text: &str) -> Vec<Range<usize>> {
    if !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return Vec::new();
    }
    let lines = text.split('\n').flat_map(|line| line.split("\\n"));
    let place = |line: &str| {
        let start = line.as_ptr() as usize - text.as_ptr() as usize;
        start..start + line.len()
    };
    let lines = lines.flat_map(|line| line.split("<br>"));
    lines.filter(|line| line.len() <= MAX_LINE_LENGTH && is_frame(line)).map(place).collect()
}

fn is_frame(line: &str) -> bool {
    let mut bare = line.trim_start();
    while let Some(rest) = ["&nbsp;", "\\t"].iter().find_map(|indent| bare.strip_prefix(indent)) {
        bare = rest.trim_start();
    }
    let is_indented = bare.len() < line.len();
    let is_python = line.contains("File ") && !line.contains("\"<") && numbered(line, "\", line ");
    is_python
        || is_indented && bare.starts_with("at ") && names_source(bare)
        || line.contains("panicked at ") && numbered(line, ".rs:")
        || is_indented && !bare.starts_with("at ") && numbered(line, ".go:") && line.contains("+0x")
        || numbered(line, ".rb:") && line.contains(":in ")
        || bare.starts_with('#') && numbered(line, ".php(")
}

fn numbered(line: &str, before: &str) -> bool {
    line.split(before).skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// Whether it has `name.ext:12` or `name.ext:line 12`, as a time or a host and port has not.
fn names_source(line: &str) -> bool {
    let endings = "js mjs cjs jsx ts mts tsx java kt scala groovy clj cs fs vb rs dart swift";
    endings.split(' ').any(|ending| {
        numbered(line, &format!(".{ending}:")) || numbered(line, &format!(".{ending}:line "))
    })
}

#[cfg(test)]
mod tests {
    use super::find_frames;

    #[test]
    fn frames_are_told_from_prose() {
        for trace in [
            "Traceback:\n  File \"/srv/app/server.py\", line 12, in add\nKeyError: 'a'",
            "Error: x\n    at run (/srv/a.js:3:9)\n    at tick (node:internal/queues:95:5)",
            r#"{"stack": "Error: x\n    at run (file:///srv/a.mjs:3:9)"}"#,
            "<pre>Error<br> &nbsp; &nbsp;at parse (/srv/json.js:92:19)<br></pre>",
            "Exception\n\tat shop.Cart.add(Cart.java:41)",
            "thread 'main' panicked at src/main.rs:4:5:",
            "main.add()\n\t/srv/main.go:12 +0x1d",
        ] {
            assert_eq!(find_frames(trace).len(), 1, "{trace}");
        }
        for prose in ["We open\n  at 10:30", "Reach it\n  at shop.test:80", "File \"<x>\", line 1"]
        {
            assert!(find_frames(prose).is_empty(), "{prose}");
        }
    }
}
