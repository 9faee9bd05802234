//! A record in which every string tries to be more than text.

use mcpassay_model::text::is_deceptive;
use mcpassay_model::{RunRecord, Surface};
use mcpassay_report::{Format, Style, read_record, render, terminal};
use serde_json::{Value, json};

use crate::records::{PLAIN, failing, record, unreachable};

const HOSTILE: &str = "\u{1b}[2J\u{9b}\0\u{202e}\u{ffff}\r\n::stop-commands::x\n##[error]x %0A \
                       ]]><img src=x> &amp; ``` | @octocat [a](https://a.invalid) {0} \\ ";
const KEYWORDS: [&str; 9] = [
    "outcome",
    "fail_on",
    "gate",
    "severity",
    "origin",
    "revision",
    "revisions",
    "transport",
    "transports",
];

fn poison(value: &mut Value) {
    match value {
        Value::String(text) => *text = format!("{HOSTILE}{text}"),
        Value::Array(items) => items.iter_mut().for_each(poison),
        Value::Object(fields) => {
            let is_gate = fields.contains_key("details");
            for (key, value) in fields {
                if !(KEYWORDS.contains(&key.as_str()) || (is_gate && key == "name")) {
                    poison(value);
                }
            }
        }
        _ => {}
    }
}

fn hostile() -> RunRecord {
    let mut base = RunRecord { error: unreachable().error, duration_ms: u64::MAX, ..failing() };
    base.not_tested[0].detail = Some("refused".to_owned());
    base.gates[0].reason = Some("slow".to_owned());
    let mut json = json!(base);
    poison(&mut json);
    record(json)
}

fn assert_inert(text: &str) {
    assert!(!text.contains(|c| is_deceptive(c) && !matches!(c, '\n' | '\t')), "{text:?}");
}

#[test]
fn no_format_passes_a_control_code_on() {
    for (&format, verbose) in Format::ALL.iter().flat_map(|it| [(it, false), (it, true)]) {
        let report = render(&hostile(), format, Style { verbose, ..PLAIN });
        assert_eq!(report.contains("octocat"), format != Format::Badge);
        assert!(report.ends_with('\n'));
        assert_inert(&report);
    }
}

#[test]
fn nor_do_the_pieces() {
    let mut entry = json!({"name": "", "uri": "", "description": "", "mimeType": "", "type": "image",
                           "inputSchema": {"properties": {HOSTILE: {"type": ""}}}});
    poison(&mut entry);
    let entries = vec![entry.clone(), json!([HOSTILE])];
    let result = json!({"content": entries, "structuredContent": entry});
    let (tools, resources) = (entries.clone(), entries);
    let surface = Surface { server: entry, tools, resources, ..Surface::default() };
    assert_inert(&terminal::surface(&surface, Style { verbose: true, ..PLAIN }));
    assert_inert(&terminal::tool_result(&result, PLAIN));
    assert_inert(&terminal::rules(&hostile().rules, PLAIN));
    assert_inert(&terminal::explanation(&hostile().rules[0], PLAIN));
}

#[test]
fn json_keeps_every_byte() {
    assert_eq!(read_record(&render(&hostile(), Format::Json, PLAIN)), Ok(hostile()));
}

#[test]
fn no_text_starts_a_workflow_command() {
    let annotations = render(&hostile(), Format::Github, PLAIN);
    assert_eq!(annotations.lines().count(), 7);
    assert!(annotations.contains("%250A") && !annotations.contains("##["));
    for line in annotations.lines() {
        let command = line.split("::").nth(1).unwrap();
        assert!(command.starts_with("error ") || command.starts_with("warning "));
        assert!(command.contains("title=mcpassay") && command.matches(',').count() <= 1);
    }
    let mut record = hostile();
    record.findings[0].message = "::stop-commands::x".to_owned();
    let log = render(&record, Format::Human, PLAIN);
    assert!(log.lines().all(|line| !line.trim_start().starts_with("::") && !line.contains("##[")));
}

#[test]
fn no_text_becomes_xml() {
    let xml = render(&hostile(), Format::Junit, PLAIN);
    assert!(xml.contains("&lt;img") && !xml.contains("<img") && !xml.contains("]]>"));
}

#[test]
fn no_text_becomes_markdown() {
    let page = render(&hostile(), Format::Markdown, Style { verbose: true, ..PLAIN });
    // Code runs from some backticks to the next run of just as many.
    let (mut outside, mut open, mut run) = (String::new(), 0, 0);
    for c in page.chars() {
        if c == '`' {
            run += 1;
            continue;
        }
        if open == 0 || run == open {
            open = run - open;
        }
        run = 0;
        if open == 0 {
            outside.push(c);
        }
    }
    assert!(outside.contains("### Not tested"));
    assert!(!outside.contains(['@', '[', '&', '\\']) && !outside.contains("<img"), "{outside}");
    let mut rows = page.lines().filter(|line| line.starts_with('|'));
    assert!(rows.all(|row| row.matches('|').count() == 5));
}
