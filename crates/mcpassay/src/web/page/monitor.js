// The Monitor view: uptime, the p95 trend and incidents, from the monitor's history.
import { trendChart } from './chart.js';
import { badge, complaint, count, duration, empty, fill, h, notice, switcher, waiting } from './dom.js';

/** @typedef {import('./dom.js').Child} Child */

const SPANS = ['1h', '24h', '7d', '30d'];
const REFRESH_MS = 10_000;
const MAX_INCIDENTS = 200;
/** @type {Record<string, string>} */
const TONES = { up: 'good', degraded: 'warn', down: 'bad', unknown: 'warn' };

/** @param {string} time */
const when = (time) => new Date(time).toLocaleString(undefined, { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' });

/** @param {number} ms */
function roughly(ms) {
  const [unit, size] = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000 }).find(([, each]) => ms >= 2 * each) ?? ['s', 1000];
  return `${Math.round(ms / size)} ${unit}`;
}

/** @param {string} label @param {string[]} headings @param {Child[][]} rows */
const table = (label, headings, rows) =>
  h('div', { class: 'table', role: 'group', tabindex: 0, 'aria-label': label }, h('table', {}, h('thead', {}, h('tr', {}, headings.map((each) => h('th', { scope: 'col' }, each)))), h('tbody', {}, rows.map((row) => h('tr', {}, row.map((cell) => h('td', {}, cell)))))));

/** @param {any} status @param {any} server @param {number} width */
function serverView(status, server, width) {
  const own = (/** @type {any} */ each) => [null, server.name].includes(each.server);
  const open = status.incidents.filter((/** @type {any} */ each) => own(each) && !each.resolved_at);
  const gap = server.gaps.at(-1);
  const tiles = {
    Uptime: server.uptime_percent === null ? 'no probes' : `${server.gaps.length ? '≥ ' : ''}${server.uptime_percent}%`,
    ...(server.gaps.length > 0 && { Unknown: `${server.unknown_percent}%` }),
    Probes: server.probes.toLocaleString('en'),
    'Open incidents': open.length,
    'Last probe': `${roughly(Math.max(0, Date.parse(status.to) - Date.parse(server.last_probe_at)))} ago`,
  };
  const strip = server.uptime_trend.map((/** @type {number?} */ percent, /** @type {number} */ index) => {
    const tone = percent === null ? 'gap' : percent === 100 ? 'good' : percent > 0 ? 'warn' : 'bad';
    return h('span', { class: tone, title: `${when(status.periods[index])}: ${percent === null ? 'unknown' : `${percent}% known to be up`}` });
  });
  const figures = server.operations.map((/** @type {any} */ { name, samples, latency_ms, baseline_p95_ms }) => [
    name,
    samples.toLocaleString('en'),
    ...[latency_ms.p50, latency_ms.p95, latency_ms.p99, baseline_p95_ms].map((ms) => (ms == null ? '–' : duration(ms))),
  ]);
  return h(
    'section',
    { class: 'panel', 'aria-label': server.name },
    h('div', { class: 'heading' }, h('h2', {}, server.name), badge(server.state, TONES[server.state])),
    server.problem && notice(TONES[server.state], server.problem),
    gap && notice('warn', `No probe was stored from ${when(gap.from)} to ${when(gap.to)}${server.gaps.length > 1 ? `, or in ${count(server.gaps.length - 1, 'earlier gap')}` : ''}.`),
    h('dl', { class: 'tiles' }, Object.entries(tiles).map(([label, figure]) => h('div', {}, h('dt', {}, label), h('dd', {}, figure)))),
    h('div', { class: 'strip', role: 'img', 'aria-label': 'Uptime by period' }, strip),
    h('div', { class: 'ends quiet' }, h('span', {}, when(status.from)), h('span', {}, 'uptime'), h('span', {}, when(status.to))),
    figures.length > 0 && [
      trendChart(status, server.operations, status.deploys.filter(own), width),
      h('div', { class: 'figures' }, table('Latency by operation', ['Operation', 'Samples', 'p50', 'p95', 'p99', 'Baseline p95'], figures)),
    ],
  );
}

/** @param {any} status */
function eventsView({ incidents, deploys, to, undelivered }) {
  const incidentRows = incidents.slice(0, MAX_INCIDENTS).map((/** @type {any} */ each) => [
    each.resolved_at ? badge('resolved', 'mute') : badge('open', 'bad'),
    [h('b', {}, each.server), ` · ${each.kind} ${each.subject}`, h('span', { class: 'message' }, each.message)],
    h('span', { class: 'time' }, when(each.since)),
    h('span', { class: 'time' }, roughly(Date.parse(each.resolved_at ?? to) - Date.parse(each.since))),
    each.deploy?.text,
  ]);
  const deployRows = deploys.slice(0, MAX_INCIDENTS).map((/** @type {any} */ each) => [each.text, each.server ?? 'all', when(each.at)]);
  return h(
    'section',
    { class: 'panel', 'aria-label': 'Incidents' },
    h('h2', {}, 'Incidents'),
    undelivered > 0 && notice('warn', `A webhook has yet to take ${count(undelivered, 'alert')}.`),
    incidents.length ? table('Incidents', ['State', 'What', 'Since', 'For', 'Last deploy'], incidentRows) : h('p', { class: 'quiet' }, 'There were none in this period.'),
    incidents.length > MAX_INCIDENTS && h('p', { class: 'quiet' }, `And ${incidents.length - MAX_INCIDENTS} more.`),
    deploys.length > 0 && [h('h3', {}, 'Deploys'), table('Deploys', ['Deploy', 'Server', 'When'], deployRows)],
  );
}

/** @param {any} status @param {number} width */
function statusView(status, width) {
  if (status.problem) return h('section', { class: 'panel' }, h('h2', {}, 'The history cannot be shown'), complaint(status.problem));
  if (status.servers?.length) return [...status.servers.map((/** @type {any} */ server) => serverView(status, server, width)), eventsView(status)];
  const words = status.missing ? [h('code', {}, 'mcpassay monitor'), ' probes your servers and writes ', h('code', {}, status.missing), ', which is shown here.'] : 'The first probe will appear here.';
  return h('section', { class: 'panel' }, empty('No history yet', words));
}

/** It reads the history whenever it is in view. @param {string} address */
export function monitorView(address) {
  const body = h('div', {}, h('section', { class: 'panel' }, h('div', { class: 'empty' }, waiting('Reading the history'))));
  let [span, latest] = [SPANS[1], 0];
  const spans = switcher('Period', SPANS, (index) => ((span = SPANS[index]), refresh()));
  spans.press(1);
  const node = h('div', { class: 'monitor' }, h('div', { class: 'bar-line' }, h('span', { class: 'quiet grow' }, `Refreshed every ${REFRESH_MS / 1000} s`), spans.node), body);

  async function refresh() {
    if (!node.offsetParent || document.hidden) return;
    const own = ++latest;
    const response = await fetch(`${address}?since=${span}&periods=${node.clientWidth < 600 ? 30 : 72}`).catch(() => null);
    const status = response?.ok ? await response.json() : { problem: (await response?.text()) || 'mcpassay does not answer. Has it been stopped?' };
    if (own === latest) fill(body, statusView(status, Math.max(300, node.clientWidth - 34)));
  }

  let width = 0;
  new ResizeObserver(() => width !== (width = node.clientWidth) && refresh()).observe(node);
  document.addEventListener('visibilitychange', refresh);
  setInterval(refresh, REFRESH_MS);
  return node;
}
