# Scenarios for @modelcontextprotocol/server-filesystem. Install that, and in this folder run `mcpassay test`.
servers:
  filesystem: { command: mcp-server-filesystem, args: [files] }
