// Holds --format=perfetto and --format=firefox to opreport's own rows. scripts/test-viewers runs
// this with those viewers' own readers.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { directory, jsonRows, known, opreport, real, runChecks } from './support.js';
import { readFirefoxProfile } from './viewers/firefox-profiler.js';
import { readPerfetto } from './viewers/perfetto.js';

/** @type {[words: string, session: string][]} */
const TRACES = [
  ['session:traced', known],
  ['session:traced --min-duration=1ms --ignore=flush', known],
  ['session:unsampled', known],
];
if (real) TRACES.push(['', real]);

/** @param {string} format @param {string} words @param {string} session */
function write(format, words, session) {
  const file = join(directory, format);
  opreport(`--format=${format} -o ${file} ${words}`, session);
  return file;
}

/** @param {string} words @param {string} session @returns {Record<string, any>[]} */
function eventRows(words, session) {
  const json = opreport(`--events --format=json ${words}`, session);
  return JSON.parse(json.replace(/("begin_ns":)(\d+)/g, '$1"$2"')).rows;
}

/** Sums that are not 0, to the nanosecond. @param {[string, number][]} pairs */
function sums(pairs) {
  /** @type {Map<string, number>} */
  const all = new Map();
  for (const [name, value] of pairs) all.set(name, (all.get(name) ?? 0) + value);
  return [...all].flatMap(([name, sum]) => (sum ? `${name} ${sum.toFixed(6)}` : [])).sort();
}

await runChecks({
  async 'Perfetto has each event with its time and its stack, each gap, and each sample'() {
    for (const [words, session] of TRACES) {
      const rows = eventRows(words, session);
      const { slices, sampled } = await readPerfetto(write('perfetto', words, session));
      /** @param {string} kind @param {string} name @param {...unknown} rest */
      const line = (kind, name, ...rest) => [kind, kind === 'gap' ? '' : name, ...rest].join(' ');
      assert.deepEqual(
        slices
          .filter(({ kind }) => kind !== 'cpu')
          .map(({ kind, name, begin, duration }) => line(kind, name, begin, duration))
          .sort(),
        rows.map((row) => line(row.kind, row.name, row.begin_ns, row.duration)).sort(),
      );
      const timeOf = (/** @type {Record<string, any>[]} */ all, /** @type {string} */ wanted) =>
        all.reduce((sum, { kind, duration }) => sum + (kind === wanted ? duration : 0), 0);
      assert.equal(timeOf(slices, 'cpu'), timeOf(rows, 'running'));
      const stacks = new Set(slices.map(({ begin, stack }) => `${begin} ${stack}`));
      for (const { begin_ns: begin, stack } of rows.filter((row) => row.stack)) {
        const frames = stack.replace(/_\[[kj]\]/g, '').split(';');
        assert.ok(stacks.has(`${begin} ${frames.reverse().join(' < ')}`), stack);
      }
      const samples = rows.filter(({ kind }) => kind === 'sample');
      assert.deepEqual(sampled.sort(), samples.map(({ symbol }) => symbol ?? '[unknown]').sort());
    }
  },

  async 'the Firefox Profiler has each event as a marker, and the samples as samples'() {
    for (const [words, session] of TRACES) {
      const rows = eventRows(words, session).filter(({ kind }) => kind !== 'sample');
      const { markers, functions } = readFirefoxProfile(write('firefox', words, session));
      assert.deepEqual(
        markers
          .map(({ name, duration, hasStack }) => {
            return [name.replace(/.*dropped.*/, '[dropped]'), Math.round(duration * 1e6), hasStack];
          })
          .sort(),
        rows.map(({ name, duration, symbol }) => [name, duration, symbol !== null]).sort(),
      );
      const counted = words.includes('unsampled')
        ? []
        : jsonRows(`-l --merge=all ${words.replace(/--min-duration=\S+/, '')}`, session);
      assert.deepEqual(sums(functions), sums(counted.map((row) => [row.symbol, row.samples])));
    }
  },

  async 'the Firefox Profiler has the totals of an ordinary profile'() {
    /** @type {[words: string, amount: (row: Record<string, any>) => number][]} */
    const cases = [
      ['event:TIMER image-exclude:*svg*', (row) => row.samples],
      ['session:long', (row) => row.samples],
      ['session:flat', (row) => row.percent * 4],
      ['session:units event:ALLOCATED', (row) => row.weight],
      ['session:units event:LIVE', (row) => row.weight],
    ];
    for (const [words, amount] of cases) {
      const { functions } = readFirefoxProfile(write('firefox', words, known));
      const rows = jsonRows(`-l --merge=all ${words}`);
      assert.deepEqual(sums(functions), sums(rows.map((row) => [row.symbol, amount(row)])));
    }
    const waits = readFirefoxProfile(write('firefox', 'event:OFF_CPU', known));
    assert.deepEqual(sums(waits.functions), ['[blocked] 2500.000000']);
  },

  async 'Perfetto is refused without a trace, and both for a comparison'() {
    assert.throws(() => write('perfetto', '', known), /--trace/);
    for (const format of ['perfetto', 'firefox']) {
      assert.throws(() => write(format, '{ session:traced } { }', known), /no form in this format/);
    }
  },
});
