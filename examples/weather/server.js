// An MCP server that wraps a weather API. It finds the API through WEATHER_API_URL.
import { setTimeout as sleep } from 'node:timers/promises';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';

const API_URL = process.env.WEATHER_API_URL ?? 'https://weather.invalid';
const API_KEY = process.env.WEATHER_API_KEY ?? '';
const TIMEOUT_MS = 2000;
const ATTEMPTS = 3;
const MAX_PAUSE_S = 2;

const Forecast = z.object({ sky: z.string(), celsius: z.number() });

/**
 * Tries again while the API is down or busy. The SDK turns what this throws into a tool error.
 * @param {string} path
 * @returns {Promise<Response>}
 */
async function get(path) {
  for (let attempt = 1; ; attempt += 1) {
    const request = { headers: { authorization: `Bearer ${API_KEY}` }, signal: AbortSignal.timeout(TIMEOUT_MS) };
    const response = await fetch(API_URL + path, request).catch((/** @type {Error} */ error) => {
      if (error.name === 'TimeoutError') throw new Error('The weather service did not answer in time. Try again later.');
    });
    if (response && response.status !== 429 && response.status < 500) return response;
    await response?.body?.cancel();
    const pause = Number(response?.headers.get('retry-after')) || 0.05 * 2 ** attempt;
    if (pause > MAX_PAUSE_S) throw new Error(`The weather service is busy. Try again in ${pause} seconds.`);
    if (attempt === ATTEMPTS) throw new Error('The weather service is unavailable. Try again later.');
    await sleep(pause * 1000);
  }
}

/** @returns {McpServer} */
function weatherServer() {
  const server = new McpServer({ name: 'weather', version: '1.0.0' });
  server.registerTool(
    'get_forecast',
    {
      description: "Get tomorrow's sky and temperature for a city.",
      inputSchema: z.object({ city: z.string().min(1).max(100).describe('The name of the city, in English.') }),
      outputSchema: Forecast,
      annotations: { readOnlyHint: true, openWorldHint: true },
    },
    async ({ city }) => {
      const response = await get(`/v1/forecast?${new URLSearchParams({ city })}`);
      if (response.status === 404) throw new Error('There is no such city. Check its spelling.');
      const forecast = Forecast.safeParse(await response.json().catch(() => undefined));
      if (!forecast.success) throw new Error('The weather service sent an answer that could not be read.');
      return { content: [{ type: 'text', text: JSON.stringify(forecast.data) }], structuredContent: forecast.data };
    },
  );
  return server;
}

serveStdio(weatherServer);
