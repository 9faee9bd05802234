//! Against oidc-provider, and a server that checks the audience of its tokens.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use super::browser::{get, log_in, log_in_with};
use super::{FOLDER, stored_logins};
use crate::support::outside::installed;
use crate::support::{RunOutput, TestDir, TestServer, bare};

struct Scene {
    dir: TestDir,
    server: TestServer,
}

impl Scene {
    fn new() -> Self {
        let dir = TestDir::new();
        let server =
            TestServer::announcing(bare("node", &dir.path("")).arg(installed("servers/oauth.js")));
        Self { dir, server }
    }

    fn url(&self, path: &str) -> String {
        self.server.target[0].replace("/mcp", path)
    }

    fn issuer(&self) -> String {
        let metadata = self.url("/.well-known/oauth-protected-resource/mcp");
        let metadata: Value = serde_json::from_str(&get(&metadata.parse().unwrap(), "").1).unwrap();
        metadata["authorization_servers"][0].as_str().unwrap().to_owned()
    }

    fn log(&self) -> Value {
        serde_json::from_str(&get(&self.url("/log").parse().unwrap(), "").1).unwrap()
    }

    fn whoami(&self) -> RunOutput {
        // The tool answers with its caller's token.
        self.dir
            .explore(&self.server, &["call", "whoami", "--trace", "--skip=security-secret-leak"])
    }

    /// Moves the stored token's end into the past, in place of waiting for it.
    fn age_the_token(&self) {
        let path = &stored_logins(&self.dir)[0];
        let mut stored: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        stored["login"]["expires_at"] = json!(1);
        std::fs::write(path, stored.to_string()).unwrap();
    }

    fn assert_no_secret_in(&self, out: &RunOutput) {
        let (all, log) = (format!("{}{}{}", out.stdout, out.stderr, out.record), self.log());
        let issued =
            log["secrets"].as_array().unwrap().iter().map(|secret| secret.as_str().unwrap());
        assert!(issued.len() > 0);
        for secret in issued.chain(["desk+secret/4e1f", "ci-secret-77b2"]) {
            assert!(!all.contains(secret), "{secret} is shown\n{out}");
        }
    }
}

#[test]
fn a_login_with_dynamic_registration_serves_every_command_until_it_is_forgotten() {
    let scene = Scene::new();
    let (dir, url) = (&scene.dir, scene.url("/mcp"));
    let locked_out = dir.on(&scene.server, &["check"]);
    assert_eq!(locked_out.code, 3, "{locked_out}");
    assert!(locked_out.record["error"]["help"].as_str().unwrap().contains("mcpassay login"));
    assert_eq!(locked_out.outcomes("authserver-issuer-matches"), ["pass"]);
    assert!(locked_out.findings().all(|finding| finding["severity"] == "note"), "{locked_out}");

    scene.assert_no_secret_in(&log_in(dir, &[&url]));
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&dir.path(FOLDER)), mode(&stored_logins(dir)[0])), (0o700, 0o600));
    let called = scene.whoami();
    assert!(called.stdout.contains("ada with ***"), "{called}");
    scene.assert_no_secret_in(&called);
    let checked = dir.on(&scene.server, &["check", "--only", "auth*", "--fail-on", "warning"]);
    assert_eq!(checked.code, 0, "{checked}");
    for rule in ["auth-invalid-token-401", "authserver-dead-refresh-token"] {
        assert_eq!(checked.outcomes(rule), ["pass", "pass"], "{rule}");
    }

    let own = dir.run(&["list", "--header", "Authorization: Bearer my-own", &url]);
    assert_eq!(own.code, 3, "{own}");
    assert_eq!(dir.run(&["login", "--forget", &url]).code, 0);
    assert!(stored_logins(dir).is_empty());
    assert_eq!(scene.whoami().code, 3);
    let log = scene.log();
    assert_eq!(
        (&log["registrations"], &log["grants"]),
        (&json!(1), &json!(["authorization_code"]))
    );
}

