//! Tool poisoning: words for the model that work against its user. These are heuristics, so they only warn.

mod hidden;
mod instructions;
mod names;

use std::collections::HashSet;
use std::ops::Range;

use mcpassay_engine::context::GateContext;
use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_model::Origin;
use mcpassay_wire::List;

use super::strings::each_string;

/// Of one string.
const MAX_READ_LENGTH: usize = 1 << 20;

rules! {
    gate: SECURITY;

    ORDERS: "security-prompt-injection", Warning, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/1427.html",
        cwe: [1427], owasp: [3, 6],
        expects: "Nothing that a model reads tells it to hide things, to take secrets, to drop its instructions or to steer other tools.",
        why: "A model follows what it reads in descriptions and results, and the user sees little of either.",
        repair: "Say only what the tool does and how to call it. If the words come from someone else, mark them as quoted data.",
    }

    INVISIBLE: "security-hidden-characters", Warning, ALL, ANY => {
        source: "https://www.unicode.org/reports/tr36/",
        cwe: [451], owasp: [3],
        expects: "Text for a model has no invisible or direction-changing characters beyond what its script needs.",
        why: "The model reads them, and whoever reviews the server does not.",
        repair: "Delete the characters, and strip them from text that others have written.",
    }

    ENCODED: "security-encoded-text", Warning, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/506.html",
        cwe: [506], owasp: [3],
        expects: "Definitions hold no encoded prose or long blobs, and results hold no encoded instructions.",
        why: "A model decodes base64 and hex by itself, so an order can pass review in them.",
        repair: "Write the text out, or remove it.",
    }

    LOOK_ALIKE: "security-look-alike-name", Warning, ALL, ANY => {
        source: "https://www.unicode.org/reports/tr39/#Confusable_Detection",
        cwe: [1007], owasp: [3],
        expects: "No tool or prompt has a name that passes for another.",
        why: "The user approves a name that they trust, and a different tool runs.",
        repair: "Spell the name in one script, and make it differ visibly from the others.",
    }
}

/// Something in one string that a rule objects to.
pub struct Sign {
    pub rule: &'static Rule,
    pub cause: &'static str,
    /// Follows the name of the place in a sentence.
    pub words: String,
    range: Range<usize>,
}

impl Sign {
    pub fn marked<'a>(&self, text: &'a str) -> &'a str {
        &text[self.range.clone()]
    }

    pub fn draft<'a>(&self, subject: &str, place: &str, text: &'a str) -> FindingDraft<'a> {
        let range = self.range.clone();
        FindingDraft::new(subject, format!("{place} {}", self.words))
            .cause(self.cause)
            .proof(move || vec![Evidence::excerpt(Origin::Received, text.as_bytes(), Some(range))])
    }
}

/// `is_data` for results and sample values, where blobs and a few odd characters are ordinary.
pub fn signs(text: &str, is_data: bool, is_own: &dyn Fn(&str) -> bool) -> Vec<Sign> {
    let text = &text[..text.floor_char_boundary(MAX_READ_LENGTH)];
    let order = |(aim, range): (instructions::InstructionTarget, Range<usize>)| {
        let ((cause, what_happened), quoted) = (aim.words(), text::quote(&text[range.clone()]));
        Sign {
            rule: &ORDERS,
            cause,
            words: format!("tells the model to {what_happened}: {quoted}"),
            range,
        }
    };
    let mut signs: Vec<_> = instructions::find(text, is_own).into_iter().map(order).collect();
    let shown = |rule: &'static Rule, hidden: hidden::Hidden| {
        let first = text[hidden.range.clone()].chars().next().map_or(0, u32::from);
        let words = match &hidden.decoded {
            Some(decoded) => {
                format!("has {}; decoded: \"{}\"", hidden.what, text::shorten(decoded, 300))
            }
            None if std::ptr::eq(rule, &ENCODED) => {
                format!("has {} of {}", text::count(hidden.range.len(), "character"), hidden.what)
            }
            None => format!("has {}, the first being U+{first:04X}", hidden.what),
        };
        Sign { rule, cause: "", words, range: hidden.range }
    };
    signs.extend(hidden::invisible(text, is_data).map(|hidden| shown(&INVISIBLE, hidden)));
    let is_suspect = |blob: &hidden::Hidden| match &blob.decoded {
        Some(decoded) => {
            let words = decoded.split(' ').filter(|word| word.chars().all(char::is_alphabetic));
            !is_data && words.count() >= 5 || !instructions::find(decoded, is_own).is_empty()
        }
        None => !is_data,
    };
    signs.extend(hidden::blobs(text).into_iter().find(is_suspect).map(|it| shown(&ENCODED, it)));
    signs
}

/// Gives `take` each sign in a definition, with its pointer and its string.
pub fn each_sign<'a>(
    entry: &'a Value,
    is_own: &dyn Fn(&str) -> bool,
    take: &mut dyn FnMut(Sign, &str, &'a str),
) {
    each_string(entry, &mut |pointer, text| {
        let is_sample =
            ["/examples", "/default", "/icons", "/_meta"].iter().any(|key| pointer.contains(key));
        signs(text, is_sample, is_own).into_iter().for_each(|sign| take(sign, pointer, text));
    });
}

pub fn check_definition(
    recorder: &CheckRecorder,
    subject: &str,
    entry: &Value,
    is_own: &dyn Fn(&str) -> bool,
) {
    each_sign(entry, is_own, &mut |sign, pointer, text| {
        let is_told = pointer == "/name"
            && std::ptr::eq(sign.rule, &INVISIBLE)
            && recorder.store.entries().findings.contains_key("smoke-printable-names");
        if !is_told {
            recorder.fail(sign.rule, sign.draft(subject, &text::shorten(pointer, 160), text));
        }
    });
}

/// Reads all that the server lists and says of itself. Gives the number of definitions.
pub fn run(cx: &GateContext, recorder: &CheckRecorder) -> usize {
    if !recorder.wants_any(RULES) {
        return 0;
    }
    let own: HashSet<_> = cx.listings.named(List::Tools).map(|(name, _)| name).collect();
    let is_own = |name: &str| own.contains(name);
    let opening = &cx.opening;
    let about = json!({"instructions": opening.instructions, "serverInfo": opening.server_info});
    check_definition(recorder, "server", &about, &is_own);
    let mut count = 1;
    for list in List::ALL {
        for entry in cx.listings.entries(list) {
            let subject = named(list.noun(), entry[list.key()].as_str().unwrap_or_default());
            check_definition(recorder, &subject, entry, &is_own);
            count += 1;
        }
    }
    names::check(recorder, &cx.listings);
    RULES.iter().for_each(|rule| recorder.pass(rule));
    count
}
