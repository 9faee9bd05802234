//! What a user writes. It is read, or refused with the file's name.

use std::path::Path;

use mcpassay_config::{Environment, FileError, Variables, parse_yaml};

use crate::saved;

const ENVIRONMENT: [(&str, &str); 3] = [("KEY", "k1"), ("EMPTY", ""), ("LOOP", "${LOOP}")];

/// The input is YAML, whose `vars` serve the rest of it.
pub fn variables(input: &[u8]) {
    let (text, path) = (String::from_utf8_lossy(input), Path::new("scenario.yaml"));
    let expanded = || -> Result<(), FileError> {
        let root = parse_yaml(path, &text)?;
        let mut variables = Variables::new(Environment::only(&ENVIRONMENT));
        variables.save("saved", 412.into());
        variables.deferred.insert("later".to_owned());
        if let Ok(escaped) = variables.expand(&root, &text.replace("${", "$${")) {
            assert_eq!(escaped, text);
        }
        root.get("vars").map(|vars| variables.define(&vars)).transpose()?;
        variables.json(&root).map(drop)
    };
    if let Err(error) = expanded() {
        assert!(error.to_string().contains("scenario.yaml"));
    }
}

/// The input is a host's config. After a line `===` comes the `.env` file beside it.
pub fn host_configs(input: &[u8]) {
    const PLACES: [&str; 4] = ["any.txt", ".mcp.json", ".gemini/settings.json", "config.toml"];
    let cut = input.windows(5).position(|it| it == b"\n===\n");
    let (config, env) = cut.map_or((input, &[][..]), |at| (&input[..at], &input[at + 5..]));
    saved(".env", env);
    let given = ENVIRONMENT.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let place = PLACES[input.len() % PLACES.len()];
    let path = saved(place, config);
    for name in [None, Some("a")] {
        if let Err(error) = mcpassay::hosts::server(&path, name, &given) {
            let message = error.to_string();
            assert!(message.contains(place) || message.contains(".env"), "{message}");
        }
    }
}
