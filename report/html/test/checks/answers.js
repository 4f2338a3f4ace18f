// Pruned pages, waits and comparisons.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { browser, expectTable, frameColour, frameTip, reportRows, tableRows } from '../reader.js';
import { START, directory, jsonRows, realWaits, writePage } from '../support.js';

export const answers = {
  async 'a pruned page has true totals, and marks what it estimates'() {
    const pruned = join(directory, 'pruned.html');
    await browser.open(pruned, 'sort=total');
    assert.match(await browser.text('#pruning:not([hidden])'), /^Pruned.*random sample/);
    const expected = jsonRows('-c --merge=all session:deep').filter((row) => !row.callee);
    const rows = await tableRows();
    assert.equal(rows.length, expected.length);
    for (const { symbol, percent, total_percent: total } of expected) {
      const [self, , shown] = rows.find((row) => row[3] === symbol) ?? [];
      assert.ok(Math.abs(+self.slice(0, -1) - percent) < 0.0051, `${symbol}: ${self}`);
      assert.ok(Math.abs(+shown.slice(0, -1) - total) < 0.0051, `${symbol}: ${shown}`);
    }
    await browser.open(pruned, 'time=4.8-9.7&search=hub');
    const [[, , estimate]] = await tableRows();
    const words = `-c --merge=all session:deep since:@${START + 4}.8 until:@${START + 9}.7`;
    const truth = jsonRows(words).find((row) => row.symbol === 'hub' && !row.callee);
    assert.ok(Math.abs(Number(/^≈(.*)%/.exec(estimate)?.[1]) - truth?.total_percent) < 1, estimate);
    assert.equal(await browser.text('#matched'), `${estimate} matched`);
    assert.match(await browser.text('.callees'), /^≈100\.00%.*cold/);

    await browser.open(writePage('long', 'session:long'), 'time=0-3600');
    assert.match(await browser.text('#pruning:not([hidden])'), /two hours/);
    await expectTable(`session:long until:@${START + 60}`);
  },

  async 'a command that mostly waited opens with its waits, at the line that waited'() {
    if (!realWaits) return;
    await browser.open(writePage('waits', '', realWaits));
    assert.equal(await browser.text('#event :checked'), 'OFF_CPU');
    assert.equal(await browser.text('#detail-name'), 'wait_for_mutex');
    const [share, , , text] = await browser.texts('.hottest > *');
    assert.deepEqual([share, text.includes('pthread_mutex_lock(&mutex)')], ['100.00%', true]);
  },

  async 'the longest waits are listed, and a mutex leads to the stack that held it'() {
    if (!realWaits) return;
    await browser.open(writePage('waits', '--wall', realWaits));
    const [longest] = await tableRows('#list');
    assert.match(longest.slice(2).join(' in '), /^locker \d+: .*, lock in wait_for_mutex$/);
    await browser.click('#list tbody tr');
    assert.match(await browser.text('#thread :checked'), /^locker/);

    await browser.open(writePage('waits', '--group-by=object', realWaits));
    await browser.click('#list tbody tr', 'mutex');
    assert.equal(await browser.text('#detail-name'), 'wait_for_mutex');
    await browser.click('#list-names button', 'Waker stack');
    assert.match(await browser.text('#list tbody'), /known < main/);
  },

  async 'a comparison goes by time, so what stayed the same is no change'() {
    await browser.open(writePage('compared', '{ session:before } { }'), 'inverted=1');
    const rows = await tableRows();
    assert.deepEqual(rows[0].slice(0, 6), [
      '+40 ms/s', '+60.2%', '66.5 ms/s', '107 ms/s', '+40 ms/s', 'heavy',
    ]);
    assert.ok(rows.slice(1).every(([change]) => change === '~ 0'));
    assert.match(await browser.text('#total'), /\+27\.1%.*Comparing rates/);
    assert.match(await frameTip(1, 0.7), /^mix.*within noise/);
    const [grew, same] = [await frameColour(1, 0.5), await frameColour(1, 0.7)];
    assert.ok(grew[0] > 2 * grew[2] && Math.abs(same[0] - same[2]) < 30);

    await browser.open(writePage('runs', '{ session:runs } { session:slower }'));
    assert.match(await browser.text('#total'), /mean of 3 runs/);
    assert.deepEqual((await tableRows())[0].slice(0, 4), ['+200 ms', '+66.7%', '300 ms', '500 ms']);
    assert.match(await browser.text('#failures:not([hidden])'), /session:slower: .*signal 11/);
  },

  async '--top, --sort=total, --own-code and --inverted hold in the page'() {
    const words = '--top=2 -l --sort=total --own-code event:TIMER';
    await browser.open(writePage('top', words));
    assert.deepEqual(
      (await tableRows()).map((row) => `${row[3]} ${row[0]} ${row[2]}`),
      jsonRows(`--merge=all ${words}`).map(
        (row) => `${row.symbol} ${row.percent.toFixed(2)}% ${row.total_percent.toFixed(2)}%`,
      ),
    );
    assert.match(await browser.text('#title'), /--own-code/);
    await browser.click('#functions .more', 'left');
    assert.ok((await tableRows()).length > 2);
    await browser.open(writePage('top', '--inverted'));
    assert.match(await frameTip(1, 0.5), /^heavy/);
  },

  async 'each object has its calls, bytes, errors and callers'() {
    await browser.open(writePage('io', 'session:io'));
    assert.deepEqual(await tableRows('#list'), [
      ['75.00%', '300 ms', '40', '5 MiB', '', '', '/data/a=b.db'],
      ['22.50%', '90 ms', '7', '', '2 KiB', '', 'tcp:127.0.0.1:80'],
      ['2.50%', '10 ms', '3', '', '', '3 ENOENT', '/etc/a.conf'],
    ]);
    assert.equal(await browser.text('#list th.count'), 'Calls');
    await browser.click('#list tr', 'a.conf');
    assert.equal((await tableRows('#list')).length, 3);
    assert.deepEqual((await tableRows())[0].slice(0, 2), ['100.00%', '10 ms']);
    assert.equal(await browser.text('#detail-name'), 'configure');
    await browser.press('x');
    assert.equal(await browser.text('#detail-name'), 'load');
  },

  async 'a spike is listed as opreport lists it, and leads to its time and function'() {
    const [spike, ...more] = jsonRows('--spikes session:burst');
    assert.deepEqual([spike.symbol, more], ['compact', []]);
    for (const words of ['--spikes', '']) {
      await browser.open(writePage('burst', `${words} session:burst`));
      const rows = (await tableRows('#list')).map((row) => [row[0], row[1], row.at(-1)]);
      const times = [spike.begin - START, spike.end - spike.begin].map((time) => `${time} s`);
      assert.deepEqual(rows, [[...times, 'compact']]);
    }
    await browser.click('#list tbody tr');
    await expectTable(`session:burst since:@${spike.begin} until:@${spike.end}`);
    assert.equal(await browser.text('#detail-name'), 'compact');
    await browser.open(writePage('burst', `--spikes session:burst until:@${START + 29}`));
    assert.match(await browser.text('#list-note'), /^Nothing unusual/);
  },

  async "a script's function has its file and its lines"() {
    await browser.open(writePage('script', 'session:script'), 'tab=source');
    assert.deepEqual((await tableRows())[0].slice(3), ['Handler.serve', 'app.py:2']);
    assert.deepEqual(await browser.texts('.hottest > *'), ['75.00%', '300', '4', '  send(page)']);
  },

  async 'a comparison of shares marks what grew, what shrank and what is noise'() {
    await browser.open(writePage('compared', '--shares { session:before } { }'));
    const rows = await tableRows();
    const before = reportRows('event:TIMER session:before');
    for (const { symbol, percent } of reportRows('event:TIMER').slice(0, 5)) {
      const old = before.find((row) => row.symbol === symbol)?.percent ?? 0;
      const shown = rows.find((row) => row[5] === symbol);
      assert.deepEqual(shown?.slice(2, 4), [`${old.toFixed(2)}%`, `${percent.toFixed(2)}%`]);
    }
    assert.match(rows.find((row) => row[5] === 'heavy')?.[0] ?? '', /^\+/);
    assert.match(rows.find((row) => row[5] === 'mix')?.[0] ?? '', /^−/);
    assert.match(rows.find((row) => row[5] === 'walk')?.[0] ?? '', /^~/);
    await browser.press('i');
    const [grew, shrank] = [await frameColour(1, 0.5), await frameColour(1, 0.7)];
    assert.ok(grew[0] > grew[2] && shrank[2] > shrank[0]);
  },
};
