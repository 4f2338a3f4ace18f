// What follows from the data and the state. Each part is computed again only when it changes.
import { Comparison } from './compare.js';
import { mainSide } from './data.js';
import { changeDetector } from './dom.js';
import { parseSteps } from './state.js';
import { Tally } from './tally.js';
/** @import { Data, EventInfo } from './data.js' */
/** @import { State } from './state.js' */

/**
 * @typedef {object} View
 * @property {Data} data
 * @property {State} state
 * @property {EventInfo} event
 * @property {string} filters Differs whenever a filter other than time does.
 * @property {Tally} tally
 * @property {Tally | null} baseline
 * @property {Comparison | null} comparison
 * @property {RegExp | null} pattern Of the search.
 * @property {boolean[] | null} matches By function, while there is a search.
 * @property {string} searchError
 * @property {string} theme
 */

/** Plain text in any case, or /a regular expression/. @param {Data} data @param {string} search */
function findMatches(data, search) {
  if (!search) return { pattern: null, matches: null, searchError: '' };
  const [, pattern, flags] = /^\/(.+)\/(i?)$/.exec(search) ?? [];
  try {
    const literal = search.trim().replace(/[^\w\s]/g, '\\$&');
    const expression = pattern ? new RegExp(pattern, flags) : new RegExp(literal, 'i');
    const matches = data.functions.name.map((name, fn) => fn > 0 && expression.test(name));
    return { pattern: expression, matches, searchError: '' };
  } catch (error) {
    const cause = /** @type {Error} */ (error).message.replace(/^.*: /, '').toLowerCase();
    return { pattern: null, matches: null, searchError: `Bad regular expression: ${cause}` };
  }
}

/** @param {Data} data @param {State} state */
export function sumUp(data, state) {
  const steps = parseSteps(state.time, mainSide(data));
  if (data.sides.length === 1) {
    const tally = new Tally(data, mainSide(data), state, steps);
    return { tally, baseline: null, comparison: null };
  }
  const baseSteps = parseSteps(state.baseTime, data.sides[0]);
  const comparison = new Comparison(data, state, [baseSteps, steps]);
  return { tally: comparison.sides[1].tally, baseline: comparison.sides[0].tally, comparison };
}

/** @param {Data} data @returns {(state: State) => View} */
export function viewMaker(data) {
  const [sumsChanged, searchChanged] = [changeDetector(), changeDetector()];
  /** @type {ReturnType<typeof sumUp>} */
  let sums;
  /** @type {ReturnType<typeof findMatches>} */
  let found;

  return (state) => {
    const { event, program, process, thread, cpu, label } = state;
    const filters = JSON.stringify([event, program, process, thread, cpu, label]);
    if (sumsChanged(filters, state.time, state.baseTime, state.shares)) sums = sumUp(data, state);
    if (searchChanged(state.search)) found = findMatches(data, state.search);
    const preferred = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
    const theme = ['dark', 'light'].includes(state.theme) ? state.theme : preferred;
    return { data, state, event: data.events[event], filters, ...sums, ...found, theme };
  };
}
