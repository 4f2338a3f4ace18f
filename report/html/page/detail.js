// The chosen function: its callers and callees, source and assembly.
import { changeLabel, describe, functionLabel, originOf } from './captions.js';
import { isCode } from './data.js';
import { Choice, byId, changeDetector, el, fill, meter, span } from './dom.js';
import { formatAmount, formatChange, formatPart } from './format.js';
import { renderListing } from './listing.js';
/** @import { Store } from './state.js' */
/** @import { Amount, Amounts, Tally } from './tally.js' */
/** @import { View } from './view.js' */

const TABS = /** @type {const} */ (['calls', 'source', 'assembly']);
const MOST_NEIGHBOURS = 50;

/** @param {string} text */
function emptyNote(text) {
  return el('p', { className: 'note' }, text);
}

export class FunctionDetail {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.changed = changeDetector();
    this.tabs = new Choice('Show', ['Calls', 'Source', 'Assembly'], (at) =>
      store.go({ tab: TABS[at] }),
    );
    byId('detail-tabs').append(this.tabs.element);
  }

  /** @param {View} view @param {number} fn */
  render(view, fn) {
    if (!this.changed(view.tally, fn, view.state.tab)) return;
    const listings = view.data.listings.find((candidate) => candidate.fn === fn);
    const hasSource = listings?.source.lines.some(({ at, text }) => at && text);
    const { stacks, placed } = view.event;
    const wantsSource = !stacks || (placed && view.tally.placed.weight[fn] > 0);
    const usual = wantsSource && hasSource ? 'source' : stacks ? 'calls' : 'assembly';
    const tab = TABS.find((name) => name === view.state.tab) ?? usual;
    this.tabs.show(TABS.indexOf(tab));
    this.renderTitle(view, fn);

    const body = byId('detail');
    if (fn < 0) fill(body, emptyNote('No function passes the filters and the search.'));
    else if (tab === 'calls') fill(body, ...this.calls(view, fn));
    else if (listings) fill(body, ...renderListing(view, fn, listings[tab]));
    else fill(body, emptyNote('Only the hottest functions are annotated here. Try opannotate.'));
    const hottest = /** @type {HTMLElement | null} */ (body.querySelector('.hottest'));
    body.scrollTop = hottest ? hottest.offsetTop - body.clientHeight / 2 : 0;
  }

  /** @param {View} view @param {number} fn */
  renderTitle(view, fn) {
    fill(byId('detail-name'), ...(fn < 0 ? ['Function'] : functionLabel(view, fn)));
    if (fn < 0) return void fill(byId('detail-facts'));
    const { name, path } = originOf(view, fn);
    fill(
      byId('detail-facts'),
      el('span', { className: 'name', title: path }, name),
      view.event.placed && !view.comparison
        ? span('number', `Own ${describe(view, (tally) => tally.placed.at(fn))}`)
        : span('number', `Self ${describe(view, (tally) => tally.self.at(fn))}`),
      view.event.stacks && span('number', `Total ${describe(view, (tally) => tally.total.at(fn))}`),
    );
  }

  /** @param {View} view @param {number} fn */
  calls(view, fn) {
    if (!view.event.stacks) {
      return [emptyNote('Callers need stacks. Record with operf -g or opcontrol --callgraph.')];
    }
    const recurses = view.tally.neighbours(fn, 'callers').weight[fn] > 0;
    return [
      el('h3', {}, 'Called by'),
      ...this.neighbours(view, fn, 'callers'),
      el('h3', {}, 'Calls'),
      ...this.neighbours(view, fn, 'callees'),
      recurses &&
        emptyNote(
          'This function calls itself, so one sample may count in several rows. ' +
            'As in opreport -c, each percentage is of the sum of its list.',
        ),
    ];
  }

  /** @param {View} view @param {number} fn @param {'callers' | 'callees'} direction */
  neighbours(view, fn, direction) {
    const { data, event, tally, baseline, comparison } = view;
    /** @type {Map<Tally, Amounts>} */
    const known = new Map();
    /** Function 0 is no code, and stands for `fn`'s own time here. */
    const measure = (/** @type {number} */ other, /** @type {Tally} */ side) => {
      if (!known.has(side)) known.set(side, side.neighbours(fn, direction));
      return other === 0 ? side.self.at(fn) : /** @type {Amounts} */ (known.get(side)).at(other);
    };
    const others = [...data.functions.name.keys()]
      .filter((other) => (other === 0 ? direction === 'callees' : isCode(data, other)))
      .map((other) => ({ other, amount: measure(other, tally) }))
      .filter(({ other, amount }) => amount.weight || (baseline && measure(other, baseline).weight))
      .sort((a, b) => b.amount.weight - a.amount.weight);
    const whole = others.reduce((sum, { amount }) => sum + amount.weight, 0);
    const figure = (/** @type {number} */ other, /** @type {Amount} */ amount) => {
      if (!comparison) return formatAmount(event, amount);
      const of = comparison.of((side) => measure(other, side));
      return changeLabel(of, formatChange(event, comparison, of).change);
    };
    const rows = others.slice(0, data.top || MOST_NEIGHBOURS).map(({ other, amount }) => {
      const onclick = () => this.store.go({ fn: other });
      return el(
        'button',
        { className: `neighbour ${direction}`, disabled: other === 0, onclick },
        meter(formatPart(amount, whole), amount.weight / (whole || 1)),
        span('number', figure(other, amount)),
        ...(other === 0 ? [span('muted', '[self]')] : functionLabel(view, other)),
        other > 0 && span('name image muted', originOf(view, other).name),
      );
    });
    if (others.length === 0) return [emptyNote('None was sampled.')];
    const left = others.length - rows.length;
    return left > 0 ? [...rows, emptyNote(`And ${left} smaller.`)] : rows;
  }
}
