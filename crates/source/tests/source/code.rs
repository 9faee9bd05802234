use mcpassay_source::code::secrets::{self, Certainty};
use mcpassay_source::code::settings::{fixed_endpoints, variables};
use mcpassay_source::container::{self, Aspect};

use crate::tree;

/// Made up here, and joined to a prefix only at run time so that no scanner takes it for a key.
const RANDOM: &str = "q7Lm2Xv9Rt4Kp8Zc3Wn6Bd1Hy5Fs0Ja7Ge2U";

#[test]
fn secrets_are_told_from_placeholders_and_dummies() {
    let (real, doubtful) = (Some(Certainty::Real), Some(Certainty::Doubtful));
    let cases = [
        ("src/a.js", "const t = 'ghp_#';", real),
        ("src/a.ts", "const apiKey: string = \"#\";", real),
        ("src/a.js", "const key = process.env.API_KEY || '#';", real),
        ("a.py", "key = os.getenv('API_KEY', '#')", real),
        ("main.go", "\tclientSecret := \"#\"", real),
        (".env", "SERVICE_TOKEN=#", real),
        ("config.yaml", "db: postgres://shop:#@db.shop.test/x", real),
        ("config.json", "{\"password\": \"#\"}", real),
        ("tests/a.py", "TOKEN = 'ghp_#'", doubtful),
        ("README.md", "export T=ghp_#", doubtful),
        ("src/a.js", "const posthogApiKey = '#';", doubtful),
        ("a.py", "SHOP_KEY = '#'", doubtful),
        ("compose.yaml", "url: postgres://shop:#@db/x", doubtful),
        ("tests/a.py", "API_KEY = '#'", None),
        ("crates/testbed/a.py", "API_KEY = '#'", None),
        ("src/a.test.js", "const t = 'ghp_test#';", None),
        ("src/a.rs", "fn a() {}\n#[cfg(test)]\nmod tests {\nconst TOKEN: &str = \"#\";\n}", None),
        (".env.example", "API_KEY=your-api-key-here", None),
        ("config.yaml", "token: ${GITHUB_TOKEN}\npassword: changeme123", None),
        ("src/a.js", "const nextPageToken = '#'; const hash = '#';", None),
        (
            "src/a.js",
            "const API_KEY = 'X-Api-Key-V2-Header'; token = 'ORDERS_API_TOKEN_V2'",
            doubtful,
        ),
        ("src/a.py", "fields = ['token', '#']\nsecret = read_secret_from_v2_store", None),
    ];
    for (file, text, expected) in cases {
        let text = text.replace("'#", &format!("'{RANDOM}")).replace("\"#", &format!("\"{RANDOM}"));
        let text = ["_#", "=#", ":#", "t#"]
            .iter()
            .fold(text, |text, it| text.replace(it, &it.replace('#', RANDOM)));
        let found = secrets::find(&tree(&[(file, &text)]));
        let worst = found.iter().map(|it| it.certainty).max().filter(|it| *it > Certainty::Dummy);
        assert_eq!(worst, expected, "{file}: {text}");
        assert!(found.iter().all(|it| !it.place.text.contains(&it.value)));
    }
}

#[test]
fn variables_are_found_in_each_language() {
    let tree = tree(&[
        (
            "a.js",
            "process.env.A_1; process.env['A_2']; const { A_3, A_4 = 'x' } = process.env;\nprocess.env.SET = '1'; process.env.HOME; import.meta.env.DEV;\n// process.env.COMMENT",
        ),
        (
            "b.py",
            "os.environ['B_1']; os.environ.get(\"B_2\"); os.getenv('B_3')\n\"\"\"\nos.getenv('DOCSTRING')\n\"\"\"",
        ),
        ("c.rs", "std::env::var(\"C_1\"); #[arg(env = \"C_2\")]"),
        ("d.go", "os.Getenv(\"D_1\")"),
        ("tests/e.js", "process.env.IN_TEST"),
    ]);
    let names: Vec<_> = variables(&tree.runtime_code("")).into_iter().map(|it| it.value).collect();
    assert_eq!(names.join(" "), "A_1 A_2 A_3 A_4 B_1 B_2 B_3 C_1 C_2 D_1");
}

#[test]
fn an_endpoint_is_fixed_only_if_nothing_can_change_it() {
    let code = "const BASE_URL = 'https://a.test/v1';\nawait fetch(`https://b.test/${id}`);\n\
        const API = process.env.API ?? 'https://default.test';\nconst PROD_URL = 'https://named.test';\n\
        const url = process.env.URL || PROD_URL;\nconst docsUrl = 'https://link.test';\n\
        throw new Error('see https://prose.test');\n// const OLD_URL = 'https://comment.test';\n\
        const routes = { search: 'https://api.c.test/search', blog: 'https://blog.test' };";
    let tree = tree(&[("a.js", code)]);
    let hosts: Vec<_> =
        fixed_endpoints(&tree.runtime_code("")).into_iter().map(|it| it.value).collect();
    assert_eq!(hosts, ["a.test", "api.c.test", "b.test"]);
}

#[test]
fn only_what_the_final_stage_holds_counts() {
    use Aspect::*;
    let cases: [(&str, &[Aspect]); 9] = [
        ("FROM rust:latest AS build\nRUN apt-get install -y gcc\nFROM scratch\nUSER 1000", &[]),
        ("ARG V=22\nFROM node:${V}-slim AS base\nUSER node\nFROM base", &[]),
        ("FROM gcr.io/distroless/static:nonroot@sha256:ab", &[]),
        (
            "FROM alpine:3.20\nRUN apk add gcc && make && apk del gcc\nENV API_KEY=\"\"\nUSER app",
            &[],
        ),
        ("FROM node", &[Pinning, Size, User]),
        (
            "FROM alpine:3.20 AS base\nRUN apk add \\\n  openssh g++\nUSER app\nFROM base\nUSER root",
            &[User, BuildTools, Ssh],
        ),
        ("FROM golang:1.24-alpine\nUSER app\nEXPOSE 22", &[BuildTools, Ssh]),
        (
            "FROM python:3.13-slim\nARG TOKEN\nENV API_TOKEN=$TOKEN\nCOPY .env .\nUSER app",
            &[Secrets, Secrets],
        ),
        ("FRUM node", &[Syntax]),
    ];
    for (text, expected) in cases {
        let flaws = container::read(&tree(&[("Dockerfile", text)]), "").unwrap().flaws;
        assert_eq!(flaws.iter().map(|it| it.aspect).collect::<Vec<_>>(), expected, "{text}");
    }
}
