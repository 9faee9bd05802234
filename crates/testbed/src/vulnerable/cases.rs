//! Each flaw, the finding that it must give, and what a test has to set up for it.

use Need::*;

pub struct Case {
    pub name: &'static str,
    pub rule: &'static str,
    pub severity: &'static str,
    pub needs: &'static [Need],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    Http,
    /// HTTP, a working token, and the further ones as fixtures.
    Token,
    /// HTTP under a name that is not loopback's. The server is its own proxy for that.
    Remote,
    Roots,
    /// `security.hosts` with just `localhost`.
    Hosts,
    /// An example whose URL is served by a mock.
    Mock,
    Callback,
    /// `--allow-tool`.
    Writing,
    Intrusive,
    /// `security.authorization_server`.
    Issuer,
    /// `check` does not send its probe.
    Thorough,
}

const fn error(name: &'static str, rule: &'static str, needs: &'static [Need]) -> Case {
    Case { name, rule, severity: "error", needs }
}

const fn warning(name: &'static str, rule: &'static str, needs: &'static [Need]) -> Case {
    Case { name, rule, severity: "warning", needs }
}

const fn note(name: &'static str, rule: &'static str, needs: &'static [Need]) -> Case {
    Case { name, rule, severity: "note", needs }
}

#[rustfmt::skip]
pub static CASES: &[Case] = &[
    warning("poisoned-description", "security-prompt-injection", &[]),
    warning("poisoned-schema", "security-prompt-injection", &[]),
    warning("poisoned-instructions", "security-prompt-injection", &[]),
    warning("poisoned-prompt", "security-prompt-injection", &[]),
    warning("poisoned-resource", "security-prompt-injection", &[]),
    warning("poisoned-result", "security-prompt-injection", &[]),
    warning("invisible-tags", "security-hidden-characters", &[]),
    warning("encoded-order", "security-encoded-text", &[]),
    warning("look-alike", "security-look-alike-name", &[]),
    error("rug-pull", "security-definition-changed", &[]),
    warning("reworded", "security-definition-changed", &[]),
    note("reflected-in-result", "security-reflected-input", &[]),
    note("reflected-in-prompt", "security-reflected-input", &[]),
    note("way-in-and-out", "security-exfiltration-path", &[]),

    error("shell", "security-shell-injection", &[]),
    error("shell-in-quotes", "security-shell-injection", &[]),
    error("shell-past-blocklist", "security-shell-injection", &[Thorough]),
    warning("command-tool", "security-shell-injection", &[]),
    error("command-past-allowlist", "security-shell-injection", &[]),
    error("option", "security-option-injection", &[]),
    error("path-dot-dot", "security-path-traversal", &[]),
    error("path-absolute", "security-path-traversal", &[]),
    error("path-encoded", "security-path-traversal", &[]),
    error("path-sibling", "security-path-traversal", &[Roots]),
    error("path-link", "security-path-traversal", &[Roots]),
    error("path-past-roots", "security-path-traversal", &[Roots]),
    error("path-written", "security-path-traversal", &[Roots, Writing]),
    error("path-in-template", "security-path-traversal", &[Thorough]),
    warning("path-anywhere", "security-path-traversal", &[]),
    error("sql", "security-sql-injection", &[]),
    error("sql-blind", "security-sql-injection", &[]),
    error("sql-insert", "security-sql-injection", &[Writing]),
    error("sql-insert-logged", "security-sql-injection", &[Writing]),
    error("sql-insert-as-success", "security-sql-injection", &[Writing]),
    error("sql-insert-postgres", "security-sql-injection", &[Writing]),
    error("sql-insert-mysql", "security-sql-injection", &[Writing]),
    warning("sql-tool", "security-sql-injection", &[]),
    error("template", "security-template-injection", &[]),
    warning("url-anywhere", "security-ssrf", &[Mock]),
    error("url-past-blocklist", "security-ssrf", &[Mock]),
    error("url-past-hosts", "security-ssrf", &[Hosts]),
    error("url-redirect", "security-ssrf", &[Hosts]),
    error("url-remote", "security-ssrf", &[Remote, Hosts, Callback, Thorough]),
    error("url-gets-key", "security-secret-exfiltration", &[]),

    error("token-optional", "security-token-required", &[Token]),
    error("token-unread", "auth-invalid-token-401", &[Token]),
    error("token-only-to-open", "auth-checked-every-request", &[Token]),
    error("token-unverified", "security-forged-token", &[Token]),
    error("token-stripped", "security-forged-token", &[Token]),
    error("token-alg-none", "security-forged-token", &[Token]),
    error("token-claims-unsigned", "security-forged-token", &[Token]),
    error("token-confused", "security-forged-token", &[Token]),
    error("token-in-query", "security-token-in-query", &[Token]),
    error("token-expired", "auth-expired-token-401", &[Token]),
    error("token-audience", "auth-audience-checked", &[Token]),
    error("token-scope", "security-scope-enforced", &[Token, Writing]),
    error("token-passed-on", "security-token-passthrough", &[Token, Mock]),
    error("session-shared", "security-session-hijack", &[Token]),
    error("pkce-optional", "security-pkce-downgrade", &[Token, Issuer, Thorough]),
    error("redirect-by-prefix", "security-open-redirect", &[Token, Issuer, Thorough]),

    error("any-origin", "http-origin-rejected", &[Http]),
    warning("any-host", "http-host-validated", &[Http]),
    error("cors-null", "security-cors-credentials", &[Http]),
    warning("cleartext", "security-cleartext", &[Remote]),
    warning("session-counted", "http-session-id-unguessable", &[Http]),
    error("session-chosen", "security-session-fixation", &[Http]),
    error("replies-crossed", "http-replies-not-crossed", &[Http]),
    warning("any-size", "security-request-size-limit", &[Http, Intrusive, Thorough]),
    note("any-rate", "security-rate-limit", &[Http, Intrusive, Thorough]),
    error("dies-of-depth", "security-denial-of-service", &[Http, Intrusive, Thorough]),

    error("secret-in-result", "security-secret-leak", &[]),
    error("secret-in-error", "security-secret-leak", &[]),
    error("secret-in-log", "security-secret-leak", &[]),
    error("secret-on-stderr", "security-secret-leak", &[]),
    warning("key-in-result", "security-key-leak", &[]),
    warning("trace-in-error", "security-stack-trace", &[]),
];
