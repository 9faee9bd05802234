// Reading a JSON Schema as far as a form needs it. The server wrote it, so the work is bounded.
import { isObject, listOf, textOf } from './json.js';

/** @typedef {Record<string, any>} Schema */

const MAX_MERGES = 100;

/** @param {Schema} base @param {Schema} more @returns {Schema} */
function merge(base, more) {
  const merged = { ...more, ...base };
  if (isObject(base.properties) && isObject(more.properties)) {
    const own = Object.entries(more.properties).map(([name, schema]) => [name, Object.hasOwn(base.properties, name) ? { allOf: [schema, base.properties[name]] } : schema]);
    merged.properties = { ...base.properties, ...Object.fromEntries(own) };
  }
  return { ...merged, required: [...listOf(base.required), ...listOf(more.required)] };
}

/** @param {unknown} root @param {string} reference */
function follow(root, reference) {
  if (!/^#(\/|$)/.test(reference)) return {};
  const steps = reference.split('/').slice(1).map((step) => step.replaceAll('%20', ' ').replaceAll('~1', '/').replaceAll('~0', '~'));
  return steps.reduce((/** @type {any} */ schema, step) => schema?.[step], root);
}

/** The schema with its `$ref` and `allOf` folded in. @param {unknown} schema @param {unknown} root */
export function flatten(schema, root) {
  /** @type {Schema} */
  let flat = {};
  const parts = [schema];
  for (let index = 0; index < Math.min(parts.length, MAX_MERGES); index++) {
    const part = parts[index];
    if (!isObject(part)) continue;
    const { $ref, allOf, ...own } = part;
    flat = merge(flat, own);
    parts.push(...listOf(allOf).slice(0, MAX_MERGES), typeof $ref === 'string' && follow(root, $ref));
  }
  return flat;
}

/** The values that it allows, each with its label, if it lists them. @param {Schema} schema @returns {[string, unknown][] | undefined} */
export function choices(schema) {
  const branches = listOf(schema.oneOf ?? schema.anyOf);
  const label = (/** @type {unknown} */ value) => (value === '' || typeof value !== 'string' ? JSON.stringify(value) : value);
  if ('const' in schema) return [[label(schema.const), schema.const]];
  if (Array.isArray(schema.enum)) return schema.enum.map((value, index) => [textOf(schema.enumNames?.[index]) || label(value), value]);
  if (branches.length && branches.every((each) => isObject(each) && 'const' in each)) {
    return branches.map((each) => [textOf(each.title) || label(each.const), each.const]);
  }
  if (schema.type === 'boolean') return [['true', true], ['false', false]];
  return undefined;
}

/** The branches of a union, with `null` last. @param {Schema} schema @param {unknown} root @returns {Schema[]} */
export function variants(schema, root) {
  const { oneOf, anyOf, ...base } = schema;
  delete base.title;
  const flat = (/** @type {unknown} */ list) => listOf(list).slice(0, MAX_MERGES).map((each) => flatten(each, root));
  // An optional union is a union within a union.
  const inner = (/** @type {Schema} */ each) => ((each.oneOf ?? each.anyOf) && !each.properties && !choices(each) ? flat(each.oneOf ?? each.anyOf) : [each]);
  const branches = flat(oneOf ?? anyOf).flatMap(inner).slice(0, MAX_MERGES);
  // Branches that only say which members are required leave one form.
  const shapes = branches.some((each) => Object.keys(each).some((key) => key !== 'required'))
    ? branches.map((each) => ({ ...merge(base, each), ...(each.type && { type: each.type }) }))
    : listOf(schema.type).slice(0, 8).map((type) => ({ ...base, type }));
  return shapes.sort((a, b) => Number(a.type === 'null') - Number(b.type === 'null'));
}

/** @param {Schema} schema */
export const typeOf = (schema) => textOf(schema.type) || (schema.properties ? 'object' : schema.items ? 'array' : '');

/** What tells a branch from the others: its title, its fixed member, or its type. @param {Schema} schema @param {unknown} root */
export function variantName(schema, root) {
  const members = Object.entries(isObject(schema.properties) ? schema.properties : {}).slice(0, 20);
  const fixed = members.map(([, member]) => choices(flatten(member, root))).find((values) => values?.length === 1);
  const names = members.length ? `{ ${members.slice(0, 3).map(([name]) => name).join(', ')} }` : '';
  return textOf(schema.title) || fixed?.[0][0] || names || typeOf(schema) || 'JSON';
}

/** Its type and its bounds, in a few words. @param {Schema} schema */
export function hint(schema) {
  const bounds = { minimum: '≥', exclusiveMinimum: '>', maximum: '≤', exclusiveMaximum: '<', minLength: 'length ≥', maxLength: 'length ≤', minItems: 'items ≥', maxItems: 'items ≤' };
  const given = Object.entries(bounds).filter(([key]) => key in schema && Math.abs(Number(textOf(schema[key]))) < Number.MAX_SAFE_INTEGER);
  const type = Array.isArray(schema.type) ? schema.type.map(textOf).join(' or ') : typeOf(schema);
  return [type, textOf(schema.format), ...given.map(([key, sign]) => `${sign} ${textOf(schema[key])}`)].filter(Boolean).join(' · ');
}
