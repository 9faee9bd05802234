// A load test of an MCP server, written by `mcpassay load --export k6`. Run it with `k6 run FILE`.
//
// It holds no secret. From the environment, or from `-e NAME=VALUE`, it reads:
//   MCP_URL                   another URL than the one in the plan
//   MCP_HEADER_AUTHORIZATION  the value of that header, and so for each in `plan.headers`
//   MCP_SECRET_1, ...         what the plan refers to by those names
/* global __ENV */
import { sleep } from 'k6';
import encoding from 'k6/encoding';
import execution from 'k6/execution';
import http from 'k6/http';
import { Counter, Rate, Trend } from 'k6/metrics';

/**
 * @typedef {Record<string, any>} Json
 * @typedef {{ header: string, path: string[] }} Mirror An argument that a tool wants in a header too.
 * @typedef {{ version: string, isModern: boolean, mirrors: Record<string, Mirror[]> }} Server
 * @typedef {{ version?: string, id?: string, age: number }} Session
 * @typedef {{ response: any, reply?: Json }} Exchange
 */

export const options = {/* the options */};

/** @type {Json} */
const plan = {/* the plan */};

const latency = new Trend('mcp_latency', true);
const requests = new Counter('mcp_requests');
const errors = new Counter('mcp_errors');
const failed = new Rate('mcp_failed');

const clientInfo = { name: 'mcpassay-k6', version: '1' };
/** @type {Map<Json, number>} */
const turns = new Map();
/** @type {Session | undefined} */
let session;
let sessions = 0;
let lastId = 0;

/** @param {string} text @param {boolean} [isJson] */
function reveal(text, isJson) {
  return text.replace(/\$\{(MCP_SECRET_\d+)\}/g, (_, name) => {
    const value = __ENV[name] ?? execution.test.abort(`${name} is not set`);
    return isJson ? JSON.stringify(value).slice(1, -1) : value;
  });
}

/** @param {unknown} value */
function headerValue(value) {
  const text = String(value);
  const isPlain = /^[ -~]*$/.test(text) && text.trim() === text && !/^=\?base64\?.*\?=$/.test(text);
  return isPlain ? text : `=?base64?${encoding.b64encode(text)}?=`;
}

/**
 * @param {string} verb
 * @param {string | null} body
 * @param {Session} current
 * @param {Record<string, string>} more
 */
function request(verb, body, current, more) {
  /** @type {Record<string, string>} */
  const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream', ...more };
  for (const [name, variable] of Object.entries({ authorization: 'MCP_HEADER_AUTHORIZATION', ...plan.headers })) {
    if (__ENV[variable]) headers[name] = __ENV[variable];
  }
  if (current.version && current.version >= '2025-06-18') headers['mcp-protocol-version'] = current.version;
  if (current.id) headers['mcp-session-id'] = current.id;
  // The tag keeps the URL, which may hold a secret, out of the metrics.
  const params = { headers, timeout: plan.timeout, tags: { name: 'mcp' } };
  return http.request(verb, __ENV.MCP_URL || reveal(plan.url), body, params);
}

/**
 * The messages in a response, whether it is JSON or an event stream.
 * @param {any} response
 * @returns {Json[]}
 */
function messagesOf(response) {
  const body = String(response.body ?? '').replace(/\r\n?/g, '\n');
  const isStream = /text\/event-stream/i.test(response.headers['Content-Type'] ?? '');
  /** @param {string} event */
  const dataOf = (event) => event.split('\n').flatMap((line) => (line.startsWith('data:') ? [line.slice(5)] : []));
  return (isStream ? body.split('\n\n').map((event) => dataOf(event).join('\n')) : [body]).flatMap((text) => {
    try {
      return JSON.parse(text) ?? [];
    } catch {
      return [];
    }
  });
}

/**
 * @param {Server} server
 * @param {Session} current
 * @param {string} method
 * @param {Json} params
 * @param {string} [args] JSON, which is sent as it is spelled.
 * @returns {Exchange}
 */
function send(server, current, method, params, args) {
  const id = ++lastId;
  /** @type {Record<string, string>} */
  const headers = {};
  if (server.isModern) {
    params._meta = {
      'io.modelcontextprotocol/protocolVersion': server.version,
      'io.modelcontextprotocol/clientCapabilities': {},
      'io.modelcontextprotocol/clientInfo': clientInfo,
    };
    headers['mcp-method'] = method;
    if (params.name ?? params.uri) headers['mcp-name'] = headerValue(params.name ?? params.uri);
    for (const { header, path } of (method === 'tools/call' && server.mirrors[params.name]) || []) {
      const value = path.reduce((inner, key) => inner?.[key], JSON.parse(args ?? '{}'));
      if (value !== undefined && value !== null) headers[`mcp-param-${header}`] = headerValue(value);
    }
  }
  const text = JSON.stringify({ jsonrpc: '2.0', id, method, params });
  const response = request('POST', args ? `${text.slice(0, -2)},"arguments":${args}}}` : text, current, headers);
  return { response, reply: messagesOf(response).find((message) => message.id === id && !message.method) };
}

