// Reads a Firefox Profiler file: with that profiler's own loader if $PROFILER_CLI names its
// command, and else by the format.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

/**
 * @typedef {object} Contents Of all threads together. Times are in ms.
 * @property {[name: string, self: number][]} functions A name may stand more than once.
 * @property {{name: string, duration: number, hasStack: boolean}[]} markers
 */

/** @param {string} program @param {string} file @returns {Contents} */
function loadProfile(program, file) {
  const env = { ...process.env, PROFILER_CLI_SESSION_DIR: `${file}.d` };
  const options = /** @type {const} */ ({ env, encoding: 'utf8', maxBuffer: 1 << 30 });
  const id = `s${Date.now()}`;
  const session = ['--session', id];
  const run = (/** @type {string[]} */ ...words) =>
    execFileSync(program, [...words, ...session], options);
  const ask = (/** @type {string[]} */ ...words) => JSON.parse(run(...words, '--json'));
  // It waits only half a second for its daemon, which on a busy machine is still starting.
  // A question before the socket is there makes it forget the session.
  spawnSync(program, ['load', file, ...session], options);
  for (let tries = 0; !existsSync(`${file}.d/${id}.sock`) && tries < 60; tries++) {
    spawnSync('sleep', ['0.5']);
  }
  try {
    /** @type {{threadHandle: string}[]} */
    const threads = ask('thread', 'list', '--limit', '0').threads;
    const handles = threads.map((one) => one.threadHandle);
    const all = ['--thread', handles.join(), '--limit', '0'];
    /** @type {{name: string, selfSamples: number}[]} It drops the weights of threads it merges. */
    const functions = handles.flatMap(
      (handle) => ask('thread', 'functions', '--thread', handle, '--limit', '0').functions,
    );
    /** @type {{name: string, duration?: number, hasStack: boolean}[]} */
    const markers = ask('thread', 'markers', '--list', ...all).flatMarkers ?? [];
    return {
      functions: functions.map(({ name, selfSamples }) => [name, selfSamples]),
      markers: markers.map(({ name, duration = 0, hasStack }) => ({ name, duration, hasStack })),
    };
  } finally {
    run('stop');
  }
}

/** @param {string} file @returns {Contents} */
function decodeProfile(file) {
  const { threads, shared } = JSON.parse(readFileSync(file, 'utf8'));
  const { stringArray, stackTable, frameTable, funcTable } = shared;
  /** @type {Contents} */
  const contents = { functions: [], markers: [] };
  for (const { samples, markers } of threads) {
    for (let at = 0; at < samples.length; at++) {
      const func = frameTable.func[stackTable.frame[samples.stack[at]]];
      contents.functions.push([stringArray[funcTable.name[func]], samples.weight[at]]);
    }
    for (let at = 0; at < markers.length; at++) {
      contents.markers.push({
        name: stringArray[markers.name[at]],
        duration: markers.phase[at] ? markers.endTime[at] - markers.startTime[at] : 0,
        hasStack: 'cause' in markers.data[at],
      });
    }
  }
  return contents;
}

/** @param {string} file */
export function readFirefoxProfile(file) {
  const { PROFILER_CLI } = process.env;
  return PROFILER_CLI ? loadProfile(PROFILER_CLI, file) : decodeProfile(file);
}
