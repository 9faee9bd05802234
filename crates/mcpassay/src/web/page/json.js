// JSON that keeps each number's spelling, and the server's values, which may be of any type.
import { button, fill, h } from './dom.js';

const MAX_COLOURED_LENGTH = 60_000;
const MAX_SHOWN_LENGTH = 200_000;
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s{}[\],:"]+/g;
const native = /** @type {{rawJSON?: (text: string) => unknown, isRawJSON?: (value: unknown) => boolean}} */ (JSON);

/** A number that a double would change stays as its text, which `JSON.stringify` gives back. @param {string} text @returns {any} */
export const parse = (text) =>
  JSON.parse(text, (_, value, /** @type {{source?: string}} */ { source } = {}) =>
    typeof value === 'number' && source && source !== String(value) && native.rawJSON ? native.rawJSON(source) : value,
  );

/** @param {unknown} value @returns {value is Record<string, any>} */
export const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value) && !native.isRawJSON?.(value);

/** @param {unknown} value @returns {any[]} */
export const listOf = (value) => (Array.isArray(value) ? value : []);

/** @param {unknown} value */
export const textOf = (value) => (typeof value === 'string' ? value : value == null ? '' : JSON.stringify(value));

/** Whether two JSON texts differ at most in spacing and in the order of members. @param {(string | undefined)[]} texts */
export function isSame(...texts) {
  const sorted = (/** @type {string} */ _, /** @type {unknown} */ value) => (isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value);
  return new Set(texts.map((text) => text && JSON.stringify(parse(text), sorted))).size === 1;
}

/** @param {string} text */
export function isJson(text) {
  try {
    return typeof JSON.parse(text) === 'object';
  } catch {
    return false;
  }
}

/** The tokens of valid JSON, with line breaks and indents between them. @param {string} text */
function layOut(text) {
  const tokens = text.match(TOKEN) ?? [];
  let depth = 0;
  const line = () => `\n${'  '.repeat(Math.min(depth, 40))}`;
  return tokens.map((token, index) => {
    if (token === '{' || token === '[') return '}]'.includes(tokens[index + 1]) ? token : (depth++, token + line());
    if (token === '}' || token === ']') return '{['.includes(tokens[index - 1]) ? token : (depth--, line() + token);
    return token === ',' ? token + line() : token === ':' ? ': ' : token;
  });
}

/** @param {string} text */
export const pretty = (text) => layOut(text).join('');

/** Text, indented and coloured if it is JSON. A very long one is shown in part until asked for. @param {string} text */
export function source(text) {
  if (text.length > MAX_SHOWN_LENGTH) {
    const pre = h('pre');
    return fill(pre, text.slice(0, MAX_COLOURED_LENGTH), '…\n', button(`Show all ${text.length.toLocaleString('en')} characters`, () => fill(pre, text)));
  }
  if (!isJson(text)) return h('pre', {}, text);
  if (text.length > MAX_COLOURED_LENGTH) return h('pre', {}, pretty(text));
  const coloured = layOut(text).map((token, index, tokens) => {
    const kind = tokens[index + 1] === ': ' ? 'name' : token[0] === '"' ? 'string' : /^[-\w]/.test(token) && 'literal';
    return kind ? h('span', { class: kind }, token) : token;
  });
  return h('pre', { class: 'json' }, coloured);
}

/** @param {string} label @param {string} text */
export const labelled = (label, text) => h('div', { class: 'bytes' }, h('span', {}, label), source(text));
