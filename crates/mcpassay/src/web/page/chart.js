// The p95 trend of a server's operations, with a mark for each deploy.
import { duration, h, svg } from './dom.js';

const [HEIGHT, LEFT, TOP] = [250, 62, 22];
const BOTTOM = HEIGHT - 46;
const DAY = 86_400_000;
const STYLES = 6;

/** @typedef {{name: string, p95_trend_ms: (number | null)[]}} Operation */
/** @typedef {{at: string, text: string}} Deploy */

/** Round numbers from zero to at least `highest`. @param {number} highest */
function ticks(highest) {
  const unit = 10 ** Math.floor(Math.log10(highest / 5));
  const step = unit * ([1, 2, 5].find((factor) => highest / (factor * unit) <= 5) ?? 10);
  return Array.from({ length: Math.ceil(highest / step) + 1 }, (_, index) => Number((index * step).toPrecision(3)));
}

/** @param {number} at @param {number} span the length of the axis, which says how exact to be */
function clock(at, span) {
  const parts = span > 4 * DAY ? { month: 'short', day: 'numeric' } : { hour: '2-digit', minute: '2-digit', hourCycle: 'h23', second: span < 600_000 ? '2-digit' : undefined };
  return new Date(at).toLocaleString(undefined, /** @type {Intl.DateTimeFormatOptions} */ (parts));
}

/** @param {{from: string, to: string, periods: string[]}} status @param {Operation[]} operations @param {Deploy[]} deploys @param {number} width */
export function trendChart({ from, to, periods }, operations, deploys, width) {
  const [start, right] = [Date.parse(from), width - 28];
  const span = Math.max(1, Date.parse(to) - start);
  const levels = ticks(operations.flatMap((each) => each.p95_trend_ms).reduce((/** @type {number} */ most, ms) => Math.max(most, ms ?? 0), 0.01));
  const x = (/** @type {number} */ at) => LEFT + ((at - start) / span) * (right - LEFT);
  const y = (/** @type {number} */ ms) => BOTTOM - (ms / levels[levels.length - 1]) * (BOTTOM - TOP);

  const rules = levels.map((ms) => [svg('path', { class: 'rule', d: `M${LEFT} ${y(ms)}H${right}` }), svg('text', { x: LEFT - 7, y: y(ms) + 4, 'text-anchor': 'end' }, ms.toLocaleString('en'))]);
  const steps = Math.max(2, Math.floor(width / 170));
  const times = Array.from({ length: steps + 1 }, (_, index) => start + (span * index) / steps).map((at) => [
    svg('path', { class: 'rule', d: `M${x(at)} ${BOTTOM}v5` }),
    svg('text', { x: x(at), y: BOTTOM + 19, 'text-anchor': 'middle' }, clock(at, span)),
  ]);
  const lines = operations.map(({ name, p95_trend_ms: trend }, index) => {
    const points = trend.map((ms, period) => (ms === null ? null : { ms, x: x(Date.parse(periods[period]) + span / periods.length / 2), y: y(ms) }));
    // A period with no answer is a gap, and not a line drawn across it.
    const path = points.map((point, period) => (point ? `${points[period - 1] ? 'L' : 'M'}${point.x} ${point.y}` : '')).join('');
    const dots = points.map((point) => point && svg('circle', { cx: point.x, cy: point.y, r: 2 }, svg('title', {}, `${name}: ${duration(point.ms)}`)));
    return svg('g', { class: `series s${index % STYLES}` }, svg('path', { d: path }), dots);
  });
  let labelledFrom = Infinity;
  const marks = deploys.filter(({ at }) => Date.parse(at) >= start).map(({ at, text }) => {
    const [place, label] = [x(Date.parse(at)), text.slice(0, 24)];
    const isRoomy = place < labelledFrom;
    if (isRoomy) labelledFrom = place - label.length * 7 - 8;
    const anchor = place - label.length * 7 < 0 ? 'start' : 'end';
    return svg('g', { class: 'deploy' }, svg('title', {}, text), svg('path', { d: `M${place} 4V${BOTTOM}` }), isRoomy && svg('text', { x: place + (anchor === 'end' ? -5 : 5), y: 14, 'text-anchor': anchor }, label));
  });
  const axes = [
    svg('text', { x: (LEFT + right) / 2, y: HEIGHT - 6, 'text-anchor': 'middle' }, 'local time'),
    svg('text', { transform: `translate(13 ${(TOP + BOTTOM) / 2}) rotate(-90)`, 'text-anchor': 'middle' }, 'p95 latency (ms)'),
  ];
  const keys = operations.map(({ name }, index) => h('span', { class: `key s${index % STYLES}` }, name));
  const picture = svg('svg', { viewBox: `0 0 ${width} ${HEIGHT}`, role: 'img', 'aria-label': 'p95 latency in milliseconds over time, with deploys' }, rules, times, marks, lines, axes);
  return h('figure', {}, h('figcaption', {}, 'p95 latency', keys), picture);
}
