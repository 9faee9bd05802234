//! The rules under which hosts' limits are reported. A rejection is an error only under `--host`.

use mcpassay_engine::prelude::*;
use mcpassay_model::hosts::Shape;

rules! {
    gate: LINT;
    NAME: "lint-host-name-characters", Error, ALL, ANY => {
        source: "https://platform.claude.com/docs/en/agents-and-tools/tool-use/define-tools",
        expects: "A tool's name has only characters that hosts and model APIs take.",
        why: "MCP allows a dot, but most model APIs reject the whole request over one.",
        repair: "Name the tool with letters, digits and `_`, starting with a letter.",
    }
    NAME_LENGTH: "lint-host-name-length", Error, ALL, ANY => {
        source: "https://github.com/ComposioHQ/composio/issues/2788",
        expects: "A tool's name still fits once a host has put the server's alias before it.",
        why: "Past the limit a host drops the tool, or its model API rejects the request.",
        repair: "Shorten the name to 60 characters with the alias. If users call the server something shorter, set `lint.alias`.",
    }
    ARGUMENT_NAME: "lint-host-argument-name", Error, ALL, ANY => {
        source: "https://code.claude.com/docs/en/mcp",
        expects: "An argument's name has at most 64 letters, digits and `_`.",
        why: "Names such as `ids[]` or `$filter`, which come from OpenAPI, get the tool or the whole request rejected.",
        repair: "Rename the argument, and map it back inside the tool.",
    }
    ARRAY_ITEMS: "lint-host-array-items", Error, ALL, ANY => {
        source: "https://github.com/garrytan/gbrain/pull/1028",
        expects: "Every array in an input schema has `items`.",
        why: "Several model APIs reject the whole request over one array that does not say what it holds.",
        repair: "Give the array `items`, such as `{\"type\": \"string\"}`.",
    }
    ROOT_COMBINATOR: "lint-host-root-combinator", Error, ALL, ANY => {
        source: "https://github.com/makenotion/notion-mcp-server/issues/340",
        expects: "An input schema has no `anyOf`, `oneOf` or `allOf` at its root.",
        why: "Model APIs reject it there, and hosts drop the tool or flatten its schema.",
        repair: "List all arguments under `properties` and check their combination in the tool, or split it into several tools.",
    }
    ROOT_PROPERTIES: "lint-host-root-properties", Error, ALL, ANY => {
        source: "https://github.com/inboxapi/cli/issues/106",
        expects: "An input schema has `properties`, even if the tool takes no arguments.",
        why: "OpenAI's API rejects an object schema without it.",
        repair: "Add `\"properties\": {}` to the input schema.",
    }
    BOOLEAN_SCHEMA: "lint-host-boolean-schema", Error, ALL, ANY => {
        source: "https://github.com/anthropics/claude-code/issues/92900",
        expects: "No property or `items` is `true` or `false` in place of a schema.",
        why: "Generators write `true` for a value of any type, and hosts then show the server as connected with no tools.",
        repair: "Replace the boolean with a schema that has a `type`.",
    }
    PATTERN: "lint-host-pattern", Error, ALL, ANY => {
        source: "https://github.com/cline/cline/pull/14019",
        expects: "A `pattern` keeps to the syntax that every provider can compile.",
        why: "Providers compile patterns with engines of their own, and reject the whole request if that fails.",
        repair: "Simplify the `pattern`, or take it out and check the value inside the tool.",
    }
    SUBSET: "lint-host-schema-subset", Error, ALL, ANY => {
        source: "https://github.com/taylorwilsdon/google_workspace_mcp/issues/1099",
        expects: "An input schema keeps to the subset of OpenAPI that Gemini's `parameters` field takes.",
        why: "Gemini has a newer field for full JSON Schema, but many clients still fill the old one.",
        repair: "Use one `type` for each argument, an `enum` of strings for `const`, inclusive bounds, and inline schemas for `$ref`.",
    }
    STRICT: "lint-host-strict-mode", Error, ALL, ANY => {
        source: "https://developers.openai.com/api/docs/guides/structured-outputs",
        expects: "An input schema fits the strict mode that `--host` names.",
        why: "A strict mode makes the model follow the schema, and takes only the keywords that it can enforce.",
        repair: "Close every object, and move what the mode cannot express into the description and the tool's own checks.",
    }
    OUTPUT_DIALECT: "lint-host-output-dialect", Error, ALL, ANY => {
        source: "https://github.com/anthropics/claude-code/issues/86142",
        expects: "An `outputSchema` does not declare draft-07.",
        why: "Clients that know only 2020-12 have rejected every call to such a tool before sending it.",
        repair: "Leave `$schema` out of `outputSchema`, or move to an SDK that writes 2020-12.",
    }
    OUTPUT_ROOT: "lint-host-output-root", Error, ALL, ANY => {
        source: "https://github.com/opentokenz/mcpx/issues/28",
        expects: "An `outputSchema` has the type object, also where the revision allows others.",
        why: "Clients on version 1 of the TypeScript SDK discard the whole list of tools otherwise.",
        repair: "Wrap the output in an object, and give its schema `\"type\": \"object\"`.",
    }
    TEXT_LENGTH: "lint-host-text-length", Warning, ALL, ANY => {
        source: "https://code.claude.com/docs/en/mcp",
        expects: "Descriptions and the server's instructions are short enough to reach the model whole.",
        why: "Hosts cut longer text without a word, so the model never sees its end.",
        repair: "Put what matters first, and move reference text into a resource.",
    }
    TOOL_COUNT: "lint-host-tool-count", Error, ALL, ANY => {
        source: "https://github.com/FerroxLabs/wayland/issues/344",
        expects: "A server has no more tools than hosts take at once.",
        why: "The limit covers all of a user's servers together. Past it, the user has to switch tools off by hand.",
        repair: "Merge similar tools, or let users choose groups of tools when they start the server.",
    }
    RESULT_SIZE: "lint-host-result-size", Error, ALL, ANY => {
        source: "https://code.claude.com/docs/en/mcp",
        expects: "A tool's result is small enough for hosts to pass to the model.",
        why: "Past the limit the model gets an error or a fragment, and short of it the result fills the context.",
        repair: "Return a page at a time, with a default limit and a cursor, or link to a resource.",
    }
    REFUSES: "lint-host-refuses", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "A host that `--host` names does not reject the server for a problem that another rule only warns of.",
        why: "Naming a host makes everything that it rejects an error.",
        repair: "Fix the problem as the other rule advises.",
    }
}

