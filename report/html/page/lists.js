// The card under the timeline: lists of spikes, long waits and labels, whose rows narrow the page.
import { Choice, byId, changeDetector, fill } from './dom.js';
import { capitalised } from './format.js';
import { Grid } from './grid.js';
import { keysOfEvents, labelList } from './label-list.js';
import { momentList } from './moment-list.js';
/** @import { State, Store } from './state.js' */
/** @import { View } from './view.js' */

/**
 * @typedef {import('./grid.js').Column<string>} ListColumn
 *
 * @typedef {object} List
 * @property {string} note
 * @property {ListColumn[]} columns
 * @property {string[]} items
 * @property {string | undefined} chosen
 * @property {(item: string) => Partial<State>} choose
 */

export class Lists {
  /** @param {Store} store @param {View} view */
  constructor(store, view) {
    this.store = store;
    this.keys = keysOfEvents(view.data);
    this.changed = changeDetector();
    /** @type {List | undefined} */
    this.list = undefined;
    /** @type {Grid<string>} */
    this.grid = new Grid(byId('list'), 'Spikes, waits and labels', view.data.top, {
      choose: (item) => store.go(this.list?.choose(item) ?? {}),
      sort: (listSort, listReversed) => store.go({ listSort, listReversed }),
    });
  }

  /** @param {View} view */
  render(view) {
    const { data, state } = view;
    const moments = data.moments.filter(({ event }) => event < 0 || event === state.event);
    const names = [...moments.map(({ name }) => name), ...this.keys[state.event]];
    const name = names.includes(state.list) ? state.list : names[0];
    byId('list-card').hidden = !name;
    if (!name || !this.changed(view.tally, name, state.listSort, state.listReversed)) return;
    const choice = new Choice('List', names.map(capitalised), (at) =>
      this.store.go({ list: names[at] }),
    );
    choice.show(names.indexOf(name));
    fill(byId('list-names'), choice.element);

    const found = moments.find((one) => one.name === name);
    this.list = found ? momentList(view, found) : labelList(view, name, this.keys);
    byId('list-note').textContent = this.list.note;
    this.grid.show(this.list.columns, this.list.items, state.listSort, state.listReversed);
    this.grid.choose(this.list.chosen);
  }
}
