// Building the page. A string only ever becomes a text node.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | Leaf[][]} Child */

// eslint-disable-next-line no-control-regex
const DECEPTIVE = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;

/** Spells out the characters that could hide in a text or reorder it. @param {string} text */
export const visible = (text) => text.replace(DECEPTIVE, (each) => `\\u{${each.codePointAt(0)?.toString(16)}}`);

/** @template {Element} E @param {E} element @param {Child[]} children */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(2)) {
    if (child instanceof Node) fragment.append(child);
    else if (child || child === 0) fragment.append(visible(String(child)));
  }
  element.replaceChildren(fragment);
  return element;
}

/** @template {Element} E @param {E} element @param {Record<string, unknown>} attributes */
function dress(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value !== false && value != null) element.setAttribute(name, value === true ? '' : String(value));
  }
  return element;
}

/**
 * An attribute that is a function, such as `onclick`, is a listener.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Record<string, unknown>} attributes @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) => fill(dress(document.createElement(tag), attributes), ...children);

/** @param {string} tag @param {Record<string, unknown>} attributes @param {Child[]} children */
export const svg = (tag, attributes, ...children) =>
  fill(dress(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes), ...children);

/** @param {string} label @param {() => unknown} onclick */
export const button = (label, onclick, kind = '') => h('button', { type: 'button', class: kind, onclick }, label);

/** @param {string} word @param {string} tone */
export const badge = (word, tone) => h('span', { class: `badge ${tone}` }, word);

/** @param {string} severity */
export const toneOf = (severity) => ({ error: 'bad', warning: 'warn' })[severity] ?? 'mute';

/** @param {string} title @param {Child[]} words */
export const empty = (title, ...words) => h('div', { class: 'empty' }, h('h2', {}, title), h('p', {}, ...words));

/** @param {Child[]} words */
export const waiting = (...words) => h('p', { class: 'waiting', role: 'status' }, ...words);

/** @param {string} tone @param {Child[]} words */
export const notice = (tone, ...words) => h('div', { class: `notice ${tone}`, role: tone === 'bad' ? 'alert' : 'status' }, ...words);

/** @param {unknown} error */
export const complaint = (error) => notice('bad', error instanceof Error ? error.message : String(error));

/** Its body is built when it is first opened. @param {Child} summary @param {() => Child} body */
export function folded(summary, body, isOpen = false) {
  const inside = h('div', { class: 'inside' });
  const build = () => inside.hasChildNodes() || fill(inside, body());
  if (isOpen) build();
  return h('details', { open: isOpen, ontoggle: build }, h('summary', { onclick: build }, summary), inside);
}

/** Buttons of which one is pressed. @param {string} label @param {string[]} names @param {(index: number) => unknown} onPick */
export function switcher(label, names, onPick) {
  const press = (/** @type {number} */ chosen) => buttons.forEach((each, index) => (each.ariaPressed = String(index === chosen)));
  /** @type {HTMLButtonElement[]} */
  const buttons = names.map((name, index) => button(name, () => (press(index), onPick(index))));
  press(0);
  return { node: h('div', { class: 'switcher', role: 'group', 'aria-label': label }, buttons), buttons, press };
}

/** Has Enter send the form, and Shift+Enter start a line. @param {KeyboardEvent} event */
export function sendOnEnter(event) {
  if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  /** @type {HTMLTextAreaElement} */ (event.target).form?.requestSubmit();
}

/** @param {() => unknown} onSend @param {Record<string, unknown>} attributes @param {Child[]} children */
export const form = (onSend, attributes, ...children) =>
  h('form', { ...attributes, onsubmit: (/** @type {Event} */ event) => (event.preventDefault(), onSend()) }, ...children);

/** A function that has `work` done once before the next frame, however often it is called. @param {() => void} work */
export function eachFrame(work) {
  let isDue = false;
  return () => {
    if (!isDue) requestAnimationFrame(() => ((isDue = false), work()));
    isDue = true;
  };
}

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;

/** @param {number} ms */
export const duration = (ms) => (ms < 1000 ? `${Number(ms.toPrecision(3))} ms` : `${(ms / 1000).toFixed(1)} s`);

export const brand = () => h('h1', { class: 'brand' }, svg('svg', { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, svg('path', { d: 'M4 8.5l3 3 5-7' })), 'mcpassay');
