//! How each change to a surface is classed.

use super::*;

#[test]
fn each_change_to_a_tool_is_one_finding_with_its_exit_code_and_bump() {
    let input = |id: Value| json!({"inputSchema": {"type": "object", "properties": {"id": id}, "required": ["id"]}});
    let output = |total: &str| json!({"outputSchema": {"type": "object", "properties": {"total": {"type": total}}}});
    let hints = |hints: Value| json!({"annotations": hints});
    let none = || json!({});
    #[rustfmt::skip]
    let cases = [
        (none(), input(json!({"type": "integer", "minimum": 1})), "major", "diff-input-narrowed", "input /id now has minimum 1"),
        (none(), input(json!({"type": "number"})), "minor", "diff-compatible", "input /id was integer, and is now number"),
        (output("integer"), output("number"), "major", "diff-output-widened", "output /total was integer, and is now number"),
        (output("number"), output("integer"), "minor", "diff-compatible", "output /total was number, and is now integer"),
        (output("number"), none(), "major", "diff-output-widened", "the outputSchema was removed, so results promise nothing"),
        (none(), json!({"name": "fetch_order"}), "major", "diff-renamed", "the tool was renamed to \"fetch_order\""),
        (none(), hints(none()), "major", "diff-less-safe", "it has lost readOnlyHint: true, and counts as destructive"),
        (hints(json!({"read_only_hint": true})), hints(json!({"read_only_hint": null})), "major", "diff-less-safe", "it has lost readOnlyHint: true, and counts as destructive"),
        (input(json!({"default": null})), input(json!({"default": true})), "minor", "diff-behaviour-changed", "input /id has default true, where it had null"),
        (hints(json!({"destructiveHint": false})), hints(none()), "major", "diff-less-safe", "it has lost destructiveHint: false, and so counts as destructive"),
        (hints(json!({"idempotentHint": true})), hints(none()), "minor", "diff-behaviour-changed", "it has lost idempotentHint: true, so a retry may act twice"),
        (none(), json!({"execution": {"taskSupport": "required"}}), "major", "diff-protocol-dropped", "taskSupport changed from \"forbidden\" to \"required\""),
        (none(), json!({"description": "Fetch one order by its number."}), "patch", "diff-description-changed", "the description changed from \"…order by its id.\" to \"…order by its number.\""),
        (none(), json!({"title": "Order"}), "patch", "diff-compatible", "title is new: \"Order\""),
        (input(json!({"type": "string"})), input(json!({"type": "string", "format": "uuid"})), "minor", "diff-undecided", "input /id now has format \"uuid\", which not every validator enforces"),
    ];
    for (old, new, bump, rule, message) in cases {
        let out = on_files(&json!([tool(old)]), &json!([tool(new)]), &[]);
        assert_eq!(found(&out), [format!("{rule} tool get_order: {message}")]);
        assert_eq!(
            (&details(&out)["bump"], out.code),
            (&json!(bump), i32::from(bump == "major")),
            "{message}"
        );
    }
}

#[test]
fn spelling_out_what_was_meant_is_no_change() {
    let old = json!([tool(json!({"annotations": null})), tool(json!({"name": "other"}))]);
    let defaults = json!({"readOnlyHint": false, "destructiveHint": true, "idempotentHint": false, "openWorldHint": true});
    let spelled = json!({
        "description": "Fetch one order\n    by its id.\n", "annotations": defaults, "outputSchema": null, "_meta": {},
        "execution": {"taskSupport": "forbidden"},
        "inputSchema": {"required": ["id"], "properties": {"id": {"$ref": "#/$defs/Id"}}, "$defs": {"Id": {"type": ["integer"]}}},
    });
    let out = on_files(&old, &json!([old[1], tool(spelled)]), &["--fail-on", "note"]);
    out.expect(0, &["no change since old.json"]);
    assert_eq!(details(&out)["bump"], "none");
}

#[test]
fn tools_that_only_take_the_same_id_are_not_one_renamed() {
    let other =
        tool(json!({"name": "delete_customer", "description": "Erase a customer for good."}));
    let out = on_files(&json!([tool(json!({}))]), &json!([other]), &[]);
    let expected = [
        "diff-removed tool get_order: the tool was removed",
        "diff-compatible tool delete_customer: the tool is new",
    ];
    assert_eq!(found(&out), expected);
}

