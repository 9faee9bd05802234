use insta::assert_snapshot;
use mcpassay_model::{Evidence, FailOn, Origin, RunError, RunRecord, Surface};
use mcpassay_report::{Format, Style, render, rule_reference, terminal};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::records::{PLAIN, failing, interrupted, marked, passing, unreachable};

fn shown(evidence: Evidence, style: Style) -> String {
    terminal::run_error(&RunError::new("x").evidence([evidence]), style)
}

#[test]
fn runs() {
    assert_snapshot!("pass", render(&passing(), Format::Human, PLAIN));
    assert_snapshot!("fail", render(&failing(), Format::Human, PLAIN));
    assert_snapshot!("could_not_test", render(&unreachable(), Format::Human, PLAIN));
    assert_snapshot!("interrupted", render(&interrupted(), Format::Human, PLAIN));
    assert_snapshot!("narrow", render(&failing(), Format::Human, Style { width: 40, ..PLAIN }));
}

#[test]
fn only_what_is_pasted_outruns_the_width() {
    for (width, verbose) in (40..110).flat_map(|width| [(width, false), (width, true)]) {
        let report = render(&failing(), Format::Human, Style { width, verbose, ..PLAIN });
        for line in report.lines() {
            let is_pasted = line.starts_with("  reproduce: ") || line.starts_with("  reference: ");
            assert!(is_pasted || line.width() <= width, "{width}: {line}");
            assert_eq!(line, line.trim_end());
        }
        assert!(report.contains(&failing().findings[0].reproduce));
    }
}

#[test]
fn colour_adds_nothing_but_colour() {
    let coloured = render(&failing(), Format::Human, Style { color: true, ..PLAIN });
    assert!(coloured.contains("\u{1b}[31m\"12.50\"\u{1b}[0m"));
    let mut pieces = coloured.split('\u{1b}');
    let first = pieces.next().unwrap().to_owned();
    let stripped = pieces.fold(first, |text, piece| text + piece.split_once('m').unwrap().1);
    assert_eq!(stripped, render(&failing(), Format::Human, PLAIN));
}

#[test]
fn notes_and_repeats_unfold_when_they_are_wanted() {
    let verbose = render(&failing(), Format::Human, Style { verbose: true, ..PLAIN });
    assert_eq!(verbose.matches("warning[tools-name]").count(), 4);
    assert!(verbose.contains("note[tools-title]"));
    let strict = RunRecord { fail_on: FailOn::Note, ..failing() };
    assert!(render(&strict, Format::Human, PLAIN).contains("note[tools-title]"));
    assert!(!terminal::findings(&strict.findings, PLAIN).contains("note[tools-title]"));
}

#[test]
fn marks_on_what_cannot_be_seen() {
    let missing = Evidence::excerpt(Origin::Received, b"{\"a\":1", Some(6..6));
    assert!(shown(missing, PLAIN).ends_with("│ {\"a\":1\n  │       ^\n"));
    let line_end = marked(Origin::Received, "ab\r\ncd", "\r\n");
    assert!(shown(line_end, PLAIN).ends_with("│ ab\\r\\n\n  │   ^^^^\n  │ cd\n"));
    let two_lines = marked(Origin::Received, "ab\ncd", "b\nc");
    assert!(shown(two_lines, PLAIN).ends_with("│ ab\n  │  ^\n  │ cd\n  │ ^\n"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn carets_stand_under_the_mark(
        before in "[a-z日é\t\u{1b} ]{0,200}", after in "[a-z日é ]{0,200}", width in 24..120usize,
    ) {
        let evidence = marked(Origin::Received, &format!("{before}BAD{after}"), "BAD");
        let text = shown(evidence, Style { width, ..PLAIN });
        let lines: Vec<_> = text.lines().rev().collect();
        let column = |line: &str, part: &str| line.split_once(part).map(|it| it.0.width());
        prop_assert_eq!(column(lines[1], "BAD"), column(lines[0], "^^^"));
        prop_assert!(lines[0].ends_with(" ^^^") && lines[1].width() <= width);
    }

    #[test]
    fn any_text_and_mark_fit(
        text in "[a日\r\n\t\u{301}\u{fe0f}❤ ]{0,120}", mark: [u8; 2], width in 0..60usize, verbose: bool,
    ) {
        let mark = Some(mark.map(usize::from));
        let evidence = Evidence { origin: Origin::Received, at_ms: None, text, mark };
        for line in shown(evidence, Style { width, verbose, ..PLAIN }).lines() {
            prop_assert!(line.width() <= width.max(24), "{}", line);
        }
    }
}

#[test]
fn a_surface_with_malformed_entries() {
    let surface = Surface {
        server: json!({"name": "orders", "version": "2.1.0"}),
        revisions: passing().server.revisions,
        tools: vec![
            json!({"name": "find_orders", "description": "Finds orders.\nNewest first.",
                   "annotations": {"readOnlyHint": true},
                   "inputSchema": {"required": ["customer"], "properties": {
                       "status": {"enum": ["open", "paid"]}, "customer": {"type": "string"},
                       "ids": {"anyOf": [{"type": "array", "items": {"type": "integer"}}, {"type": "null"}]},
                       "extra": true}}}),
            json!({"name": "odd", "inputSchema": [], "annotations": 3, "description": {}}),
            json!(7),
        ],
        prompts: vec![
            json!({"name": "apologise", "arguments": [{"name": "id", "required": true}, null]}),
        ],
        resources: vec![
            json!({"uri": "orders://policy", "name": "policy", "mimeType": "text/plain"}),
        ],
        resource_templates: vec![
            json!({"uriTemplate": "orders://{id}", "description": "One order."}),
        ],
        ..Surface::default()
    };
    assert_snapshot!("surface", terminal::surface(&surface, PLAIN));
    assert!(
        terminal::surface(&surface, Style { verbose: true, ..PLAIN }).contains("Newest first.")
    );
}

#[test]
fn tool_results() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let image = json!({"type": "image", "mimeType": "image/png", "data": "AAAAAA=="});
    for (result, expected) in [
        (json!({"content": [text("{\"a\": 1}")], "structuredContent": {"a": 1}}), "{\"a\": 1}\n"),
        (
            json!({"content": [text("one\n\ttwo\u{1b}")], "structuredContent": [1]}),
            "one\n\ttwo\\u{1b}\n[structuredContent]\n[\n  1\n]\n",
        ),
        (json!({"content": [image, 3]}), "[image: image/png, 4 bytes]\n[unknown block: 3]\n"),
        (json!({"content": [text("no")], "isError": true}), "The tool reported an error:\nno\n"),
        (json!({"content": []}), "[no content]\n"),
        (json!(null), "null\n"),
    ] {
        assert_eq!(terminal::tool_result(&result, PLAIN), expected);
    }
}

#[test]
fn rules() {
    let rules = failing().rules;
    let pages = [
        terminal::rules(&rules, PLAIN),
        terminal::rules(&rules, Style { width: 40, ..PLAIN }),
        terminal::explanation(&rules[0], PLAIN),
        rule_reference(&rules),
    ];
    assert_snapshot!("rules", pages.join("\n=====\n"));
}
