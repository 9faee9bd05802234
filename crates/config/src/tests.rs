use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::*;

fn yaml(text: &str) -> Result<Node, FileError> {
    parse_yaml(Path::new("a.yaml"), text)
}

/// The document's `value`, expanded with its `vars`.
fn expand(text: &str) -> Result<Value, String> {
    let expanded = yaml(text).and_then(|root| {
        let environment = Environment::only(&[("N", "7"), ("EMPTY", ""), ("RAW", "${N}")]);
        let mut variables = Variables::new(environment);
        variables.save("order", json!({"id": 412}));
        root.get("vars").map_or(Ok(()), |vars| variables.define(&vars))?;
        variables.json(&root.entries()?.pop().unwrap().1)
    });
    expanded.map_err(|error| error.to_string())
}

fn read(bytes: &[u8]) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    read_text(file.path(), 100).map_err(|error| error.to_string())
}

#[test]
fn reads_text_however_it_was_saved() {
    for text in ["a: é😀\nb: 1\n", "a: é😀\r\nb: 1\r\n", "a: é😀\rb: 1\r\u{1A}"] {
        let marked = format!("\u{FEFF}{text}");
        let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.into(), marked.into_bytes(), little, big] {
            assert_eq!(read(&bytes).unwrap(), "a: é😀\nb: 1\n", "{bytes:?}");
        }
    }
}

