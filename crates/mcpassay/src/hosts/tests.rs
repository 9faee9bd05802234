use std::fs;

use mcpassay_wire::Target;

use super::*;

/// Reads `text` saved at `place` in a new folder, which the results call `@`.
fn read(place: &str, text: &str, name: Option<&str>) -> Result<(String, ServerEntry), String> {
    let top = tempfile::tempdir().unwrap();
    let root = top.path().to_str().unwrap();
    let dotenv = "# keys\r\nexport A=pa$s word # note\r\nB='x#\r\ny'\r\nC=\"a\\n\\\"\"\r\nD=\r\n";
    for (file, content) in [
        ("work/.env", dotenv),
        ("work/bad.env", "A=1\nhunter2\n"),
        ("work/sub/here", ""),
        ("home/key", "from-file\n"),
        (place, &text.replace('@', root)),
    ] {
        let path = top.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let home = format!("{root}/home");
    let environment = Environment::only(&[("HOME", &home), ("KEY", "k1"), ("API_KEY", "k2")]);
    let user = User { environment, current: &top.path().join("work/sub") };
    match server_for(&user, &top.path().join(place), name) {
        Ok(entry) => Ok((summary(&entry.target).replace(root, "@"), entry)),
        Err(error) => Err(error.to_string().replace(root, "@")),
    }
}

fn summary(target: &Target) -> String {
    let pairs = |pairs: &[(String, String)]| -> String {
        pairs.iter().map(|(name, value)| format!(" {name}={value};")).collect()
    };
    match target {
        Target::Stdio(launch) => {
            let cwd = launch.cwd.as_ref().map(|cwd| format!(" in {}", cwd.display()));
            let line = [std::slice::from_ref(&launch.program), &launch.args].concat().join("|");
            line + &pairs(&launch.env) + &cwd.unwrap_or_default()
        }
        Target::Http { endpoint, .. } => {
            format!("{:?} {}{}", endpoint.transport, endpoint.url, pairs(&endpoint.headers))
        }
    }
}

fn only(fields: &str) -> String {
    format!(r#"{{"mcpServers": {{"a": {{{fields}}}}}}}"#)
}

#[test]
fn recognises_each_host_under_any_file_name() {
    for (text, expected) in [
        (&*only(r#""command": "npx -y 'a b'", "args": [1.10]"#), "npx|-y|a b|1.10 in @/work"),
        (&only(r#""type": "sse", "url": "http://a/${KEY}""#), "Some(Sse) http://a/k1"),
        (&only(r#""type": "streamable-http", "url": "${NO:-http://a}""#), "Some(Http) http://a/"),
        (&only(r#""httpUrl": "http://a", "headers": {"K": "$KEY"}"#), "Some(Http) http://a/ K=k1;"),
        (
            &only(r#""serverUrl": "http://a", "headers": {"K": "${file:~/key}"}"#),
            "None http://a/ K=from-file;",
        ),
        (
            &only(r#""command": "a", "trust": true, "env": {"A": "$NO", "B": "%KEY%"}"#),
            "a A=; B=k1; in @/work",
        ),
        (
            &only(r#""command": "sh", "args": ["-c", "echo $KEY", "pa$s"]"#),
            "sh|-c|echo $KEY|pa$s in @/work",
        ),
        (
            r#"// VS Code
            {"servers": {"a": {"command": "a", "cwd": "sub", "env": {"A": 1, "B": null, "C": "${env:NO}$KEY"},},},}"#,
            "a A=1; C=$KEY; in @/work/sub",
        ),
        (
            r#"{"mcp": {"servers": {"a": {"url": "http://a"}}}, "editor.tabSize": 2}"#,
            "None http://a/",
        ),
        (r#"{"mcp.servers": {"a": {"url": "http://a"}}}"#, "None http://a/"),
        (
            r#"{"context_servers": {"a": {"command": {"path": "a", "args": ["b"], "env": {"C": "d"}}}}}"#,
            "a|b C=d; in @/work",
        ),
        (
            r#"{"mcp": {"a": {"type": "local", "command": ["a", "b c"], "environment": {"K": "{env:KEY}"}}}}"#,
            "a|b c K=k1; in @/work",
        ),
        (
            r#"{"mcp": {"servers": {"type": "remote", "url": "http://a", "headers": {}}}}"#,
            "None http://a/",
        ),
        (r#"{"a": {"command": "${CLAUDE_PLUGIN_ROOT}/a"}}"#, "@/work/a in @/work"),
        (
            "[mcp_servers.a]\ncommand = 'a'\nargs = ['${KEY}']\nenv_vars = ['KEY', {name = 'API_KEY'}, 'NO']\nenv.N = 1",
            "a|${KEY} KEY=k1; API_KEY=k2; N=1; in @/work",
        ),
        (
            "model = 'x'\n[mcp_servers.a]\nurl = 'http://a'\nbearer_token_env_var = 'KEY'\n\
             http_headers = {A = 'b'}\nenv_http_headers = {C = 'API_KEY', D = 'NO'}",
            "None http://a/ A=b; C=k2; Authorization=Bearer k1;",
        ),
    ] {
        assert_eq!(read("work/copy.txt", text, None).unwrap().0, expected, "{text}");
    }
}

#[test]
fn the_files_place_gives_the_workspace_and_the_dialect() {
    let text = only(r#""command": "a", "args": ["${workspaceFolder}${/}x", "$KEY"]"#);
    for (place, expected) in [
        ("work/.cursor/mcp.json", "a|@/work/x|$KEY in @/work"),
        ("work/.mcp.json", "a|@/work/x|$KEY in @/work"),
        ("work/.gemini/settings.json", "a|@/work/x|k1 in @/work"),
        ("home/.cursor/mcp.json", "a|@/work/sub/x|$KEY"),
        ("home/Library/Claude/claude_desktop_config.json", "a|${workspaceFolder}${/}x|$KEY"),
    ] {
        assert_eq!(read(place, &text, None).unwrap().0, expected, "{place}");
    }
}

#[test]
fn env_beats_the_env_file() {
    let text = only(
        r#""command": "a", "envFile": "${workspaceFolder}/.env",
           "env": {"D": "${userHome} ${workspaceFolderBasename}"}"#,
    );
    let (summary, _) = read("work/.cursor/mcp.json", &text, None).unwrap();
    assert_eq!(summary, "a A=pa$s word; B=x#\ny; C=a\n\"; D=@/home work; in @/work");
}

#[test]
fn inputs_come_from_variables_or_defaults_and_secrets_are_marked() {
    let text = r#"{
        "inputs": [{"id": "apiKey", "password": true}, {"id": "zone", "type": "command", "default": "eu"}],
        "servers": {"a": {"command": "a", "args": ["${input:apiKey}", "${input:zone}", "${file:~/key}"]}}}"#;
    let (summary, entry) = read("work/.vscode/mcp.json", text, None).unwrap();
    assert_eq!(summary, "a|k2|eu|from-file in @/work");
    let variables: Vec<_> =
        entry.variables.iter().map(|(name, value)| (&**name, &**value)).collect();
    assert_eq!(variables, [("secret", "k2"), ("ZONE", "eu"), ("secret", "from-file")]);
    assert_eq!(entry.warnings, ["server \"a\": the command of the input \"zone\" is not run"]);
}

#[test]
fn the_nearest_claude_code_scope_wins() {
    let text = r#"{"mcpServers": {"a": {"command": "user"}, "b": {"command": "user"}}, "projects": {
        "@/work": {"mcpServers": {"a": {"command": "local"}}},
        "@/home": {"mcpServers": {"b": {"command": "x"}, "c": {"command": "far"}, "d": {}}},
        "@/gone": {"mcpServers": {"d": {}}}}}"#;
    let choose = |name| read("home/.claude.json", text, Some(name)).map(|(summary, _)| summary);
    assert_eq!(choose("a").unwrap(), "local in @/work");
    assert_eq!(choose("b").unwrap(), "user");
    assert_eq!(choose("c").unwrap(), "far in @/home");
    assert!(choose("d").unwrap_err().contains("several projects: @/home, @/gone"));
}

#[test]
fn chooses_the_only_enabled_server_whatever_its_neighbours() {
    let text = r#"{"mcpServers": {"note": "x", "broken": {"command": 1, "args": {}, "disabled": true},
        "off": {"command": "off", "enabled": false}, "on": {"command": "on"}}}"#;
    assert_eq!(read("work/a.json", text, None).unwrap().1.name, "on");
    let (_, off) = read("work/a.json", text, Some("off")).unwrap();
    assert_eq!(off.warnings, ["server \"off\": it is disabled in this file"]);
    assert!(read("work/a.json", text, Some("brokn")).unwrap_err().contains("mean \"broken\"?"));
}

#[test]
fn warns_of_what_it_leaves_out() {
    for (fields, expected) in [
        (r#""url": "http://a", "headersHelper": "touch ran""#, "headersHelper is not run"),
        (r#""url": "http://a", "command": "a""#, "its command is not started"),
        (r#""command": "a", "timeout": "n/a""#, "timeout is not a number"),
        (r#""command": "a", "args": ["${NO}"]"#, "NO is not set, so it stays as written"),
        (r#""command": "a", "args": ["${env:NO}"]"#, "NO is not set, so it is empty"),
        (r#""command": "a", "args": ["${command:pick}"]"#, "only the editor knows"),
        (r#""command": "a", "env": {"KEY": null}"#, "the server inherits it"),
    ] {
        let warnings = read("work/.mcp.json", &only(fields), None).unwrap().1.warnings;
        assert!(matches!(&warnings[..], [only] if only.contains(expected)), "{warnings:?}");
    }
}

#[test]
fn takes_tool_lists_and_useful_timeouts() {
    let entry = |fields: &str| {
        read("work/a.json", &only(&format!(r#""command": "a", {fields}"#)), None).unwrap().1
    };
    for (fields, seconds) in [
        (r#""timeout": 30000"#, None),
        (r#""timeout": 300000"#, Some(300)),
        (r#""timeout": 600000"#, None),
        (r#""startup_timeout_sec": 45.0, "tool_timeout_sec": 90"#, Some(90)),
    ] {
        assert_eq!(entry(fields).timeout.map(|timeout| timeout.as_secs()), seconds, "{fields}");
    }
    let listed = entry(r#""excludeTools": ["b*"], "includeTools": ["c"]"#);
    assert_eq!(listed.denied_tools, ["b*"]);
    assert_eq!(listed.enabled_tools.unwrap(), ["c"]);
}

#[test]
fn errors_name_the_cause_and_never_a_secret() {
    for (text, expected) in [
        ("{}", "has no MCP servers"),
        ("", "has no MCP servers"),
        ("servers:\n  a: {command: hunter2}", "use --config"),
        (r#"{"mcpservers": {"a": {"command": "a"}}}"#, "did you mean \"mcpServers\"?"),
        (r#"{"mcpServers": [{"command": "hunter2"}]}"#, ":1:16: mcpServers must be a mapping"),
        (r#"{"mcpServers": {"a": {}, "b": {}}}"#, "2 servers: a, b\nhelp: pass --server NAME"),
        ("{\n\"a\": \"hunter2\" \"b\": 1}", ":2:15: invalid JSON: expected comma"),
        (r#"{"a": "C:\hunter2"}"#, "double each backslash"),
        ("[mcp_servers.a]\nkey = hunter2", ":2:7: invalid TOML"),
        ("[mcp_servers.a]\nurl = 'http://a'\nbearer_token_env_var = 'NO'", ":3:24: NO is not set"),
        ("[mcp_servers.a]\nurl = 'http://a'\nbearer_token_env_var = 'hunter2'", "is not set"),
        (&only(r#""type": "ws", "url": "ws://a/hunter2""#), "WebSocket transport is not supported"),
        (&only(r#""url": "unix:///hunter2.sock""#), "a unix:// URL is not supported"),
        (&only(r#""type": "htp", "url": "http://a""#), "did you mean \"http\"?"),
        (&only(r#""type": "http", "command": "a""#), "an HTTP type but no url"),
        (&only(r#""type": "stdio", "url": "http://a""#), "stdio but no command"),
        (&only(r#""settings": {"key": "hunter2"}"#), "neither a command nor a url"),
        (&only(r#""url": "http://a/${NO}""#), "url needs NO, which is not set"),
        (&only(r#""command": "a", "args": "hunter2""#), "args must be a list"),
        (&only(r#""command": "${input:my-token}""#), "pass --env MY_TOKEN=VALUE"),
        (&only(r#""command": "a", "envFile": "no.env""#), "named at @/work/config:1:50"),
        (&only(r#""command": "a", "envFile": "bad.env""#), "bad.env:2:1: this line is not NAME="),
    ] {
        let error = read("work/config", text, None).unwrap_err();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{text}\n{error}");
    }
}
