// An MCP server for an orders API, written to pass the readiness checklist.
import { randomUUID } from 'node:crypto';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';
import manifest from '../package.json' with { type: 'json' };
import { get } from './upstream.js';

/**
 * Logs a call without its arguments or its result, which hold customers' data.
 * @param {string} tool
 * @param {(requestId: string) => Promise<unknown>} work
 * @returns {Promise<{ content: { type: 'text', text: string }[], isError: boolean }>}
 */
async function serve(tool, work) {
  const [requestId, began] = [randomUUID(), performance.now()];
  const { text, isError } = await work(requestId).then(
    (value) => ({ text: JSON.stringify(value), isError: false }),
    (/** @type {Error} */ error) => ({ text: error.message, isError: true }),
  );
  const entry = {
    time: new Date().toISOString(),
    level: isError ? 'warn' : 'info',
    request_id: requestId,
    tool,
    duration_ms: Math.round(performance.now() - began),
  };
  console.error(JSON.stringify(entry));
  return { content: [{ type: 'text', text }], isError };
}

serveStdio(() => {
  const server = new McpServer({ name: 'careful-orders', version: manifest.version });
  server.registerTool(
    'get_order',
    {
      description: 'Look up one order by its id.',
      inputSchema: z.object({ id: z.int().min(1).describe('The number on the invoice.') }),
      annotations: { readOnlyHint: true },
    },
    ({ id }) => serve('get_order', (requestId) => get(`/orders/${id}`, requestId)),
  );
  return server;
});