/// Whether a list of tools is all that it takes to check the rule.
pub fn is_about_definitions(rule: &Rule) -> bool {
    rule.id != RESULT_SIZE.id && rule.id != STRICT.id && rule.id != REFUSES.id
}

pub fn of_shape(shape: Shape) -> &'static Rule {
    match shape {
        Shape::ArrayWithoutItems | Shape::TupleItems => &ARRAY_ITEMS,
        Shape::RootCombinator => &ROOT_COMBINATOR,
        Shape::RootWithoutProperties => &ROOT_PROPERTIES,
        Shape::BooleanProperty | Shape::BooleanItems => &BOOLEAN_SCHEMA,
        Shape::Lookaround | Shape::UnicodeProperty | Shape::BracketInClass | Shape::LooseEscape => {
            &PATTERN
        }
        Shape::Const
        | Shape::TypeList
        | Shape::NonStringEnum
        | Shape::RefWithSiblings
        | Shape::Ref
        | Shape::NullableUnion
        | Shape::NestedCombinator
        | Shape::BooleanBound
        | Shape::FragmentId
        | Shape::ExclusiveBound => &SUBSET,
        Shape::OpenObject | Shape::OptionalProperty => &STRICT,
        Shape::Draft7Output => &OUTPUT_DIALECT,
        Shape::NonObjectOutput => &OUTPUT_ROOT,
    }
}
