//! The programs that connect to servers.

use super::Constraint::*;
use super::Effect::*;
use super::Shape::*;
use super::{Host, host, limit};

const CLAUDE_CODE: &str = "https://code.claude.com/docs/en/mcp";
const CLAUDE_BOOLEANS: &str = "https://github.com/anthropics/claude-code/issues/92900";
const DESKTOP_NAMES: &str = "https://github.com/hostinger/api-mcp-server/issues/49";
const VS_CODE: &str = "https://github.com/microsoft/vscode-copilot-chat/blob/31acd00a86424e2ee6e980e54919cf31fbf88030/src/extension/tools/common/toolSchemaNormalizer.ts";
const GEMINI_CLI: &str = "https://github.com/google-gemini/gemini-cli/blob/5411f113cafae26161b4969b0237b8e1e024e2c2/docs/tools/mcp-server.md";

#[rustfmt::skip]
pub const APPS: &[Host] = &[
    host("claude-code", "Claude Code", &[
        limit(PrefixedLength { most: 128, glue: "mcp____".len() }, Refused, "2026-12", CLAUDE_CODE),
        limit(KeyCharacters("_.-"), Refused, "2026-12", CLAUDE_CODE),
        limit(ValidInputSchema, Refused, "2026-12", CLAUDE_CODE),
        limit(No(TupleItems), Refused, "2026-12", CLAUDE_CODE),
        limit(No(BooleanBound), Refused, "2026-12", CLAUDE_CODE),
        limit(No(FragmentId), Refused, "2026-12", CLAUDE_CODE),
        limit(No(RootCombinator), Refused, "2026-09", "https://github.com/anthropics/claude-code/issues/95504"),
        limit(No(BooleanProperty), Refused, "2026-09", CLAUDE_BOOLEANS),
        limit(TextLength(4096), Cut, "2026-12", CLAUDE_CODE),
        limit(ResultTokens(25_000), Refused, "2026-08", CLAUDE_CODE),
        limit(Keeps("rpc-result-type-present"), Refused, "2026-08", "https://github.com/Casys-AI/mcp-erpnext/issues/22"),
    ]),
    host("claude-desktop", "Claude Desktop", &[
        limit(NameCharacters("_-"), Refused, "2026-07", DESKTOP_NAMES),
        limit(NameLength(64), Refused, "2026-07", DESKTOP_NAMES),
        limit(No(BooleanProperty), Refused, "2026-09", CLAUDE_BOOLEANS),
        limit(No(Draft7Output), Refused, "2026-09", "https://github.com/anthropics/claude-code/issues/86142"),
        limit(ResultCharacters(150_000), Refused, "2026-12", "https://claude.com/docs/connectors/building"),
    ]),
    host("codex", "Codex", &[
        limit(Keeps("http-notification-202"), Doubtful, "2026-09", "https://github.com/Leantime/leantime/issues/3785"),
    ]),
    host("cursor", "Cursor", &[
        limit(PrefixedLength { most: 60, glue: 0 }, Refused, "2026-02", "https://github.com/ComposioHQ/composio/issues/2788"),
    ]),
    host("gemini-cli", "Gemini CLI", &[
        limit(NameCharacters("_.:-"), Rewritten, "2026-08", GEMINI_CLI),
        limit(PrefixedLength { most: 63, glue: "mcp__".len() }, Rewritten, "2026-08", GEMINI_CLI),
    ]),
    host("opencode", "OpenCode", &[
        limit(No(BooleanProperty), Refused, "2026-09", "https://github.com/anomalyco/opencode/issues/49464"),
    ]),
    host("vscode", "VS Code Copilot", &[
        limit(No(ArrayWithoutItems), Refused, "2026-03", VS_CODE),
        limit(ValidInputSchema, Refused, "2026-03", VS_CODE),
        limit(No(BooleanBound), Refused, "2026-03", VS_CODE),
        limit(No(RootCombinator), Rewritten, "2026-03", VS_CODE),
        limit(Keeps("lint-required-undeclared"), Rewritten, "2026-03", VS_CODE),
        limit(ToolCount(128), Refused, "2026-07", "https://github.com/microsoft/copilot-intellij-feedback/issues/1842"),
    ]),
    host("windsurf", "Windsurf", &[
        limit(ToolCount(100), Refused, "2026-09", "https://docs.devin.ai/desktop/cascade/mcp"),
    ]),
    host("langchain", "LangChain.js", &[
        limit(No(LooseEscape), Refused, "2026-08", "https://github.com/langchain-ai/langchainjs/issues/11351"),
    ]),
    host("typescript-sdk", "TypeScript SDK clients", &[
        limit(No(NonObjectOutput), Refused, "2026-09", "https://github.com/opentokenz/mcpx/issues/28"),
        limit(Keeps("tools-structured-conforms"), Refused, "2026-05", "https://github.com/MyrikLD/memlord/issues/35"),
        limit(Keeps("tools-structured-formats"), Refused, "2026-05", "https://github.com/MyrikLD/memlord/issues/35"),
        limit(Keeps("tools-structured-on-error"), Refused, "2026-05", "https://github.com/HexSleeves/tailscale-mcp/pull/101"),
    ]),
];
