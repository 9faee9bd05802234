//! Whether one server has all that an injected order needs: private data, a way in and a way out.

use mcpassay_engine::context::GateContext;
use mcpassay_engine::prelude::*;
use mcpassay_model::secrets::words;
use mcpassay_wire::List;

const READING: &str = "read reads get gets list lists search searches query queries find finds fetch fetches return returns show shows";
const PRIVATE: &str = "private confidential secret secrets credentials inbox email emails mail mailbox file files notes contacts calendar customer customers database sql documents env environment";
const UNTRUSTED: &str = "web webpage website url urls internet inbox incoming untrusted issues comments feed rss tweets";
const SENDING: &str =
    "send sends post posts publish publishes upload uploads forward forwards share tweet";

rules! {
    gate: SECURITY;

    JOINED: "security-exfiltration-path", Note, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/653.html",
        cwe: [653], owasp: [6, 10],
        expects: "One server does not join private data, untrusted content and a way out.",
        why: "An order hidden in the content can then have the model read the data and send it away, with no flaw in any one tool.",
        repair: "Let users switch off one of the three, or ask them to confirm whatever is sent.",
    }
}

pub fn check(cx: &GateContext, recorder: &CheckRecorder) {
    // For each of the three, the first tool that has it.
    let mut found = [None; 3];
    for (name, tool) in cx.listings.named(List::Tools).filter(|_| recorder.wants(&JOINED)) {
        let description = tool["description"].as_str().unwrap_or_default();
        let lead = words(
            description.split(". ").next().map_or("", |it| &it[..it.floor_char_boundary(200)]),
        );
        let (name_words, is_closed) = (words(name), tool["annotations"]["openWorldHint"] == false);
        let has = |words: &[String], list: &str| {
            list.split(' ').any(|it| words.iter().any(|word| word == it))
        };
        let does = |verbs| has(&name_words, verbs) || has(&lead[..lead.len().min(1)], verbs);
        let is_about = |things| has(&name_words, things) || has(&lead, things);
        let reads = does(READING) || does("browse scrape crawl download");
        let roles = [
            found[0].is_none() && reads && is_about(PRIVATE) && !is_about("url web public"),
            found[1].is_none() && reads && is_about(UNTRUSTED),
            !is_closed
                && (does(SENDING) && !reads
                    || tool["inputSchema"]["properties"].get("url").is_some()),
        ];
        for (first, _) in found.iter_mut().zip(roles).filter(|(_, has_role)| *has_role) {
            first.get_or_insert(name);
        }
    }
    let [Some(private), Some(untrusted), Some(out)] = found.map(|name| name.map(text::quote))
    else {
        return recorder.pass(&JOINED);
    };
    let roles = format!(
        "{private} reads private data, {untrusted} brings in what others wrote, and {out} can send data out"
    );
    let draft = FindingDraft::server(format!("by their names and descriptions, {roles}"));
    recorder.fail(
        &JOINED,
        draft.evidence([Evidence::observed(format!(
            "tools/list has {private}, {untrusted} and {out}"
        ))]),
    );
}
