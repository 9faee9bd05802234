//! Inputs that write, on servers with a store each or with one between them.

use super::*;

fn shop(changes: Value) -> Value {
    let mut tools = json!({
        "create": {"json": {"id": "$serial", "at": "$now", "count": "$count", "total": 2499}, "writes": true},
        "close": {"text": "closed", "again": "the shop is not open", "writes": true},
        "list": {"json": {"orders": "$writes"}},
    });
    tools.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    tools
}

fn with_stores(stores: [&str; 2], old: Value, new: Value) -> Both {
    let both = Both::new(json!({}), json!({}));
    both.old.change(&json!({"store": stores[0], "tools": old}));
    both.new.change(&json!({"store": stores[1], "tools": new}));
    both
}

const ALL: [&str; 6] = ["--call", "create", "--call", "close", "--call", "list"];

#[test]
fn a_write_goes_once_to_each_whatever_new_answers() {
    let differing = [json!({"text": "other words"}), json!({"error": "no database"})];
    for mut create in differing.into_iter().chain([shop(json!({}))["create"].take()]) {
        create["writes"] = true.into();
        let both = with_stores(["a", "b"], shop(json!({})), shop(json!({"create": create})));
        both.run(&["--call", "create"]);
        assert_eq!((both.old.calls("create"), both.new.calls("create")), (1, 1));
        both.dir.write("it.yaml", "steps: [{ call: create }, { call: list }]");
        both.run(&["--scenario", "it.yaml"]);
        assert_eq!((both.old.calls("create"), both.new.calls("create")), (2, 2));
    }
}

#[test]
fn a_failed_step_keeps_the_writes_after_it_from_being_sent() {
    let both = with_stores(["a", "b"], shop(json!({})), shop(json!({})));
    let steps = "[{ call: list, expect: { $.json.orders: [test] } }, { call: close }]";
    both.dir.write("it.yaml", format!("steps: {steps}"));
    both.run(&["--scenario", "it.yaml"]).expect(0, &["a step before them fails on OLD"]);
    assert_eq!((both.old.calls("close"), both.new.calls("close")), (0, 0));
}

#[test]
fn identical_servers_pass_with_a_store_each_and_with_one_for_both() {
    let out = with_stores(["a", "b"], shop(json!({})), shop(json!({}))).run(&ALL);
    assert_eq!(out.expect(0, &[]).findings().count(), 0, "{out}");
    with_stores(["a", "a"], shop(json!({})), shop(json!({})))
        .run(&ALL)
        .expect(0, &["the two share their data"]);

    let both = with_stores(["a", "a"], shop(json!({})), shop(json!({})));
    both.dir.write("it.yaml", "steps: [{ call: create, expect: { $.json.count: 1 } }]");
    both.run(&["--scenario", "it.yaml"]).expect(0, &["the two share their data"]);
}

#[test]
fn a_write_that_new_gets_wrong_is_still_found() {
    let run = |changes| with_stores(["a", "b"], shop(json!({})), shop(changes)).run(&ALL);
    for error in ["no database", "order not found"] {
        let out = run(json!({"close": {"error": error, "writes": true}}));
        assert_eq!(out.expect(1, &[error]).rules("error"), ["canary-errors"], "{out}");
    }
    let mut free = shop(json!({}))["create"].take();
    free["json"]["total"] = 0.into();
    run(json!({"create": free})).expect(0, &["$.total was 2499 and is 0"]);
    let out = run(json!({"list": {"json": {"orders": []}}}));
    assert_eq!(out.expect(1, &[]).rules("error"), ["canary-content"]);
}