/**
 * Gives a session, or the exchange in which the server refused one.
 * @param {Server} server
 * @returns {{ opened?: Session, refusal?: Exchange }}
 */
function open(server) {
  if (server.isModern) return { opened: { version: server.version, age: 0 } };
  const exchange = send(server, { age: 0 }, 'initialize', { protocolVersion: server.version, capabilities: {}, clientInfo });
  if (!exchange.reply?.result) return { refusal: exchange };
  const opened = { version: exchange.reply.result.protocolVersion, id: exchange.response.headers['Mcp-Session-Id'], age: 0 };
  request('POST', JSON.stringify({ jsonrpc: '2.0', method: 'notifications/initialized' }), opened, {});
  return { opened };
}

/**
 * @param {Json | undefined} schema
 * @param {string[]} path
 * @returns {Mirror[]}
 */
function mirrorsOf(schema, path) {
  return Object.entries(schema?.properties ?? {}).flatMap(([key, property]) => [
    ...(property?.['x-mcp-header'] ? [{ header: property['x-mcp-header'], path: [...path, key] }] : []),
    ...mirrorsOf(property, [...path, key]),
  ]);
}

/** @param {Exchange} exchange */
function errorKind({ response, reply }) {
  if (response.status === 0) return response.error_code === 1050 ? 'timeout' : 'connection';
  if (response.status === 429) return 'rate-limited';
  if (response.status >= 300) return 'http';
  if (!reply?.result || reply.result.resultType === 'input_required') return 'protocol';
  return reply.result.isError === true ? 'tool' : undefined;
}

/**
 * Finds out which era the server speaks.
 * @returns {Server}
 */
export function setup() {
  for (const variable of Object.values(plan.headers).filter((name) => !__ENV[name])) {
    console.warn(`${variable} is not set, so its header is left out`);
  }
  /** @type {Server} */
  const server = { version: plan.modern, isModern: true, mirrors: {} };
  const current = { version: plan.modern, age: 0 };
  const discovered = plan.modern && send(server, current, 'server/discover', {}).reply?.result;
  if (plan.legacy && !discovered?.supportedVersions?.includes(plan.modern)) {
    return { version: plan.legacy, isModern: false, mirrors: {} };
  }
  for (let page = 0, cursor; page === 0 || (page < 1000 && typeof cursor === 'string'); page++) {
    /** @type {Json | undefined} */
    const listed = send(server, current, 'tools/list', { cursor }).reply?.result;
    for (const tool of listed?.tools ?? []) server.mirrors[tool.name] = mirrorsOf(tool.inputSchema, []);
    cursor = listed?.nextCursor;
  }
  return server;
}

/** @returns {Json} */
function pick() {
  /** @type {Json[]} */
  const mix = plan.mix;
  let drawn = Math.random() * mix.reduce((sum, operation) => sum + operation.weight, 0);
  return mix.find((operation) => (drawn -= operation.weight) < 0) ?? mix[0];
}

/** @param {Server} server */
export default function (server) {
  const operation = pick();
  const turn = turns.get(operation) ?? execution.vu.idInTest - 1;
  turns.set(operation, turn + 1);
  const { subject, args } = operation.requests[turn % operation.requests.length];
  const params = subject === null ? {} : { [operation.method === 'resources/read' ? 'uri' : 'name']: reveal(subject) };

  const { opened, refusal } = session ? { opened: session, refusal: undefined } : open(server);
  const exchange = opened ? send(server, opened, operation.method, params, args ? reveal(args, true) : undefined) : refusal;
  session = exchange?.response.status === 404 ? undefined : opened;
  if (exchange && execution.scenario.name !== 'warm_up') {
    const kind = errorKind(exchange);
    const tags = { operation: operation.name };
    requests.add(1, tags);
    failed.add(kind !== undefined, tags);
    errors.add(kind ? 1 : 0, kind ? { ...tags, kind } : tags);
    if (kind !== 'connection') latency.add(exchange.response.timings.duration, tags);
  }

  if (session && plan.churn && ++session.age >= plan.sessionLength) {
    const closes = plan.churn === 'close' || (plan.churn === 'both' && ++sessions % 2 === 0);
    if (closes && session.id) request('DELETE', null, session, {});
    session = undefined;
  }
  if (plan.thinkSeconds) sleep(plan.thinkSeconds[0] + Math.random() * (plan.thinkSeconds[1] - plan.thinkSeconds[0]));
}
