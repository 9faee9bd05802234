//! The real servers, which `scripts/install-outside` installs.

use std::net::TcpListener;

use super::{TestDir, TestServer, bare, repository};

pub const NAMES: [&str; 8] = [
    "everything",
    "filesystem",
    "memory",
    "time",
    "git",
    "typescript-sdk",
    "python-sdk",
    "fastmcp",
];

/// A path within `.outside`.
pub fn installed(path: &str) -> String {
    let path = repository().join(".outside").join(path);
    assert!(path.exists(), "{} is missing: run scripts/install-outside", path.display());
    path.to_str().unwrap().to_owned()
}

pub fn free_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string()
}

/// A real server over `stdio`, `http` or `sse`. mcpassay starts it, so it gets the desk's bare environment.
pub fn server(dir: &TestDir, name: &str, transport: &str) -> TestServer {
    let text = |path: std::path::PathBuf| path.to_str().unwrap().to_owned();
    let (port, npm) =
        (free_port(), |program: &str| installed(&format!("node_modules/.bin/{program}")));
    let on_sdk = |runtime: String, script: &str| {
        let port = (transport != "stdio").then(|| port.clone());
        [runtime, installed(&format!("servers/{script}")), transport.to_owned()]
            .into_iter()
            .chain(port)
            .collect()
    };
    let (env, command): (Vec<String>, Vec<String>) = match name {
        "everything" => (
            vec![format!("PORT={port}"), "GZIP_ALLOWED_DOMAINS=localhost".into()],
            vec![
                "node".into(),
                "--import".into(),
                installed("servers/loopback.js"),
                npm("mcp-server-everything"),
                transport.replace("http", "streamableHttp"),
            ],
        ),
        "filesystem" => {
            dir.write("files/notes.txt", "first line\n");
            (vec![], vec![npm("mcp-server-filesystem"), text(dir.path("files"))])
        }
        "memory" => (
            vec![format!("MEMORY_FILE_PATH={}", text(dir.path("memory.jsonl")))],
            vec![npm("mcp-server-memory")],
        ),
        "time" => (
            vec![],
            vec![installed("venv/bin/mcp-server-time"), "--local-timezone".into(), "UTC".into()],
        ),
        "git" => {
            let script = "git init -q repo && git -C repo -c user.name=test -c user.email=test@example.invalid commit -q --allow-empty -m start";
            assert!(bare("sh", &dir.path("")).args(["-c", script]).status().unwrap().success());
            (
                vec![],
                vec![installed("venv/bin/mcp-server-git"), "-r".into(), text(dir.path("repo"))],
            )
        }
        "typescript-sdk" => (vec![], on_sdk("node".into(), "typescript-sdk.js")),
        "python-sdk" => (vec![], on_sdk(installed("venv/bin/python"), "python_sdk.py")),
        "fastmcp" => (
            vec!["FASTMCP_CHECK_FOR_UPDATES=off".into()],
            on_sdk(installed("venv/bin/python"), "fastmcp_sdk.py"),
        ),
        other => panic!("there is no real server named {other}"),
    };
    let mut served = TestServer::stdio(command);
    let url = (transport != "stdio")
        .then(|| format!("http://127.0.0.1:{port}/{}", transport.replace("http", "mcp")));
    // A cold Python on a busy machine takes its time.
    let flags = env
        .into_iter()
        .flat_map(|pair| ["--env".to_owned(), pair])
        .chain(["--timeout".into(), "90s".into()]);
    served.target.splice(..0, flags.chain(url));
    served
}
