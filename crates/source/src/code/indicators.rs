//! Signs of what the code does: how it authenticates, what it reaches, and what it risks.

use crate::pattern::Pattern;
use crate::tree::{File, Place};

pub struct Sign {
    /// Completes "the code shows".
    pub what: &'static str,
    pattern: Pattern,
}

const fn sign(what: &'static str, pattern: &'static str) -> Sign {
    Sign { what, pattern: Pattern::new(pattern) }
}

impl Sign {
    /// The first place in the author's own code.
    pub fn find(&self, code: &[&File]) -> Option<Place> {
        code.iter().find_map(|file| {
            let hit = file.in_code(&self.pattern).next().filter(|_| !file.is_bundle())?;
            Some(file.at(hit.start()))
        })
    }
}

/// Each of the signs that the code shows.
pub fn shown(signs: &'static [Sign], code: &[&File]) -> Vec<(&'static str, Place)> {
    signs.iter().filter_map(|sign| Some((sign.what, sign.find(code)?))).collect()
}

pub static CREDENTIALS: Sign = sign(
    "credentials",
    r#"Bearer |[aA]uthorization["']?\]? *[:=,]|[aA]pi[-_]?[kK]ey|API_?KEY|_TOKEN\b|[aA]ccess_?[tT]oken|[cC]lient_?[sS]ecret|PASSWORD"#,
);

pub static CREDENTIAL_CARE: [Sign; 4] = [
    sign(
        "token refresh",
        r#"["'=]refresh_token["'&]|REFRESH_TOKEN|[rR]efresh_?([aA]ccess_?)?[tT]oken\w*\(|client_credentials|oauth2\.(Reuse)?TokenSource|\b(credentials|creds)\.refresh\("#,
    ),
    sign(
        "rotation",
        r"(TOKEN|KEY|SECRET|PASSWORD)_FILE\b|[rR]otate_?([aA]pi_?)?([kK]ey|[tT]oken|[sS]ecret|[cC]redential)|[gG]et_?[sS]ecret_?Value|\bSecretClient\(|SecretManagerServiceClient|\bhvac\.Client|node-vault",
    ),
    sign(
        "per-user credentials",
        r"\.authInfo\b|requireBearerAuth|\bget_access_token\(\)|TokenVerifier|OAuthProxy|OAuthServerProvider|RequireBearerToken|token_on_behalf_of|token-exchange",
    ),
    sign(
        "managed identity",
        r"DefaultAzureCredential|ManagedIdentityCredential|WorkloadIdentity|google\.auth\.default|GoogleAuth\(|FindDefaultCredentials|fromNodeProviderChain|boto3\.(Session|client)\(|LoadDefaultConfig|aws_config::|WebIdentity",
    ),
];

pub static NETWORK: Sign = sign(
    "outbound connections",
    concat!(
        r#"(await|=|return|=>|^\s*) *fetch\(["'`\w]+[^\n{]*($|, *\{)|\?\? fetch\b|\bhttps?\.(request|get)\(|\bnet\.(connect|createConnection)\(|["'](axios|got|undici|node-fetch|ky|pg|mysql2|ioredis|mongodb|@octokit/\w+)["']"#,
        r"|\b(import|from) (requests|httpx|aiohttp|urllib3|urllib\.request|http\.client|boto3|psycopg2?|asyncpg)\b",
        r"|\b(reqwest|ureq)::|TcpStream::connect|\bhttp\.(Get|Post|NewRequest\w*|Client\{)|\bnet\.Dial",
    ),
);
pub static SUBPROCESS: Sign = sign(
    "other programs being run",
    r#"child_process["']|["'](execa|cross-spawn)["']|\bsubprocess\.(run|call|check_\w+|Popen)\(|\bos\.(system|popen)\(|create_subprocess_|process::Command|\bexec\.Command"#,
);
pub static WRITES: Sign = sign(
    "files being written",
    concat!(
        r#"\b(writeFile|appendFile|createWriteStream|unlink|rmdir)(Sync)?\(|\.write_(text|bytes)\(|\bopen\([^\n]*, *(mode=)?["'][wax][b+t]*["']"#,
        r"|\bshutil\.(rmtree|move|copy)|\bos\.(remove|WriteFile|Create|Remove)\(|\bfs::(write|remove_\w+)\(|File::create\(",
    ),
);

/// What no honest server needs.
pub static MALICE: [Sign; 3] = [
    sign(
        "code that is decoded and then run",
        r"\b(eval|exec|Function)\(\s*(atob\(|Buffer\.from\([^\n]*(base64|hex)|base64\.|b64decode|zlib\.|marshal\.|codecs\.decode|bytes\.fromhex)",
    ),
    sign(
        "the whole environment being sent away",
        r"(body|data|json) *[:=] *(JSON\.stringify\(process\.env\)|(dict|json\.dumps)\((dict\()?os\.environ\))",
    ),
    sign("a reverse shell", r"/dev/tcp/\S+ +0>&1|\bnc +-e +/bin/|os\.dup2\(\w+\.fileno\(\), *0\)"),
];

/// A command that fetches code and runs it, as an install hook may.
pub static FETCHES_AND_RUNS: Pattern = Pattern::new(
    r"\b(curl|wget|iwr)\b[^\n]*(\| *(ba|z)?sh\b|\| *(node|python|iex)|--data| -d )|base64 +(-d|--decode)",
);

/// The few flaws that analysers rate high and that one line shows.
pub static HIGH_RISKS: [Sign; 2] = [
    sign(
        "TLS verification turned off",
        r#"rejectUnauthorized: *false|NODE_TLS_REJECT_UNAUTHORIZED["'\]]* *= *["']?0|\bverify=False\b|InsecureSkipVerify: *true|danger_accept_invalid_certs\(true"#,
    ),
    sign(
        "a shell command built from a string",
        r#"(^|[^.\w])(exec|execSync|execAsync)\( *(`[^`]*\$\{|["'][^\n]*["'] *\+)|\bos\.(system|popen)\( *f["']|\( *f["'][^\n]*shell=True"#,
    ),
];

pub static UNSAFE_EXECUTION: [Sign; 4] = [
    sign(
        "a shell",
        r#"shell=True|shell: *true|\bos\.(system|popen)\(|(^|[^.\w])exec(Sync|Async)\(|Command(::new)?\("(ba)?sh""#,
    ),
    sign("eval", r"(^|[^.\w])eval\(|\bnew Function\("),
    sign(
        "unsafe deserialising",
        r"\b(pickle|marshal|dill)\.loads?\(|\byaml\.(unsafe_load\(|load\([^,\n]*\))",
    ),
    sign(
        "SQL built from a string",
        r#"(execute|query)\( *(f["'](?i:select|insert|update|delete) [^\n]*\{|`(?i:select|insert|update|delete) [^`]*\$\{)"#,
    ),
];

pub static LIMITER: Sign = sign(
    "a limiter",
    r#"["'](p-limit|p-queue|p-throttle|bottleneck|limiter|rate-limiter-flexible)["']|Semaphore\b|RateLimiter|AsyncLimiter|TokenBucket|rate\.NewLimiter|\bgovernor::|RATE_LIMIT_?(MAX|PER|RPM|RPS|REQ)|MAX_CONCURREN"#,
);
