// Requests to the orders API: bounded in number and in time, with errors that a model can act on.
import { readFile } from 'node:fs/promises';

const BASE_URL = process.env.ORDERS_API_URL ?? 'https://orders.invalid';
const TIMEOUT_MS = Number(process.env.ORDERS_TIMEOUT_MS ?? 5000);
const MAX_AT_ONCE = Number(process.env.ORDERS_MAX_CONCURRENT ?? 8);

let underWay = 0;

/**
 * The file is read for each request, so the token can be rotated without a restart.
 * @returns {Promise<string>}
 */
async function token() {
  const file = process.env.ORDERS_TOKEN_FILE;
  const value = file ? await readFile(file, 'utf8').catch(() => '') : process.env.ORDERS_TOKEN;
  if (!value) throw new Error('There is no token for the orders API. Set ORDERS_TOKEN or ORDERS_TOKEN_FILE.');
  return value.trim();
}

/**
 * @param {string} path
 * @param {string} requestId
 * @returns {Promise<unknown>}
 */
export async function get(path, requestId) {
  if (underWay >= MAX_AT_ONCE) throw new Error('Too many calls are under way. Try again in a second.');
  underWay += 1;
  try {
    return await request(path, { authorization: `Bearer ${await token()}`, 'x-request-id': requestId });
  } finally {
    underWay -= 1;
  }
}

/**
 * @param {string} path
 * @param {Record<string, string>} headers
 * @returns {Promise<unknown>}
 */
async function request(path, headers) {
  const response = await fetch(BASE_URL + path, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(
    (/** @type {Error} */ error) => {
      const cause = error.name === 'TimeoutError' ? `did not answer within ${TIMEOUT_MS} ms` : 'could not be reached';
      throw new Error(`The orders API ${cause}. Try again later.`);
    },
  );
  if (response.status === 429) {
    throw new Error(`The orders API is rate limited. Try again in ${response.headers.get('retry-after') ?? 60} s.`);
  }
  const body = /** @type {{ error?: string } | undefined} */ (await response.json().catch(() => undefined));
  if (!response.ok) {
    const advice = response.status >= 500 ? 'Try again later.' : 'Trying again will not help.';
    throw new Error(`The orders API answered ${response.status}: ${body?.error ?? 'no reason given'}. ${advice}`);
  }
  if (body === undefined) throw new Error('The orders API sent something that is not JSON. Try again later.');
  return body;
}
