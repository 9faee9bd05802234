//! The web page and the HTML report. Each script here drives Chromium through one flow; with
//! `SCREENSHOTS=DIR` it also saves each view, in both themes and at phone width.

use crate::support::{MCPASSAY, TestDir, bare, outside, repository, testbed};

fn browse(script: &str) {
    outside::installed("node_modules/playwright-core");
    let dir = TestDir::new();
    let mut command = bare("node", &dir.path(""));
    command.arg(repository().join("crates/mcpassay/tests/cli/web").join(script));
    command.env("MCPASSAY", MCPASSAY).env("TESTBED", testbed());
    command.envs(std::env::var_os("SCREENSHOTS").map(|folder| ("SCREENSHOTS", folder)));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn the_five_flows_work_on_the_demo_server() {
    browse("demo.mjs");
}

#[test]
fn the_five_flows_work_on_server_everything() {
    browse("everything.mjs");
}

#[test]
fn a_form_sends_exactly_what_was_filled_in_and_markup_stays_text() {
    browse("forms.mjs");
}

#[test]
fn strangers_are_rejected_and_the_page_reaches_nothing_of_the_projects() {
    browse("safety.mjs");
}

#[cfg(unix)]
#[test]
fn a_server_that_hangs_or_dies_is_survived_and_none_outlives_the_page() {
    browse("trouble.mjs");
}

#[test]
fn each_view_says_what_it_waits_for_and_what_went_wrong() {
    browse("states.mjs");
}

#[test]
fn thousands_of_tools_and_messages_take_few_elements() {
    browse("scale.mjs");
}

#[test]
fn the_report_filters_prints_and_loads_nothing() {
    browse("report.mjs");
}

#[test]
fn a_bad_target_or_a_taken_port_is_rejected_before_the_page_is_served() {
    let (dir, taken) = (TestDir::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    dir.run(&["ui", "server.js"]).expect(2, &["is not a URL"]);
    let port = taken.local_addr().unwrap().port().to_string();
    dir.run(&["ui", "--port", &port]).expect(3, &["cannot listen on port"]);
}

#[cfg(unix)]
#[test]
fn the_browser_gets_a_link_that_works_once_and_holds_no_token() {
    use crate::monitor::rig::{Running, eventually, get};

    let dir = TestDir::new();
    dir.write("browser", "printf %s \"$1\" >draft && mv draft opened\n");
    let mut command = dir.command(&["ui", "--open"]);
    let _ui = Running::spawn(&dir, command.env("BROWSER", "sh browser"));
    let link = eventually("the browser", || std::fs::read_to_string(dir.path("opened")).ok());
    let (address, code) = link.trim_start_matches("http://").split_once("/?code=").unwrap();
    let status = |host, path: String| get(address, host, &path).0[9..12].to_owned();
    assert_eq!(status(address, format!("/?token={code}")), "401");
    assert_eq!(status(address, format!("/{code}/ui.js")), "401");
    assert_eq!(status(address, "/?code=".to_owned()), "401");
    assert_eq!(status("other.example", format!("/?code={code}")), "403");

    let (head, _) = crate::oauth::browser::get(&link.parse().unwrap(), "");
    let page = head.lines().find_map(|line| line.strip_prefix("location: ")).unwrap();
    assert_eq!(status(address, page.to_owned()), "200");
    assert_eq!(status(address, format!("/?code={code}")), "401");
    assert!(std::fs::read_to_string(dir.path("monitor.log")).unwrap().contains("used twice"));
}
