// Spikes and the longest single waits, as opreport found them in the whole profile.
import { functionLabel } from './captions.js';
import { mainSide } from './data.js';
import { el } from './dom.js';
import { formatMoment, formatWeight } from './format.js';
import { NO_FILTERS, formatSteps } from './state.js';
/** @import { Moment } from './data.js' */
/** @import { List, ListColumn } from './lists.js' */
/** @import { View } from './view.js' */

/** The state that shows only it. @param {View} view @param {Moment} moment */
function narrowedTo({ data }, { event, begin, end, program, thread, fn }) {
  const side = mainSide(data);
  const from = Math.max(0, Math.floor(begin / side.stepMs));
  const time = formatSteps(from, Math.max(from + 1, Math.ceil(end / side.stepMs)), side);
  return { ...NO_FILTERS, event, time, program, thread, fn, zoom: '', search: '' };
}

/** @param {View} view @param {{note: string, items: Moment[]}} found @returns {List} */
export function momentList(view, { note, items: moments }) {
  const { data, state } = view;
  /** @type {(key: string, title: string, text: (moment: Moment) => string) => ListColumn} */
  const column = (key, title, text) => ({
    key,
    title,
    cell: (at) => [el('span', { title: text(moments[+at]) }, text(moments[+at]))],
  });
  const amount = (/** @type {Moment} */ { event, weight, usual }) =>
    [weight, usual].map((one) => formatWeight(data.events[event].unit, one)).join(', not ');
  const keys = /** @type {const} */ (['event', 'time', 'program', 'thread']);
  const chosen = moments.findIndex((moment) =>
    keys.every((key) => narrowedTo(view, moment)[key] === state[key]),
  );
  return {
    note,
    columns: [
      column('when', 'When', ({ begin }) => formatMoment(mainSide(data), begin)),
      column('length', 'For', ({ begin, end }) => formatWeight('nanoseconds', (end - begin) * 1e6)),
      ...(moments.some(({ usual }) => usual >= 0) ? [column('usual', 'Amount', amount)] : []),
      column('name', 'What', ({ text }) => text),
      {
        key: 'name',
        title: 'In',
        cell: (at) => (moments[+at].fn < 0 ? [] : functionLabel(view, moments[+at].fn)),
      },
    ],
    items: Object.keys(moments),
    chosen: chosen < 0 ? undefined : String(chosen),
    choose: (at) => narrowedTo(view, moments[+at]),
  };
}
