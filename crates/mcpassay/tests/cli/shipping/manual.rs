//! The manual's links and examples, and the reference that is made from `--help`.

use std::path::PathBuf;

use regex::Regex;

use crate::manual::assert_current;
use crate::support::{RunOutput, TestDir, repository};

pub fn pages() -> Vec<(PathBuf, String)> {
    let folders =
        ["", "docs", "outside"].map(|folder| std::fs::read_dir(repository().join(folder)).unwrap());
    let paths = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

pub fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Each command's words and its help, and those of the commands under it.
fn helps(dir: &TestDir, words: &[&str]) -> Vec<(String, String)> {
    let help = dir.run(&[words, &["--help"]].concat()).expect(0, &[]).stdout.clone();
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    let under = names
        .filter(|name| *name != "help")
        .flat_map(|name| helps(dir, &[words, &[name]].concat()));
    [(words.join(" "), help.clone())].into_iter().chain(under).collect()
}

#[test]
fn every_command_has_an_example_and_their_reference_is_current() {
    let helps = helps(&TestDir::new(), &[]);
    let mut page = "# Commands\n\nThis page is generated from `--help`.\n".to_owned();
    for (words, help) in &helps {
        assert!(help.contains("Example"), "{words} has no example");
        let lines: Vec<_> = help.lines().map(str::trim_end).collect();
        page += &format!(
            "\n## {}\n\n```text\n{}\n```\n",
            format!("mcpassay {words}").trim_end(),
            lines.join("\n").trim_end()
        );
    }
    assert!(helps.len() > 25);
    assert_current("docs/commands.md", &page);
}

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^)#:\s]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let mut broken = Vec::new();
    for (path, page) in pages() {
        for found in link.captures_iter(&page) {
            let target = if found[1].is_empty() {
                path.clone()
            } else {
                path.parent().unwrap().join(&found[1])
            };
            let has_heading = |wanted: regex::Match| {
                let text = std::fs::read_to_string(&target).unwrap_or_default();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", path.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

/// The flags that a help lists, leaving out those of its examples.
fn options(help: &str) -> impl Iterator<Item = &str> {
    let lines = help.lines().filter(|line| line.trim_start().starts_with('-'));
    lines.flat_map(|line| line.split_whitespace().take(2))
}

/// Also those that `examples.rs` cannot run.
#[test]
fn every_example_uses_commands_and_flags_that_exist() {
    let helps = helps(&TestDir::new(), &[]);
    let (mut seen, mut wrong) = (0, Vec::new());
    for (path, page) in pages() {
        // The examples of --help are in the generated page.
        let of_help = blocks(&page, "text")
            .flat_map(str::lines)
            .filter_map(|line| line.strip_prefix("  mcpassay "));
        let of_page = blocks(&page, "sh")
            .flat_map(str::lines)
            .filter_map(|line| line.strip_prefix("mcpassay "));
        for line in of_page.chain(of_help) {
            let ours = line
                .split(" -- ")
                .next()
                .unwrap()
                .split(" #")
                .next()
                .unwrap()
                .split(" | ")
                .next()
                .unwrap();
            let help = helps.iter().rev().find(|(words, _)| {
                !words.is_empty() && format!("{ours} ").starts_with(&format!("{words} "))
            });
            let ours = ours.split("$(").next().unwrap();
            let mut flags = ours.split([' ', '=']).filter(|word| word.starts_with("--"));
            seen += 1;
            if !help
                .is_some_and(|(_, help)| flags.all(|flag| options(help).any(|word| word == flag)))
            {
                wrong.push(format!("{}: {line}", path.display()));
            }
        }
    }
    assert!(seen > 50 && wrong.is_empty(), "of {seen}: {wrong:#?}");
}

#[test]
fn the_tutorial_works_as_written() {
    let page = std::fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let dir = TestDir::new();
    let out = RunOutput::of(&mut dir.shell(&blocks(&page, "sh").collect::<String>()));
    out.expect(0, &["(--profile ci)"]);
    let report = std::fs::read_to_string(dir.path("report.html")).unwrap();
    assert!(
        report.contains("an order can be looked up") && report.contains("<section id=\"diff\"")
    );
}

#[test]
fn the_schema_of_the_project_file_is_current() {
    assert_current(
        "docs/schemas/project.json",
        &format!("{:#}\n", mcpassay::project::json_schema()),
    );
}
