// The chosen function: its callers and callees, source and assembly.
import { imageOf, isCode } from './data.js';
import { Choice, byId, changeDetector, el, fill, meter, span } from './dom.js';
import { describeShare, formatAmount, formatShare } from './format.js';
import { renderListing } from './listing.js';
import { changeLabel, functionLabel } from './table.js';
import { compareShares } from './view.js';
/** @import { Store } from './state.js' */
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
    if (!this.changed(view.tally, view.baseline, fn, view.state.tab)) return;
    const listings = view.data.listings.find((candidate) => candidate.fn === fn);
    const hasSource = listings?.source.lines.some(({ at, text }) => at && text);
    const usual = view.event.stacks ? 'calls' : hasSource ? 'source' : 'assembly';
    const tab = TABS.find((name) => name === view.state.tab) ?? usual;
    this.tabs.show(TABS.indexOf(tab));
    this.renderTitle(view, fn);

    const body = byId('detail');
    const hadFocus = body.contains(document.activeElement);
    if (fn < 0) fill(body, emptyNote('No function passes the filters and the search.'));
    else if (tab === 'calls') fill(body, ...this.calls(view, fn));
    else if (listings) fill(body, ...renderListing(view, fn, listings[tab]));
    else fill(body, emptyNote('Only the hottest functions are annotated here. Try opannotate.'));
    const hottest = /** @type {HTMLElement | null} */ (body.querySelector('.hottest'));
    body.scrollTop = hottest ? hottest.offsetTop - body.clientHeight / 2 : 0;
    if (hadFocus) body.focus({ preventScroll: true });
  }

  /** @param {View} view @param {number} fn */
  renderTitle(view, fn) {
    const { data, event, tally } = view;
    fill(byId('detail-name'), ...(fn < 0 ? ['Function'] : functionLabel(view, fn)));
    if (fn < 0) return void fill(byId('detail-facts'));
    const figure = (/** @type {string} */ label, /** @type {typeof tally.all} */ amount) =>
      span('number', `${label} ${describeShare(event, tally, amount)}`);
    fill(
      byId('detail-facts'),
      el('span', { className: 'name', title: imageOf(data, fn).path }, imageOf(data, fn).name),
      figure('Self', tally.self.at(fn)),
      event.stacks && figure('Total', tally.total.at(fn)),
    );
  }

  /** @param {View} view @param {number} fn */
  calls(view, fn) {
    if (!view.event.stacks) {
      return [emptyNote('Callers need stacks. Record with operf -g or opcontrol --callgraph.')];
    }
    return [
      el('h3', {}, 'Called by'),
      ...this.neighbours(view, fn, 'callers'),
      el('h3', {}, 'Calls'),
      ...this.neighbours(view, fn, 'callees'),
    ];
  }

  /** @param {View} view @param {number} fn @param {'callers' | 'callees'} direction */
  neighbours(view, fn, direction) {
    const { data, event, tally, baseline } = view;
    const amounts = tally.neighbours(fn, direction);
    const before = baseline?.neighbours(fn, direction);
    const others = [...amounts.weight.keys()]
      .filter((other) => amounts.weight[other] > 0 || before?.weight[other])
      .filter((other) => isCode(data, other) || data.functions.name[other].startsWith('['))
      .sort((a, b) => amounts.weight[b] - amounts.weight[a]);
    const rows = others.slice(0, MOST_NEIGHBOURS).map((other) => {
      const amount = amounts.at(other);
      const part = amount.weight / (tally.total.weight[fn] || 1);
      const onclick = () => this.store.go({ fn: other });
      return el(
        'button',
        { className: `neighbour ${direction}`, disabled: !isCode(data, other), onclick },
        meter(formatShare(part), part),
        baseline && before
          ? span('number', changeLabel(compareShares(baseline, before.at(other), tally, amount)))
          : span('number', formatAmount(event, amount)),
        span('name', ...functionLabel(view, other)),
        span('name muted', imageOf(data, other).name),
      );
    });
    if (others.length === 0) return [emptyNote('None was sampled.')];
    const left = others.length - rows.length;
    return left > 0 ? [...rows, emptyNote(`And ${left} smaller.`)] : rows;
  }
}
