//! Published servers.

use super::*;
use crate::support::outside;

#[cfg(target_os = "linux")]
#[test]
fn two_releases_of_server_filesystem_get_a_correct_account() {
    let dir = TestDir::new();
    let current = outside::server(&dir, "filesystem", "stdio");
    let script = ".outside/flawed/node_modules/filesystem-fixed/dist/index.js";
    let script = crate::support::repository().join(script);
    assert!(script.exists(), "{} is missing: run scripts/install-flawed", script.display());
    // Release 2025.7.1 is only listed, and has no network.
    let older = TestServer::stdio([
        "unshare",
        "--map-root-user",
        "--net",
        "node",
        script.to_str().unwrap(),
        "files",
    ]);
    dir.explore(&older, &["snapshot", "--save", "old.json", "--timeout", "90s"])
        .expect(0, &["12 tools"]);

    let out = dir.on(&current, &["diff", "old.json"]);
    let changes = details(&out)["changes"].as_array().unwrap();
    // Nearly every tool gained a title, hints and an outputSchema, and now takes unknown arguments.
    let is_everywhere = |change: &&Value| {
        let path = change["path"].as_str().unwrap();
        let is_looser = change["message"]
            .as_str()
            .unwrap()
            .ends_with("now allows properties that it does not declare");
        let is_new = ["output", "title"].contains(&path) || path.starts_with("annotations/");
        change["class"] == "compatible" && (is_new || is_looser)
    };
    let line = |change: &Value| {
        ["kind", "subject", "path"].map(|key| change[key].as_str().unwrap()).join(" ")
    };
    let expected = [
        "input tool read_multiple_files input/paths",
        "wording tool list_allowed_directories description",
        "wording tool read_file description",
        "wording tool read_multiple_files input/paths",
        "wording tool search_files description",
        "added server capabilities/tools/listChanged",
        "added tool directory_tree input/excludePatterns",
        "added tool read_media_file ",
        "added tool read_text_file ",
    ];
    assert_eq!(Vec::from_iter(changes.iter().filter(|it| !is_everywhere(it)).map(line)), expected);
    assert_eq!((&changes[0]["example"], out.code), (&json!({"paths": []}), 1));
    assert_eq!(changes.iter().filter(|change| change["path"] == "output").count(), 12);

    // The example is no mere theory.
    let call = ["call", "read_multiple_files", "--args", r#"{"paths":[]}"#];
    dir.explore(&current, &call).expect(1, &["paths"]);
}

#[test]
fn a_real_server_gives_the_same_bytes_twice_and_has_not_changed() {
    let dir = TestDir::new();
    let server = outside::server(&dir, "everything", "stdio");
    let first = dir.explore(&server, &["snapshot", "--shapes"]).expect(0, &[]).stdout.clone();
    assert_eq!(dir.explore(&server, &["snapshot", "--shapes"]).stdout, first);
    let out = dir.write("snap.json", first).on(&server, &["diff", "snap.json"]);
    assert_eq!((out.code, found(&out)), (0, vec![]), "{out}");
}
