// The function table.
import { imageOf, isCode } from './data.js';
import { byId, changeDetector, el, fill, meter, span, swatch } from './dom.js';
import { formatAmount, formatCount, formatPoints, formatShare } from './format.js';
import { compareShares } from './view.js';
/** @import { Child } from './dom.js' */
/** @import { Store } from './state.js' */
/** @import { Tally } from './tally.js' */
/** @import { View } from './view.js' */

const ROWS_AT_ONCE = 60;

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {(fn: number) => number | string} order Numbers descend, and text ascends.
 * @property {(fn: number) => Child[]} cell
 */

/** @param {View} view @param {number} fn @returns {Child[]} */
export function functionLabel({ data, baseline }, fn) {
  const name = data.functions.name[fn];
  // In a comparison, colour means a change.
  return [!baseline && swatch(imageOf(data, fn).kind), el('span', { title: name }, name)];
}

/** @param {{change: number, noise: boolean}} comparison */
export function changeLabel({ change, noise }) {
  const className = noise ? 'muted' : change > 0 ? 'grew' : 'shrank';
  const title = noise ? 'Within sampling noise' : 'Percentage points';
  return el('span', { className, title }, `${noise ? '~ ' : ''}${formatPoints(change)}`);
}

/** @param {string} title @param {Tally} tally @param {'self' | 'total'} part @returns {Column} */
function shareColumn(title, tally, part) {
  const amounts = tally[part];
  const most = amounts.weight.reduce((a, b) => Math.max(a, b), 1);
  return {
    key: title.toLowerCase(),
    title,
    order: (fn) => amounts.weight[fn],
    cell: (fn) => [meter(formatShare(tally.share(amounts.at(fn))), amounts.weight[fn] / most)],
  };
}

/**
 * @param {string} title @param {Tally} baseline @param {Tally} tally
 * @param {'self' | 'total'} part
 */
function changeColumn(title, baseline, tally, part) {
  const compare = (/** @type {number} */ fn) =>
    compareShares(baseline, baseline[part].at(fn), tally, tally[part].at(fn));
  return /** @type {Column} */ ({
    key: `${part}-change`,
    title,
    order: (fn) => Math.abs(compare(fn).change),
    cell: (fn) => [changeLabel(compare(fn))],
  });
}

/** The first is the default order. @param {View} view @returns {Column[]} */
function tableColumns(view) {
  const { data, event, tally, baseline } = view;
  /** @type {Column} */
  const amount = {
    key: 'amount',
    title: event.title,
    order: (fn) => tally.self[event.shown][fn],
    cell: (fn) => [formatAmount(event, tally.self.at(fn))],
  };
  const figures = baseline
    ? [
        changeColumn('Self ±', baseline, tally, 'self'),
        shareColumn('Before', baseline, 'self'),
        shareColumn('After', tally, 'self'),
        changeColumn('Total ±', baseline, tally, 'total'),
      ]
    : [shareColumn('Self', tally, 'self'), amount, shareColumn('Total', tally, 'total')];
  return [
    ...(event.stacks ? figures : figures.slice(0, -1)),
    {
      key: 'name',
      title: 'Function',
      order: (fn) => data.functions.name[fn],
      cell: (fn) => functionLabel(view, fn),
    },
    {
      key: 'image',
      title: 'Image',
      order: (fn) => imageOf(data, fn).name,
      cell: (fn) => [el('span', { title: imageOf(data, fn).path }, imageOf(data, fn).name)],
    },
  ];
}

/** @param {View} view @param {Column} column */
function sortedFunctions({ data, state, tally, baseline, matches }, column) {
  const keyed = [];
  for (let fn = 0; fn < data.functions.name.length; fn++) {
    const sampled = tally.total.weight[fn] > 0 || baseline?.total.weight[fn];
    if (sampled && isCode(data, fn) && (!matches || matches[fn])) {
      keyed.push({ fn, key: column.order(fn), total: tally.total.weight[fn] });
    }
  }
  const sign = (typeof keyed[0]?.key === 'string') === state.reversed ? -1 : 1;
  keyed.sort((a, b) => (a.key === b.key ? b.total - a.total : a.key < b.key ? -sign : sign));
  return keyed.map(({ fn }) => fn);
}

export class FunctionTable {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    /** @type {number[]} */
    this.functions = [];
    /** @type {Column[]} */
    this.columns = [];
    this.selected = -1;
    this.contentChanged = changeDetector();
    this.head = el('tr');
    this.body = el('tbody', { onkeydown: (key) => this.press(key) });
    this.more = el('button', { className: 'more', onclick: () => this.addRows() });
    const table = el('table', { role: 'grid', ariaLabel: 'Functions' });
    fill(byId('functions'), fill(table, el('thead', {}, this.head), this.body), this.more);
  }

  /** @param {View} view */
  render(view) {
    const { state } = view;
    if (this.contentChanged(view.tally, view.baseline, view.matches, state.sort, state.reversed)) {
      this.columns = tableColumns(view);
      const sorted = this.columns.find(({ key }) => key === state.sort) ?? this.columns[0];
      this.functions = sortedFunctions(view, sorted);
      this.renderHead(sorted, state.reversed);
      fill(this.body);
      this.addRows();
      byId('functions').scrollTop = 0;
      const count = formatCount(this.functions.length);
      byId('function-count').textContent = view.matches ? `${count} found` : count;
    }
    this.selected = state.fn >= 0 ? state.fn : (this.functions[0] ?? -1);
    const at = this.functions.indexOf(this.selected);
    const tabStop = this.body.rows[at] ?? this.body.rows[0];
    for (const row of this.body.rows) {
      row.ariaSelected = String(row === this.body.rows[at]);
      row.tabIndex = row === tabStop ? 0 : -1;
    }
  }

  /** @param {Column} sorted @param {boolean} reversed */
  renderHead(sorted, reversed) {
    const hadFocus = this.head.contains(document.activeElement);
    const cells = this.columns.map(({ key, title }) => {
      const active = key === sorted.key;
      const ascending = ['name', 'image'].includes(key) !== reversed;
      const ariaSort = active ? (ascending ? 'ascending' : 'descending') : null;
      const onclick = () => this.store.go({ sort: key, reversed: active && !reversed });
      return el('th', { className: key, ariaSort }, el('button', { onclick }, title));
    });
    fill(this.head, ...cells);
    if (hadFocus) cells[this.columns.indexOf(sorted)].querySelector('button')?.focus();
  }

  addRows() {
    const shown = this.body.rows.length;
    for (const fn of this.functions.slice(shown, shown + ROWS_AT_ONCE)) {
      const cells = this.columns.map(({ key, cell }) => el('td', { className: key }, ...cell(fn)));
      this.body.append(el('tr', { tabIndex: -1, onclick: () => this.store.go({ fn }) }, ...cells));
    }
    const left = this.functions.length - this.body.rows.length;
    this.more.hidden = left === 0;
    fill(this.more, 'Show more ', span('muted', `(${formatCount(left)} left)`));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const moves = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Enter: 0 };
    const move = /** @type {Record<string, number>} */ (moves)[event.key];
    if (move === undefined || !(event.target instanceof HTMLTableRowElement)) return;
    event.preventDefault();
    const wanted = event.target.sectionRowIndex + move;
    const at = Math.max(0, Math.min(this.functions.length - 1, wanted));
    if (at >= this.body.rows.length) this.addRows();
    this.store.adjust({ fn: this.functions[at] });
    this.body.rows[at].focus();
  }
}