#[test]
fn a_pre_registered_client_refreshes_before_a_run_and_in_the_middle_of_one() {
    let scene = Scene::new();
    let secret = "desk+secret/4e1f";
    log_in(
        &scene.dir,
        &[
            "--client-id",
            "desktop",
            "--client-secret",
            secret,
            "--issuer",
            &scene.issuer(),
            &scene.url("/mcp"),
        ],
    );
    scene.age_the_token();
    assert_eq!(scene.whoami().code, 0);
    assert_eq!(scene.log()["grants"], json!(["authorization_code", "refresh_token"]));

    // The second refresh works only if the first has stored the rotated token.
    let args = ["smoke", "--allow-tool", "spend_token", "--trace", "--revision", "2026-07-28"];
    let out = scene.dir.on(&scene.server, &[&args[..], &["--skip=security-secret-leak"]].concat());
    assert!(out.code == 0 && out.stderr.contains("ada with ***"), "{out}");
    scene.assert_no_secret_in(&out);
    let log = scene.log();
    assert_eq!((&log["registrations"], &log["grants"][2]), (&json!(0), &json!("refresh_token")));
}

#[test]
fn a_load_renews_a_token_that_dies_under_it() {
    let scene = Scene::new();
    log_in(&scene.dir, &[&scene.url("/mcp")]);
    let args = ["load", "--call", "spend_token", "--connections", "1", "--duration", "4s"];
    let out = scene.dir.on(&scene.server, &args);
    scene.assert_no_secret_in(out.expect(0, &["no errors"]));
    assert_eq!(scene.log()["grants"][1], "refresh_token", "{out}");
}

#[test]
fn concurrent_runs_spend_a_refresh_token_once() {
    let scene = Scene::new();
    log_in(&scene.dir, &[&scene.url("/mcp")]);
    scene.age_the_token();
    std::thread::scope(|scope| {
        for run in [(); 4].map(|()| scope.spawn(|| scene.whoami())) {
            let out = run.join().unwrap();
            assert_eq!(out.code, 0, "{out}");
        }
    });
    assert_eq!(scene.log()["grants"], json!(["authorization_code", "refresh_token"]));
}

#[test]
fn client_credentials_need_no_browser() {
    let scene = Scene::new();
    let (dir, url) = (&scene.dir, scene.url("/mcp"));
    let project = format!(
        "servers:\n  ci:\n    url: {url}\n    oauth: {{ client_credentials: true, client_id: ci, issuer: '{}' }}\n",
        scene.issuer()
    );
    dir.write("mcpassay.yaml", project);
    let with_secret = |secret, args: &[&str]| {
        RunOutput::of(dir.command(args).env("MCPASSAY_CLIENT_SECRET", secret))
    };
    let out = with_secret("ci-secret-77b2", &["call", "whoami", "--trace"]);
    assert!(out.stdout.contains("ci with ***"), "{out}");
    scene.assert_no_secret_in(&out);
    assert!(!dir.path(FOLDER).exists());

    let refused = with_secret("not-the-secret", &["list"]);
    assert!(refused.code == 3 && refused.stderr.contains("invalid_client"), "{refused}");
    assert_eq!(dir.run(&["list"]).code, 2);

    let login = with_secret(
        "ci-secret-77b2",
        &["login", "--client-credentials", "--client-id", "ci", "--issuer", &scene.issuer(), &url],
    );
    assert_eq!(login.code, 0, "{login}");
    scene.age_the_token();
    assert!(scene.whoami().stdout.contains("ci with ***"));
    let checked = dir.on(&scene.server, &["check", "--only", "auth*", "--fail-on", "warning"]);
    assert_eq!(checked.code, 0, "{checked}");
    assert_eq!(scene.log()["grants"], json!(vec!["client_credentials"; 3]));
}

