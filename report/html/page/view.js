// What follows from the data and the state. Each part is computed again only when it changes.
import { mainSide } from './data.js';
import { changeDetector } from './dom.js';
import { parseSteps } from './state.js';
import { Tally } from './tally.js';
/** @import { Data, EventInfo } from './data.js' */
/** @import { State } from './state.js' */
/** @import { Amount } from './tally.js' */

/**
 * @typedef {object} View
 * @property {Data} data
 * @property {State} state
 * @property {EventInfo} event
 * @property {string} filters Differs whenever a filter other than time does.
 * @property {Tally} tally
 * @property {Tally | null} baseline
 * @property {boolean[] | null} matches By function, while there is a search.
 * @property {string} theme
 */

/** Plain text in any case, or /a regular expression/. @param {Data} data @param {string} search */
function findMatches(data, search) {
  if (!search) return null;
  const [, pattern] = /^\/(.+)\/$/.exec(search) ?? [];
  try {
    const literal = search.replace(/[^\w\s]/g, '\\$&');
    const expression = pattern ? new RegExp(pattern) : new RegExp(literal, 'i');
    return data.functions.name.map((name, fn) => fn > 0 && expression.test(name));
  } catch {
    return data.functions.name.map(() => false);
  }
}

/** A fragment may come from another report. @param {Data} data @param {State} state */
function withinBounds(data, state) {
  const below = (/** @type {number} */ index, /** @type {unknown[]} */ list) =>
    index < list.length ? index : -1;
  return {
    ...state,
    event: Math.max(0, below(state.event, data.events)),
    program: data.programs.includes(state.program) ? state.program : '',
    process: below(state.process, mainSide(data).processes.pid),
    fn: below(state.fn, data.functions.name),
  };
}

/** @param {Data} data @returns {(state: State) => View} */
export function viewMaker(data) {
  const [tallyChanged, baselineChanged, searchChanged] = [0, 1, 2].map(changeDetector);
  /** @type {Tally} */
  let tally;
  /** @type {Tally | null} */
  let baseline = null;
  /** @type {boolean[] | null} */
  let matches = null;

  return (given) => {
    const state = withinBounds(data, given);
    const filters = [state.event, state.program, state.process, state.thread, state.cpu].join();
    if (tallyChanged(filters, state.time)) {
      tally = new Tally(data, mainSide(data), state, parseSteps(state.time, mainSide(data)));
    }
    if (data.sides.length > 1 && baselineChanged(filters, state.baseTime)) {
      baseline = new Tally(data, data.sides[0], state, parseSteps(state.baseTime, data.sides[0]));
    }
    if (searchChanged(state.search)) matches = findMatches(data, state.search);
    const preferred = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
    const theme = ['dark', 'light'].includes(state.theme) ? state.theme : preferred;
    const event = data.events[state.event];
    return { data, state, event, filters, tally, baseline, matches, theme };
  };
}

/**
 * How a share moved between the two sides, and whether sampling alone could explain it.
 * @param {Tally} baseline @param {Amount} before @param {Tally} tally @param {Amount} after
 */
export function compareShares(baseline, before, tally, after) {
  const [n, m] = [baseline.all.samples, tally.all.samples];
  const change = tally.share(after) - baseline.share(before);
  const pooled = (baseline.share(before) * n + tally.share(after) * m) / (n + m);
  const deviation = Math.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m));
  return { change, noise: !(Math.abs(change) > 3 * deviation) };
}
