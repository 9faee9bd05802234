//! Each kind of change, in both directions and on both sides.

use super::*;

fn account(differences: &[Difference]) -> String {
    let line = |it: &Difference| {
        let impact = match (&it.impact, &it.example) {
            (Impact::Breaking, Some(_)) => "shown",
            (Impact::Breaking, None) => "breaking",
            (Impact::Undecided, _) => "undecided",
            (Impact::Behaviour, _) => "behaviour",
            (Impact::Reworded { .. }, _) => "reworded",
            (Impact::Added | Impact::Compatible, _) => "compatible",
        };
        format!("{impact}: {} {}", it.place, it.account)
    };
    Vec::from_iter(differences.iter().map(line)).join(" & ")
}

/// The table's last column is the whole account.
fn assert_accounts(table: &str, flow: Flow) {
    let mut wrong = Vec::new();
    for (old, new, expected) in rows(table) {
        let found = compare(&old, &new, flow);
        assert_examples_hold(&old, &new, flow, &found);
        if account(&found) != expected {
            wrong.push(format!("{old}\n{new}\nexpected {expected}\n   found {}", account(&found)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn changes_to_an_input_are_told_exactly() {
    assert_accounts(include_str!("inputs.txt"), Flow::Input);
}

#[test]
fn changes_to_an_output_are_told_exactly() {
    assert_accounts(include_str!("outputs.txt"), Flow::Output);
}

#[test]
fn an_input_may_only_widen_and_an_output_only_narrow() {
    let mut wrong = Vec::new();
    for (wide, narrow, _) in rows(include_str!("narrowings.txt")) {
        for (old, new, flow, breaks) in [
            (&wide, &narrow, Flow::Input, true),
            (&narrow, &wide, Flow::Input, false),
            (&wide, &narrow, Flow::Output, false),
            (&narrow, &wide, Flow::Output, true),
        ] {
            let found = compare(old, new, flow);
            assert_examples_hold(old, new, flow, &found);
            let is_shown = found.iter().any(|it| it.example.is_some());
            if found.is_empty() || is_shown != breaks || is_compatible(&found) == breaks {
                wrong.push(format!("{old}\n{new}\n{flow:?}: {}", account(&found)));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}
