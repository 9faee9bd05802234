//! What did not run, and how to turn it on.

use mcpassay_model::text::{count, shorten};
use mcpassay_model::{RunRecord, Untested};

use super::page::{BOLD, DIM, PLAIN, Page};
use crate::summary::{brief_list, distinct, untested_checks, untested_subjects};

const SUBJECTS: usize = 6;
const DETAILS: usize = 3;
const RULES: usize = 4;

pub fn section(page: &mut Page, record: &RunRecord) {
    let (subjects, checks) = (untested_subjects(record), untested_checks(record));
    if subjects.is_empty() && checks.is_empty() {
        return;
    }
    page.gap();
    page.line(&[(BOLD, "Not tested")]);
    for group in subjects {
        left_alone(page, &group);
    }
    for group in checks {
        let checks = format!("{}: ", count(group.checks, "check"));
        page.wrap(4, &[(DIM, "  - "), (BOLD, &checks), (PLAIN, group.reason)]);
        if group.rules.len() <= page.at_most(RULES) {
            page.paragraph(4, DIM, &group.rules.join(", "));
        }
    }
}

fn left_alone(page: &mut Page, group: &[&Untested]) {
    let subjects = distinct(group.iter().map(|untested| untested.subject.as_str()));
    let subjects = format!("{}: ", brief_list(&subjects, page.at_most(SUBJECTS)));
    page.wrap(4, &[(DIM, "  - "), (BOLD, &subjects), (PLAIN, &group[0].reason)]);
    let details = group.iter().filter_map(|it| Some((&it.subject, it.detail.as_deref()?)));
    for (subject, detail) in details.take(page.at_most(DETAILS)) {
        let detail = shorten(detail, page.at_most(200));
        let detail = if group.len() == 1 { detail } else { format!("{subject}: {detail}").into() };
        page.wrap(6, &[(PLAIN, "    "), (DIM, &detail)]);
    }
    page.field(4, "help", &group[0].help);
}
