/** @import { EventInfo, Side } from './data.js' */
/** @import { Amount, Tally } from './tally.js' */

const GROUPED = new Intl.NumberFormat('en-US');
const COMPACT = new Intl.NumberFormat('en-US', { notation: 'compact' });

/** @param {number} count */
export function formatCount(count) {
  return GROUPED.format(Math.round(count));
}

/** @param {number} count @param {string} noun */
export function plural(count, noun) {
  return `${formatCount(count)} ${noun}${Math.round(count) === 1 ? '' : 's'}`;
}

/** @param {number} value */
export function formatCompact(value) {
  return value < 1 ? String(+value.toPrecision(2)) : COMPACT.format(value);
}

/** @param {number} fraction */
export function formatShare(fraction) {
  return fraction > 0 && fraction < 0.00005 ? '<0.01%' : `${(100 * fraction).toFixed(2)}%`;
}

/** A difference of two shares, in percentage points. @param {number} fraction */
export function formatPoints(fraction) {
  const size = Math.abs(100 * fraction).toFixed(2);
  return size === '0.00' ? size : `${fraction < 0 ? '−' : '+'}${size}`;
}

/** @param {number} nanoseconds */
export function formatDuration(nanoseconds) {
  /** @type {[number, string][]} */
  const units = [[7200e9, 'h'], [120e9, 'min'], [1e9, 's'], [1e6, 'ms'], [1e3, 'µs'], [0, 'ns']];
  const sizes = [3600e9, 60e9, 1e9, 1e6, 1e3, 1];
  const at = units.findIndex(([least]) => nanoseconds >= least);
  return `${+(nanoseconds / sizes[at]).toPrecision(3)} ${units[at][1]}`;
}

/** Without a unit where it is samples. @param {EventInfo} event @param {Amount} amount */
export function formatAmount(event, amount) {
  return (event.shown === 'weight' ? formatDuration : formatCount)(amount[event.shown]);
}

/** @param {EventInfo} event @param {Amount} amount */
export function describeAmount(event, amount) {
  return event.shown === 'weight' ? formatAmount(event, amount) : plural(amount.samples, 'sample');
}

/** @param {EventInfo} event @param {Tally} tally @param {Amount} amount */
export function describeShare(event, tally, amount) {
  return `${formatShare(tally.share(amount))} · ${describeAmount(event, amount)}`;
}

/** As since: and until: take it. @param {Side} side @param {number} ms From the start. */
export function formatClock(side, ms) {
  const shift = side.shifts.reduce((sum, [at, by]) => sum + (ms >= at ? by : 0), 0);
  return new Date(side.clock + shift + ms).toISOString().slice(0, 21);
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
