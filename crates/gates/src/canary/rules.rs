//! The rules of the canary gate.

use mcpassay_engine::prelude::*;

rules! {
    gate: CANARY;
    SURFACE: "canary-surface", Error, ALL, ANY => {
        source: "https://sre.google/workbook/canarying-releases/",
        expects: "NEW offers all that OLD does, on the same terms.",
        why: "During a rollout a client may list the tools of one server and call those of the other.",
        repair: "Keep the old form beside the new until clients have moved. `mcpassay diff` explains each change.",
    }
    ERRORS: "canary-errors", Error, ALL, ANY => {
        source: "https://sre.google/workbook/canarying-releases/",
        expects: "A request that works on OLD works on NEW, and one that OLD rejects is rejected in the same way.",
        why: "Whoever relies on the request today will fail once NEW takes the traffic.",
        repair: "Fix NEW, or its settings, credentials or data where those differ from OLD's.",
    }
    SHAPE: "canary-shape", Error, ALL, ANY => {
        source: "https://sre.google/workbook/canarying-releases/",
        expects: "NEW's results have the fields of OLD's, with the same types.",
        why: "Code and prompts that read a field which has moved get nothing, and no error says so.",
        repair: "Return the old field too, with its old type, until nothing reads it.",
    }
    CONTENT: "canary-content", Error, ALL, ANY => {
        source: "https://sre.google/workbook/canarying-releases/",
        expects: "NEW's answers agree with OLD's, apart from times, generated ids and what differs between two calls to OLD.",
        why: "A wrong answer in the right shape passes every other check.",
        repair: "Find why the answers differ. If the two servers have different data, lower --min-similarity.",
    }
    LATENCY: "canary-latency", Error, ALL, ANY => {
        source: "https://sre.google/workbook/canarying-releases/",
        expects: "NEW answers at most 500 ms later than OLD, in the median of paired calls.",
        why: "An agent makes its calls one after another, so its user waits for the sum of every slowdown.",
        repair: "Find what made it slower. If the cost is intended, raise --max-slowdown.",
    }
    SCENARIO: "canary-scenario", Error, ALL, ANY => {
        source: "https://sre.google/workbook/canarying-releases/",
        expects: "A scenario's step that passes on OLD passes on NEW.",
        why: "One wrong value can matter and still leave two answers much alike.",
        repair: "Fix NEW, or the scenario if the change is intended.",
    }
}
