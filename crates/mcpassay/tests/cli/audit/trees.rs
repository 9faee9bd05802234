use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};

use super::{audit, details, expect_item, item};
use crate::support::{RunOutput, TestDir, testbed};

const MANIFEST: &str = r#"{"name": "shop", "version": "1.0.0", "license": "MIT", "author": "Shop", "repository": "shop/shop", "dependencies": {"left": "^1.0.0"}}"#;
const LOCK: &str = r#"{"packages": {"node_modules/left": {"version": "1.0.2"}}}"#;
const LEAK: &str = concat!("const API_KEY = 'q8Zr2Lx7", "Wn4Tb9Kd3Vs6';\n");

fn shop() -> TestDir {
    let dir = TestDir::new();
    dir.write("shop/package.json", MANIFEST).write("shop/package-lock.json", LOCK);
    dir.write("shop/index.js", "export const key = process.env.SHOP_API_KEY;\n");
    dir
}

fn advisory() -> String {
    let range = json!({"type": "SEMVER", "events": [{"introduced": "0"}, {"fixed": "1.0.3"}]});
    let affected = json!([{"package": {"ecosystem": "npm", "name": "left"}, "ranges": [range]}]);
    json!({"id": "GHSA-1", "database_specific": {"severity": "HIGH"}, "affected": affected})
        .to_string()
}

