//! A file that could be misread is rejected at its place, before the server is started.

use super::{FILE, journalled, outcomes};
use crate::support::{Journal, TestDir, TestServer};

/// Lines that follow `- call: echo` on line 2, where the problem is, and what is said of it.
const STEPS: &[(&str, &str, &str)] = &[
    ("expct: { $.text: a }", "3:5", "did you mean \"expect\"?"),
    ("args: { text: a }", "3:5", "did you mean \"with\"?"),
    ("read: a", "3:5", "has call already"),
    ("fault: hang", "3:5", "a call step cannot have fault"),
    ("expect:\n    $.text: a", "3:5", "has no value"),
    ("expect:\n      $.text:", "4:7", "has no value"),
    ("expect:\n      $.text: a\n      $.text: b", "5:7", "duplicate key"),
    ("expect:\n      $.text: order #5", "4:15", "starts a comment"),
    ("expect: { $.text: { contians: a } }", "3:25", "did you mean \"contains\"?"),
    ("expect: { $.json: { status: paid } }", "3:25", "{ equals:"),
    ("expect: { $.json: { type: book } }", "3:31", "add .type to the path"),
    ("expect: { $.json: {} }", "3:23", "would accept anything"),
    ("expect: { $.json: { subset: {} } }", "3:33", "not empty"),
    ("expect: { $.text: { contains: '' } }", "3:35", "every string"),
    ("expect: { $.text: { contains: a, b } }", "3:38", "unknown matcher"),
    ("expect: { $.text: { exists: no } }", "3:33", "true or false"),
    ("expect: { $.text: { exists: false, length: 1 } }", "3:23", "no value for other"),
    ("expect: { $.text: { matches: '(' } }", "3:34", "not a valid pattern"),
    ("expect: { $.text: { not: { matches: \"\\bx\" } } }", "3:41", "single quotes"),
    ("expect: { $.ms: { not: { gt: 1, lt: 5 } } }", "3:28", "neither"),
    ("expect: { $.ms: { lt: 500ms } }", "3:27", "plain decimal number"),
    ("expect: { $.text: { one_of: [] } }", "3:33", "not empty"),
    ("expect: { $.json: { schema: { requierd: [a] } } }", "3:35", "did you mean \"required\"?"),
    ("expect: { $.json: { schema: { type: strng } } }", "3:33", "schema is not valid"),
    ("expect: { $.jsno.id: { exists: false } }", "3:15", "did you mean $.json?"),
    ("expect: { $.status: paid }", "3:15", "$.json.status"),
    ("expect: { json.id: 1 }", "3:15", "starts with $"),
    ("expect: { $.json.order-id: 1 }", "3:15", "in brackets"),
    ("expect: { $.json.a[0]: 1 }", "3:", "path with brackets in quotes"),
    ("with: { text: hello, world }", "3:26", "has a comma"),
    ("with: { text: '${MISSING}' }", "3:19", "MISSING is not set"),
    ("with: { text: '${id}' }\n    save: { id: $.text }", "3:19", "id is not set"),
    ("save: { order: $.text }\n  - { read: '${ordr}' }", "4:13", "did you mean ${order}?"),
    ("with: { id: 18446744073709551616 }", "3:17", "does not fit"),
    ("with: { id: 0x1F }", "3:17", "a number or a string"),
    ("with: [a]", "3:11", "must be a mapping"),
    ("timeout: 500", "3:14", "seconds or milliseconds"),
    ("retry: { every: 1s }", "3:12", "never end"),
    ("skip: no", "3:11", "write false"),
    ("answers: { elicitation: deline }", "3:29", "did you mean \"decline\"?"),
];

const FILES: &[(&str, &str, &str, &str)] = &[
    ("it.yaml", "", "1:1", "has no steps"),
    ("it.yaml", "name: a\nsteps: []", "1:1", "has no steps"),
    ("it.yaml", "setup: [{ call: echo }]", "1:1", "has no steps"),
    ("it.yaml", "step: [{ call: echo }]", "1:1", "did you mean \"steps\"?"),
    ("it.yaml", "format: 2\nsteps: [{ call: echo }]", "1:9", "upgrade mcpassay"),
    ("it.yaml", "steps: [{ call: echo }]\n---\nsteps: []", "3:1", "second YAML document"),
    ("it.yaml", "steps:\n  - call: echo\n  - expect: { $.text: a }", "3:5", "remove its `-`"),
    ("it.yaml", "cases:\nsteps: [{ call: echo }]", "1:1", "has no rows"),
    (
        "it.yaml",
        "vars: { total: 1 }\ncases: [{ totl: 2 }]\nsteps: [{ read: '${total}' }]",
        "2:11",
        "\"total\"?",
    ),
    ("it.yaml", "steps: [{ mock: api, fault: hang }]", "1:17", "has no mocks"),
    ("it.json", r#"{"tool": "echo", "expectatoins": {}}"#, "1:18", "\"expectations\"?"),
    (
        "it.json",
        r#"{"tool": "echo", "expectations": {"structure": {"a": {"minLenght": 1}}}}"#,
        "1:55",
        "\"minLength\"?",
    ),
    (
        "it.json",
        r#"{"tool": "echo", "expectations": {"structure": {"a": {}, "a": {}}}}"#,
        "1:58",
        "duplicate key",
    ),
];

#[test]
fn each_slip_is_named_at_its_line_and_column_and_nothing_is_sent() {
    let steps = STEPS.iter().map(|(lines, at, words)| {
        ("it.yaml", format!("steps:\n  - call: echo\n    {lines}\n"), at, words)
    });
    let files = FILES.iter().map(|(name, text, at, words)| (*name, text.to_string(), at, words));
    let mut wrong = Vec::new();
    for (name, text, at, words) in steps.chain(files) {
        let dir = TestDir::new();
        dir.write("mcp-tests/a-good-one.yaml", "steps: [{ call: report }]");
        let out = dir
            .write(&format!("mcp-tests/{name}"), &text)
            .explore(&journalled(&dir, &[]), &["test"]);
        let is_named = out.stderr.contains(&format!("{name}:{at}")) && out.stderr.contains(words);
        if out.code != 2 || !is_named || !Journal::on(&dir).entries().is_empty() {
            wrong.push(format!("{text}\nshould be {at} {words}\n{}", out.stderr));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "# Tromsø\nsteps:\n  - call: echo\n    with:\n      text: |\n        two\n        lines\n    expect: { $.text: \"two\\nlines\\n\" }\n";
    let windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let dir = TestDir::new();
    dir.write(FILE, text)
        .write("mcp-tests/bom.YML", windows)
        .write("mcp-tests/deep/utf16.yaml", utf16);
    dir.write(
        "mcp-tests/commented.json",
        "\u{FEFF}// A fixture.\r\n{\"tool\": \"report\", \"expectations\": {},}",
    );
    dir.write("mcp-tests/data.json", "{\"rows\": []}").write("mcp-tests/.#it.yaml", "a lock");
    let out = dir.on(&TestServer::testbed::<&str>(&[]), &["test"]);
    out.expect(0, &["data.json is neither a scenario nor a golden fixture"]);
    assert_eq!(outcomes(&out).len(), 4);
}
