// A form from a JSON Schema. It gives JSON text, of only what was filled in and as it was typed.
import { fill, folded, h, sendOnEnter } from './dom.js';
import { isObject, isSame, listOf, textOf } from './json.js';
import { choices, flatten, hint, typeOf, variantName, variants } from './schema.js';

/** @typedef {import('./schema.js').Schema} Schema */
/**
 * `read` gives undefined if nothing is filled in, and throws if that is not JSON. `write` shows as much of a value as the field can.
 * `tag` fills in what can have only one value.
 * @typedef {{node: HTMLElement, read: () => string | undefined, write: (value: unknown) => void, tag?: () => void}} Field
 */
/** `room` is how many more fields may be built before the user opens them. @typedef {{root: unknown, prefills: boolean, room: number}} Context */

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const DEEPEST_UNION = 4;
/** The fields that showing one value may build or try. */
const MAX_WRITTEN = 1000;

/** @param {unknown} schema @param {boolean} prefills whether defaults count as filled in */
export function schemaForm(schema, prefills = false) {
  const context = { root: schema, prefills, room: 200 };
  const flat = { type: 'object', ...flatten(schema, schema) };
  const isBare = !variants(flat, schema).length && !Object.keys(membersOf(flat)).length;
  const { node, read, write } = isBare ? members(flat, '', context) : field(flat, '', context);
  /** @param {unknown} value */
  function writeWithRoom(value) {
    context.room = MAX_WRITTEN;
    write(value);
  }
  return { node, isBare, read: () => read() ?? '{}', write: writeWithRoom };
}

/** Null if what is filled in is not JSON. @param {Pick<Field, 'read'>} field */
function readable({ read }) {
  try {
    return read();
  } catch {
    return null;
  }
}

/** Whether it would send just this value. @param {Pick<Field, 'read'>} field @param {unknown} value */
export function holds(field, value) {
  const json = readable(field);
  return json !== null && isSame(json, JSON.stringify(value));
}

/** @param {Schema} schema */
const membersOf = (schema) => (isObject(schema.properties) ? schema.properties : {});

/** @param {Schema} schema @param {string} path @param {Context} context @returns {Field} */
function field(schema, path, context, unions = 0) {
  const values = choices(schema);
  if (values) return choice(schema, values, path, context);
  const shapes = unions < DEEPEST_UNION ? variants(schema, context.root) : [];
  if (shapes.length) return union(shapes, path, context, unions + 1);
  const type = typeOf(schema);
  if (type === 'null') return { node: h('span'), read: () => 'null', write() {} };
  if (type === 'object' && Object.keys(membersOf(schema)).length) return members(schema, path, context);
  if (type === 'array' && isObject(schema.items) && !schema.prefixItems) return list(schema, path, context);
  return typed(schema, type, path, context);
}

/** An empty box sends nothing, so an empty value has to be asked for. @param {string} json @param {string} path */
function emptyBox(json, path) {
  const box = h('input', { type: 'checkbox', 'aria-label': `Send ${json} for ${path}` });
  const write = (/** @type {unknown} */ value) => (box.checked = JSON.stringify(value) === json);
  return { node: h('label', { class: 'blank' }, box, `send ${json}`), read: () => (box.checked ? json : undefined), write };
}

