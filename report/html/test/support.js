// What the tests share. CTest runs each of them as:
//   node TEST.js DIRECTORY SESSION [REAL_SESSION [REAL_SESSION_OF_WAITS]]
// tests/e2e/views/page_test.cpp makes the sessions, and some pages in DIRECTORY.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export const [directory, known, real, realWaits] = process.argv.slice(2);
/** When the session's profiles begin, in seconds since the epoch. */
export const START = 1700000000;

/** @param {string} words */
export function opreport(words, session = known) {
  const options = [`--session-dir=${session}`, ...words.split(' ').filter(Boolean)];
  return execFileSync('opreport', options, { encoding: 'utf8', stdio: 'pipe', maxBuffer: 1 << 28 });
}

/** @param {string} words @returns {Record<string, any>[]} */
export function jsonRows(words, session = known) {
  return JSON.parse(opreport(`--format=json ${words}`, session)).rows;
}

/** @param {string} name */
export function writePage(name, words = '', session = known) {
  const file = join(directory, `${name}.html`);
  opreport(`--format=html -o ${file} ${words}`, session);
  return file;
}

/** In base 64. @param {string} file */
export function packedData(file) {
  return /id="profile"[^>]*>([^<]*)/.exec(readFileSync(file, 'utf8'))?.[1] ?? '';
}

/**
 * Those whose names hold $CHECK, or all; even after a failure.
 * @param {Record<string, () => Promise<void>>} checks
 */
export async function runChecks(checks) {
  for (const [name, check] of Object.entries(checks)) {
    if (!name.includes(process.env.CHECK ?? '')) continue;
    try {
      await check();
      console.log(`ok: ${name}`);
    } catch (error) {
      console.log(`FAILED: ${name}\n`, error);
      process.exitCode = 1;
    }
  }
}
