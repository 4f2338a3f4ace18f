// The selected time by host, label or cgroup, as the server sums it. A row leads to that one alone,
// and two are compared.
import { mainSide } from '../page/data.js';
import { byId, changeDetector, el, fill, meter, span } from '../page/dom.js';
import { capitalised, formatAmount, formatPart } from '../page/format.js';
import { Grid } from '../page/grid.js';
import { parseSteps } from '../page/state.js';
import { Asker } from './ask.js';
import { Words, literalItem, quoteWord, rangeWords } from './words.js';
/** @import { Column } from '../page/grid.js' */
/** @import { Amount } from '../page/tally.js' */
/** @import { View } from '../page/view.js' */

/**
 * @typedef {object} GroupReport What opreport --group-by gives.
 * @property {string} view
 * @property {{group: string, event: string, samples: number, weight: number}[]} rows
 */

const SETTLING_MS = 200;
/** No word selects this row. */
const UNLABELLED = '[none]';

/** Samples stay in proportion to weights. @param {GroupReport} report @param {string} event */
function sumGroups({ rows }, event) {
  const its = rows.filter((row) => row.event === event);
  const all = its.reduce((sum, row) => sum + row.weight, 0);
  const samples = its.reduce((sum, row) => sum + row.samples, 0);
  /** @type {Map<string, Amount>} */
  const amounts = new Map();
  for (const row of its) {
    const weight = row.weight + (amounts.get(row.group)?.weight ?? 0);
    amounts.set(row.group, { weight, samples: (samples * weight) / (all || 1), estimated: false });
  }
  return { amounts, all };
}

export class Breakdown {
  /** @param {(words: Words) => void} go */
  constructor(go) {
    this.go = go;
    this.asker = new Asker('api/v1/report');
    this.changed = changeDetector();
    this.timer = 0;
    /** The words of the rows that are shown, and what those are of. */
    this.shown = { text: '', key: '' };
    /** @type {string | null} The row that was ticked first. */
    this.ticked = null;
    this.title = el('h2');
    this.note = span('name muted');
    this.box = el('div', { className: 'scroll' });
    /** @type {Grid<string>} */
    this.grid = new Grid(this.box, 'Breakdown', 0, {
      choose: (name) => name === UNLABELLED || go(this.others(this.word(name))),
      sort: (sort, reversed) => this.grid.show(this.grid.columns, this.grid.items, sort, reversed),
    });
    const hint = span('hint muted push', 'Choose a row to load it alone, or tick two to compare');
    const bar = el('div', { className: 'bar' }, this.title, this.note, hint);
    this.element = el('section', { id: 'breakdown', className: 'card wide' }, bar, this.box);
  }

  /** What a word that selects one row starts with. */
  get prefix() {
    const { key } = this.shown;
    return key.startsWith('label:') ? `${key}=` : `${key}:`;
  }

  /** @param {string} name */
  word(name) {
    return quoteWord(this.prefix + literalItem(name));
  }

  /** The shown words, with these in place of those that select rows. @param {...string} added */
  others(...added) {
    const words = new Words(this.shown.text).remove(this.prefix);
    words.common.push(...added);
    return words;
  }

  /** @param {string} name @param {boolean} on */
  tick(name, on) {
    if (!on || this.ticked === null) {
      this.ticked = on ? name : null;
      return;
    }
    this.go(Object.assign(this.others(), { sides: [[this.word(this.ticked)], [this.word(name)]] }));
  }

  /** @param {View} view @param {string} text Its words. @param {string} key Empty for none. */
  render(view, text, key) {
    const { data, state } = view;
    if (!this.element.isConnected) byId('list-card').before(this.element);
    this.element.hidden = !key || view.baseline !== null;
    if (!this.changed(data, state.event, state.time, key)) return;
    clearTimeout(this.timer);
    this.asker.cancel();
    if (this.element.hidden) return;

    const words = new Words(text);
    const side = mainSide(data);
    const [from, to] = parseSteps(state.time, side);
    if (state.time) words.setTime(rangeWords(side, from * side.stepMs, to * side.stepMs));
    this.title.textContent = `By ${key.replace(':', ' ')}`;
    this.element.ariaBusy = 'true';
    this.timer = window.setTimeout(() => this.load(view, String(words), key), SETTLING_MS);
  }

  /** @param {View} view @param {string} text @param {string} key */
  async load(view, text, key) {
    try {
      const words = `${text} ${quoteWord(`--group-by=${key}`)}`;
      /** @type {GroupReport | null} */
      const report = await this.asker.ask(words, async (json) => JSON.parse(json));
      if (!report) return;
      if (!['groups', 'symbols'].includes(report.view)) {
        throw new Error('Take the option that chooses a view out of the words.');
      }
      this.shown = { text, key };
      this.show(view, report);
    } catch (error) {
      fill(this.note, /** @type {Error} */ (error).message);
      this.box.hidden = true;
    }
    this.element.ariaBusy = 'false';
  }

  /** @param {View} view @param {GroupReport} report */
  show({ event }, report) {
    const { amounts, all } = sumGroups(report, event.name);
    const amount = (/** @type {string} */ name) => /** @type {Amount} */ (amounts.get(name));
    const tickBox = (/** @type {string} */ name) => {
      const box = Object.assign(document.createElement('input'), { type: 'checkbox' });
      box.disabled = name === UNLABELLED;
      box.checked = name === this.ticked;
      box.ariaLabel = `Compare ${name}`;
      box.onclick = (click) => (click.stopPropagation(), this.tick(name, box.checked));
      return box;
    };
    /** @type {Column<string>[]} */
    const columns = [
      {
        key: 'share',
        title: 'Share',
        order: (name) => amount(name).weight,
        cell: (name) => [meter(formatPart(amount(name), all), amount(name).weight / all)],
      },
      { key: 'amount', title: event.title, cell: (name) => [formatAmount(event, amount(name))] },
      { key: 'compare', title: 'Compare', cell: (name) => [tickBox(name)] },
      {
        key: 'name',
        title: capitalised(this.shown.key.replace('label:', '')),
        order: (name) => name,
        cell: (name) => [name],
      },
    ];
    if (!amounts.has(this.ticked ?? '')) this.ticked = null;
    fill(this.note, 'In the selected time, whatever the menus above choose.');
    this.box.hidden = false;
    this.grid.show(columns, [...amounts.keys()]);
  }
}
