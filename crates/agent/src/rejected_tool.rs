//! Telling from a provider's error whether it rejects a tool's definition, and whose.

use crate::Tool;

/// The parts of a definition that come from the server, as the providers' errors name them.
const SERVERS_PARTS: [&str; 4] = ["schema", "parameters", "description", "grammar"];
/// Gemini counts functions within one entry of `tools`, so its spellings come first.
const LISTS: [&str; 5] =
    ["function_declarations[", "functionDeclarations[", "tools[", "tools.", "tools/"];

pub fn is_about_a_definition(words: &str) -> bool {
    let words = words.to_lowercase();
    // A gateway that lacks a field of the API is not the server's doing.
    let is_about_the_api =
        words.contains("unknown parameter") || words.contains("name \"parametersjsonschema");
    !is_about_the_api && SERVERS_PARTS.iter().any(|part| words.contains(part))
}

/// The place of the tool that the words name: by its name after `function` or `tool`, or its index.
pub fn named_tool(words: &str, tools: &[Tool]) -> Option<usize> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let split: Vec<_> = words.split(|c| !is_in_name(c)).filter(|word| !word.is_empty()).collect();
    let by_name = split.windows(2).find_map(|pair| {
        let is_noun = ["function", "tool"].iter().any(|noun| pair[0].eq_ignore_ascii_case(noun));
        // `function.parameters` is a path, even if a tool has that name.
        let is_path = words.contains(&format!("{}.{}", pair[0], pair[1]));
        tools.iter().position(|tool| is_noun && !is_path && tool.name == pair[1])
    });
    by_name.or_else(|| {
        let index = LISTS.iter().find_map(|list| {
            let (_, rest) = words.split_once(list)?;
            rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
        });
        index.filter(|index| *index < tools.len())
    })
}