#[test]
fn rejects_what_is_not_a_small_text_file() {
    for (bytes, expected) in [
        (&b"a\r\nb: caf\xE9\n"[..], ":2:7: this is not UTF-8"),
        (b"a\0:\0 \0b\0", ":1:2: this is not UTF-8"),
        (b"some text\0", ":1:10: this is not UTF-8"),
        (b"\xFF\xFEa\0b", ":1:2: this is not UTF-8"),
        (&[b'a'; 101], "larger than the limit of 100 bytes"),
    ] {
        let error = read(bytes).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    let folder = tempfile::tempdir().unwrap();
    let error = |path: &Path| read_text(path, 100).unwrap_err().to_string();
    assert!(error(folder.path()).ends_with("this is a folder, not a file"));
    assert!(error(&folder.path().join("a\nb")).contains("a\\nb: cannot read the file"));
}

#[test]
fn scalars_keep_their_meaning() {
    for (written, expected) in [
        (
            "[no, on, 2026-01-01, 007, 1_000, 1:30]",
            json!(["no", "on", "2026-01-01", "007", "1_000", "1:30"]),
        ),
        ("[18446744073709551615, -9223372036854775808]", json!([u64::MAX, i64::MIN])),
        ("[0, 0.5, -1e3, 1.2.3, inf, NaN]", json!([0, 0.5, -1000.0, "1.2.3", "inf", "NaN"])),
        ("[true, False, ~, null, '1', !!str 2]", json!([true, false, null, null, "1", "2"])),
        ("{a: , b: '', 010: é}", json!({"a": null, "b": "", "010": "é"})),
        ("[&a {x: 1, y: 2}, {<<: *a, x: 3}]", json!([{"x": 1, "y": 2}, {"x": 3, "y": 2}])),
    ] {
        assert_eq!(expand(&format!("---\nvalue: {written}\n---\n")), Ok(expected));
    }
}

#[test]
fn variables_are_saved_then_defined_then_inherited() {
    for (text, expected) in [
        ("value: ${order}", json!({"id": 412})),
        ("vars: {order: 1}\nvalue: is ${order}", json!("is {\"id\":412}")),
        ("value: ${N}", json!("7")),
        ("vars: {N: 1.10}\nvalue: ['${N}', 'v${N}']", json!([1.1, "v1.10"])),
        ("vars: {N: 'x${N}', M: '${N}y', unused: '${UNSET}'}\nvalue: ${M}", json!("x7y")),
        ("value: ${UNSET:-a} ${EMPTY:-b} ${UNSET:-${N}}${EMPTY}", json!("a b 7")),
        ("value: $${N} $N $$ ${RAW}", json!("${N} $N $$ ${N}")),
    ] {
        assert_eq!(expand(text), Ok(expected), "{text}");
    }
}

#[test]
fn errors_name_the_place_and_the_cause() {
    for (text, expected) in [
        ("a: 1\né: 1\né: 2", "a.yaml:3:1: duplicate key \"é\""),
        ("a:\n\tb: 1", "help: indent with spaces"),
        ("a: [${N}]", "put a value with a variable in quotes"),
        ("a: \"C:\\srv\"", "backslashes in single quotes"),
        ("a: [*_tool]", "starts with * or &"),
        ("a: 1\n---\nb: 2", "a.yaml:3:1: a second YAML document"),
        ("```yaml\na: 1\n```", "remove the ``` lines"),
        ("a: 1\nb:\u{A0}2\nc: 3", "no-break space"),
        ("a: !env X", "tags other than !!str"),
        ("a: &a [*a]", "a.yaml:1:8: this alias is inside"),
        ("a: {{name}}", "a key must be a single value"),
        ("a: {<<: 1}", "merges only mappings"),
        ("é: 18446744073709551616", "a.yaml:1:4: é is a number that does not fit"),
        ("a: 123e456", "does not fit in 64 bits"),
        ("a: 0x1F", "could be a number or a string"),
        ("a: +15550100", "could be a number or a string"),
        ("a: .inf", "JSON cannot hold"),
        ("a: ${ordr}", "a.yaml:1:4: the variable ordr is not set"),
        ("a: ${ordr}", "did you mean ${order}?"),
        ("a: ${N", "no closing brace"),
        ("a: ${env:N}", "not followed by the name of a variable"),
        ("vars: {a: '${b}', b: '${a}'}\nc: ${a}", "in a circle"),
    ] {
        let error = expand(text).unwrap_err();
        assert!(error.contains(expected), "{text}\n{error}");
    }
}

#[test]
fn a_no_break_space_is_named_where_it_stands_for_a_space() {
    for (text, place) in [
        ("a:\n  b:_c", ":2:5:"),
        ("a:\n__b: c", ":2:1:"),
        ("a:\n  b: 1\n  _c: 2", ":3:3:"),
        ("a: _b", ":1:4:"),
        ("a: b_\nc: d", ":1:5:"),
        ("a_: b", ":1:2:"),
        ("a: b_# note", ":1:5:"),
        ("a:\n  -_b", ":2:4:"),
        ("a: [b,_c]", ":1:7:"),
        ("a: {b:_c}", ":1:7:"),
        ("a: 1\n_\nb: 2", ":"),
    ] {
        let error = yaml(&text.replace('_', "\u{A0}")).unwrap_err().to_string();
        assert!(error.contains(place) && error.contains("no-break space"), "{text}\n{error}");
    }
    for text in ["10_km", "Prix:_5", "Quoi_? Oui_!", "'_a_'", "|\n  _a:_b_"] {
        let value = expand(&format!("value: {text}").replace('_', "\u{A0}")).unwrap();
        assert!(value.as_str().unwrap().contains('\u{A0}'), "{text}");
    }
}

#[test]
fn bombs_are_rejected() {
    let levels = |level: fn(usize) -> String| (1..12).map(level).collect::<String>();
    let aliases = levels(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    let variables = levels(|n| format!("  a{n}: {}\n", format!("${{a{}}}", n - 1).repeat(9)));
    let chain: String = (1..99).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for (text, expected) in [
        (format!("a0: &a0 x\n{aliases}"), "too many values"),
        (format!("vars:\n  a0: {}\n{variables}a: ${{a11}}", "x".repeat(999)), "more than 16 MiB"),
        (format!("a0: &a0 x\n{chain}"), "more than 64 levels"),
        (format!("a:\n {}", "- ".repeat(100_000)), "more than 64 levels"),
        (format!("a: {}", "[".repeat(500_000)), "a.yaml:1:"),
    ] {
        let error = expand(&text).unwrap_err();
        assert!(error.contains(expected) && error.len() < 500, "{error}");
    }
    let deep = "[".repeat(500_000);
    assert!(parse_json(Path::new("a"), &deep).unwrap_err().to_string().contains("depth"));
    assert!(parse_toml(Path::new("a"), &format!("a = {deep}")).is_err());
}

#[test]
fn an_error_shows_its_line_without_the_values() {
    let root = yaml("\n{ env: { KEY: hunter2, 名: \"x ${B}\" }, comand: node } # hunter2").unwrap();
    assert_eq!(
        root.fields(&["env", "command"]).unwrap_err().to_string(),
        "a.yaml:2:39: unknown key \"comand\"
  2 | { env: { KEY: ***, 名: \"*** ${B}\" }, comand: *** } # ***
    |                                      ^
help: did you mean \"command\"?"
    );
    let root = yaml("\"\\e[2J\": \u{202e}").unwrap();
    let error = root.fields(&["a"]).unwrap_err().to_string();
    assert!(error.is_ascii() && !error.contains('\u{1b}'), "{error}");
}

#[test]
fn writing_makes_folders_and_leaves_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a/b/run.json");
    check_writable(&file).unwrap();
    assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 0);
    write_atomically(&file, b"the first").unwrap();
    write_atomically(&file, b"second").unwrap();
    assert_eq!(fs::read(&file).unwrap(), b"second");
    assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
    let error = |path: &Path| check_writable(path).unwrap_err().to_string();
    assert!(error(folder.path()).contains("names a folder"));
    assert!(error(&file.join("below")).contains("a file is in the place"));
}

#[cfg(unix)]
#[test]
fn writing_keeps_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [link, file, plain, knot] =
        ["link", "file", "plain", "knot"].map(|n| folder.path().join(n));
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    symlink("file", &link).unwrap();
    write_atomically(&link, b"new").unwrap();
    fs::write(&plain, "").unwrap();
    assert_eq!(mode(&file), mode(&plain));

    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    write_atomically(&link, b"again").unwrap();
    assert!(link.is_symlink());
    assert_eq!((mode(&file), fs::read(&file).unwrap()), (0o640, b"again".to_vec()));

    fs::set_permissions(&file, fs::Permissions::from_mode(0o440)).unwrap();
    assert!(check_writable(&link).unwrap_err().to_string().contains("read-only"));
    symlink("knot", &knot).unwrap();
    assert!(check_writable(&knot).unwrap_err().to_string().contains("loop"));
}

#[cfg(unix)]
#[test]
fn a_pipe_is_written_to_but_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    assert!(read_text(&pipe, 100).unwrap_err().to_string().contains("a pipe or a device"));
    check_writable(&pipe).unwrap();
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| fs::read(&pipe).unwrap());
        write_atomically(&pipe, b"report").unwrap();
        assert_eq!(reader.join().unwrap(), b"report");
    });
    assert!(!pipe.is_file());
}
