// The page of `mcpassay ui`: the choice of server, and the four views.
import { act, address, listen, on } from './api.js';
import { chatView } from './chat.js';
import { brand, complaint, fill, form, h } from './dom.js';
import { exploreView } from './explore.js';
import { gatesView } from './gates.js';
import { monitorView } from './monitor.js';

/** @typedef {import('./api.js').Choice} Choice */

const banner = h('div', { class: 'banner' });

/** @param {import('./api.js').Project} project */
function build(project) {
  /** @type {[string, Choice][]} */
  const known = project.servers.map((name) => [name, { named: name }]);
  if (project.given !== null) known.unshift([project.given, 'given']);
  /** @type {Choice | undefined} */
  let chosen;
  const server = () => {
    if (!chosen) throw new Error('Connect to a server first: paste its URL above.');
    return chosen;
  };

  const state = h('span', { class: 'state mute', role: 'status' }, 'not connected');
  const explore = exploreView((tone, words) => (fill(state, words).className = `state ${tone}`), connect);
  const [chat, gates] = [chatView(project, server), gatesView(project, server)];
  const views = { Explore: explore.node, Chat: chat.node, Gates: gates.node, Monitor: monitorView(address('status')) };

  /** Arrow keys pass over servers on their way to the one that is meant. */
  let isBrowsing = false;
  const picker = h('select', { 'aria-label': 'Server', hidden: !known.length, oninput: pick, onkeydown: () => (isBrowsing = true), onpointerdown: () => (isBrowsing = false) }, known.map(([name]) => h('option', {}, name)), h('option', {}, 'Another URL…'));
  const url = h('input', { type: 'text', inputmode: 'url', placeholder: 'http://127.0.0.1:3000/mcp', 'aria-label': 'URL of a server', spellcheck: 'false' });
  const header = h('input', { type: 'text', placeholder: 'Header: value (optional)', 'aria-label': 'A header to send', autocomplete: 'off', spellcheck: 'false' });
  const connector = h('button');

  function pick() {
    const isKnown = picker.selectedIndex < known.length;
    url.hidden = header.hidden = isKnown;
    labelConnector();
    if (isKnown && !isBrowsing && !explore.hasUnsaved()) connect();
    if (!isKnown && !isBrowsing) url.focus();
  }

  function labelConnector() {
    const isChosen = chosen !== undefined && chosen === known[picker.selectedIndex]?.[1];
    fill(connector, isChosen ? 'Reconnect' : 'Connect').className = isChosen ? '' : 'primary';
  }

  async function connect() {
    const next = known[picker.selectedIndex]?.[1] ?? { pasted: { url: url.value.trim(), headers: [header.value.trim()].filter(Boolean) } };
    const isSame = JSON.stringify(next) === JSON.stringify(chosen);
    try {
      explore.expect(isSame);
      await act({ connect: { server: next } });
      if (!isSame) chat.reset();
      chosen = next;
      labelConnector();
      gates.restrict(picker.selectedIndex >= known.length);
    } catch (error) {
      explore.complain(error);
      location.hash = 'explore';
    }
  }

  const links = Object.keys(views).map((name) => h('a', { href: `#${name.toLowerCase()}` }, name));
  function turn() {
    const current = Math.max(0, links.findIndex((link) => link.hash === location.hash));
    links.forEach((link, index) => (link.ariaCurrent = index === current ? 'page' : null));
    Object.values(views).forEach((view, index) => (view.hidden = index !== current));
    document.title = `${links[current].textContent} · mcpassay`;
  }

  const target = form(connect, { class: 'target' }, state, picker, url, header, connector);
  fill(document.body, h('header', {}, brand(), h('nav', {}, links), target), fill(banner, project.problem && complaint(project.problem)), h('main', {}, Object.values(views)));
  addEventListener('hashchange', turn);
  turn();
  pick();
}

on('hello', ({ project }) => build(project));
document.body.append(banner);
const reason = await listen().catch((error) => (error instanceof TypeError ? '' : error.message));
document.body.classList.add('stopped');
fill(banner, complaint(reason || 'mcpassay has stopped. Start it again, and open the new link.'));
