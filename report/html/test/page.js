// Uses the page as a reader would, and holds it to opreport's numbers.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inflateSync } from 'node:zlib';
import { Browser } from './browser.js';
import { START, directory, jsonRows, known, opreport, others } from './support.js';
import { packedData, runChecks, writePage } from './support.js';

const [real] = others;
const FRAME_HEIGHT = 20;
const browser = await Browser.start();

/** Where the rate varied, text reports scale the samples that JSON gives. @param {string} words */
function reportRows(words, session = known) {
  const rows = jsonRows(`-l --merge=all ${words}`, session);
  const total = rows.reduce((sum, row) => sum + row.samples, 0);
  return rows.map(({ symbol, percent }) => {
    return { symbol, percent, samples: Math.round((percent * total) / 100) };
  });
}

const count = (/** @type {number} */ samples) => samples.toLocaleString('en-US');

/** The share and the samples of the stacks that match, by opreport. @param {RegExp} pattern */
function foldedShare(pattern) {
  const lines = opreport('--format=folded event:TIMER').trim().split('\n');
  const sum = (/** @type {string[]} */ some) =>
    some.reduce((total, line) => total + Number(line.split(' ').pop()), 0);
  const samples = sum(lines.filter((line) => pattern.test(line)));
  return [`${((100 * samples) / sum(lines)).toFixed(2)}%`, count(samples)];
}

const tableRows = () =>
  browser.run(() =>
    [...document.querySelectorAll('tbody tr')].map((row) =>
      [...row.children].map((cell) => cell.textContent ?? ''),
    ),
  );

/** Every function has opreport's share and samples. @param {string} words */
async function expectTable(words, session = known) {
  const shown = (await tableRows()).filter((row) => row[1] !== '0');
  const expected = reportRows(words, session);
  assert.deepEqual(
    shown.map(([share, samples]) => `${share} ${samples}`),
    expected.map((row) => `${row.percent.toFixed(2)}% ${count(row.samples)}`),
  );
  assert.equal(shown[0].at(-2), expected[0].symbol);
}

/** @param {number} depth @param {number} across From 0 to 1. */
async function framePoint(depth, across) {
  const { x, y, width } = await browser.box('#flame canvas');
  return { x: x + width * across, y: y + (depth + 0.5) * FRAME_HEIGHT };
}

/** @param {number} depth @param {number} across */
async function frameTip(depth, across) {
  await browser.mouse('Moved', await framePoint(depth, across));
  return browser.text('#tip:not([hidden])');
}

/** @param {number} depth @param {number} across */
function frameColour(depth, across) {
  return browser.run(
    (y, fraction) => {
      const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector('#flame canvas'));
      const copy = new OffscreenCanvas(1, 1).getContext('2d');
      copy?.drawImage(canvas, -Math.round(canvas.width * fraction), -y);
      return [...(copy?.getImageData(0, 0, 1, 1).data ?? [])];
    },
    depth * FRAME_HEIGHT + 2,
    across,
  );
}

const fragment = () => browser.run(() => location.hash.slice(1));
const page = writePage('known');

