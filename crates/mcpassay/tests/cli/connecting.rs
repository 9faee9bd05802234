//! Detecting what a server speaks, and saying why it cannot be reached.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use mcpassay_testbed::faults;
use serde_json::json;

use crate::support::{RunOutput, TestDir, TestServer, outside};

#[test]
fn detects_the_transport_and_each_revision() {
    for (transport, revisions, tested) in [
        ("stdio", "2024-11-05", json!(["2024-11-05"])),
        ("stdio", "2026-07-28", json!(["2026-07-28"])),
        ("stdio", "2025-03-26,2026-07-28", json!(["2026-07-28", "2025-03-26"])),
        ("http", "2025-03-26", json!(["2025-03-26"])),
        ("http", "2025-03-26,2025-06-18", json!(["2025-06-18"])),
        ("http", "2026-07-28", json!(["2026-07-28"])),
        ("http", "2025-11-25,2026-07-28", json!(["2026-07-28", "2025-11-25"])),
        ("sse", "2024-11-05", json!(["2024-11-05"])),
    ] {
        let out = TestDir::new().on(
            &TestServer::testbed(&["--transport", transport, "--revisions", revisions]),
            &["check", "--fail-on", "warning"],
        );
        let server = &out.expect(0, &[]).record["server"];
        assert_eq!(
            (&server["transport"], &server["revisions"]),
            (&json!(transport), &tested),
            "{out}"
        );
    }
}

#[test]
fn reaches_legacy_servers_that_take_discovery_badly() {
    for (fault, warnings) in [
        ("ignores-discover", &[][..]),
        ("ignores-all-before-initialize", &[]),
        ("dies-on-discover", &["smoke-survives-discovery"]),
        ("wedged-by-discover", &["smoke-survives-discovery"]),
    ] {
        let out = TestDir::new()
            .on(&TestServer::testbed(&["--fault", fault]), &["smoke", "--timeout", "5s"]);
        assert_eq!(
            out.expect(0, &[]).record["server"]["revisions"],
            json!(["2025-11-25"]),
            "{fault}"
        );
        assert_eq!(out.rules("warning"), warnings, "{fault}: {out}");
    }
}

#[test]
fn a_slow_start_does_not_hide_the_modern_era() {
    let out = TestDir::new().on(&TestServer::testbed(&["--fault", "slow-start"]), &["smoke"]);
    assert_eq!(
        out.expect(0, &[]).record["server"]["revisions"],
        json!(["2026-07-28", "2025-11-25"])
    );
    assert!(out.record["gates"][0]["details"]["startup_ms"].as_u64() >= Some(2000));
}

#[test]
fn lawful_oddities_pass() {
    for name in ["redirect-slash", "empty-cursor", "big-integers", "closes-stream-early", "odd-sse"]
    {
        let fault = faults().find(|fault| fault.name == name).unwrap();
        let out = TestDir::new()
            .on(&TestServer::testbed(&fault.args()), &["check", "--fail-on", "warning"]);
        let plain = TestDir::new().on(&TestServer::testbed(&fault.twin_args()), &["smoke"]);
        assert_eq!(
            out.expect(0, &[]).record["gates"][0]["details"]["tools"],
            plain.record["gates"][0]["details"]["tools"]
        );
    }
}

#[test]
fn a_forced_revision_is_tested_or_rejected() {
    let server = TestServer::testbed(&["--revisions", "2025-03-26,2025-11-25"]);
    let out = TestDir::new().on(&server, &["smoke", "--revision", "2025-03-26"]);
    assert_eq!(out.expect(0, &[]).record["server"]["revisions"], json!(["2025-03-26"]));
    TestDir::new()
        .on(&server, &["smoke", "--revision", "2025-06-18"])
        .expect(3, &["does not speak revision 2025-06-18"]);
    TestDir::new()
        .on(&server, &["smoke", "--revision", "2026-07-28"])
        .expect(3, &["server/discover"]);
}

