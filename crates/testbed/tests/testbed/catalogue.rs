//! The tables of faults agree with the code that consults them.

use std::collections::BTreeSet;
use std::path::Path;

use clap::Parser;
use mcpassay_testbed::{Options, faults};

/// The server's source, without the tables, and without the vulnerable server, which has flaws of its own.
fn source(folder: &Path) -> String {
    let paths = std::fs::read_dir(folder)
        .expect("the source is there")
        .map(|entry| entry.expect("an entry").path());
    let read = |path: std::path::PathBuf| {
        if path.is_dir() {
            source(&path)
        } else {
            std::fs::read_to_string(path).expect("the source is text")
        }
    };
    paths
        .filter(|path| !path.ends_with("tables") && !path.ends_with("vulnerable"))
        .map(read)
        .collect()
}

#[test]
fn names_are_unique_and_command_lines_parse() {
    let mut seen = BTreeSet::new();
    for fault in faults() {
        assert!(seen.insert(fault.name), "{} is listed twice", fault.name);
        let options =
            Options::try_parse_from([vec!["testbed".to_owned()], fault.args()].concat()).unwrap();
        assert!(options.faults.iter().any(|name| name == fault.name));
        assert!(options.revisions.contains(&fault.revision));
        assert!(!fault.twin_args().iter().any(|arg| arg == fault.name));
    }
}

#[test]
fn every_switch_is_both_listed_and_consulted() {
    let source = source(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let code: String = source.lines().filter(|line| !line.starts_with("//!")).collect();
    for name in code.split("has(\"").skip(1).filter_map(|rest| rest.split('"').next()) {
        assert!(faults().any(|fault| fault.name == name), "{name} is in no table");
    }
    for fault in faults().filter(|fault| fault.is_switch()) {
        assert!(code.contains(&format!("\"{}\"", fault.name)), "{} does nothing", fault.name);
    }
}
