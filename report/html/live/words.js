// Edits opreport's words, which say what the server is to load.
/** @import { Side } from '../page/data.js' */

/** A glob that matches only this, as one item of a list. @param {string} name */
export function literalItem(name) {
  return name.replace(/[*?[]/g, '[$&]').replace(/,/g, '\\,');
}

/** So that the server takes it as one word. @param {string} word */
export function quoteWord(word) {
  return word.replace(/[\s'"\\]/g, '\\$&');
}

/**
 * A time with its zone, since a local one may occur twice.
 * @param {Side} side @param {number} ms From its start; it may lie outside.
 */
function timeWord(side, ms) {
  const zone = side.zone[Math.max(0, Math.min(side.steps - 1, Math.floor(ms / side.stepMs)))];
  const offset = new Date(Math.abs(zone)).toISOString().slice(11, 16);
  const clock = new Date(side.startMs + zone + ms).toISOString().replace(/(\.000|00)?Z$/, '');
  return `${clock}${zone === 0 ? 'Z' : `${zone < 0 ? '-' : '+'}${offset}`}`;
}

/** @param {Side} side @param {number} from @param {number} to In ms from its start. */
export function rangeWords(side, from, to) {
  return [`since:${timeWord(side, from)}`, `until:${timeWord(side, to)}`];
}

/** @param {string[]} words @param {RegExp} tag */
function withoutTag(words, tag) {
  // A time may go on in the next words. Then it stays, and a later one overrides it.
  const isWhole = (/** @type {number} */ at) => /^(-|[a-z-]+:)/i.test(words[at + 1] ?? '-');
  return words.filter((word, at) => !(tag.test(word) && isWhole(at)));
}

const TIME_TAG = /^['"]?(since|until):/i;

/** Each word is kept as it was typed, with its quotes. */
export class Words {
  /** @param {string} text */
  constructor(text) {
    /** @type {string[]} */
    this.common = [];
    /** @type {string[][]} What is in each pair of braces. */
    this.sides = [];
    let into = this.common;
    for (const word of text.match(/(?:\\.|'[^']*'|"[^"]*"|\S)+/g) ?? []) {
      if (word === '{' || word === '{}') this.sides.push((into = []));
      if (word === '}' || word === '{}') into = this.common;
      else if (word !== '{') into.push(word);
    }
  }

  toString() {
    return [...this.common, ...this.sides.flatMap((side) => ['{', ...side, '}'])].join(' ');
  }

  /** @param {string[]} time @param {number} [side] Else it is for all. */
  setTime(time, side) {
    if (side === undefined || this.sides.length === 0) {
      this.common = [...withoutTag(this.common, TIME_TAG), ...time];
      this.sides = this.sides.map((words) => withoutTag(words, TIME_TAG));
      if (this.sides[0]?.length === 0) this.endComparison();
    } else {
      this.sides[side] = [...withoutTag(this.sides[side], TIME_TAG), ...time];
    }
    return this;
  }

  /** Keeps its second side. */
  endComparison() {
    const after = this.sides[1] ?? [];
    for (const tag of [/^since:/, /^until:/]) {
      if (after.some((word) => tag.test(word))) this.common = withoutTag(this.common, tag);
    }
    this.common.push(...after);
    this.sides = [];
    return this;
  }

  /** A range that rangeWords() wrote, in ms since the epoch. @param {number} side */
  range(side) {
    const words = [...this.common, ...(this.sides[side] ?? [])].reverse();
    return ['since:', 'until:'].map((tag) => {
      const time = words.find((word) => word.startsWith(tag))?.slice(tag.length) ?? '';
      return /^[\d-]+T[\d:.]+(Z|[+-][\d:]+)$/.test(time) ? Date.parse(time) : NaN;
    });
  }

  /** Takes out the words that start so. @param {string} prefix */
  remove(prefix) {
    this.common = this.common.filter((word) => !word.replace(/^['"]/, '').startsWith(prefix));
    return this;
  }
}
