// A list of any length, of which only the rows in view exist.
import { eachFrame, fill, h } from './dom.js';

const SPARE_ROWS = 8;
let lists = 0;

/**
 * @template T
 * @param {{label: string, height: number, draw: (item: T) => import('./dom.js').Child, onPick: (item: T) => void, follows?: boolean}} options
 *   With `follows`, it stays at its end as it grows, until the user scrolls away.
 */
export function rows({ label, height, draw, onPick, follows = false }) {
  /** @type {T[]} */
  let items = [];
  /** @type {T | undefined} */
  let picked;
  let isAtEnd = follows;
  /** Rows stay while they are in view, so that a click that spans a redraw still lands. @type {Map<T, HTMLElement>} */
  let drawn = new Map();
  const prefix = `list${lists++}-`;
  const sheet = h('div', { role: 'presentation' });
  const node = h('div', { class: 'rows', role: 'listbox', tabindex: 0, 'aria-label': label }, sheet);

  const redraw = eachFrame(() => {
    sheet.style.height = `${items.length * height}px`;
    if (isAtEnd) node.scrollTop = node.scrollHeight;
    const first = Math.max(0, Math.floor(node.scrollTop / height) - SPARE_ROWS);
    const shown = items.slice(first, first + Math.ceil(node.clientHeight / height) + 2 * SPARE_ROWS);
    const kept = new Map(shown.map((item) => [item, drawn.get(item) ?? h('div', { role: 'option', onclick: () => pick(item) }, draw(item))]));
    drawn.forEach((row, item) => kept.has(item) || row.remove());
    node.removeAttribute('aria-activedescendant');
    [...kept].forEach(([item, row], index) => {
      Object.assign(row, { id: prefix + (first + index), ariaSelected: item === picked, ariaPosInSet: first + index + 1, ariaSetSize: items.length });
      Object.assign(row.style, { top: `${(first + index) * height}px`, height: `${height}px` });
      if (sheet.children[index] !== row) sheet.insertBefore(row, sheet.children[index] ?? null);
      if (item === picked) node.setAttribute('aria-activedescendant', row.id);
    });
    drawn = kept;
  });

  /** @param {T} item */
  function pick(item) {
    picked = item;
    isAtEnd = false;
    const top = items.indexOf(item) * height;
    onPick(item);
    node.scrollTop = Math.min(top, Math.max(node.scrollTop, top + height - node.clientHeight));
    redraw();
  }

  let lastTop = 0;
  node.addEventListener('scroll', () => {
    const reachesEnd = node.scrollTop + node.clientHeight >= node.scrollHeight - 2;
    isAtEnd = follows && (reachesEnd || (isAtEnd && node.scrollTop >= lastTop));
    lastTop = node.scrollTop;
    redraw();
  });
  node.addEventListener('keydown', (event) => {
    const page = Math.floor(node.clientHeight / height);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity }[event.key];
    if (!step || !items.length) return;
    event.preventDefault();
    pick(items[Math.max(0, Math.min(items.length - 1, (picked ? items.indexOf(picked) : -1) + step))]);
  });
  new ResizeObserver(redraw).observe(node);

  return {
    node,
    pick,
    /** @param {T[]} next */
    show(next) {
      items = next;
      redraw();
    },
    /** @param {T} item */
    refresh(item) {
      const row = drawn.get(item);
      if (row) fill(row, draw(item));
    },
    /** Has it follow its end again. */
    resume() {
      isAtEnd = follows;
    },
  };
}
