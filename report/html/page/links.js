// The state as a URL's fragment. It holds names, never positions in this page's tables, so that a
// link means the same in the page of another recording, or else is known not to.
import { imageOf, mainSide } from './data.js';
import { DEFAULT_STATE } from './state.js';
/** @import { Data } from './data.js' */
/** @import { State } from './state.js' */

/** Those that stand more than once get a suffix. @param {string[]} names @param {unknown[]} ends */
function madeUnique(names, ends) {
  /** @type {Map<string, number>} */
  const uses = new Map();
  for (const name of names) uses.set(name, (uses.get(name) ?? 0) + 1);
  return names.map((name, at) => (uses.get(name) === 1 ? name : `${name} #${ends[at]}`));
}

/** @param {Data} data */
function functionKeys(data) {
  const names = data.functions.name.map((name, fn) => {
    const image = imageOf(data, fn);
    // Generated code's image is named after its process.
    return ['group', 'jit'].includes(image.kind) ? name : `${name} in ${image.name}`;
  });
  return madeUnique(names, data.functions.start);
}

/** A zoom's path may hold hundreds of long names. This is FNV-1a. @param {string} key */
function shortKey(key) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193);
  return (hash >>> 0).toString(36);
}

/**
 * @typedef {object} Codec For one field of the state.
 * @property {string} noun
 * @property {(value: any) => string} write
 * @property {(text: string) => unknown} read Undefined if the profile has no such thing.
 */

/** @param {string} noun @param {Iterable<[unknown, string]>} entries @returns {Codec} */
function byName(noun, entries) {
  const names = new Map(entries);
  const values = new Map([...names].reverse().map(([value, name]) => [name, value]));
  return { noun, write: (value) => names.get(value) ?? '', read: (name) => values.get(name) };
}

/** @param {string} noun @param {(text: string) => boolean} exists @returns {Codec} */
function asText(noun, exists) {
  return { noun, write: String, read: (text) => (exists(text) ? text : undefined) };
}

/** @param {Data} data @returns {Record<string, Codec>} */
function codecsOf(data) {
  const { events, sides } = data;
  const { processes, tasks } = mainSide(data);
  const functions = functionKeys(data);
  const frames = byName('frame', functions.map(shortKey).entries());
  const eventNames = events.map(({ name }) => name);
  const processNames = processes.pid.map((pid, at) => `${processes.name[at]} ${pid}`);
  const cpus = sides.flatMap(({ rows }) => [...new Set(rows.cpu)]).filter((cpu) => cpu >= 0);
  const time = (/** @type {typeof sides[0]} */ side) =>
    asText('time', (text) => {
      const [from, to] = text.split('-').map(Number);
      return from < to && from * 1000 < side.steps * side.stepMs;
    });
  return {
    event: byName('event', madeUnique(eventNames, [...events.keys()]).entries()),
    program: asText('program', (name) => data.programs.includes(name)),
    process: byName('process', madeUnique(processNames, processes.start).entries()),
    thread: byName('thread', tasks.tid.map((tid, at) => [tid, `${tasks.name[at]} ${tid}`])),
    cpu: byName('CPU', cpus.map((cpu) => [cpu, String(cpu)])),
    label: asText('label', (pair) =>
      sides.some(({ labels }) => labels.some((pairs) => pairs.includes(pair))),
    ),
    time: time(mainSide(data)),
    baseTime: time(sides[0]),
    fn: byName('function', functions.entries()),
    zoom: {
      noun: 'frame',
      write: (/** @type {string} */ path) => path.replace(/\d+/g, (fn) => frames.write(+fn)),
      read(text) {
        const path = text.split('.').map(frames.read);
        return path.includes(undefined) ? undefined : path.join('.');
      },
    },
  };
}

export class Links {
  /** @param {Data} data */
  constructor(data) {
    this.codecs = codecsOf(data);
    /** @type {State} What an empty fragment means. */
    this.opening = { ...DEFAULT_STATE, ...data.opening };
  }

  /** @param {string} fragment @returns {{state: State, missing: string[]}} */
  parse(fragment) {
    const given = new URLSearchParams(fragment.replace(/^#/, ''));
    /** @type {string[]} */
    const missing = [];
    const entries = Object.entries(this.opening).map(([key, usual]) => {
      const [text, codec] = [given.get(key), this.codecs[key]];
      if (!text) return [key, usual];
      if (!codec) return [key, typeof usual === 'boolean' ? text === '1' : text];
      const value = codec.read(text);
      if (value !== undefined) return [key, value];
      missing.push(key === 'zoom' ? 'the zoomed frame' : `the ${codec.noun} “${text}”`);
      return [key, usual];
    });
    return { state: Object.fromEntries(entries), missing };
  }

  /** @param {State} state */
  format(state) {
    const changed = Object.entries(state)
      .filter(([key, value]) => value !== this.opening[/** @type {keyof State} */ (key)])
      .map(([key, value]) => [
        key,
        this.codecs[key]?.write(value) ?? String(typeof value === 'boolean' ? +value : value),
      ]);
    return `#${new URLSearchParams(changed)}`;
  }
}