/** @param {Schema} schema @param {string} type @param {string} path @param {Context} context @returns {Field} */
function typed(schema, type, path, context) {
  const isNumber = type === 'number' || type === 'integer';
  const usual = schema.default == null ? '' : type === 'string' ? textOf(schema.default) : JSON.stringify(schema.default);
  const placeholder = usual ? `default: ${usual}` : type === 'string' || isNumber ? '' : 'JSON';
  const input = h('textarea', { rows: 1, placeholder, spellcheck: 'false', 'aria-label': path, class: type !== 'string' && 'code', onkeydown: sendOnEnter });
  if (context.prefills) input.value = usual;
  if (type === 'string') {
    const blank = emptyBox('""', path);
    input.addEventListener('input', () => (blank.node.hidden = input.value !== ''));
    blank.node.hidden = input.value !== '';
    const write = (/** @type {unknown} */ value) => {
      input.value = typeof value === 'string' ? value : '';
      blank.node.hidden = input.value !== '';
      blank.write(value);
    };
    return { node: h('div', { class: 'line' }, input, blank.node), read: () => (input.value ? JSON.stringify(input.value) : blank.read()), write };
  }
  const read = () => {
    const text = input.value.trim();
    try {
      if (isNumber ? NUMBER.test(text) : text && JSON.parse(text) !== undefined) return text;
    } catch {
      // Said below.
    }
    if (text) throw new Error(`${path || 'This'} is not ${isNumber ? 'a number' : 'valid JSON; text goes in double quotes'}.`);
    return undefined;
  };
  return { node: input, read, write: (value) => (input.value = JSON.stringify(value) ?? '') };
}

/** @param {Schema} schema @param {[string, unknown][]} values @param {string} path @param {Context} context @returns {Field} */
function choice(schema, values, path, context) {
  const unset = schema.default == null ? 'not sent' : `not sent (default: ${textOf(schema.default)})`;
  const options = values.map(([label, value]) => h('option', { value: JSON.stringify(value), selected: context.prefills && value === schema.default }, label));
  const select = h('select', { 'aria-label': path }, h('option', { value: '' }, unset), options);
  const write = (/** @type {unknown} */ given) => (select.selectedIndex = values.findIndex(([, value]) => JSON.stringify(value) === JSON.stringify(given)) + 1);
  return { node: select, read: () => select.value || undefined, write, tag: () => values.length === 1 && write(values[0][1]) };
}

/** @param {Schema[]} shapes @param {string} path @param {Context} context @param {number} unions @returns {Field} */
function union(shapes, path, context, unions) {
  /** @type {Map<number, Field>} */
  const built = new Map();
  const select = h('select', { 'aria-label': `Kind of ${path || 'arguments'}`, class: 'kind' }, shapes.map((shape) => h('option', {}, variantName(shape, context.root))));
  const current = () => {
    const index = select.selectedIndex;
    const chosen = built.get(index) ?? field(shapes[index], path, context, unions);
    built.set(index, chosen);
    return chosen;
  };
  const slot = h('div', {}, current().node);
  /** @type {Set<Field>} */
  const tagged = new Set();
  const node = h('div', { class: 'union' }, select, slot);
  select.addEventListener('input', () => fill(slot, current().node));
  // To use a branch is to choose it. Its tag is set once, so that it can still be taken out.
  node.addEventListener('input', () => {
    if (!tagged.has(current())) current().tag?.();
    tagged.add(current());
  });

  /** The branch that holds the value whole, or else the most of it. @param {unknown} value */
  const write = (value) => {
    let [best, most] = [select.selectedIndex, -1];
    for (const index of new Set([best, ...shapes.keys()])) {
      select.selectedIndex = index;
      current().write(value);
      const kept = holds(current(), value) ? Infinity : (readable(current())?.length ?? 0);
      if (kept > most) [best, most] = [index, kept];
      if (kept === Infinity || value === undefined || context.room-- < 0) break;
    }
    select.selectedIndex = best;
    built.forEach((each, index) => index === best || each.write(undefined));
    tagged.clear();
    if (value !== undefined) tagged.add(current());
    fill(slot, current().node);
  };
  return { node, read: () => current().read(), write };
}

