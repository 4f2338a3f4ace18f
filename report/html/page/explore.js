// Puts the page's parts together, in a fresh #app.
import { mainSide } from './data.js';
import { FunctionDetail } from './detail.js';
import { byId, fill, keepingFocus } from './dom.js';
import { FilterBar } from './filters.js';
import { FlameGraph } from './flame.js';
import { renderHeader } from './header.js';
import { Links } from './links.js';
import { Lists } from './lists.js';
import { LiveMemory } from './live-memory.js';
import { Search } from './search.js';
import { Store } from './state.js';
import { FunctionTable } from './table.js';
import { Timeline } from './timeline.js';
import { TraceCard } from './trace-card.js';
import { tunablesCard } from './tunables.js';
import { viewMaker } from './view.js';
/** @import { Data } from './data.js' */
/** @import { View } from './view.js' */

const PREFERS_DARK = matchMedia('(prefers-color-scheme: dark)');

/** @param {Store} store @param {KeyboardEvent} event */
function pressShortcut(store, event) {
  const typing = event.target instanceof Element && event.target.closest('input, dialog');
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  /** @type {Record<string, () => void>} */
  const actions = {
    '/': () => byId('search').focus(),
    '?': () => byId('help').click(),
    t: () => byId('timelines').querySelector('canvas')?.focus(),
    l: () => byId('tracks').focus(),
    f: () => byId('flame').focus(),
    i: () => store.go({ inverted: !store.state.inverted, zoom: '' }),
    n: () => byId('next-match').click(),
    N: () => byId('previous-match').click(),
    p: () => byId('show-processes').hidden || byId('show-processes').click(),
    q: () => byId('quality').click(),
    d: () => byId('theme').click(),
    x: () => byId('clear').click(),
  };
  if (!(event.key in actions)) return;
  event.preventDefault();
  actions[event.key]();
}

/** @param {Data} data @param {(view: View) => void} [shown] After each change. */
export function explore(data, shown) {
  const makeView = viewMaker(data);
  const store = new Store(new Links(data), () => keepingFocus(render));
  const first = makeView(store.state);
  const timelines = data.sides.map((side) => new Timeline(store, first, side));
  const flame = new FlameGraph(store, first);
  const table = new FunctionTable(store, first);
  const detail = new FunctionDetail(store);
  const liveMemory = new LiveMemory(store, first);
  const parts = [
    new FilterBar(store, first),
    ...timelines,
    liveMemory,
    ...(data.trace ? [new TraceCard(store, first, data.trace)] : []),
    new Lists(store, first),
    flame,
    new Search(store, flame),
    table,
  ];
  const { dataset } = document.documentElement;

  function render() {
    const view = makeView(store.state);
    if (dataset.theme !== view.theme) dataset.theme = view.theme;
    byId('theme').textContent = view.theme === 'dark' ? 'Light' : 'Dark';
    byId('show-processes').ariaPressed = String(view.state.processes);
    const missing = `This profile lacks what the link names: ${store.missing.join(', ')}.`;
    fill(byId('missing'), missing).hidden = store.missing.length === 0;
    for (const part of parts) part.render(view);
    detail.render(view, table.selected);
    shown?.(view);
  }

  renderHeader(data);
  byId('list-card').before(liveMemory.element);
  byId('sources').before(tunablesCard(data));
  byId('timelines').append(...timelines.map((timeline) => timeline.element));
  byId('show-processes').hidden = data.sides.length > 1 || !mainSide(data).processes.pid.length;
  byId('show-processes').onclick = () => {
    store.go({ processes: !store.state.processes });
    const lane = byId('timelines').querySelector('.lanes [tabindex="0"]');
    if (store.state.processes && lane instanceof HTMLElement) lane.focus();
  };
  byId('theme').onclick = () => store.go({ theme: dataset.theme === 'dark' ? 'light' : 'dark' });
  // These replace the handlers of the data that was explored before.
  PREFERS_DARK.onchange = render;
  window.onkeydown = (event) => pressShortcut(store, event);
  byId('app').hidden = false;
  render();
  return store;
}
