/** @import { Change, Comparison } from './compare.js' */
/** @import { EventInfo, Side } from './data.js' */
/** @import { Amount, Tally } from './tally.js' */

const GROUPED = new Intl.NumberFormat('en-US');
const COMPACT = new Intl.NumberFormat('en-US', {
  notation: 'compact',
  maximumSignificantDigits: 3,
});

/** @param {number} count */
export function formatCount(count) {
  return GROUPED.format(Math.round(count));
}

/** @param {number} count @param {string} noun */
export function plural(count, noun) {
  return `${formatCount(count)} ${noun}${Math.round(count) === 1 ? '' : 's'}`;
}

/** For a title: "waker_stack" is "Waker stack". @param {string} word */
export function capitalised(word) {
  return word.replace(/^(cpu|.)/, (start) => start.toUpperCase()).replaceAll('_', ' ');
}

/** @param {number} fraction */
function formatShare(fraction) {
  return fraction > 0 && fraction < 0.00005 ? '<0.01%' : `${(100 * fraction).toFixed(2)}%`;
}

/** @param {{estimated: boolean}} figure @param {string} text */
function marked({ estimated }, text) {
  return estimated ? `≈${text}` : text;
}

/** @param {Amount | undefined} part Blank for none. @param {number} whole A weight. */
export function formatPart(part, whole) {
  return part ? marked(part, formatShare(whole > 0 ? part.weight / whole : 0)) : '';
}

/** @type {Record<string, [least: number, size: number, name: string][]>} */
const UNITS = {
  nanoseconds: [[7200e9, 3600e9, 'h'], [120e9, 60e9, 'min'], [1e9, 1e9, 's'], [1e6, 1e6, 'ms'],
    [1e3, 1e3, 'µs'], [0, 1, 'ns']],
  bytes: [[2 ** 40, 2 ** 40, 'TiB'], [2 ** 30, 2 ** 30, 'GiB'], [2 ** 20, 2 ** 20, 'MiB'],
    [1024, 1024, 'KiB'], [0, 1, 'B']],
};

/** @param {EventInfo['unit']} unit @param {number} weight */
export function formatWeight(unit, weight) {
  const [, size, name] = UNITS[unit]?.find(([least]) => weight >= least) ?? [];
  if (!size) return plural(weight, 'event');
  const value = weight / size;
  return `${value < 100 ? +value.toPrecision(3) : Math.round(value)} ${name}`;
}

/** With its unit. @param {EventInfo} event @param {number} load */
export function formatLoad({ unit, level, timeLoad }, load) {
  if (unit === 'bytes') return `${formatWeight(unit, load)}${level ? '' : ' a second'}`;
  const number = load < 10 ? +load.toPrecision(2) : COMPACT.format(load);
  const meaning = unit === 'nanoseconds' ? timeLoad : `events${level ? '' : ' a second'}`;
  return `${number} ${number === 1 ? meaning.replace(/s\b/, '') : meaning}`;
}

/** Without a unit where that is a count. @param {EventInfo} event @param {Amount} amount */
export function formatAmount({ shown, unit }, amount) {
  const isCount = shown === 'samples' || unit === 'events';
  return marked(amount, isCount ? formatCount(amount[shown]) : formatWeight(unit, amount.weight));
}

/** @param {EventInfo} event @param {Amount} amount */
export function describeAmount({ shown, unit }, amount) {
  if (shown === 'weight') return marked(amount, formatWeight(unit, amount.weight));
  return marked(amount, plural(amount.samples, 'sample'));
}

/** @param {EventInfo} event @param {Tally} tally @param {Amount} amount */
export function describeShare(event, tally, amount) {
  return `${formatPart(amount, tally.all.weight)} · ${describeAmount(event, amount)}`;
}

/** @param {EventInfo} event @param {Comparison} comparison @param {Change} of */
export function formatChange({ unit }, { shares, byRate }, of) {
  const value = (/** @type {number} */ size) => {
    if (shares) return formatShare(size);
    const text = unit === 'events' || size === 0 ? COMPACT.format(size) : formatWeight(unit, size);
    return byRate && size > 0 ? `${text}/s` : text;
  };
  const sign = of.change === 0 ? '' : of.change < 0 ? '−' : '+';
  const size = Math.abs(of.change);
  const percent = (100 * size) / of.before;
  const relative = `${sign}${percent < 100 ? percent.toFixed(1) : formatCount(percent)}%`;
  return {
    before: marked(of, value(of.before)),
    after: marked(of, value(of.after)),
    change: `${sign}${shares ? `${(100 * size).toFixed(2)} pt` : value(size)}`,
    percent: of.before > 0 ? relative : of.after > 0 ? 'new' : '',
  };
}

/** As since: and until: take it. @param {Side} side @param {number} ms From the start. */
export function formatClock(side, ms) {
  const zone = side.zone[Math.min(side.steps - 1, Math.floor(ms / side.stepMs))];
  return new Date(side.startMs + zone + ms).toISOString().slice(0, 21);
}

/** Short recordings count from their start; long ones show the time of day. @param {Side} side */
export function usesClock(side) {
  return side.steps * side.stepMs > 300e3;
}

/** @param {Side} side @param {number} ms From the start. */
export function formatMoment(side, ms) {
  if (!usesClock(side)) return `${+(ms / 1000).toFixed(2)} s`;
  const clock = formatClock(side, ms).replace('T', ' ');
  return clock.slice(side.steps * side.stepMs > 86400e3 ? 5 : 11, side.stepMs < 60e3 ? 19 : 16);
}
