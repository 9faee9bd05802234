//! Choosing scenarios by name and by tag.

use std::collections::BTreeSet;

use clap::Args;
use mcpassay_config::suggest;
use mcpassay_engine::{Globs, shell_word};
use mcpassay_model::RunError;
use mcpassay_model::text::quote;
use mcpassay_scenario::Scenario;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Scenarios")]
pub struct Choice {
    /// Run only scenarios with this text in their name or file name, or with this tag; * and ? are wildcards, and ^NAME$ is one exact name; repeatable
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,

    /// Run only scenarios with this tag; repeatable
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    tag: Vec<String>,

    /// Leave out scenarios with this tag; repeatable
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    skip_tag: Vec<String>,
}

impl Choice {
    pub fn is_everything(&self) -> bool {
        self.words().is_empty()
    }

    /// The flags again, quoted for a shell.
    pub fn words(&self) -> Vec<String> {
        let flags = [("filter", &self.filter), ("tag", &self.tag), ("skip-tag", &self.skip_tag)];
        let words = flags.into_iter().flat_map(|(flag, values)| {
            values.iter().map(move |value| format!("--{flag}={}", shell_word(value)))
        });
        words.collect()
    }

    /// A filter or a tag that matches nothing is a slip, even beside one that matches.
    pub fn apply(&self, scenarios: &mut Vec<Scenario>) -> Result<(), RunError> {
        let tags: BTreeSet<_> =
            scenarios.iter().flat_map(|it| &it.tags).map(String::as_str).collect();
        if let Some(tag) = self.tag.iter().find(|tag| !tags.contains(tag.as_str())) {
            let help = if tags.is_empty() {
                "none has any tags".to_owned()
            } else {
                suggest(tag, &Vec::from_iter(tags))
            };
            return Err(RunError::new(format!("no scenario has the tag {}", quote(tag))).help(help));
        }
        // Going on would run the very scenarios that the user meant to keep from running.
        if let Some(tag) = self.skip_tag.iter().find(|tag| !tags.contains(tag.as_str()))
            && let Some(near) = mcpassay_model::text::nearest(tag, tags.iter().copied())
        {
            let run_error = RunError::new(format!("no scenario has the tag {}", quote(tag)));
            return Err(run_error.help(format!("did you mean {}?", quote(near))));
        }
        let filters: Vec<_> = self.filter.iter().map(|text| Filter::new(text)).collect();
        if let Some(idle) =
            filters.iter().find(|filter| !scenarios.iter().any(|it| filter.matches(it)))
        {
            let names: Vec<_> = scenarios.iter().map(|scenario| scenario.name.as_str()).collect();
            let run_error =
                RunError::new(format!("--filter {} matches no scenario", quote(idle.text)));
            return Err(run_error.help(suggest(idle.text, &names)));
        }
        scenarios.retain(|scenario| {
            let has_any = |tags: &[String]| tags.iter().any(|tag| scenario.tags.contains(tag));
            (filters.is_empty() || filters.iter().any(|filter| filter.matches(scenario)))
                && (self.tag.is_empty() || has_any(&self.tag))
                && !has_any(&self.skip_tag)
        });
        if scenarios.is_empty() {
            let run_error =
                RunError::new("--filter, --tag and --skip-tag together leave no scenario");
            return Err(run_error.help("Leave one of them out."));
        }
        Ok(())
    }
}

struct Filter<'a> {
    text: &'a str,
    lower_case: String,
    glob: Option<Globs>,
}

impl<'a> Filter<'a> {
    fn new(text: &'a str) -> Self {
        let lower_case = text.to_lowercase();
        let glob = Globs::new([&lower_case]).ok().filter(|_| text.contains(['*', '?']));
        Self { text, lower_case, glob }
    }

    fn matches(&self, scenario: &Scenario) -> bool {
        let file = scenario.place.file.shown.rsplit('/').next().unwrap_or_default();
        let fits = |name: &str| {
            let name = name.to_lowercase();
            name.contains(&self.lower_case)
                || self.glob.as_ref().is_some_and(|glob| glob.matches(&name))
        };
        let whole_name = self.text.strip_prefix('^').and_then(|rest| rest.strip_suffix('$'));
        if let Some(name) = whole_name {
            return scenario.name == name;
        }
        fits(&scenario.name) || fits(file) || scenario.tags.iter().any(|tag| tag == self.text)
    }
}
