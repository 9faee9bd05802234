// Tools that crash, reject a call on purpose or lack a service, on the TypeScript SDK.
// Each tool's name starts with the outcome that it should get.
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';

/** @type {any} */
const orders = { 'A-1': { total: 5 } };

/** @type {Record<string, (order: string) => unknown>} */
const tools = {
  crashes_on_undefined: (order) => orders[order].total,
  crashes_on_missing_method: (order) => orders.find(order),
  crashes_behind_own_message: (order) => {
    try {
      return orders[order].token;
    } catch (error) {
      console.error(error);
      throw new Error('The call did not succeed.', { cause: error });
    }
  },
  rejects_with_error: () => {
    throw new Error('no such order');
  },
  rejects_with_logged_type_error: () => {
    const error = new TypeError('order must look like A-1');
    console.error(error);
    throw error;
  },
  lacks_network: async () => {
    try {
      return await fetch('http://127.0.0.1:1/');
    } catch (error) {
      console.error(error);
      throw error;
    }
  },
  works_despite_traceback: (order) => {
    try {
      return orders[order].total;
    } catch (error) {
      console.error(error);
      return 5;
    }
  },
};

serveStdio(() => {
  const server = new McpServer({ name: 'failures', version: '1.0.0' });
  for (const [name, run] of Object.entries(tools)) {
    server.registerTool(
      name,
      { inputSchema: z.object({ order: z.string() }), annotations: { readOnlyHint: true, openWorldHint: false } },
      async ({ order }) => ({ content: [{ type: 'text', text: String(await run(order)) }] }),
    );
  }
  return server;
});