#[test]
fn the_rest_of_the_surface_is_compared_too() {
    let old = json!({
        "format": 1, "server": {"name": "shop", "version": "1.4.2"}, "revisions": ["2026-07-28", "2025-11-25"],
        "capabilities": {"logging": {}, "resources": {"subscribe": true, "listChanged": false}, "experimental": {}},
        "instructions": "Be brief.", "tools": [],
        "prompts": [{"name": "reply", "arguments": [{"name": "tone"}]}, {"name": "gone"}],
        "resources": [{"uri": "shop://terms", "name": "terms"}, {"uri": "shop://faq", "name": "faq", "mimeType": "text/plain", "size": 1}],
        "resource_templates": [{"uriTemplate": "shop://orders/{id}", "name": "order"}],
    });
    let new = json!({
        "format": 1, "server": {"name": "shop", "version": "1.5.0"}, "revisions": ["2026-07-28"],
        "capabilities": {"logging": {}, "resources": {}, "completions": {}},
        "instructions": "Be kind.", "tools": [],
        "prompts": [{"name": "reply", "arguments": [{"name": "tone", "required": true}]}],
        "resources": [{"uri": "shop://legal", "name": "terms"}, {"uri": "shop://faq", "name": "faq", "mimeType": "text/html", "size": 2}],
        "resource_templates": [{"uriTemplate": "shop://orders/{order_id}", "name": "order"}],
    });
    let out = on_files(&old, &new, &[]);
    let expected = [
        "diff-input-narrowed prompt reply: input /tone is now required",
        "diff-protocol-dropped server: it no longer speaks revision 2025-11-25",
        "diff-protocol-dropped server: the capability resources.subscribe is gone",
        "diff-removed prompt gone: the prompt was removed",
        "diff-renamed resource shop://terms: the resource was renamed to \"shop://legal\"",
        "diff-behaviour-changed resource shop://faq: mimeType changed from \"text/plain\" to \"text/html\"",
        "diff-behaviour-changed template shop://orders/{id}: it is now \"shop://orders/{order_id}\": the same URIs, from variables of other names",
        "diff-description-changed server: the text of the instructions changed from \"Be brief.\" to \"Be kind.\"",
        "diff-compatible server: the capability completions is new",
    ];
    assert_eq!(found(&out), expected);
    out.expect(1, &["Version bump due major (1.4.2 to 2.0.0)"]);

    // A plain list says nothing of the rest, so nothing of it is missed.
    let out = on_files(&old, &json!([]), &[]);
    assert_eq!((found(&out), out.outcomes("diff-protocol-dropped")), (vec![], vec!["not-tested"]));
}

#[test]
fn a_template_may_gain_query_variables_but_not_lose_them() {
    let surface = |template| json!({"tools": [], "resourceTemplates": [{"uriTemplate": template, "name": "a"}]});
    #[rustfmt::skip]
    let cases = [
        ("x://a/{id}", "x://a/{id}{?limit}", "diff-behaviour-changed", "and more with \"limit\" in the query"),
        ("x://a{?q}", "x://a{?q,limit}", "diff-behaviour-changed", "and more with \"limit\" in the query"),
        ("x://a{?q}", "x://a{?q}{&limit}", "diff-behaviour-changed", "and more with \"limit\" in the query"),
        ("x://a{?q,limit}", "x://a{?limit,q}", "diff-behaviour-changed", "with the query in another order"),
        ("x://a{?q,limit}", "x://a{?q}", "diff-renamed", "renamed to \"x://a{?q}\""),
        ("x://a/{id}", "x://a/{id}/{part}", "diff-renamed", "renamed to \"x://a/{id}/{part}\""),
    ];
    for (old, new, rule, ending) in cases {
        let found = found(&on_files(&surface(old), &surface(new), &[]));
        assert!(
            matches!(&found[..], [only] if only.starts_with(rule) && only.ends_with(ending)),
            "{old} to {new}: {found:?}"
        );
    }
}

#[test]
fn a_skipped_rule_asks_for_no_bump() {
    let out = on_files(&json!([tool(json!({}))]), &json!([]), &["--skip", "diff-removed"]);
    assert_eq!((out.code, &details(&out)["bump"]), (0, &json!("none")));
}

#[test]
fn the_markdown_has_the_bump_and_the_example_and_keeps_text_inert() {
    let schema =
        |values: Value| json!({"type": "object", "properties": {"mode": {"enum": values}}});
    let old = tool(json!({"name": "a|b", "inputSchema": schema(json!(["fast", "slow"]))}));
    let hostile = "```\n</details><img src=x> @everyone \u{1b}[2J";
    let new = tool(
        json!({"name": "a|b", "inputSchema": schema(json!(["fast"])), "description": hostile}),
    );
    let out = on_files(&json!([old]), &json!([new]), &["--format", "markdown"]);
    let row = r#"| ❌ breaking | `tool a¦b` | input `/mode` may no longer be "slow" | `{"mode":"slow"}` |"#;
    out.expect(1, &["**Version bump due:** major", row, "`@everyone`", "````diff"]);
    assert!(!out.stdout.contains('\u{1b}'));
}
