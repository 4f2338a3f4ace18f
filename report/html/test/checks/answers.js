// Pruned pages, waits and comparisons.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { browser, expectTable, frameColour, reportRows, tableRows } from '../reader.js';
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

  async 'a comparison marks what grew, what shrank and what is noise'() {
    await browser.open(writePage('compared', '{ session:before } { }'), 'shares=1');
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
