// What the counts were for: the objects, wakers or system calls that their labels name.
import { changeColumns } from './captions.js';
import { mainSide } from './data.js';
import { el, meter } from './dom.js';
import { capitalised, formatAmount, formatCount, formatPart } from './format.js';
import { nameElement } from './names.js';
import { parseSteps } from './state.js';
import { labelKey, sumBy } from './tally.js';
import { sumUp } from './view.js';
/** @import { Data } from './data.js' */
/** @import { List, ListColumn } from './lists.js' */
/** @import { Amount, Tally } from './tally.js' */
/** @import { View } from './view.js' */

/** These tell the most, so they come first. */
const FIRST_KEYS = ['stall', 'object', 'lock', 'syscall', 'waker', 'waker_stack'];

/** By event: the keys that its labels have. @param {Data} data */
export function keysOfEvents(data) {
  const used = data.events.map(() => /** @type {Set<string[]>} */ (new Set()));
  for (const { rows, labels } of data.sides) {
    rows.label.forEach((label, row) => used[rows.event[row]].add(labels[label]));
  }
  return used.map((labels) => {
    const keys = new Set([...labels].flat().map(labelKey));
    return [...new Set([...FIRST_KEYS.filter((key) => keys.has(key)), ...keys])];
  });
}

/** @param {View} view @param {string} key @returns {ListColumn[]} */
function amountColumns({ event, tally }, key) {
  const amount = (/** @type {string} */ pair) => tally.labelled(key, pair);
  return [
    {
      key: 'share',
      title: 'Share',
      order: (pair) => amount(pair).weight,
      cell(pair) {
        const share = tally.share(amount(pair));
        return [meter(formatPart(amount(pair), tally.all.weight), share)];
      },
    },
    { key: 'amount', title: event.title, cell: (pair) => [formatAmount(event, amount(pair))] },
    {
      key: 'count',
      title: capitalised(event.sampleName),
      order: (pair) => amount(pair).samples,
      cell: (pair) => [formatCount(amount(pair).samples)],
    },
  ];
}

/**
 * Such as the bytes that were read from a file, beside the time that it took.
 * @param {View} view @param {string} key @param {number} event @returns {ListColumn}
 */
function otherEventColumn({ data, state }, key, event) {
  const side = mainSide(data);
  const pairs = side.labels.map((all) => all.find((pair) => labelKey(pair) === key) ?? '');
  const filters = { ...state, event };
  const steps = parseSteps(state.time, side);
  const { amounts } = sumBy(data, side, filters, (_, row) => pairs[side.rows.label[row]], steps);
  return {
    key: `event-${event}`,
    title: data.events[event].name,
    order: (pair) => amounts.get(pair)?.weight ?? 0,
    cell(pair) {
      const amount = amounts.get(pair);
      return [amount ? formatAmount(data.events[event], amount) : ''];
    },
  };
}

/** @param {View} view @param {string} key @returns {ListColumn} */
function errorColumn({ tally }, key) {
  const errors = (/** @type {string} */ pair) =>
    [...tally.groupLabels('error', tally.holders(key).get(pair) ?? [])]
      .filter(([error]) => error)
      .map(([error, ids]) => ({ error, count: tally.labels.sum(ids).samples }));
  return {
    key: 'errors',
    title: 'Errors',
    order: (pair) => errors(pair).reduce((sum, { count }) => sum + count, 0),
    cell(pair) {
      const text = errors(pair)
        .map(({ error, count }) => `${formatCount(count)} ${error.slice('error='.length)}`)
        .join(', ');
      return [el('span', { title: text }, text)];
    },
  };
}

/** @param {View} chosen @param {string} key @param {string[][]} keys By event. @returns {List} */
export function labelList(chosen, key, keys) {
  const { data, event } = chosen;
  // A chosen value does not hide the other values of its own key.
  const state = { ...chosen.state, label: '' };
  const view =
    labelKey(chosen.state.label) === key ? { ...chosen, state, ...sumUp(data, state) } : chosen;
  /** @type {(tally: Tally, pair: string) => Amount} */
  const measure = (tally, pair) => tally.labelled(key, pair);
  const others = [...keys.keys()].filter((at) => at !== state.event && keys[at].includes(key));
  const hasErrors = key !== 'error' && keys[state.event].includes('error');
  const figures = view.comparison
    ? changeColumns(event, view.comparison, 'Change', measure)
    : [
        ...amountColumns(view, key),
        ...others.map((other) => otherEventColumn(view, key, other)),
        ...(hasErrors ? [errorColumn(view, key)] : []),
      ];
  /** @type {ListColumn} */
  const name = {
    key: 'name',
    title: capitalised(key),
    order: (pair) => pair,
    cell: (pair) => [nameElement(pair ? pair.slice(key.length + 1) || key : '[none]')],
  };
  const pairs = [view.tally, view.baseline].flatMap((one) => [...(one?.holders(key).keys() ?? [])]);
  return {
    note: key.startsWith('waker') ? 'Only the last part of a long wait names its waker.' : '',
    columns: [...figures, name],
    items: [...new Set(pairs)],
    chosen: chosen.state.label || undefined,
    choose: (pair) => ({ label: pair === chosen.state.label ? '' : pair }),
  };
}
