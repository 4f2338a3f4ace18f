// Reads a Perfetto trace: with Perfetto's own trace processor if $PERFETTO names the folder of its
// web UI, and else by the schema.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runInNewContext } from 'node:vm';
import { Message, encode } from './proto.js';

/**
 * @typedef {object} Slice
 * @property {string} kind
 * @property {string} name
 * @property {string} begin
 * @property {number} duration
 * @property {string} stack
 *
 * @typedef {{slices: Slice[], sampled: string[]}} Contents With each sample's function.
 */

/** Runs the UI's worker, and gives a function that makes a call to it. @param {string} folder */
async function startTraceProcessor(folder) {
  const wasm = readFileSync(join(folder, 'trace_processor.wasm'));
  const self = { location: { href: '' }, onmessage: (/** @type {object} */ data) => data };
  class XMLHttpRequest {
    response = wasm;
    open() {}
    send() {}
  }
  const quiet = { log() {}, warn() {}, error: console.error };
  const globals = { self, XMLHttpRequest, Uint8Array, TextDecoder, performance, crypto };
  runInNewContext(readFileSync(join(folder, 'engine_bundle.js'), 'utf8'), {
    ...globals,
    console: quiet,
    setTimeout,
    importScripts() {},
  });
  await new Promise((ready) => setTimeout(ready));

  /** @type {Uint8Array[]} */
  const replies = [];
  const port = {
    onmessage: (/** @type {object} */ data) => data,
    postMessage: (/** @type {Uint8Array} */ bytes) => replies.push(bytes),
  };
  self.onmessage({ data: port });
  let sequence = 0;
  return (/** @type {number} */ method, /** @type {Uint8Array[]} */ ...fields) => {
    const call = Buffer.concat([encode(1, sequence++), encode(2, method), ...fields]);
    port.onmessage({ data: encode(1, call) });
    return new Message(Buffer.concat(replies.splice(0))).messages(1);
  };
}

/** @param {string} folder @param {Buffer} trace @returns {Promise<Contents>} */
async function processTrace(folder, trace) {
  const call = await startTraceProcessor(folder);
  assert.equal(call(1, encode(101, trace))[0].messages(201)[0]?.text(2) ?? '', '');
  call(2);
  /** Of one column of text. @param {string} sql */
  const query = (sql) =>
    call(3, encode(103, encode(1, Buffer.from(sql)))).flatMap((reply) => {
      const [result] = reply.messages(203);
      assert.equal(result.text(2), '');
      return result.messages(3).flatMap((batch) => batch.text(5).split('\0').slice(0, -1));
    });
  assert.deepEqual(query("SELECT name FROM stats WHERE severity != 'info' AND value > 0"), []);
  const slices = query(`
    SELECT json_object('kind', category, 'name', name, 'begin', CAST(ts AS TEXT), 'duration', dur,
                       'stack', IFNULL(EXTRACT_ARG(arg_set_id, 'debug.stack'), ''))
    FROM slice`);
  const sampled = query(`
    SELECT frame.name FROM perf_sample
    JOIN stack_profile_callsite site ON site.id = callsite_id
    JOIN stack_profile_frame frame ON frame.id = site.frame_id`);
  return { slices: slices.map((row) => JSON.parse(row)), sampled };
}

/** @param {Buffer} trace @returns {Contents} */
function decodeTrace(trace) {
  const packets = new Message(trace).messages(1);
  const interned = packets.flatMap((packet) => packet.messages(12));
  const [kinds, names, functions, frames, stacks, texts] = [1, 2, 5, 6, 7, 29].map(
    (table) =>
      new Map(interned.flatMap((data) => data.messages(table)).map((row) => [row.number(1), row])),
  );
  /** @type {Contents} */
  const contents = { slices: [], sampled: [] };
  /** @type {Map<bigint, Slice[]>} By track. */
  const open = new Map();
  for (const packet of packets.sort((a, b) => Number(a.number(8) - b.number(8)))) {
    for (const sample of packet.messages(66)) {
      const leaf = frames.get(stacks.get(sample.number(4))?.fields.get(2)?.at(-1));
      contents.sampled.push(functions.get(leaf?.number(2) ?? 0n)?.text(2) ?? '');
    }
    for (const event of packet.messages(11)) {
      const [type, track, time] = [event.number(9), event.number(11), packet.number(8)];
      const ended = type === 2n ? open.get(track)?.pop() : undefined;
      if (ended) ended.duration = Number(time - BigInt(ended.begin));
      if (type === 2n) continue;
      const last = texts.get(event.messages(4).at(-1)?.number(17) ?? 0n)?.text(2) ?? '';
      const slice = {
        kind: kinds.get(event.number(3))?.text(2) ?? '',
        name: names.get(event.number(10))?.text(2) ?? '',
        begin: String(time),
        duration: type === 3n ? 0 : -1,
        stack: last,
      };
      contents.slices.push(slice);
      if (type === 1n && !open.get(track)?.push(slice)) open.set(track, [slice]);
    }
  }
  return contents;
}

/** @param {string} file */
export async function readPerfetto(file) {
  const { PERFETTO } = process.env;
  return PERFETTO ? processTrace(PERFETTO, readFileSync(file)) : decodeTrace(readFileSync(file));
}
