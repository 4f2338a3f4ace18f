// Annotated source or assembly, weighed by the samples that pass the filters.
import { el, span } from './dom.js';
import { formatAmount, formatPart } from './format.js';
/** @import { Listing } from './data.js' */
/** @import { View } from './view.js' */

/** @param {View} view @param {number} fn @param {Listing} listing */
export function renderListing({ event, tally }, fn, { lines, note }) {
  const amounts = lines.map(({ spots }) => tally.spots.sum(spots ?? []));
  const most = amounts.reduce((weight, amount) => Math.max(weight, amount.weight), 0);
  const code = el('div', { className: 'listing' });
  lines.forEach(({ at, text }, index) => {
    if (!at) return code.append(el('div', { className: 'heading' }, text));
    const amount = amounts[index];
    const hot = amount.weight > 0;
    const line = el(
      'div',
      { className: hot && amount.weight === most ? 'line hottest' : 'line' },
      span('number', hot && formatPart(amount, tally.placed.weight[fn])),
      span('number muted', hot && formatAmount(event, amount)),
      span('number muted at', at),
      el('code', {}, text),
    );
    if (hot) line.style.setProperty('--heat', `${8 + (34 * amount.weight) / most}%`);
    code.append(line);
  });
  return [note ? el('p', { className: 'note' }, note) : null, code];
}
