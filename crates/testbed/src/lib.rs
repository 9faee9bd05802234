//! Correct and faulty MCP servers for the tests of mcpassay.