/** @param {Schema} schema @param {string} path @param {Context} context @returns {Field} */
function members(schema, path, context) {
  const blank = path ? emptyBox('{}', path) : undefined;
  const fields = Object.entries(membersOf(schema)).map(([name, member]) => ({
    name,
    ...titled(name, flatten(member, context.root), listOf(schema.required).includes(name), path ? `${path}.${name}` : name, context),
  }));
  const read = () => {
    const given = fields.flatMap((each) => [each.read()].filter((json) => json !== undefined).map((json) => `${JSON.stringify(each.name)}:${json}`));
    return given.length ? `{${given.join(',')}}` : blank?.read();
  };
  const tag = () => fields.forEach((each) => each.tag?.());
  const write = (/** @type {unknown} */ value) => {
    fields.forEach((each) => each.write(isObject(value) && Object.hasOwn(value, each.name) ? value[each.name] : undefined));
    blank?.write(value);
  };
  return { node: h('div', { class: 'members' }, fields.map((each) => each.node), blank?.node), read, write, tag };
}

/** @param {string} name @param {Schema} schema @param {boolean} isRequired @param {string} path @param {Context} context @returns {Field} */
function titled(name, schema, isRequired, path, context) {
  const title = [h('b', {}, (context.prefills && textOf(schema.title)) || name), isRequired && h('span', { class: 'required' }, 'required'), h('span', { class: 'hint' }, hint(schema))];
  const words = schema.description && h('p', { class: 'hint' }, textOf(schema.description));
  context.room--;
  // A schema may hold itself, so what has members is built only as it is opened.
  const isNested = schema.properties || variants(schema, context.root).some((shape) => shape.properties || shape.anyOf || shape.oneOf);
  if (!isNested) {
    const plain = field(schema, path, context);
    return { ...plain, node: h('div', { class: 'field' }, h('div', { class: 'title' }, title), words, plain.node) };
  }
  /** @type {Field | undefined} */
  let inner;
  const isOpen = isRequired && context.room > 0 && path.split('.').length <= 3;
  const built = () => (inner ??= field(schema, path, context));
  const node = folded(h('span', { class: 'title' }, title), () => [words, built().node], isOpen);
  node.className = 'field';
  const write = (/** @type {unknown} */ value) => {
    if (value === undefined) return inner?.write(value);
    if (context.room < 0) return;
    built().write(value);
    node.open = true;
  };
  return { node, read: () => inner?.read(), write };
}

/** @param {Schema} schema @param {string} path @param {Context} context @returns {Field} */
function list(schema, path, context) {
  /** @type {Set<Field>} */
  const items = new Set();
  const [body, blank] = [h('div'), emptyBox('[]', path)];
  let made = 0;
  /** @param {unknown} [usual] */
  const add = (usual) => {
    const item = field({ ...flatten(schema.items, context.root), default: usual }, `${path}[${made++}]`, context);
    const remove = () => (items.delete(item), row.remove(), changed(), adder.focus());
    const row = h('div', { class: 'item' }, item.node, h('button', { type: 'button', class: 'plain', 'aria-label': 'Remove this item', onclick: remove }, '✕'));
    items.add(item);
    body.append(row);
    blank.node.hidden = true;
    return item;
  };
  const changed = () => {
    blank.node.hidden = items.size > 0;
    body.dispatchEvent(new Event('input', { bubbles: true }));
  };
  if (context.prefills) listOf(schema.default).slice(0, 50).forEach((usual) => context.room-- > 0 && add(usual));
  const read = () => {
    const given = [...items].map((item) => item.read()).filter((json) => json !== undefined);
    return given.length ? `[${given.join(',')}]` : items.size ? undefined : blank.read();
  };
  const write = (/** @type {unknown} */ value) => {
    items.clear();
    fill(body);
    made = 0;
    listOf(value).forEach((each) => context.room-- > 0 && add().write(each));
    blank.write(value);
    blank.node.hidden = items.size > 0;
  };
  const addEmpty = () => {
    /** @type {HTMLElement?} */ (add().node.parentElement?.querySelector('textarea, select'))?.focus();
    changed();
  };
  const adder = h('button', { type: 'button', 'aria-label': `Add to ${path}`, onclick: addEmpty }, '+ Add');
  return { node: h('div', {}, body, h('div', { class: 'line' }, adder, blank.node)), read, write };
}