await runChecks({
  async 'the table counts recursion once, and sorts'() {
    await browser.open(page);
    await expectTable('event:TIMER');
    const walk = (await tableRows()).find((row) => row[3] === 'walk');
    assert.equal(walk?.[2], foldedShare(/;walk/)[0]);
    await browser.click('th button', 'Total');
    assert.equal((await tableRows())[0][3], 'main');
    await browser.click('th button', 'Function');
    await browser.click('th button', 'Function');
    assert.equal((await tableRows())[0][3], '名前が長い関数');
  },

  async 'a click zooms, the address keeps it, and Back undoes it'() {
    await browser.open(page);
    assert.match(await frameTip(1, 0.9), /^server|^pool/);
    await browser.clickAt(await framePoint(3, 0.2));
    const [share, samples] = foldedShare(/main;work/);
    const status = `workTotal ${share} · ${samples} samples`;
    assert.equal(await browser.text('#flame-status'), status);
    assert.match(await frameTip(4, 0.9), /^mix/);
    const zoomed = await fragment();
    await browser.run(
      () => new Promise((done) => (addEventListener('popstate', () => done(0)), history.back())),
    );
    assert.match(await browser.text('#flame-status'), /^all/);
    await browser.open(page, zoomed);
    assert.equal(await browser.text('#flame-status'), status);
  },

  async 'program, library, kernel and JIT have their own colours'() {
    await browser.open(page, 'inverted=1&theme=light');
    /** @type {[RegExp, number, string][]} The channels, from the strongest. */
    const frames = [
      [/^heavy/, 0.5, 'gbr'],
      [/^mix/, 0.7, 'bgr'],
      [/^tcp_send/, 0.85, 'rgb'],
      [/^jitted/, 0.95, 'brg'],
    ];
    for (const [name, across, order] of frames) {
      assert.match(await frameTip(1, across), name);
      const pixel = await frameColour(1, across);
      const strength = (/** @type {string} */ channel) => pixel['rgb'.indexOf(channel)];
      assert.equal([...'rgb'].sort((a, b) => strength(b) - strength(a)).join(''), order);
    }
  },

  async 'the keyboard alone inverts, zooms, searches and selects time'() {
    await browser.open(page);
    await browser.press('i', 'f', 'ArrowDown', 'ArrowRight', 'Enter', 'ArrowDown');
    const [share, samples] = foldedShare(/work;mix /);
    assert.equal(await browser.text('#flame-status'), `workTotal ${share} · ${samples} samples`);
    await browser.press('/', ...'WAL');
    assert.equal(await browser.text('#matched'), `${foldedShare(/;walk/)[0]} matched`);
    assert.deepEqual((await tableRows()).map((row) => row[3]), ['walk']);

    await browser.open(page);
    for (let tabs = 0; !(await browser.texts('.load canvas:focus')).length; tabs++) {
      assert.ok(tabs < 30, 'Tab never reaches the timeline');
      await browser.press('Tab');
    }
    await browser.press('ArrowRight', 'ArrowRight');
    assert.equal(await fragment(), 'time=0.2-1.2');
    await expectTable(`event:TIMER since:@${START}.2 until:@${START + 1}.2`);
  },

  async 'dragging across the timeline narrows everything'() {
    await browser.open(page);
    const { x, y, width } = await browser.box('.load canvas');
    await browser.drag({ x: x + width * 0.795, y: y + 50 }, { x: x + width * 0.305, y: y + 50 });
    assert.equal(await fragment(), 'time=3-8');
    const words = `event:TIMER since:@${START + 3} until:@${START + 8}`;
    await expectTable(words);
    const samples = reportRows(words).reduce((sum, row) => sum + row.samples, 0);
    const status = `allTotal 100.00% · ${count(samples)} samples`;
    assert.equal(await browser.text('#flame-status'), status);
    const demo = reportRows(`${words} image:/src/demo`).reduce((sum, row) => sum + row.samples, 0);
    const [legend] = await browser.texts('.programs button');
    assert.equal(legend, `demo${((100 * demo) / samples).toFixed(2)}%`);
    await browser.click('#clear');
    await expectTable('event:TIMER');
  },

  async 'each filter selects what its tag does'() {
    await browser.open(page);
    for (const [menu, option, words] of [
      ['program', 'demo', 'image:/src/demo'],
      ['process', 'server 200', 'tgid:200'],
      ['thread', 'pool 201', 'tid:201'],
      ['cpu', '1', 'cpu:1'],
    ]) {
      await browser.choose(menu, option);
      await expectTable(`event:TIMER ${words}`);
      await browser.choose(menu, 'All');
    }
    await browser.choose('event', 'page-faults');
    await expectTable('event:page-faults');
    await browser.choose('event', 'OFF_CPU');
    assert.deepEqual((await tableRows())[0], ['100.00%', '2.5 s', '100.00%', 'nap', 'demo']);
  },

  async 'the process tree shows commands, and selects a process'() {
    await browser.open(page);
    await browser.click('#show-processes');
    assert.deepEqual((await browser.texts('.lanes .name')).slice(0, 3), ['make', 'demo', 'server']);
    const { x, y } = await browser.box('.lanes canvas');
    await browser.mouse('Moved', { x: x + 200, y: y + 30 });
    assert.match(await browser.text('#tip'), /^demo \(100\)demo <b>input<\/b>/);
    await browser.clickAt({ x: x + 200, y: y + 50 });
    await expectTable('event:TIMER tgid:200');
  },

  async 'callers and callees lead to each other'() {
    await browser.open(page);
    await browser.click('tbody tr', 'mix');
    assert.deepEqual(await browser.texts('.callers'), ['76.92%300workdemo', '23.08%90walkdemo']);
    await browser.click('.callers', 'walk');
    assert.deepEqual(await browser.texts('.callees'), [
      '100.00%130walkdemo',
      '69.23%90mixlibmix.so',
    ]);
  },

  async 'hostile names and addresses stay text'() {
    await browser.open(page, 'processes=1&event=99&fn=1e9&process=7777&time=x-&zoom=..&tab=<b>');
    const names = (await tableRows()).map((row) => row[3]);
    for (const name of [
      '</script><script>window.broken=1</script>',
      '<img src=x onerror=window.broken=1>',
      '<!--<script>',
      'quote"\'\\&amp;\\x1b[31m\\xff',
      '__proto__',
    ]) {
      assert.ok(names.includes(name), name);
      await browser.click('tbody tr', name);
      assert.equal(await browser.text('#detail-name'), name);
    }
    assert.deepEqual(await browser.texts('img, svg, b, i'), []);
    assert.equal(await browser.run(() => 'broken' in window), false);
    await browser.press('/', ...'/(/');
    assert.equal(await browser.text('#matched'), '0.00% matched');
  },

  async 'quality is shown, and dark follows the system'() {
    const features = [{ name: 'prefers-color-scheme', value: 'dark' }];
    await browser.send('Emulation.setEmulatedMedia', { features });
    await browser.open(page);
    const background = () => browser.run(() => getComputedStyle(document.body).backgroundColor);
    assert.equal(await background(), 'rgb(15, 18, 22)');
    await browser.click('#theme');
    assert.equal(await background(), 'rgb(244, 245, 247)');
    await browser.click('#quality', 'Check quality');
    assert.match(await browser.text('dialog[open]'), /77 samples lost/);
  },

  async 'without stacks, and at a changing rate, it groups by image'() {
    await browser.open(writePage('flat', 'session:flat'));
    await expectTable('session:flat');
    assert.match(await frameTip(2, 0.9), /^libmix\.so.*30\.00%/);
    assert.match(await frameTip(3, 0.9), /^mix/);
  },

  async 'an event in bytes is shown in bytes'() {
    await browser.open(writePage('units', 'session:units'));
    await browser.choose('event', 'ALLOCATED');
    assert.deepEqual((await tableRows())[0].slice(0, 4), ['100.00%', '30 MiB', '100.00%', 'grow']);
    const { x, y } = await browser.box('.load canvas');
    await browser.mouse('Moved', { x: x + 2, y: y + 50 });
    assert.match(await browser.text('#tip'), /demo30 MiB a second/);
  },

  async 'a comparison marks what grew, what shrank and what is noise'() {
    await browser.open(writePage('compared', '{ session:before } { }'));
    const rows = await tableRows();
    const before = reportRows('event:TIMER session:before');
    for (const { symbol, percent } of reportRows('event:TIMER').slice(0, 5)) {
      const old = before.find((row) => row.symbol === symbol)?.percent ?? 0;
      const shown = rows.find((row) => row[4] === symbol);
      assert.deepEqual(shown?.slice(1, 3), [`${old.toFixed(2)}%`, `${percent.toFixed(2)}%`]);
    }
    assert.match(rows.find((row) => row[4] === 'heavy')?.[0] ?? '', /^\+/);
    assert.match(rows.find((row) => row[4] === 'mix')?.[0] ?? '', /^−/);
    assert.match(rows.find((row) => row[4] === 'walk')?.[0] ?? '', /^~/);
    await browser.press('i');
    const [grew, shrank] = [await frameColour(1, 0.5), await frameColour(1, 0.7)];
    assert.ok(grew[0] > grew[2] && shrank[2] > shrank[0]);
  },

  async 'a pruned page says so, and keeps its totals'() {
    await browser.open(join(directory, 'pruned.html'));
    assert.match(await browser.text('#pruning:not([hidden])'), /^Pruned.*\[pruned\]/);
    assert.deepEqual((await tableRows()).slice(0, 2), [
      ['83.33%', '30,000', '83.33%', 'cold', 'demo'],
      ['16.67%', '6,000', '16.67%', 'hot', 'demo'],
    ]);
    await browser.open(join(directory, 'pruned.html'), 'time=4.8-9.7');
    const [[, estimate]] = await tableRows();
    assert.ok(Math.abs(Number(estimate.replace(',', '')) / ((30000 * 49) / 97) - 1) < 0.05);
    await browser.open(writePage('long', 'session:long'), 'time=0-3600');
    assert.match(await browser.text('#pruning:not([hidden])'), /two hours/);
    await expectTable(`session:long until:@${START + 60}`);
  },

  async 'damage is named, and time whose samples were lost is marked'() {
    await browser.open(join(directory, 'damaged.html'));
    assert.match(await browser.text('#damage:not([hidden])'), /incomplete.*1\.db is damaged/);
    const { x, y, width, height } = await browser.box('.load canvas');
    for (const [across, lossy] of /** @type {const} */ ([[0.5, true], [0.8, false]])) {
      await browser.mouse('Moved', { x: x + width * across, y: y + height / 2 });
      assert.equal(/were lost/.test(await browser.text('#tip:not([hidden])')), lossy);
    }
  },

  async 'source and assembly hold all of a real function, unless left out'() {
    if (!real) return;
    const withSource = writePage('real', '', real);
    const without = writePage('bare', '--no-source', real);
    const [hottest] = reportRows('', real);
    await browser.open(withSource);
    assert.equal((await tableRows())[0][1], count(hottest.samples));
    await browser.click('#detail-tabs button', 'Assembly');
    const shares = (await browser.texts('.line :first-child')).filter(Boolean).map(parseFloat);
    assert.ok(Math.abs(shares.reduce((sum, share) => sum + share) - 100) < 0.01 * shares.length);
    await browser.click('#detail-tabs button', 'Source');
    const [path] = await browser.texts('.heading');
    const [, , number, text] = await browser.texts('.hottest > *');
    assert.ok((await browser.texts('#sources li')).includes(path));
    assert.equal(text, readFileSync(path, 'utf8').split('\n')[Number(number) - 1]);

    const holdsSource = (/** @type {string} */ file) =>
      inflateSync(Buffer.from(packedData(file), 'base64')).includes(JSON.stringify(text));
    assert.deepEqual([withSource, without].map(holdsSource), [true, false]);
  },

  async 'nothing was fetched, and nothing reached the console'() {
    const pages = browser.requests.filter((url) => /^file:.*\.html(#|$)/.test(url));
    assert.ok(pages.length > 0);
    assert.deepEqual(browser.requests.filter((url) => !url.startsWith('data:')), pages);
    assert.deepEqual(browser.complaints, []);
  },
});
await browser.close();
