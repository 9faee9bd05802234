//! Where the code takes its settings from: the environment, or its own text.

use std::collections::BTreeMap;

use crate::manifest::Stated;
use crate::pattern::Pattern;
use crate::tree::File;

const MAX_ITEMS: usize = 1000;

static READS: Pattern = Pattern::new(concat!(
    r#"\benv\??\.([A-Z][A-Z0-9_]+)\b|\b(?:env|environ)\[\s*["'`]([A-Za-z_]\w+)["'`]\s*\]"#,
    r#"|(?:[gG]et_?[eE]nv\w*|LookupEnv|environ\.get|env\.get|env::var(?:_os)?)\(\s*["']([A-Z_][A-Za-z0-9_]+)["']"#,
    r#"|\benv ?= ?"([A-Z][A-Z0-9_]+)"\s*[,)]|\benvvar=["']([A-Z][A-Z0-9_]+)["']"#,
));
static UNPACKS: Pattern = Pattern::new(r"\{([^{}]{1,2000})\}\s*=\s*process\.env\b");
static UNPACKED: Pattern = Pattern::new(r"(?:\A|,)\s*([A-Z][A-Z0-9_]+)");
/// What the system, the runtime or a CI service sets, and a server's docs need not explain.
static AMBIENT: Pattern = Pattern::new(concat!(
    r"(?i)\A(HOME\w*|PATH|PATHEXT|PWD|USER|USERNAME|USERPROFILE|LOGNAME|SHELL|COMSPEC|TERM\w*|COLORTERM|COLUMNS|LANG|LC_\w+|TZ|TMP|TEMP|TMPDIR",
    r"|(LOCAL)?APPDATA|PROGRAM(FILES|DATA)\w*|SYSTEM(ROOT|DRIVE)|WINDIR|XDG_\w+|HOSTNAME|DISPLAY|WAYLAND_DISPLAY|WSL_\w+|CI|GITHUB_ACTIONS",
    r"|NODE_\w+|NPM_\w+|PYTHON\w+|PYTEST_\w+|VIRTUAL_ENV|JEST_\w+|VITEST\w*|CARGO_\w+|OUT_DIR|RUST_\w+|NO_COLOR|FORCE_COLOR|(HTTPS?|NO|ALL)_PROXY)\z",
));
static ADDRESS: Pattern = Pattern::new(
    r#"["'`]((?:https?|wss?|postgres(?:ql)?|mysql|mongodb(?:\+srv)?|redis)://[A-Za-z0-9][^\s"'`]*)["'`]"#,
);
static USED_AS_ENDPOINT: Pattern = Pattern::new(concat!(
    r#"(?i)(?:(\w*(?:url|uri|base|endpoint|host|api|upstream|server|backend|dsn)\w*)["']?\s*(?::\s*&?(?:'static )?\w+\s*|string\s*)?(?::?=|:)\s*"#,
    r#"|\b(?:fetch|get|post|put|patch|delete|request|urlopen|connect|axios|newrequest\w*)\((?:[^()]*,)?\s*)f?\z"#,
));
static IN_TABLE: Pattern = Pattern::new(r#"(\w+)["']? *[:=] *f?\z"#);
static OF_AN_API: Pattern = Pattern::new(r"://api[.-]|/api/|/v\d+(/|\z)");
static IS_A_LINK: Pattern = Pattern::new(
    r"(?i)doc|help|schema|home|repo|issue|icon|logo|site|scope|namespace|licen|default|fallback|example|avatar|html|link|redirect",
);
static FOR_PEOPLE: Pattern = Pattern::new(
    r"\.(html|md|pdf)(#|\z)|\A\w+://(www\.)?(your|rfc-editor\.org|\w+\.ietf\.org|github\.com|w3\.org|json-schema\.org|schemas?\.|docs\.|modelcontextprotocol\.io|(localhost|127\.0\.0\.1)(/?\z|:[$%{]))",
);

/// Each variable that the code reads by name, at its first use.
pub fn variables(code: &[&File]) -> Vec<Stated> {
    let mut found = BTreeMap::new();
    for file in code.iter().filter(|file| file.text().contains("nv") && !file.is_bundle()) {
        let is_read = |end: usize| {
            let after = file.around(end).1.trim_start();
            !after.starts_with('=') || after.starts_with("==")
        };
        let reads = file.in_code(&READS).filter(|hit| is_read(hit.range(0).end));
        // A bundler fills in `import.meta.env`.
        let reads = reads.filter(|hit| !file.around(hit.start()).0.ends_with("meta."));
        let reads = reads.map(|hit| (hit.value(), hit.start()));
        let unpacks = file
            .text()
            .contains("= process.env")
            .then(|| file.in_code(&UNPACKS))
            .into_iter()
            .flatten();
        let unpacked = unpacks.flat_map(|list| {
            let start = list.range(1).start;
            UNPACKED.all(list.value()).map(move |hit| (hit.value(), start + hit.range(1).start))
        });
        for (name, at) in reads.chain(unpacked) {
            if found.len() < MAX_ITEMS && !found.contains_key(name) && !AMBIENT.is_match(name) {
                found.insert(name, file.at(at));
            }
        }
    }
    found.into_iter().map(|(name, place)| Stated { value: name.to_owned(), place }).collect()
}

/// Addresses that the code connects to, and that nothing lets a deployment change. One for each host.
pub fn fixed_endpoints(code: &[&File]) -> Vec<Stated> {
    let mut found = BTreeMap::new();
    for file in code.iter().filter(|file| file.text().contains("://") && !file.is_bundle()) {
        for hit in file.in_code(&ADDRESS) {
            let (address, (before, _)) = (hit.value(), file.around(hit.start()));
            let host =
                address.split('/').nth(2).and_then(|it| it.rsplit('@').next()).unwrap_or_default();
            if found.contains_key(host) || found.len() >= MAX_ITEMS || FOR_PEOPLE.is_match(address)
            {
                continue;
            }
            let in_table = || IN_TABLE.first(before).filter(|_| OF_AN_API.is_match(address));
            let Some(usage) = USED_AS_ENDPOINT.first(before).or_else(in_table) else { continue };
            let name = usage.value();
            if !IS_A_LINK.is_match(name)
                && !is_fallback(file, name)
                && !before.to_lowercase().contains("env")
            {
                found.insert(host, file.at(hit.start()));
            }
        }
    }
    found.into_iter().map(|(host, place)| Stated { value: host.to_owned(), place }).collect()
}

/// Whether the constant stands in for a setting that was not given, or is a setting's own default.
fn is_fallback(file: &File, name: &str) -> bool {
    static CHOICE: Pattern = Pattern::new(r"(?i)env\b|environ|\?\?|\|\|| or |unwrap_or|default");
    let mut uses = file.text().match_indices(name).take(50).filter(|_| !name.is_empty());
    file.text().contains("BaseSettings")
        || uses.any(|(at, _)| {
            let (before, after) = file.around(at);
            CHOICE.is_match(before) || after.contains('=') && READS.is_match(after)
        })
}
