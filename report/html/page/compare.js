// What changed between the two sides, as report/analysis/comparison.cpp has it. test/sums.js holds
// the two together.
import { Tally } from './tally.js';
/** @import { Basis, Data } from './data.js' */
/** @import { Amount, Filters, Steps } from './tally.js' */

/**
 * @typedef {object} Change Of weights for each run or second, or of shares.
 * @property {number} before
 * @property {number} after
 * @property {number} change
 * @property {boolean} noise Chance alone could well explain it.
 * @property {boolean} estimated
 *
 * @typedef {Basis & {tally: Tally, byRun: Tally[], lot: number}} Compared
 */

/** Chance must explain more for a row than for the total, as many rows are tested. */
const ROW_ERRORS = 3;
const TOTAL_ERRORS = 2.576;

/** Of the squared distances from their mean. @param {number[]} values */
function sumOfSquares(values) {
  const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
  return values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
}

export class Comparison {
  /** @param {Data} data @param {Filters & {shares: boolean}} filters @param {Steps[]} steps */
  constructor(data, filters, steps) {
    const method = data.methods[filters.event];
    const narrowed = data.sides.some((side, at) => steps[at][1] - steps[at][0] < side.steps);
    const { level } = data.events[filters.event];
    const byRate = narrowed && !level;
    this.shares = filters.shares || method.onlyShares;
    this.byRate = byRate || (method.byRate && !level);
    this.description = byRate ? 'Comparing rates in the selected times' : method.description;
    this.spreadFactor = byRate || this.shares ? 0 : method.spreadFactor;
    /** @type {Compared[]} */
    this.sides = data.sides.map((side, at) => {
      const basis = method.sides[at];
      const { recorded } = side.coverage[filters.event];
      const seconds = recorded.slice(...steps[at]).reduce((sum, ns) => sum + ns, 0) / 1e9;
      const tallyOf = (/** @type {number | undefined} */ run) =>
        new Tally(data, side, { ...filters, run }, steps[at]);
      const runs = this.spreadFactor && basis.runs > 1 ? [...Array(basis.runs).keys()] : [];
      const tally = tallyOf(undefined);
      const divisor = byRate ? seconds || 1 : basis.divisor;
      return { ...basis, divisor, tally, byRun: runs.map(tallyOf), lot: side.lots[filters.event] };
    });
  }

  /** @param {(tally: Tally) => Amount} measure @returns {Change} */
  of(measure) {
    const amounts = this.sides.map(({ tally }) => measure(tally));
    const [a, b] = this.sides.map((side, at) => ({
      weight: amounts[at].weight,
      divisor: this.shares ? side.tally.all.weight || 1 : side.divisor,
      samples: side.tally.all.samples,
      // A pruned page's sample of stacks is a second, coarser sampling.
      period: (this.shares ? 0 : side.period) + (amounts[at].estimated ? side.lot : 0),
    }));
    const [before, after] = [a.weight / a.divisor, b.weight / b.divisor];
    const mean = (a.weight + b.weight) / (a.divisor + b.divisor);
    let variance = mean * (a.period / a.divisor + b.period / b.divisor);
    if (this.shares) {
      const pooled = (before * a.samples + after * b.samples) / (a.samples + b.samples);
      variance += pooled * (1 - pooled) * (1 / a.samples + 1 / b.samples);
    }
    const errors = amounts[0] === this.sides[0].tally.all ? TOTAL_ERRORS : ROW_ERRORS;
    const noise = Math.max(errors * Math.sqrt(variance), this.spread(measure));
    const change = after - before;
    const estimated = amounts.some((amount) => amount.estimated);
    return { before, after, change, noise: !(Math.abs(change) > noise), estimated };
  }

  /** What the runs' own differences explain. @param {(tally: Tally) => Amount} measure */
  spread(measure) {
    if (!this.spreadFactor) return 0;
    const [a, b] = this.sides.map(({ byRun }) => byRun.map((tally) => measure(tally).weight));
    const freedom = this.sides[0].runs + this.sides[1].runs - 2;
    return this.spreadFactor * Math.sqrt((sumOfSquares(a) + sumOfSquares(b)) / freedom);
  }
}
