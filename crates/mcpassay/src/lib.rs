//! Test an MCP server before you ship it.

pub mod demo;

pub mod files;
pub mod hosts;
pub mod project;
