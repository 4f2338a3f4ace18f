// The search box, what it matches, and the way from one match to the next.
import { byId, changeDetector, fill } from './dom.js';
import { describe } from './captions.js';
import { formatCount, formatPart } from './format.js';
/** @import { FlameGraph } from './flame.js' */
/** @import { Store } from './state.js' */
/** @import { View } from './view.js' */

/** A node of the call tree for each frame that matches, widest first. @param {View} view */
function matchingNodes({ data, state, tally, baseline, matches }) {
  const nodes = matches ? ((state.baseWidths && baseline) || tally).callsOf(matches) : [];
  if (!state.inverted) return nodes;
  // The inverted graph joins a function's calls.
  const seen = new Set();
  return nodes.filter((node) => !seen.has(data.tree.fn[node]) && seen.add(data.tree.fn[node]));
}

/** @param {View} view */
function describeMatches(view) {
  const { data, tally, comparison, pattern, matches, searchError } = view;
  if (!matches) return searchError;
  if (!matches.includes(true)) {
    const isEvent = data.trace?.names.some((name) => pattern?.test(name));
    return isEvent ? 'Only events match' : 'No function matches';
  }
  if (comparison) return describe(view, (side) => side.through(matches));
  return `${formatPart(tally.through(matches), tally.all.weight)} matched`;
}

export class Search {
  /** @param {Store} store @param {FlameGraph} flame */
  constructor(store, flame) {
    this.store = store;
    this.flame = flame;
    this.changed = changeDetector();
    /** @type {number[]} */
    this.nodes = [];
    this.at = -1;
    /** @type {HTMLElement | null} What had the focus before the box. */
    this.cameFrom = null;
    this.box = /** @type {HTMLInputElement} */ (byId('search'));
    this.box.oninput = () => store.adjust({ search: this.box.value, fn: -1 });
    this.box.onfocus = ({ relatedTarget }) =>
      (this.cameFrom = relatedTarget instanceof HTMLElement ? relatedTarget : null);
    this.box.onblur = () => store.endStep();
    this.box.onkeydown = (key) => this.press(key);
    byId('previous-match').onclick = () => this.step(-1);
    byId('next-match').onclick = () => this.step(1);
  }

  /** @param {View} view */
  render(view) {
    const { state } = view;
    if (this.box.value !== state.search) this.box.value = state.search;
    if (!this.changed(view.tally, state.search, state.inverted, state.baseWidths)) return;
    this.box.ariaInvalid = String(view.searchError !== '');
    fill(byId('matched'), describeMatches(view)).classList.toggle('grew', view.searchError !== '');
    this.nodes = matchingNodes(view);
    byId('match-steps').hidden = this.nodes.length === 0;
    this.showPosition(-1);
  }

  /** @param {number} at */
  showPosition(at) {
    this.at = at;
    byId('match-position').textContent = `${at + 1 || '–'} of ${formatCount(this.nodes.length)}`;
  }

  /** @param {1 | -1} by */
  step(by) {
    const count = this.nodes.length;
    if (count === 0) return;
    this.showPosition((Math.max(this.at, -Math.max(by, 0)) + by + count) % count);
    this.flame.reveal(this.nodes[this.at]);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.key === 'Enter') this.step(event.shiftKey ? -1 : 1);
    if (event.key !== 'Escape') return;
    event.preventDefault();
    this.store.go({ search: '' });
    const back = this.cameFrom?.offsetParent ? this.cameFrom : byId('flame');
    back.focus({ preventScroll: true });
  }
}
