// A table that sorts by any column, and of whose rows one is chosen. It makes rows only as needed.
import { el, fill, keyed, scrollWithin, span } from './dom.js';
import { formatCount } from './format.js';
/** @import { Child } from './dom.js' */

const ROWS_AT_ONCE = 60;

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {string} [help]
 * @property {(item: Item) => number | string} [order] Numbers descend, and text ascends.
 * @property {(item: Item) => Child[]} cell
 */

/**
 * Stable, so the items' own order settles ties.
 * @template Item @param {Item[]} items @param {Column<Item>} column @param {boolean} reversed
 */
function sortedBy(items, { order }, reversed) {
  if (!order) return items;
  const all = items.map((item) => ({ item, key: order(item) }));
  const sign = (typeof all[0]?.key === 'string') === reversed ? -1 : 1;
  all.sort((a, b) => (a.key === b.key ? 0 : a.key < b.key ? -sign : sign));
  return all.map(({ item }) => item);
}

/** @template {string | number} Item */
export class Grid {
  /**
   * @param {HTMLElement} box @param {string} label @param {number} top Rows to start with, or 0.
   * @param {object} actions
   * @param {(item: Item) => void} actions.choose
   * @param {(item: Item) => void} [actions.pass] As the keyboard moves over it.
   * @param {(sort: string, reversed: boolean) => void} [actions.sort]
   */
  constructor(box, label, top, actions) {
    this.box = box;
    this.top = top || ROWS_AT_ONCE;
    this.actions = actions;
    /** @type {Item[]} */
    this.items = [];
    /** @type {Column<Item>[]} */
    this.columns = [];
    /** @type {Item | undefined} */
    this.chosen = undefined;
    /** The position of the first row among the items. */
    this.first = 0;
    this.head = el('tr', { className: 'keeps-focus' });
    this.body = el('tbody', { className: 'keeps-focus', onkeydown: (key) => this.press(key) });
    this.earlier = el('button', { className: 'more', onclick: () => this.grow(-ROWS_AT_ONCE) });
    this.later = el('button', { className: 'more', onclick: () => this.grow(ROWS_AT_ONCE) });
    const table = el('table', { role: 'grid', ariaLabel: label }, el('thead', {}, this.head));
    table.append(this.body);
    fill(box, this.earlier, table, this.later);
  }

  /** The first column is the usual order. @param {Column<Item>[]} columns @param {Item[]} items */
  show(columns, items, sort = '', reversed = false) {
    const sorted = columns.find(({ key }) => key === sort) ?? columns[0];
    this.columns = columns;
    this.items = sortedBy(items, sorted, reversed);
    this.chosen = undefined;
    const cells = columns.map(({ key, title, help = '', order }) => {
      if (!order) return el('th', { className: key, title: help }, span('', title));
      const active = key === sorted.key;
      const ascending = (items.length > 0 && typeof order(items[0]) === 'string') !== reversed;
      const ariaSort = active ? (ascending ? 'ascending' : 'descending') : null;
      const onclick = () => this.actions.sort?.(key, active && !reversed);
      const button = keyed(key, el('button', { onclick, title: help }, title));
      return el('th', { className: key, ariaSort }, button);
    });
    fill(this.head, ...cells);
    this.showFrom(0);
    this.box.scrollTop = 0;
  }

  /** Marks it, and brings it into view. @param {Item | undefined} item */
  choose(item) {
    const at = item === undefined ? -1 : this.items.indexOf(item);
    const isNew = item !== this.chosen;
    this.chosen = item;
    if (isNew && at >= 0 && !this.rowAt(at)) this.showFrom(Math.max(0, at - (this.top >> 1)));
    this.mark();
    if (isNew && at >= 0) scrollWithin(this.box, this.rowAt(at));
  }

  /** @param {number} at Among the items. */
  rowAt(at) {
    return this.body.rows[at - this.first];
  }

  /** @param {number} first */
  showFrom(first) {
    this.first = first;
    fill(this.body);
    this.grow(this.top);
  }

  /** Adds rows below, or above if `count` is negative. @param {number} count */
  grow(count) {
    const end = this.first + this.body.rows.length;
    const [from, to] =
      count < 0 ? [Math.max(0, this.first + count), this.first] : [end, end + count];
    const rows = this.items.slice(from, to).map((item) => {
      const cells = this.columns.map((one) => el('td', { className: one.key }, ...one.cell(item)));
      return keyed(item, el('tr', { onclick: () => this.actions.choose(item) }, ...cells));
    });
    this.body[count < 0 ? 'prepend' : 'append'](...rows);
    this.first = Math.min(this.first, from);
    const below = this.items.length - this.first - this.body.rows.length;
    this.earlier.hidden = this.first === 0;
    this.later.hidden = below === 0;
    fill(this.earlier, 'Show more ', span('muted', `(${formatCount(this.first)} above)`));
    fill(this.later, 'Show more ', span('muted', `(${formatCount(below)} left)`));
    this.mark();
  }

  mark() {
    const rows = [...this.body.rows];
    const chosen = rows.find((_, at) => this.items[this.first + at] === this.chosen);
    for (const row of rows) {
      row.ariaSelected = String(row === chosen);
      row.tabIndex = row === (chosen ?? rows[0]) ? 0 : -1;
    }
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const moves = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Enter: 0 };
    const move = /** @type {Record<string, number>} */ (moves)[event.key];
    if (move === undefined || !(event.target instanceof HTMLTableRowElement)) return;
    event.preventDefault();
    const wanted = this.first + event.target.sectionRowIndex + move;
    const at = Math.max(0, Math.min(this.items.length - 1, wanted));
    if (move === 0) return this.actions.choose(this.items[at]);
    if (!this.rowAt(at)) this.grow(Math.sign(move) * ROWS_AT_ONCE);
    this.rowAt(at).focus();
    this.actions.pass?.(this.items[at]);
  }
}
