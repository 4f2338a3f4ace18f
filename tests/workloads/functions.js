// usage: node functions.js SHAPE SECONDS
// Each busy function prints its own backtrace and the CPU time that it took, as a line of JSON.
'use strict';
const { writeSync } = require('node:fs');
const { isMainThread, Worker, workerData } = require('node:worker_threads');
const { deflateSync } = require('node:zlib');

const [shape, seconds] = isMainThread ? process.argv.slice(2) : workerData;
Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (_, sites) => sites;
let frames = [];

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function note() {
  const sites = new Error().stack.slice(1).filter((site) => site.getFileName() === __filename);
  frames = sites.reverse().map((site) => [site.getFunctionName(), site.getLineNumber()]);
}

function timed(share, work) {
  const start = cpuSeconds();
  for (let first = true; cpuSeconds() - start < share * seconds; first = false) work(first);
  writeSync(1, JSON.stringify({ frames, seconds: cpuSeconds() - start }) + '\n');
}

// Each does its work on the line that notes its backtrace.
function small(first, i) {
  if (first) note(); let x = i; for (let k = 0; k < 40; k++) x = (x * 31 + k) % 1009; return x;
}

const pattern = /[}{'"]/;
class App {
  step(first) {
    let sum = pattern.test(`${'}'}`) ? 1 : 0;
    for (let i = 0; i < 5000; i++) sum += small(first && i === 0, i);
    return sum;
  }

  static größe(first) {
    if (first) note(); let x = 1; for (let k = 0; k < 2e5; k++) x = (x * 31 + k) % 1009; return x;
  }
}

const noise = require('node:crypto').randomBytes(1 << 17);
function squeeze(first) {
  if (first) note(); return deflateSync(noise).length;
}

// Each closure is new, and young objects are moved all the time.
function fresh(first) {
  const kept = new Array(2000).fill(0).map(() => ({}));
  const young = function young() {
    if (first) note(); let x = 1; for (let k = 0; k < 2e5; k++) x = (x * 31 + k) % 1009; return x;
  };
  return young() + kept.length;
}

// Each is compiled, run, and then freed, so that the next can have its place.
function reuse() {
  for (let round = 0; round < 12; round++) {
    const body = `${'\n'.repeat(round)}let x = 1; for (let k = 0; k < 4e5; k++) x = (x * 31 + k) % 1009;`;
    const made = (0, eval)(`(function made${round}() {${body} return x; })`);
    for (const start = cpuSeconds(); cpuSeconds() - start < seconds / 12; ) made();
    globalThis.gc();
  }
}

function nap(milliseconds) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

nap(200); // A libnode is recognised only once it has been mapped.
if (shape === 'worker' && isMainThread) {
  new Worker(__filename, { workerData: ['native', seconds] });
} else if (shape === 'shares') {
  const app = new App();
  timed(0.6, (first) => app.step(first));
  timed(0.4, App.größe);
} else if (shape === 'native') {
  timed(1, squeeze);
} else if (shape === 'closures') {
  timed(1, fresh);
} else if (shape === 'reuse') {
  reuse();
} else {
  nap(1000 * seconds);
}
// Lines are read from a process's memory, a moment after their samples.
setTimeout(() => {}, 300);
