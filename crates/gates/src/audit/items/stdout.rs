//! Item 3: nothing but messages on stdout.

use mcpassay_model::Transport;

use super::prelude::*;

rules! {
    gate: AUDIT;
    CLEAN: "audit-stdout-clean", Error, ALL, ANY => {
        source: "2026-07-28/basic/transports/stdio",
        expects: "A stdio server writes only messages to stdout, also while its tools work and fail.",
        why: "One stray line gives a parse error in the host, and some hosts then disconnect.",
        repair: "Send every banner, log line and debug print to stderr.",
    }
}

pub fn assess(facts: &Facts) -> Vec<Part> {
    let live = match facts.live {
        Ok(live) => live,
        Err(why) => return all_untested(RULES, why),
    };
    let Some(output) = live.output.as_ref().filter(|_| live.transport == Transport::Stdio) else {
        let seen = Evidence::observed(format!("the transport is {}", live.transport));
        return vec![
            Part::pass(&CLEAN, "over HTTP, stdout carries no messages and cannot spoil any")
                .shown([seen]),
        ];
    };
    let noise = || output.noise.iter().filter(|(_, is_empty)| !is_empty).map(|(line, _)| line);
    vec![match (noise().next(), output.noise.first()) {
        (Some(line), _) => {
            let message = format!(
                "stdout has a line that is not a JSON-RPC message: {}",
                text::quote(line.text.trim())
            );
            Part::fail(&CLEAN, message).shown(noise().take(3).cloned())
        }
        (None, Some((empty, _))) => Part::ask(
            &CLEAN,
            "stdout has an empty line",
            "Do the hosts that you deploy to skip it?",
        )
        .shown([empty.clone()]),
        (None, None) if output.messages == 0 => {
            Part::untested(&CLEAN, "the server could not be opened again")
        }
        // Stray output comes mostly from a tool's own code.
        (None, None) if live.calls.is_empty() && !live.tools.is_empty() => Part::untested(
            &CLEAN,
            "stdout was clean, but no tool was called: allow one with --allow-tool",
        ),
        (None, None) => {
            let message =
                format!("stdout held {} and nothing else", text::count(output.messages, "message"));
            Part::pass(&CLEAN, message).shown(output.first_message.clone())
        }
    }]
}