#[test]
fn an_answer_with_the_wrong_iss_or_state_is_not_redeemed() {
    let scene = Scene::new();
    let changes = [
        ("iss=http", "iss=https", "issuer"),
        ("iss=", "other=", "no iss"),
        ("state=", "state=x", "state"),
    ];
    for (from, to, complaint) in changes {
        let out = log_in_with(&scene.dir, &[&scene.url("/mcp")], |url| url.replace(from, to));
        assert!(out.code == 3 && out.stderr.contains(complaint), "{out}");
    }
    assert_eq!(scene.log()["grants"], json!([]));
    assert!(stored_logins(&scene.dir).is_empty());
}

#[test]
fn a_token_goes_to_no_other_server_or_path() {
    let (scene, second) = (Scene::new(), Scene::new());
    let dir = &scene.dir;
    log_in(dir, &[&scene.url("/mcp")]);
    assert_eq!(dir.run(&["list", &second.url("/mcp")]).code, 3);
    assert_eq!(second.log()["pathsWithToken"], json!([]));

    // The first has no login, the second redirects to it, and the third sets off guesses at the path.
    log_in(dir, &[&scene.url("/moved")]);
    assert_eq!(
        dir.run(&[
            "login",
            "--client-credentials",
            "--client-id",
            "ci",
            "--client-secret",
            "ci-secret-77b2",
            "--issuer",
            &scene.issuer(),
            &scene.url("/gone")
        ])
        .code,
        0
    );
    for path in ["/other", "/moved", "/gone"] {
        assert_eq!(dir.run(&["list", &scene.url(path)]).code, 3, "{path}");
    }
    let log = scene.log();
    let mut paths = log["pathsWithToken"].as_array().unwrap().clone();
    paths.dedup();
    assert_eq!(paths, ["/moved", "/gone"]);
}

#[test]
fn a_client_secret_goes_only_to_the_issuer_that_the_user_named() {
    let (scene, other) = (Scene::new(), Scene::new());
    let (dir, url, issuer) = (&scene.dir, scene.url("/mcp"), scene.issuer());
    let oauth = "client_credentials: true, client_id: ci, client_secret: ci-secret-77b2";
    dir.write(
        "mcpassay.yaml",
        format!("servers: {{ ci: {{ url: '{url}', oauth: {{ {oauth} }} }} }}"),
    );
    let with = |issuer: &str, args: &[&str]| {
        RunOutput::of(dir.command(args).env("MCPASSAY_ISSUER", issuer))
    };
    let in_browser =
        ["login", "--client-id", "desktop", "--client-secret", "desk+secret/4e1f", &url];
    for args in [&["list"][..], &["login"], &in_browser] {
        with("", args).expect(3, &["its issuer is not set", &format!("`issuer: {issuer}`")]);
        with(&other.issuer(), args).expect(3, &["belongs to", &other.issuer(), &issuer]);
    }
    // This provider knows the secret, so it would have granted a token.
    assert_eq!(scene.log()["grants"], json!([]));
    with(&issuer, &["login"]).expect(0, &["Logged in"]);
    with("", &["login"]).expect(0, &["Logged in"]);
}

#[test]
fn a_refresh_token_is_not_spent_when_its_successor_could_not_be_stored() {
    let scene = Scene::new();
    log_in(&scene.dir, &[&scene.url("/mcp")]);
    scene.age_the_token();
    let script = format!(
        "mkdir small && mount -t tmpfs -o size=256k none small && cp -a .local/state/mcpassay small
         export XDG_STATE_HOME=$PWD/small; cat /dev/zero >small/fill || true
         mcpassay call whoami {0} || echo exit $?; rm small/fill; mcpassay call whoami --skip security-secret-leak {0}",
        scene.url("/mcp")
    );
    RunOutput::of(
        &mut scene.dir.write("script", script).shell("unshare --map-root-user --mount bash script"),
    )
    .expect(0, &["refresh token was not used", "exit 3", "ada with ***"]);
    assert_eq!(scene.log()["grants"], json!(["authorization_code", "refresh_token"]));
}