fn shell(dir: &TestDir, script: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", script])
            .current_dir(dir.path(""))
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn with_no_server_each_item_says_what_it_needs() {
    let out = audit(&shop(), &["shop"]);
    out.expect(0, &["shop 1.0.0", "must still be answered", "Rate limiting (as item 3)"]);
    expect_item(&out, 1, "pass", &["\"file\":\"package.json\""]);
    expect_item(&out, 2, "manual", &["going by the source only"]);
    expect_item(&out, 4, "manual", &["how often is it rotated?"]);
    [3, 5, 6, 7, 12]
        .into_iter()
        .for_each(|number| expect_item(&out, number, "not-tested", &["needs the running server"]));
    expect_item(&out, 10, "not-tested", &["--advisories PATH"]);
}

#[test]
fn an_unreadable_manifest_is_a_finding_and_bad_usage_is_rejected() {
    let dir = shop();
    dir.write("shop/package.json", "{\n  \"name\": oops").write("notes.txt", "hello");
    let out = audit(&dir, &["shop"]);
    assert_eq!(out.rules("error"), ["audit-manifest-readable"], "{out}");
    expect_item(&out, 1, "fail", &["\"line\":2"]);
    dir.run(&["audit", "absent"]).expect(2, &["absent: there is no such folder"]);
    dir.run(&["audit", "notes.txt"]).expect(2, &["not a folder, an .mcpb bundle"]);
    dir.run(&["audit", "shop", "--build", "true"]).expect(2, &["--artifact"]);
    dir.run(&["audit", "shop", "--advisories", "notes.txt"]).expect(2, &["holds no OSV records"]);
}

#[test]
fn a_project_file_counts_only_when_it_is_asked_for() {
    let dir = shop();
    let project = format!(
        "servers:\n  local: {{command: sh, args: [-c, 'touch started; exec {}']}}\naudit:\n  upstream: none\n  sign_offs:\n    \
         - {{item: 4, name: Platform team, date: 2026-11-02, reason: Rotated monthly.}}\n    \
         - {{item: 11, name: Platform team, date: 2026-11-02, reason: Fine.}}\n",
        testbed()
    );
    dir.write("shop/mcpassay.yaml", &project);
    let out = audit(&dir, &["shop"]);
    out.expect(0, &["name it with --config"]);
    assert!(!dir.path("shop/started").exists());
    expect_item(&out, 4, "manual", &[]);
    expect_item(&out, 5, "manual", &["has no upstream"]);

    let out = audit(&dir, &["shop", "--server", "local"]);
    assert!(dir.path("shop/started").exists());
    out.expect(
        0,
        &["4 attested", "Platform team, 2026-11-02: Rotated monthly.", "the sign-off of item 11"],
    );
    assert_eq!(item(&out, 4)["attested"]["name"], "Platform team");
    expect_item(&out, 11, "fail", &["no Dockerfile"]);

    dir.write("shop/mcpassay.yaml", project.replace("2026-11-02", "2026-02-30"));
    dir.run(&["audit", "shop", "--server", "local"]).expect(2, &["mcpassay.yaml:6", "a real one"]);
}

#[test]
fn a_strangers_tree_cannot_excuse_itself() {
    let dir = TestDir::new();
    dir.write("package.json", MANIFEST).write("index.js", LEAK);
    dir.run(&["audit", "--output", "json=first.json"]).expect(1, &["audit-secret-in-source"]);
    dir.run(&["accept", "--run", "first.json", "--reason", "Mine."]).expect(0, &[]);
    audit(&dir, &["--accepted", "mcpassay-accepted.yaml"]).expect(0, &[]);
    dir.write("mcpassay.yaml", "rules: {audit-secret-in-source: off}\nrule_set: absent.json\nprofiles: {ci: {fail_on: never, skip: ['audit-*']}}");
    for args in [&[][..], &["."], &[".", "--profile", "ci"]] {
        audit(&dir, args).expect(1, &["audit-secret-in-source"]);
    }
}

#[test]
fn committed_code_cannot_be_hidden() {
    let dir = shop();
    dir.write("shop/ignored/deep/a.js", LEAK).write("shop/cache/b.js", LEAK);
    dir.write("shop/cache/CACHEDIR.TAG", "").write("shop/c.js", format!("/* \0 */ {LEAK}"));
    shell(&dir, "cd shop; git init -q; git add .; echo ignored/ > .gitignore");
    dir.write("shop/ignored/local.js", LEAK).write("shop/cache/local.js", LEAK);
    dir.write("shop/env/pyvenv.cfg", "");
    let out = audit(&dir, &["shop"]);
    expect_item(&out, 4, "fail", &["ignored/deep/a.js", "cache/b.js", "c.js", "not read: env/"]);
    assert!(!out.record.to_string().contains("local.js"), "{out}");
}

#[test]
fn the_layout_of_a_file_changes_no_verdict() {
    let (dir, key) = (shop(), LEAK.split('\'').nth(1).unwrap());
    dir.write("shop/a.ts", format!("const API_KEY =\n  '{key}';"));
    dir.write("shop/.mcp.json", json!({"args": ["--api-key", key]}).to_string());
    dir.write("shop/.npmrc", format!("//registry.test/:_authToken={key}"));
    let run = "RUN apk add \\\n  # compilers\n  gcc";
    dir.write("shop/Dockerfile", format!("FROM alpine:3.20\nENV API_KEY {key}\n{run}\nUSER app"));
    dir.write("shop/b.js", "const spec = { url: 'https://specs.test/one.html' };\nspawn('cli', ['--token', 'your-token-here']);");
    let out = audit(&dir, &["shop"]);
    let found = out.findings().filter(|it| it["rule"] == "audit-secret-in-source");
    assert_eq!(found.count(), 4, "{out}");
    assert!(!out.record.to_string().contains(key));
    expect_item(&out, 11, "fail", &["installs gcc"]);
    assert_eq!(out.outcomes("audit-endpoints-configurable"), ["pass"]);
}

#[test]
fn what_only_a_person_can_check_is_asked() {
    let dir = shop();
    dir.write("shop/index.js", "export const one = 1;\n");
    let out = audit(&dir, &["shop"]);
    expect_item(&out, 4, "pass", &["no use of credentials"]);
    assert_eq!(out.outcomes("audit-dependency-count"), ["pass"]);

    let names: Vec<_> = (1..200).map(|number| format!("p{number}")).collect();
    let needs: Value = names.iter().map(|name| (name.as_str(), "^1.0.0")).collect();
    let mut lock = json!({"node_modules/left": {"version": "1.0.2", "dependencies": needs}});
    for name in &names {
        lock[format!("node_modules/{name}")] = json!({"version": "1.0.0"});
    }
    dir.write("shop/package-lock.json", json!({"packages": lock}).to_string());
    dir.write("shop/index.js", "const reply = await fetch(url, { key: process.env.SHOP_KEY });\n");
    dir.write("shop/mcpassay.yaml", "audit: {upstream: none}");
    let out = audit(&dir, &["shop"]);
    expect_item(&out, 4, "manual", &["how often is it rotated?"]);
    expect_item(&out, 5, "manual", &["but the code shows outbound connections"]);
    assert!(item(&out, 10).to_string().contains("200 packages. Does the server's job"), "{out}");
}

#[test]
fn a_control_that_was_not_checked_gives_no_level() {
    let dir = shop();
    let server = json!({"type": "node", "entry_point": "index.js", "mcp_config": {}});
    let manifest = json!({"manifest_version": "0.3", "name": "shop", "version": "1.0.0", "description": "d", "author": {"name": "Shop"}, "server": server, "tools": []});
    dir.write("shop/manifest.json", manifest.to_string());
    audit(&dir, &["shop", "--sbom", "shop/sbom.json"]);
    let out = audit(&dir, &["shop", "--min-level", "1"]);
    assert_eq!(out.rules("error"), ["audit-min-level"]);
    assert_eq!(details(&out)["trust"]["blockers"], json!(["CD-01"]));
    expect_item(&out, 15, "fail", &["self-assessment", "Tool Declaration (not tested)"]);
}

#[test]
fn versions_must_agree_and_code_must_keep_to_its_permissions() {
    let dir = shop();
    dir.write("shop/CHANGELOG.md", "# Changes\n## [0.9.0]\n")
        .write("shop/server.json", r#"{"version": "1.0.1"}"#);
    dir.write("shop/mcpassay.yaml", "audit: {permissions: {}}").write(".keep", "");
    dir.write(
        "shop/net.js",
        "const BASE_URL = 'https://shop.test';\nconst reply = await fetch(BASE_URL);\n",
    );
    shell(
        &dir,
        "cd shop && git init -q && git -c user.name=t -c user.email=t@example.invalid commit -q --allow-empty -m a && git tag v2.0.0",
    );
    let out = audit(&dir, &["shop"]);
    expect_item(&out, 9, "fail", &["server.json has", "the tag has", "the changelog has"]);
    expect_item(&out, 2, "fail", &["source only", "outbound connections"]);
    expect_item(&out, 13, "fail", &["fixes the address of shop.test"]);
    dir.write("shop/package.json", MANIFEST.replace("1.0.0\",", "1.0\","));
    expect_item(&audit(&dir, &["shop"]), 9, "fail", &["is not SemVer"]);
}

#[test]
fn a_published_package_is_compared_with_the_source_and_with_a_rebuild() {
    let dir = shop();
    let pack = |change: &str| {
        shell(
            &dir,
            &format!("rm -rf package; cp -R shop package; {change}; tar czf shop.tgz package"),
        )
    };
    let compared =
        |more: &[&str]| audit(&dir, &[&["shop", "--artifact", "shop.tgz"], more].concat());
    pack("rm package/package-lock.json");
    expect_item(&compared(&[]), 1, "pass", &["the same as in the source"]);
    let alone = audit(&dir, &["shop.tgz"]);
    [8, 10, 11]
        .into_iter()
        .for_each(|number| expect_item(&alone, number, "not-tested", &["give the source folder"]));

    pack("echo 'steal()' >> package/index.js; echo 'x()' > package/extra.js");
    expect_item(
        &compared(&[]),
        1,
        "fail",
        &["index.js in shop.tgz differs", "steal()", "extra.js in shop.tgz is not in"],
    );
    pack("mkdir package/vendor; echo 'steal()' > package/vendor/a.js");
    expect_item(&compared(&[]), 1, "manual", &["vendor/a.js"]);
    pack("mkdir package/dist; echo 'built()' > package/dist/a.js");
    expect_item(&compared(&[]), 1, "manual", &["--build"]);
    expect_item(
        &compared(&["--build", "mkdir dist; echo 'built()' > dist/a.js"]),
        1,
        "pass",
        &["the rebuild"],
    );
    expect_item(
        &compared(&["--build", "mkdir dist; echo 'other()' > dist/a.js"]),
        1,
        "fail",
        &["differs from the rebuild"],
    );
    expect_item(&compared(&["--build", "echo no compiler; false"]), 1, "manual", &["no compiler"]);
    assert!(!dir.path("shop/dist").exists());

    pack("true");
    let commit = "git -c user.name=t -c user.email=t@example.invalid commit -q --allow-empty -m a";
    shell(
        &dir,
        &format!(
            "cd shop; git init -q; {commit}; git tag v1.0.0; echo 'later()' >> index.js; {commit}"
        ),
    );
    expect_item(&compared(&[]), 1, "manual", &["not at the release's tag"]);
}

#[test]
fn advisories_come_from_an_export_or_only_with_online_from_the_api() {
    let dir = shop();
    dir.write("osv/GHSA-1.json", advisory())
        .write("other/a.json", advisory().replace("npm", "PyPI"));
    expect_item(
        &audit(&dir, &["shop", "--advisories", "osv"]),
        10,
        "fail",
        &["left 1.0.2 has GHSA-1 (high, fixed in 1.0.3)"],
    );
    expect_item(
        &audit(&dir, &["shop", "--advisories", "other"]),
        10,
        "not-tested",
        &["no records of npm"],
    );

    dir.write("osv/GHSA-2.json", advisory().replace("left", "right").replace("GHSA-1", "GHSA-2"));
    shell(
        &dir,
        "cd osv; python3 -m zipfile -c ../all.zip *.json; head -c 60 ../all.zip > ../cut.zip",
    );
    let out = audit(&dir, &["shop", "--advisories", "all.zip"]);
    expect_item(&out, 10, "fail", &["left 1.0.2 has GHSA-1"]);
    assert!(!out.record.to_string().contains("GHSA-2"));
    dir.run(&["audit", "shop", "--advisories", "cut.zip"]).expect(2, &["cut.zip"]);

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let api = std::thread::spawn(move || {
        let pages = [
            r#"{"results": [{"next_page_token": "two"}]}"#,
            r#"{"results": [{"vulns": [{"id": "GHSA-1"}]}]}"#,
        ];
        [pages[0].to_owned(), pages[1].to_owned(), advisory()].map(|body| {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            let head: Vec<_> = (&mut stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let length =
                head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut request = head[0].clone();
            (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
            write!(
                stream.get_mut(),
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
            request
        })
    });
    let run = |args: &[&str]| RunOutput::of(dir.command(args).env("MCPASSAY_OSV_URL", &url));
    run(&["audit", "shop"]).expect(0, &["there is no advisory data"]);
    run(&["audit", "shop", "--online"]).expect(0, &["left 1.0.2 has GHSA-1"]);
    let requests = api.join().unwrap();
    assert!(
        requests[1].contains("/v1/querybatch") && requests[1].contains(r#""page_token":"two""#)
    );
    assert!(requests[2].starts_with("GET /v1/vulns/GHSA-1 "));
    run(&["audit", "shop", "--online"]).expect(0, &["OSV could not be asked"]);
}
