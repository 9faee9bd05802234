//! Prompt definitions, and the messages that they give.

use super::{content, described};
use crate::passive::node::Node;
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    MESSAGE: "prompts-message-shape", Error, ALL, ANY => {
        source: "2026-07-28/server/prompts#promptmessage",
        expects: "A prompt gives `messages`, each with the role `user` or `assistant` and one content block.",
        why: "Clients reject the result, so the prompt cannot be used.",
        repair: "Return `{\"messages\": [{\"role\": \"user\", \"content\": {\"type\": \"text\", \"text\": \"...\"}}]}`. There is no `system` role.",
    }
    EMBEDDED_TYPE: "content-embedded-resource-mime", Warning, ALL, ANY => {
        source: "2026-07-28/server/prompts#embedded-resources",
        expects: "A resource that is embedded in a prompt has a `mimeType`.",
        why: "The specification's text requires it, though its schema does not, and a host needs it to show the resource.",
        repair: "Add `mimeType` to the embedded resource.",
    }
}

pub fn definition(prompt: &Node) {
    described(prompt);
    for argument in prompt.optional("arguments").items().map(|argument| argument.object()) {
        argument.required("name").string();
        argument.with(revision::TITLES).optional("title").string();
        argument.optional("description").string();
        argument.optional("required").boolean();
    }
}

pub fn get(result: &Node) {
    result.optional("description").string();
    for message in
        result.under(&MESSAGE).required("messages").items().map(|message| message.object())
    {
        message.required("role").one_of(&["user", "assistant"]);
        let block = message.required("content");
        content::block(&block);
        if block.optional("type").as_str() == Some("resource") {
            block.optional("resource").under(&EMBEDDED_TYPE).required("mimeType");
        }
    }
}
