// The bar of filters, with what they leave.
import { describe } from './captions.js';
import { mainSide } from './data.js';
import { Choice, byId, changeDetector, el, fill, span } from './dom.js';
import { describeAmount, formatClock, formatCount, formatMoment, formatWeight } from './format.js';
import { nameElement } from './names.js';
import { NO_FILTERS, parseSteps } from './state.js';
import { sumBy } from './tally.js';
/** @import { Side } from './data.js' */
/** @import { State, Store } from './state.js' */
/** @import { View } from './view.js' */

const MOST_OPTIONS = 200;

/**
 * @typedef {object} Axis
 * @property {'program' | 'process' | 'thread' | 'cpu'} key
 * @property {string} label
 * @property {Partial<State>} resets The narrower filters, which a new choice makes pointless.
 * @property {(side: Side, task: number, row: number) => Value} valueOf
 * @property {(side: Side, value: number) => string} [nameOf]
 *
 * @typedef {number | string} Value As in NO_FILTERS if the row has none.
 */

/** @type {Axis[]} */
const AXES = [
  {
    key: 'program',
    label: 'Program',
    resets: { process: -1, thread: -1 },
    valueOf: ({ tasks }, task) => tasks.program[task],
  },
  {
    key: 'process',
    label: 'Process',
    resets: { thread: -1 },
    valueOf: ({ tasks }, task) => tasks.process[task],
    nameOf: ({ processes }, process) => `${processes.name[process]} ${processes.pid[process]}`,
  },
  {
    key: 'thread',
    label: 'Thread',
    resets: {},
    valueOf: ({ tasks }, task) => tasks.tid[task],
    nameOf: ({ tasks }, tid) => `${tasks.name[tasks.tid.lastIndexOf(tid)] ?? 'thread'} ${tid}`,
  },
  { key: 'cpu', label: 'CPU', resets: {}, valueOf: ({ rows }, _, row) => rows.cpu[row] },
];

/** The values that the other filters leave, hottest first. @param {View} view @param {Axis} axis */
function axisOptions({ data, state }, { key, resets, valueOf, nameOf }) {
  const filters = { ...state, ...resets, [key]: NO_FILTERS[key] };
  const found = [...data.sides].reverse().flatMap((side) => {
    const { amounts } = sumBy(data, side, filters, (task, row) => valueOf(side, task, row));
    return [...amounts.keys()];
  });
  const values = [...new Set([NO_FILTERS[key], ...found])];
  if (key === 'cpu') values.sort((a, b) => +a - +b);
  const listed = new Set([...(key === 'cpu' ? values : values.slice(0, MOST_OPTIONS)), state[key]]);
  const options = [...listed].map((value, at) => {
    const name = at === 0 ? 'All' : (nameOf?.(mainSide(data), +value) ?? value);
    return new Option(String(name), String(value));
  });
  const left = values.length - listed.size;
  if (left > 0) options.push(el('option', { disabled: true }, `and ${formatCount(left)} smaller`));
  return options;
}

/** @param {string} id @param {string} label @param {(value: string) => void} choose */
function addMenu(id, label, choose) {
  const menu = document.createElement('select');
  menu.id = id;
  menu.onchange = () => choose(menu.value);
  byId('menus').append(el('label', { className: 'menu' }, span('muted', label), menu));
  return menu;
}

/** @param {Side} side @param {string} time @param {string} prefix */
function timeChip(side, time, prefix) {
  const [from, to] = parseSteps(time, side).map((step) => step * side.stepMs);
  if (to - from === side.steps * side.stepMs) return null;
  const title = `since:${formatClock(side, from)} until:${formatClock(side, to)}`;
  const text = `${prefix}${formatMoment(side, from)} – ${formatMoment(side, to)}`;
  return el('span', { className: 'chip', title }, text);
}

/** @param {View} view */
function describeTotal(view) {
  const { event, tally, comparison } = view;
  if (comparison && !comparison.shares) {
    return [describe(view, ({ all }) => all), span('muted', ` · ${comparison.description}`)];
  }
  if (comparison) {
    return [comparison.sides.map((side) => describeAmount(event, side.tally.all)).join(' → ')];
  }
  const { samples, weight } = tally.all;
  const other =
    event.shown === 'weight'
      ? `${formatCount(samples)} ${event.sampleName}`
      : `${formatWeight(event.unit, weight)}${event.unit === 'nanoseconds' ? ' of CPU' : ''}`;
  return [describeAmount(event, tally.all), span('muted', ` · ${other}`)];
}

export class FilterBar {
  /** @param {Store} store @param {View} view */
  constructor(store, view) {
    this.filtersChanged = changeDetector();
    this.events = addMenu('event', 'Event', (event) =>
      store.go({ event: +event, zoom: '', label: '', fn: -1 }),
    );
    view.data.events.forEach(({ name, description }, at) => {
      this.events.append(el('option', { value: String(at), title: description }, name));
    });
    // Two recordings share no process or thread.
    const axes = AXES.filter(({ key }) => !view.baseline || key === 'program' || key === 'cpu');
    this.menus = axes.map((axis) => {
      const choose = (/** @type {string} */ value) =>
        store.go({ ...axis.resets, [axis.key]: axis.key === 'program' ? value : +value });
      return { axis, menu: addMenu(axis.key, axis.label, choose) };
    });

    this.method = new Choice('Compare', ['Amounts', 'Shares'], (at) =>
      store.go({ shares: at === 1 }),
    );
    if (view.comparison) byId('menus').append(this.method.element);
    byId('clear').onclick = () => store.go(NO_FILTERS);
  }

  /** @param {View} view */
  render(view) {
    const { data, state, baseline } = view;
    this.method.show(Number(view.comparison?.shares));
    this.method.buttons[0].disabled = data.methods[state.event]?.onlyShares;
    if (this.filtersChanged(view.filters)) {
      this.events.value = String(state.event);
      for (const { axis, menu } of this.menus) {
        fill(menu, ...axisOptions(view, axis));
        menu.value = String(state[axis.key]);
        menu.disabled = menu.length === 1;
        menu.parentElement?.classList.toggle('active', menu.selectedIndex > 0);
      }
    }
    const times = fill(
      byId('times'),
      baseline && timeChip(data.sides[0], state.baseTime, 'Before: '),
      timeChip(mainSide(data), state.time, baseline ? 'After: ' : ''),
      state.label && span('chip', nameElement(state.label.replace('=', ': '))),
    );
    byId('clear').hidden = !times.firstChild && this.menus.every(({ menu }) => !menu.selectedIndex);
    fill(byId('total'), ...describeTotal(view));
  }
}
