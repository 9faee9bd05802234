//! The model APIs to which hosts hand tool definitions. One rejected tool fails the whole request.

use super::Constraint::*;
use super::Effect::*;
use super::Shape::*;
use super::{Host, host, limit};

const ANTHROPIC: &str = "https://code.claude.com/docs/en/mcp";
const ANTHROPIC_TOOLS: &str =
    "https://platform.claude.com/docs/en/agents-and-tools/tool-use/define-tools";
const ANTHROPIC_STRICT: &str =
    "https://platform.claude.com/docs/en/build-with-claude/structured-outputs/schema-rules";
const OPENAI: &str = "https://github.com/openai/openai-node/blob/7b7d6ca71130d37ec09792c50056b47861f2eccf/src/resources/shared.ts";
const OPENAI_STRICT: &str = "https://developers.openai.com/api/docs/guides/structured-outputs";
const GEMINI: &str = "https://github.com/googleapis/python-genai/blob/66807187f2123c6676175ac991f4e34eb09200d1/google/genai/types.py";
const GEMINI_SUBSET: &str = "https://github.com/taylorwilsdon/google_workspace_mcp/issues/1099";
const BEDROCK: &str =
    "https://docs.aws.amazon.com/bedrock/latest/APIReference/API_runtime_ToolSpecification.html";
const BEDROCK_AGENTS: &str =
    "https://docs.aws.amazon.com/bedrock/latest/APIReference/API_agent_ToolSpecification.html";

/// The host chooses what goes between alias and name. This is the usual `__`.
const GLUE: usize = 2;

#[rustfmt::skip]
pub const APIS: &[Host] = &[
    host("anthropic", "Anthropic API", &[
        limit(NameCharacters("_-"), Refused, "2026-12", ANTHROPIC_TOOLS),
        limit(PrefixedLength { most: 128, glue: GLUE }, Refused, "2026-12", ANTHROPIC),
        limit(KeyCharacters("_.-"), Refused, "2026-12", ANTHROPIC),
        limit(No(RootCombinator), Refused, "2026-12", ANTHROPIC),
        limit(ValidInputSchema, Refused, "2026-12", ANTHROPIC),
        limit(No(TupleItems), Refused, "2026-12", ANTHROPIC),
        limit(No(BooleanBound), Refused, "2026-12", ANTHROPIC),
        limit(No(FragmentId), Refused, "2026-12", ANTHROPIC),
    ]),
    host("openai", "OpenAI API", &[
        limit(NameCharacters("_-"), Refused, "2026-08", OPENAI),
        limit(PrefixedLength { most: 64, glue: GLUE }, Refused, "2026-08", OPENAI),
        limit(ToolCount(128), Refused, "2026-06", "https://github.com/FerroxLabs/wayland/issues/344"),
        limit(No(ArrayWithoutItems), Refused, "2026-05", "https://github.com/garrytan/gbrain/pull/1028"),
        limit(No(RootWithoutProperties), Refused, "2026-05", "https://github.com/inboxapi/cli/issues/106"),
        limit(No(RootCombinator), Refused, "2026-08", "https://github.com/makenotion/notion-mcp-server/issues/340"),
        limit(No(Lookaround), Refused, "2026-09", "https://github.com/cline/cline/pull/14019"),
        limit(No(UnicodeProperty), Refused, "2026-09", "https://github.com/agigante80/actual-mcp-server/issues/293"),
    ]),
    // The schema limits are those of the `parameters` field, which many clients still fill.
    host("gemini", "Gemini API", &[
        limit(NameCharacters("_.:-"), Refused, "2026-08", GEMINI),
        limit(NameStart("_"), Refused, "2026-08", GEMINI),
        limit(PrefixedLength { most: 128, glue: GLUE }, Refused, "2026-05", GEMINI),
        limit(ToolCount(512), Refused, "2026-08", GEMINI),
        limit(KeyCharacters("_"), Doubtful, "2026-08", GEMINI),
        limit(No(ArrayWithoutItems), Refused, "2026-09", "https://github.com/DEEIX-AI/DEEIX-Chat/issues/546"),
        limit(No(Const), Refused, "2026-09", GEMINI_SUBSET),
        limit(No(TypeList), Refused, "2026-09", GEMINI_SUBSET),
        limit(No(NonStringEnum), Refused, "2026-09", "https://github.com/anomalyco/opencode/issues/12908"),
        limit(No(RefWithSiblings), Refused, "2026-02", "https://github.com/anomalyco/opencode/issues/12295"),
        limit(No(Ref), Doubtful, "2026-02", "https://github.com/google-gemini/gemini-cli/issues/13326"),
        limit(No(NullableUnion), Doubtful, "2026-09", GEMINI_SUBSET),
        limit(No(NestedCombinator), Doubtful, "2026-09", GEMINI),
        limit(No(ExclusiveBound), Doubtful, "2026-09", GEMINI),
    ]),
    host("bedrock", "Bedrock Converse", &[
        limit(NameCharacters("_-"), Refused, "2026-12", BEDROCK),
        limit(PrefixedLength { most: 64, glue: GLUE }, Refused, "2026-12", BEDROCK),
        limit(DescriptionNotEmpty, Refused, "2026-12", BEDROCK),
    ]),
    host("deepseek", "DeepSeek API", &[
        limit(No(BracketInClass), Refused, "2026-09", "https://github.com/NangoHQ/nango/issues/7547"),
    ]),
    host("moonshot", "Moonshot API", &[
        limit(No(BooleanItems), Refused, "2026-12", "https://github.com/surrealdb/surrealdb/issues/7442"),
    ]),
    host("anthropic-strict", "Anthropic strict mode", &[
        limit(No(OpenObject), Refused, "2026-12", ANTHROPIC_STRICT),
        limit(No(Lookaround), Refused, "2026-12", ANTHROPIC_STRICT),
        limit(NoKeywords(&["oneOf", "not", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"]), Refused, "2026-12", ANTHROPIC_STRICT),
        limit(ToolCount(20), Refused, "2026-08", "https://platform.claude.com/docs/en/build-with-claude/structured-outputs"),
    ]).opt_in(),
    host("openai-strict", "OpenAI strict mode", &[
        limit(No(OpenObject), Refused, "2026-12", OPENAI_STRICT),
        limit(No(OptionalProperty), Refused, "2026-12", OPENAI_STRICT),
        limit(NoKeywords(&["allOf", "not", "if"]), Refused, "2026-12", OPENAI_STRICT),
        limit(SchemaSize { properties: 5000, levels: 10, choices: 1000 }, Refused, "2026-12", OPENAI_STRICT),
    ]).opt_in(),
    host("bedrock-agents", "Bedrock agent API", &[
        limit(NameCharacters("_"), Refused, "2026-12", BEDROCK_AGENTS),
        limit(NameStart(""), Refused, "2026-12", BEDROCK_AGENTS),
        limit(NameLength(64), Refused, "2026-12", BEDROCK_AGENTS),
    ]).opt_in(),
];
