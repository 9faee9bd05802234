//! Test an MCP server before you ship it.

pub mod demo;
