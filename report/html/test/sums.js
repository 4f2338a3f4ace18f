// Holds the page's sums to opreport's JSON for the same selection. It needs no browser.
import assert from 'node:assert/strict';
import { Comparison } from '../page/compare.js';
import { decodeData, imageOf, isCode, mainSide } from '../page/data.js';
import { NO_FILTERS } from '../page/state.js';
import { Tally, loadBy, sumBy } from '../page/tally.js';
import { START, jsonRows, packedData, runChecks, writePage } from './support.js';
/** @import { Data } from '../page/data.js' */
/** @import { Filters, Steps } from '../page/tally.js' */

/** @param {string} words */
const load = (words) => decodeData(packedData(writePage('sums', words)));

/**
 * @param {Data} data @param {string} words Tags, which become the page's own filters.
 * @returns {[Filters, Steps]}
 */
function selection(data, words) {
  const tags = Object.fromEntries(words.split(' ').map((word) => word.split(':')));
  const { processes, stepMs, steps } = mainSide(data);
  const step = (/** @type {string} */ time) => ((+time.slice(1) - START) * 1000) / stepMs;
  const filters = {
    ...NO_FILTERS,
    event: data.events.findIndex(({ name }) => name === tags.event),
    program: tags.image?.split('/').pop() ?? '',
    process: processes.pid.indexOf(+tags.tgid),
    thread: +(tags.tid ?? -1),
    cpu: +(tags.cpu ?? -1),
  };
  return [filters, tags.since ? [step(tags.since), step(tags.until)] : [0, steps]];
}

/** The page escapes the bytes that cannot be shown. @param {string} line */
const isPlain = (line) => !line.includes('quote');

/** Self, total and calls of every function. @param {Data} data @param {string} words */
function expectCallGraph(data, words) {
  const tally = new Tally(data, mainSide(data), ...selection(data, words));
  const label = (/** @type {number} */ fn) =>
    `${imageOf(data, fn).path} ${data.functions.name[fn]}`;
  const code = [...data.functions.name.keys()].filter((fn) => isCode(data, fn));
  const shown = code.flatMap((fn) => {
    const { weight } = tally.neighbours(fn, 'callees');
    if (tally.total.weight[fn] === 0) return [];
    return [
      `${label(fn)}: ${tally.self.weight[fn]} of ${tally.total.weight[fn]}`,
      ...code.filter((to) => weight[to]).map((to) => `${label(fn)} > ${label(to)}: ${weight[to]}`),
    ];
  });
  const expected = jsonRows(`-c --merge=all ${words}`).map((row) =>
    row.callee
      ? `${row.image} ${row.symbol} > ${row.callee_image} ${row.callee}: ${row.total_weight}`
      : `${row.image} ${row.symbol}: ${row.weight} of ${row.total_weight}`,
  );
  assert.deepEqual(shown.filter(isPlain).sort(), expected.filter(isPlain).sort(), words);
}

/**
 * Each function's change, and whether it is noise.
 * @param {string} sides @param {string[]} times Of each side, as tags.
 */
async function expectChanges(sides, times = ['', '']) {
  const data = await load(sides);
  const [[filters, before], [, after]] = times.map((one) => selection(data, `event:TIMER ${one}`));
  const comparison = new Comparison(data, { ...filters, shares: false }, [before, after]);
  let at = 0;
  const words = sides.replaceAll('}', () => `${times[at++]} }`);
  const rows = jsonRows(`-l event:TIMER ${words}`).filter((row) => isPlain(row.symbol));
  for (const row of rows) {
    const fn = data.functions.name.indexOf(row.symbol);
    const shown = comparison.of((tally) => tally.self.at(fn));
    assert.ok(Math.abs(shown.before - row.before) + Math.abs(shown.after - row.after) < 1, words);
    assert.equal(shown.noise, row.change_is_noise, `${row.symbol} in ${words}`);
  }
  return rows.filter((row) => !row.change_is_noise).map((row) => row.symbol);
}

const [known, units] = [await load(''), await load('session:units')];
const STRETCH = `since:@${START + 3} until:@${START + 8}`;

await runChecks({
  async 'functions and calls, under every filter'() {
    for (const filter of ['', 'image:/src/demo', 'tgid:200', 'tid:201', 'cpu:1', 'cpu:0']) {
      for (const time of ['', STRETCH]) expectCallGraph(known, `event:TIMER ${filter} ${time}`);
    }
    expectCallGraph(known, `event:page-faults ${STRETCH}`);
    expectCallGraph(units, `session:units event:ALLOCATED ${STRETCH}`);
    expectCallGraph(units, 'session:units event:cycles');
  },

  async 'a level is the last reading of each process'() {
    for (const filter of ['', STRETCH, 'tgid:200', `since:@${START + 7} until:@${START + 9}`]) {
      expectCallGraph(units, `session:units event:LIVE ${filter}`);
    }
    const side = mainSide(units);
    const levels = loadBy(units, side, selection(units, 'event:LIVE')[0], () => 'all').get('all');
    const rows = jsonRows(`--timeline --step=${side.stepMs}ms session:units event:LIVE`);
    assert.deepEqual([...(levels ?? [])], rows.map((row) => row.weight));
  },

  async 'threads have the weights and the names of --group-by'() {
    const side = mainSide(units);
    const { name, tid } = side.tasks;
    const [filters] = selection(units, 'event:cycles');
    const { amounts } = sumBy(units, side, filters, (task) => `${name[task]} ${tid[task]}`);
    const rows = jsonRows('-l --group-by=thread session:units event:cycles');
    /** @type {Map<string, number>} */
    const expected = new Map();
    for (const row of rows) {
      const key = `${row.comm} ${row.tid}`;
      expected.set(key, (expected.get(key) ?? 0) + row.weight);
    }
    assert.deepEqual(new Map([...amounts].map(([key, { weight }]) => [key, weight])), expected);
  },

  async 'a comparison has the changes and the noise of opreport'() {
    assert.deepEqual(await expectChanges('{ session:before } { }'), ['heavy']);
    const early = `since:@${START} until:@${START + 2}`;
    const changed = await expectChanges('{ session:current } { }', [early, STRETCH]);
    assert.ok(changed.includes('jitted'));
    // "erratic" grew more than "steady", but its runs differ as much among themselves.
    assert.deepEqual(await expectChanges('{ session:runs } { session:slower }'), ['steady']);
  },

  async 'load is that of --timeline, without idle CPUs'() {
    const side = mainSide(units);
    const loads = loadBy(units, side, selection(units, 'event:TIMER')[0], () => 'all').get('all');
    const rows = jsonRows(`--timeline --step=${side.stepMs}ms session:units event:TIMER`);
    assert.deepEqual(
      [...(loads ?? [])].map((value) => value.toFixed(6)),
      rows.map((row) => (row.weight / row.recorded_ns).toFixed(6)),
    );
  },
});
