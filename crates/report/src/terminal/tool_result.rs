//! `mcpassay call`: what a tool returned, in a form that can be piped on.

use mcpassay_model::text::{count, pretty_json, printable, shorten};
use serde_json::Value;

use super::page::{DIM, ERROR, Page, Tone};
use crate::Style;
use crate::summary::joined;

pub fn tool_result(result: &Value, style: Style) -> String {
    let aside = |tone: Tone, text: &str| Page::write(style, |page| page.line(&[(tone, text)]));
    let structured = result.get("structuredContent");
    let Some(blocks) = result["content"].as_array() else {
        // With anything else in it, the result is of no known shape and is shown whole.
        let is_plain = result.get("content").is_none() && result["isError"] != true;
        return pretty_json(structured.filter(|_| is_plain).unwrap_or(result));
    };

    let mut output = String::new();
    if result["isError"] == true {
        output += &aside(ERROR, "The tool reported an error:");
    }
    for block in blocks {
        match text_of(block) {
            Some(text) => {
                output += &printable(text);
                if !text.ends_with('\n') {
                    output.push('\n');
                }
            }
            None => output += &aside(DIM, &format!("[{}]", describe(block))),
        }
    }
    let is_copied = |structured: &Value| {
        blocks.iter().filter_map(text_of).any(|text| {
            structured == text
                || serde_json::from_str(text).is_ok_and(|it: Value| it == *structured)
        })
    };
    match structured {
        Some(structured) if blocks.is_empty() => output += &pretty_json(structured),
        Some(structured) if !is_copied(structured) => {
            output += &aside(DIM, "[structuredContent]");
            output += &pretty_json(structured);
        }
        None if blocks.is_empty() => output += &aside(DIM, "[no content]"),
        _ => {}
    }
    output
}

fn text_of(block: &Value) -> Option<&str> {
    block["text"].as_str().filter(|_| block["type"] == "text")
}

/// `image: image/png, 1,024 bytes`.
fn describe(block: &Value) -> String {
    let kind = block["type"].as_str().unwrap_or_default();
    let body = if kind == "resource" { &block["resource"] } else { block };
    let encoded = body["data"].as_str().or(body["blob"].as_str());
    let size = encoded.map(|base64| base64.trim_end_matches('=').len() * 3 / 4);
    let size = size.or(body["text"].as_str().map(str::len)).map(|bytes| count(bytes, "byte"));
    let facts = ["uri", "name", "mimeType"].map(|key| body[key].as_str().map(str::to_owned));
    let facts = joined(facts.into_iter().chain([size]).flatten(), ", ");
    if matches!(kind, "image" | "audio" | "resource" | "resource_link") && !facts.is_empty() {
        format!("{kind}: {}", shorten(&facts, 2000))
    } else {
        format!("unknown block: {}", shorten(&block.to_string(), 200))
    }
}
