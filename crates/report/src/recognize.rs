//! Telling one of our reports from any other file.

/// How far into a report its format shows.
const HEAD_BYTES: usize = 4096;
const VERDICTS: [&str; 5] = ["Passed", "Failed", "Could not test", "Incomplete", "Interrupted"];

/// Whether this is what [`render`](crate::render) gives, in any format.
pub fn is_report(text: &str) -> bool {
    let head = &text[..text.floor_char_boundary(HEAD_BYTES)];
    let has = |marks: &[&str]| marks.iter().all(|mark| head.contains(mark));
    let starts = |start: &str, marks: &[&str]| head.starts_with(start) && has(marks);
    let last_line = text.lines().next_back().unwrap_or_default();
    let last_paragraph = text.rsplit_once("\n\n").map_or("", |(_, last)| last);
    let totals = last_paragraph.split_once(": ").filter(|(verdict, _)| VERDICTS.contains(verdict));

    starts("{", &["\"mcpassay\":", "\"outcome\":", "\"started_at\":"])
        || starts("{", &["sarif-schema", "\"name\": \"mcpassay\""])
        || starts("<?xml", &["<testsuites name=\"mcpassay"])
        || starts("<!doctype html>", &["· mcpassay</title>"])
        || starts("<svg", &["aria-label=\"mcpassay: "])
        || starts("## ", &[" mcpassay: `"])
        || last_line.starts_with("::") && last_line.contains(" title=mcpassay::")
        || totals.is_some_and(|(_, totals)| totals.contains(" check"))
}