#[test]
fn says_why_a_program_does_not_start() {
    let dir = TestDir::new();
    dir.write("server.py", "print()");
    let fails = |command: &[&str], phrases: &[&str]| {
        let out = dir.on(&TestServer::stdio(command), &["check"]);
        assert_eq!(out.expect(3, phrases).record["outcome"], "error");
        assert_eq!(out.record["gates"][0]["outcome"], "error");
    };
    fails(&["no-such-program"], &["\"no-such-program\" was not found on PATH"]);
    fails(&["node server.js"], &["separate words"]);
    fails(&["./server.py"], &["not executable", "python3 ./server.py"]);
    fails(&["true"], &["exited with code 0", "keep running"]);
    fails(
        &[&crate::support::testbed(), "--fault", "exit-at-start"],
        &["exited with code 7", "Traceback"],
    );
}

#[test]
fn says_why_a_url_does_not_answer() {
    let dir = TestDir::new();
    let fails = |url: &str, phrases: &[&str]| {
        dir.run(&["check", url]).expect(3, phrases);
    };
    let url = |server: &TestServer| server.target[0].clone();
    fails(&format!("http://127.0.0.1:{}/mcp", outside::free_port()), &["connection refused"]);

    let plain = TestServer::testbed(&["--transport", "http"]);
    fails(&url(&plain).replace("/mcp", "/api"), &["no MCP endpoint at /api", &url(&plain)]);
    fails(&url(&plain).replace("http:", "https:"), &["TLS handshake", "use http://"]);
    let old = TestServer::testbed(&["--transport", "sse"]);
    fails(&url(&old).replace("/sse", "/mcp"), &[&url(&old)]);
    fails(
        &url(&TestServer::testbed(&["--transport", "http", "--fault", "html-page"])),
        &["HTML page"],
    );

    let locked = TestServer::testbed(&["--transport", "http", "--bearer", "open-sesame"]);
    fails(&url(&locked), &["401", "--header"]);
    dir.on(&locked, &["smoke", "--header", "Authorization: Bearer wrong-one"])
        .expect(3, &["rejected the credentials"]);
    dir.on(&locked, &["smoke", "--header", "Authorization: Bearer open-sesame"]).expect(0, &[]);
}

fn over_tls(dir: &TestDir) -> TestServer {
    TestServer::testbed(&["--transport", "http", "--tls", dir.path("ca.pem").to_str().unwrap()])
}

#[test]
fn tls_is_verified_unless_the_user_says_otherwise() {
    let dir = TestDir::new();
    let server = over_tls(&dir);
    dir.on(&server, &["smoke"]).expect(3, &["unknown authority", "--ca-cert", "--insecure"]);
    dir.on(&server, &["smoke", "--ca-cert", "ca.pem"]).expect(0, &[]);
    dir.on(&server, &["smoke", "--insecure"]).expect(0, &[]);
    RunOutput::of(dir.command(&["smoke", &server.target[0]]).env("SSL_CERT_FILE", "ca.pem"))
        .expect(0, &[]);
    dir.write("empty.pem", "nothing")
        .explore(&server, &["smoke", "--ca-cert", "empty.pem"])
        .expect(2, &["empty.pem", "BEGIN CERTIFICATE"]);
}

/// A proxy that tunnels every CONNECT to one server of ours, and tells the request line.
fn tunnelling_proxy(upstream: String) -> (String, std::sync::mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (tell, heard)) =
        (format!("http://{}", listener.local_addr().unwrap()), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            tell.send(head[0].clone()).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(&upstream).unwrap();
            for (mut from, mut to) in
                [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
            {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (address, heard)
}

#[test]
fn a_proxy_is_used_except_for_loopback() {
    let dir = TestDir::new();
    let server = over_tls(&dir);
    let authority = server.target[0].split('/').nth(2).unwrap().to_owned();
    let (proxy, heard) = tunnelling_proxy(authority.clone());
    let through = |url: &str| {
        let args = ["list", "--insecure", "--header", &format!("Host: {authority}"), url];
        RunOutput::of(dir.command(&args).env("HTTPS_PROXY", &proxy))
    };
    through(&server.target[0]).expect(0, &["echo"]);
    assert!(heard.try_recv().is_err());
    // The name exists only for the proxy, which leads to the same server.
    through("https://orders.invalid/mcp").expect(0, &["echo"]);
    assert_eq!(heard.try_recv().unwrap(), "CONNECT orders.invalid:443 HTTP/1.1");
}
