// Every part of the page shows opreport's numbers, and its controls work.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inflateSync } from 'node:zlib';
import { browser, count, expectTable, foldedShare, fragment, frameColour } from '../reader.js';
import { framePoint, frameTip, page, reportRows, tabTo, tableRows } from '../reader.js';
import { START, directory, opreport, packedData, real, writePage } from '../support.js';

export const basics = {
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
    await browser.back();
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
    await tabTo('.load canvas');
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
    const [waited] = await tableRows();
    assert.deepEqual(waited, ['100.00%', '2.5 s', '100.00%', '100.00%', 'nap', 'demo']);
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
  },

  async 'quality is shown, and dark follows the system'() {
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
    assert.deepEqual((await tableRows())[0].slice(0, 2), ['100.00%', '30 MiB']);
    const { x, y } = await browser.box('.load canvas');
    await browser.mouse('Moved', { x: x + 2, y: y + 50 });
    assert.match(await browser.text('#tip'), /demo30 MiB a second/);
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

  async 'callers and callees lead to each other, with the percentages of opreport -c'() {
    await browser.open(page);
    await browser.click('tbody tr', 'mix');
    assert.deepEqual(await browser.texts('.callers'), ['76.92%300workdemo', '23.08%90walkdemo']);
    await browser.click('.callers', 'walk');
    assert.match(await browser.text('#detail .note'), /calls itself/);
    const entries = opreport('-c -n --merge=all event:TIMER').split(/^-+$/m);
    for (const name of ['walk', 'work', 'heavy']) {
      const entry = entries.find((text) => new RegExp(`^\\d.* ${name}$`, 'm').test(text)) ?? '';
      const expected = [...entry.matchAll(/^ +([1-9]\d*) +([\d.]+) .* (\S+)$/gm)].map(
        ([, samples, percent, symbol]) => `${(+percent).toFixed(2)}% ${count(+samples)} ${symbol}`,
      );
      await browser.click('tbody tr', name);
      const cells = await browser.texts('.neighbour > :not(.image)');
      const shown = expected.map((_, at) => cells.slice(3 * at, 3 * at + 3).join(' '));
      assert.deepEqual(shown.sort(), expected.sort());
      assert.equal(cells.length, 3 * expected.length);
    }
  },

  async 'a hardware event is shown as samples and events, never as time'() {
    await browser.open(writePage('cycles', 'session:units event:cycles'));
    await expectTable('session:units event:cycles');
    assert.equal(await browser.text('#total'), '1,000 samples · 100,000,000 events');
    const { x, y } = await browser.box('.load canvas');
    await browser.mouse('Moved', { x: x + 2, y: y + 50 });
    assert.match(await browser.text('#tip'), /demo100M events a second/);
  },

  async 'a thread that renamed itself has the name that opreport gives it'() {
    await browser.open(writePage('cycles', 'session:units event:cycles'));
    assert.match(opreport('--group-by=thread session:units event:cycles'), /cruncher \(tid:101\)/);
    assert.deepEqual(await browser.texts('#thread option'), ['All', 'demo 100', 'cruncher 101']);
  },

  async 'the title names every filter that the page was written with'() {
    const filters = '--focus=work --ignore=walk --exclude-symbols=heavy --exclude-dependent';
    for (const words of ['tgid:100', '{ session:before } { }']) {
      await browser.open(writePage('filtered', `--focus=work --ignore=walk -e heavy -x ${words}`));
      assert.ok((await browser.text('#title')).endsWith(filters));
    }
  },

  async 'a file that is cut off says so, wherever the cut is'() {
    const text = readFileSync(page, 'utf8');
    const cut = join(directory, 'cut.html');
    for (const mark of ['.swatch', '<main>', '</script>\n<script type="module">', 'class Tally']) {
      writeFileSync(cut, text.slice(0, text.indexOf(mark) - 9));
      await assert.rejects(browser.open(cut), /cut off/);
    }
    writeFileSync(cut, text.replace(packedData(page), packedData(page).slice(0, 400)));
    await assert.rejects(browser.open(cut), /damaged/);
  },
};
