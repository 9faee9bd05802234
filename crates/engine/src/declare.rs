//! Declaring rules beside their logic.

use mcpassay_model::Transport;

pub const ANY: &[Transport] = Transport::ALL;
pub const STDIO: &[Transport] = &[Transport::Stdio];
pub const HTTP: &[Transport] = &[Transport::Http];
pub const SSE: &[Transport] = &[Transport::Sse];
pub const WEB: &[Transport] = &[Transport::Http, Transport::Sse];

/// Declares a static for each rule, and `RULES` for the catalogue.
///
/// `gate` is a constant of `GateId`, or a name in quotes. `covers` lists requirement ids. Without it, a conformance rule covers the requirement of its own id.
/// `cwe` and `owasp` mark a security flaw, and share a conformance rule with the security gate.
#[macro_export]
macro_rules! rules {
    (gate: $gate:tt; $(
        $name:ident: $id:literal, $severity:ident, $revisions:expr, $transports:expr => {
            source: $source:literal,
            $(covers: [$($requirement:literal),* $(,)?],)?
            $(cwe: [$($cwe:literal),+], owasp: [$($owasp:literal),+],)?
            expects: $summary:literal,
            why: $why:literal,
            repair: $repair:literal,
        }
    )+) => {
        $(pub static $name: mcpassay_model::Rule = mcpassay_model::Rule {
            id: $id,
            gate: $crate::rules!(@id $gate),
            severity: mcpassay_model::Severity::$severity,
            revisions: $revisions,
            transports: $transports,
            requirements: $crate::rules!(@covers $gate $id $([$($requirement),*])?),
            cwe: &[$($($cwe),+)?],
            owasp: &[$($($owasp),+)?],
            summary: $summary,
            why: $why,
            repair: $repair,
            source: $source,
        };)+

        pub static RULES: &[&mcpassay_model::Rule] = &[$(&$name),+];
    };
    (@id $gate:ident) => { mcpassay_model::GateId::$gate };
    (@id $gate:literal) => { mcpassay_model::GateId::new($gate) };
    (@covers $gate:tt $id:literal [$($requirement:literal),*]) => { &[$($requirement),*] };
    (@covers CONFORMANCE $id:literal) => { &[$id] };
    (@covers $gate:tt $id:literal) => { &[] };
}
