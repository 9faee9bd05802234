//! The words by which runtimes, SDKs and authors report each kind of failure.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

/// A regular expression over ASCII, compiled on first use.
pub struct Pattern(&'static str, OnceLock<Option<Regex>>);

impl Pattern {
    pub const fn new(source: &'static str) -> Self {
        Self(source, OnceLock::new())
    }

    fn regex(&self) -> Option<&Regex> {
        self.1.get_or_init(|| RegexBuilder::new(self.0).unicode(false).build().ok()).as_ref()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.regex().is_some_and(|regex| regex.is_match(text.as_bytes()))
    }

    pub fn range(&self, text: &str) -> Option<Range<usize>> {
        Some(self.regex()?.find(text.as_bytes())?.range())
    }

    pub fn first<'t>(&self, text: &'t str) -> Option<&'t str> {
        text.get(self.range(text)?)
    }

    pub fn last<'t>(&self, text: &'t str) -> Option<&'t str> {
        text.get(self.regex()?.find_iter(text.as_bytes()).last()?.range())
    }

    pub fn remove(&self, text: &str) -> String {
        let Some(regex) = self.regex() else { return text.to_owned() };
        String::from_utf8_lossy(&regex.replace_all(text.as_bytes(), &b""[..])).into_owned()
    }
}

/// What runtimes print for a bug, as opposed to what an author writes for a user.
pub static BUG: Pattern = Pattern::new(concat!(
    // Python
    r"Traceback \(most recent call last\)|' is not defined|'NoneType' object|object has no attribute",
    r"|list index out of range|unsupported operand type|required positional argument|unexpected keyword argument",
    r"|is not (iterable|subscriptable|callable)|is not JSON serializable|cannot access local variable",
    r"|can only concatenate|indices must be integers|can't be used in 'await'",
    // JavaScript
    r"|Cannot read propert(y|ies) .*(undefined|null)|Cannot destructure property|is not a function|ReferenceError",
    r"|is not a constructor|Assignment to constant variable|' before initialization|Converting circular structure",
    r"|know how to serialize a BigInt|(^|Error: )[a-z_$][\w$]* is not defined$|(undefined|null) is not an object",
    // Go, whose recovery middleware in mcp-go says "panic recovered", and Rust
    r"|goroutine \d+ \[|nil pointer dereference|panic recovered|runtime error: (index|slice|integer|invalid memory)",
    r"|assignment to entry in nil map|interface conversion: |panicked at |unwrap\(\)` on a",
    // Java and .NET
    r"|NullPointerException|NullReferenceException|Object reference not set to",
));

/// What runtimes say when unusual values reach code that did not expect them.
pub static UNCHECKED_VALUE: Pattern = Pattern::new(concat!(
    r"division by zero|modulo by zero|index out of (range|bounds)|not supported between instances",
    r"|codec can't (en|de)code|invalid literal for int|values to unpack|maximum recursion depth",
    r"|Maximum call stack size|Invalid (array|string) length|Invalid count value|too large to convert to",
    r"|Cannot set propert(y|ies) of|Cannot convert undefined or null",
));

/// Authors throw some of these on purpose, so in a reply they count only beside no rejection.
pub static EXCEPTION_CLASS: Pattern = Pattern::new(concat!(
    r"\b(Type|Range|Key|Index|Attribute|Name|UnboundLocal|ZeroDivision|Overflow|Recursion|Memory|Assertion",
    r"|Runtime|Unicode[A-Za-z]*)Error\b|\b(IndexOutOf[A-Za-z]+|Arithmetic|ClassCast)Exception\b",
));

/// What the Python SDK and FastMCP put before an exception's message, or in its place.
pub static SDK_PREFIX: Pattern = Pattern::new(r"^Error (calling|executing) tool\b");

/// The SDK's own validator: TypeScript, Python, FastMCP, the Go SDK and rmcp.
pub static INVALID_INPUT: Pattern = Pattern::new(concat!(
    r"(?i)input validation error|invalid arguments for tool|validation errors? for (call\[|\w*Arguments\b)",
    r#"|validating "arguments"|failed to deserialize parameters|^(error: )?invalid arguments:"#,
));

/// The SDK has found that the handler's result breaks the tool's `outputSchema`.
pub static INVALID_OUTPUT: Pattern = Pattern::new(
    r"Output validation error|validating tool output|validation errors? for \w+Output\b",
);

/// An objection to the arguments, or to the state in which the call came.
pub static REJECTION: Pattern = Pattern::new(concat!(
    r"(?i)invalid|not (a )?valid|not found|no such|unknown|not exist|n't exist|missing|require|must |expect(ed|ing)",
    r"|denied|not allowed|unsupported|not supported|outside|validation|enoent|404|\b(provide|specify|either)\b",
    r"|\bfirst\b|\bno \w|\bnot an? |already|(not|n't) find|\bempty\b|\bneeds? |at least|too (long|short|large|many)",
));

/// A network or a service that could not be reached.
pub static UNREACHABLE: Pattern = Pattern::new(concat!(
    r"(?i)fetch failed|\be(conn[a-z]+|notfound|ai_again|netunreach|hostunreach|timedout)\b|getaddrinfo|gaierror",
    r"|name or service not known|name resolution|no such host|dial tcp|unreachable|socket hang up|max retries exceeded",
    r"|connect(ion)? ?(error|refused|reset|timeout|failed|attempts failed)|(not|n't|to) (connect|reach)\b",
    r"|error sending request|urlopen error",
));

/// A key, a setting, a program or a service that the run lacks.
pub static LACKING: Pattern = Pattern::new(concat!(
    r"(?i)api[ _-]?key|token|unauthori|authenticat|authoriz|oauth|credential|forbidden|\b(40[123]|429|50[234])\b",
    r"|not (been )?(configured|set|installed|connected|running|enabled|available|initiali[sz]ed)|(not|n't|unable to|failed to) resolve",
    r"|connection|network|rate limit|environment variable|env var|\b(log|sign)(ged|ed)? ?in\b|timed out|unavailable",
    r"|certificate|disabled|quota|offline|\bis down\b|spawn \S+ enoent|command not found|executable",
    r"|dependenc(y|ies) (is |are )?missing|missing dependenc|capabilit|elicit|sampling|\binstall (it|with)\b",
));

/// Phrases that have a word of the lists above, and not its meaning.
pub static MISLEADING: Pattern = Pattern::new(r"(?i)unexpected( token)?|unknown error");

pub static FAILED: Pattern = Pattern::new(r"(?i)error|fail|unable|could ?n[o']t|wrong|problem");

const FILLER: &str = "a an the it its this that there was is has have did not we i you your our to in of for while \
    during with and some something went wrong error errors exception occurred occured happened encountered unknown \
    unexpected unhandled internal server mcp failed failure fail problem please try again later sorry oops call calling \
    tool request operation executing execution invoking processing running succeed implemented yet undefined null none \
    object message success ok false status code check see logs details";

/// Whether a message says that something failed, and nothing of what or why.
pub fn is_vague(message: &str) -> bool {
    let is_filler = |word: &str| {
        matches!(word, "" | "500" | "32603")
            || FILLER.split(' ').any(|filler| word.eq_ignore_ascii_case(filler))
    };
    message.split(|c: char| !c.is_alphanumeric()).all(is_filler)
}
