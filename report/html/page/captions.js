// Pieces of text that the tables and the flame graph share.
import { imageOf } from './data.js';
import { el, swatch } from './dom.js';
import { describeShare, formatChange } from './format.js';
import { nameElement } from './names.js';
/** @import { Change, Comparison } from './compare.js' */
/** @import { EventInfo } from './data.js' */
/** @import { Column } from './grid.js' */
/** @import { Child } from './dom.js' */
/** @import { Amount, Tally } from './tally.js' */
/** @import { View } from './view.js' */

/** Its file and line if it is a script's, else its image. @param {View} view @param {number} fn */
export function originOf({ data }, fn) {
  const place = data.functions.place[fn];
  const { name, path } = imageOf(data, fn);
  return place ? { name: place.replace(/^.*\//, ''), path: place } : { name, path };
}

/** @param {View} view @param {number} fn @returns {Child[]} */
export function functionLabel(view, fn) {
  const name = view.data.functions.name[fn];
  const label = nameElement(name);
  label.title = `${name}\n${originOf(view, fn).path}`;
  // In a comparison, colour means a change.
  if (!view.comparison) label.prepend(swatch(imageOf(view.data, fn).kind));
  return [label];
}

/** @param {Change} of @param {string} text */
export function changeLabel({ change, noise }, text) {
  if (noise) return el('span', { className: 'muted', title: 'Within noise' }, text && `~ ${text}`);
  return el('span', { className: change > 0 ? 'grew' : 'shrank' }, text);
}

/**
 * The change, its percentage, before and after. Changes within noise sort last.
 * @template Item @param {EventInfo} event @param {Comparison} comparison @param {string} title
 * @param {(tally: Tally, item: Item) => Amount} measure @returns {Column<Item>[]}
 */
export function changeColumns(event, comparison, title, measure) {
  const compare = (/** @type {Item} */ item) => comparison.of((tally) => measure(tally, item));
  const titles = { change: title, percent: '%', before: 'Before', after: 'After' };
  return /** @type {const} */ (['change', 'percent', 'before', 'after']).map((key) => ({
    key,
    title: titles[key],
    order(item) {
      const of = compare(item);
      if (key === 'before' || key === 'after') return of[key];
      const size = Math.abs(of.change) / (key === 'percent' ? of.before : 1) || 0;
      return of.noise ? -1 / size : size;
    },
    cell(item) {
      const of = compare(item);
      const text = formatChange(event, comparison, of)[key];
      return [key === 'before' || key === 'after' ? text : changeLabel(of, text)];
    },
  }));
}

/**
 * Its share and amount, or how it changed.
 * @param {View} view @param {(tally: Tally) => Amount} measure
 */
export function describe({ event, tally, comparison }, measure) {
  if (!comparison) return describeShare(event, tally, measure(tally));
  const of = comparison.of(measure);
  const { before, after, change, percent } = formatChange(event, comparison, of);
  const remarks = [change, !comparison.shares && percent, of.noise && 'within noise'];
  return `${before} → ${after} (${remarks.filter(Boolean).join(', ')})`;
}
