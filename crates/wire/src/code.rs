//! The error codes that JSON-RPC and MCP define.

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
/// Retired in 2026-07-28.
pub const RESOURCE_NOT_FOUND: i64 = -32002;
/// Over HTTP in 2026-07-28, a request that lacks a mirrored value is rejected for its headers first.
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;
/// Retired in 2026-07-28.
pub const URL_ELICITATION_REQUIRED: i64 = -32042;
