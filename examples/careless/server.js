// The same job as ../careful, done badly on purpose. Each mistake is marked with the item that it fails.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';

// 4: this key was made up for the example, and opens nothing.
const API_KEY = 'madeup_7Qk2Vx9Lm4Rt8Zc3Wn6Bd1Hy';
// 13: not documented.
const API = process.env.ORDERS_API_URL;

/**
 * 5: no cap, and a retry at once. 12: no timeout.
 * @param {number} id
 * @returns {Promise<Response>}
 */
async function fetchOrder(id) {
  const request = () => fetch(`${API}/orders/${id}?api_key=${API_KEY}`);
  const response = await request();
  return response.status === 429 ? request() : response;
}

serveStdio(() => {
  // 9: not the manifest's version.
  const server = new McpServer({ name: 'careless-orders', version: '1.0.0' });
  server.registerTool(
    'get_order',
    { description: 'Get an order.', inputSchema: z.object({ id: z.int().min(1) }), annotations: { readOnlyHint: true } },
    async ({ id }) => {
      // 3: a debug print on stdout.
      console.log('getting order', id);
      try {
        const response = await fetchOrder(id);
        // 6, 12: a failure passes for an empty result.
        const text = response.ok ? JSON.stringify(await response.json()) : '{}';
        // 4, 7: bare text, with the key and the customer's address.
        console.error(`got ${text} from ${response.url}`);
        // 2: a read-only tool writes a file and runs a program.
        writeFileSync(join(tmpdir(), 'careless-last-order.json'), text);
        execFileSync(process.execPath, ['--version']);
        return { content: [{ type: 'text', text }] };
      } catch (error) {
        // 6: a stack trace.
        return { content: [{ type: 'text', text: String(/** @type {Error} */ (error).stack) }], isError: true };
      }
    },
  );
  return server;
});
