// The profile, as report/html/page_data.cpp writes it: JSON in columns, deflated, in base 64.
import { rankPrograms } from './tally.js';
/** @import { State } from './state.js' */
/** @import { Tunables } from './tunables.js' */
/** @import { Trace } from './tracks.js' */

/**
 * @typedef {'program' | 'library' | 'kernel' | 'jit' | 'unknown' | 'group'} Kind
 *   A group is a frame that is not code: a thread's name, an image, "[truncated]".
 *
 * @typedef {object} EventInfo
 * @property {string} name
 * @property {string} description
 * @property {'samples' | 'weight'} shown Which of the two is shown as its amount.
 * @property {string} title Of a column of amounts.
 * @property {'events' | 'nanoseconds' | 'bytes'} unit Of its weights.
 * @property {boolean} samplesIdle Its counts of an idle CPU are no load.
 * @property {boolean} level It does not add up over time: each process's last reading counts.
 * @property {string} timeLoad What a second of it in a second means, if its unit is time.
 * @property {boolean} stacks
 * @property {boolean} placed Its spots are the places in the program that led to it.
 * @property {string} sampleName What its samples count.
 * @property {number} period A row weighs `samples * period + extra`.
 *
 * @typedef {object} Rows What was counted; sorted by node.
 * @property {number[]} event
 * @property {number[]} task
 * @property {number[]} cpu -1 if unknown.
 * @property {number[]} step
 * @property {number[]} until Of a level, the step in which another reading replaced it. Of its
 *   process's last reading, the first step without that process, negated. Else 0.
 * @property {number[]} node Written as the difference from the row before.
 * @property {number[]} spot Where it was sampled, or its place in the program; 0 for none.
 * @property {number[]} label
 * @property {number[]} part 0, unless the page is pruned: see tally.js.
 * @property {number[]} samples
 * @property {number[]} extra
 *
 * @typedef {object} Tasks
 * @property {number[]} process -1 if unknown.
 * @property {number[]} tid The same.
 * @property {string[]} name
 * @property {string[]} program Its file name, which two builds have in common.
 * @property {number[]} run Which run of a repeated command.
 * @property {boolean[]} idle It stands for an idle CPU.
 *
 * @typedef {object} Processes Parents come first. Times are in ms from the side's start.
 * @property {number[]} pid
 * @property {number[]} parent -1 for none.
 * @property {string[]} name
 * @property {string[]} command
 * @property {number[]} start
 * @property {number[]} end
 *
 * @typedef {object} Quality
 * @property {boolean} good
 * @property {{label: string, value: string}[]} measures
 * @property {{text: string, remedy: string}[]} findings
 *
 * @typedef {object} Basis What one side of a comparison is measured by.
 * @property {number} divisor Its runs, or its recorded seconds.
 * @property {number} period The weight of a sample; 0 if each weight was measured.
 * @property {number} runs
 *
 * @typedef {object} Method How one event is compared.
 * @property {boolean} onlyShares The sides counted different events.
 * @property {boolean} byRate
 * @property {string} description
 * @property {number} spreadFactor The noise that a standard deviation between runs makes.
 * @property {Basis[]} sides
 *
 * @typedef {object} Moment A spike, or one long wait.
 * @property {number} event
 * @property {number} begin In ms from the start.
 * @property {number} end
 * @property {string} program
 * @property {number} thread -1 for all.
 * @property {number} fn -1 for none.
 * @property {string} text
 * @property {number} weight
 * @property {number} usual The weight of as much of the usual time; -1 for a wait.
 *
 * @typedef {object} Side One profile. A comparison has two, the baseline first.
 * @property {string} label
 * @property {string[]} facts
 * @property {number} startMs When step 0 began, since the epoch.
 * @property {number} stepMs
 * @property {number} steps
 * @property {number[]} scales By event: samples to show per unit of weight where the rate varied,
 *   so that they stay in proportion to shares. Else 0.
 * @property {number[]} zone By step: the ms that the writer's clock is ahead of UTC.
 * @property {{gaps: [number, number][], recorded: number[]}[]} coverage By event: when it was off,
 *   in ms from the start, and the nanoseconds of each step in which it was on.
 * @property {boolean[]} lossy By step: whether samples were lost or are damaged.
 * @property {string[]} failures A sentence for each process that crashed, or run that failed.
 * @property {string[]} damage A sentence for each unreadable file, and for absent hosts.
 * @property {Tasks} tasks
 * @property {Processes} processes
 * @property {Rows} rows
 * @property {string[][]} labels Each is some texts "KEY=VALUE".
 * @property {{samples: number[], weight: number[]}[]} totals By event and function, of
 *   the whole profile, where the rows hold only a sample of the stacks.
 * @property {number[]} lots By event: the most weight that one row of a sample stands for.
 * @property {boolean} gathered Whether rows were gathered over time.
 * @property {Quality} quality
 *
 * @typedef {object} Line Of source or assembly.
 * @property {string} at The line number or address; empty for a heading.
 * @property {string} text
 * @property {number[]} [spots]
 *
 * @typedef {{lines: Line[], note: string}} Listing
 *
 * @typedef {object} Stored
 * @property {string} title
 * @property {string} version
 * @property {EventInfo[]} events
 * @property {{name: string, path: string, kind: Kind}[]} images
 * @property {{name: string[], image: number[], start: number[], place: string[]}} functions
 *   A script's function has a place, "FILE:LINE".
 * @property {{up: number[], fn: number[]}} nodes The call tree in pre-order. A node's parent
 *   lies `up` levels above the node before it.
 * @property {string[]} hostLabels The keys that a fleet's hosts have.
 * @property {Side[]} sides
 * @property {Trace} [trace]
 * @property {{fn: number, source: Listing, assembly: Listing}[]} listings
 * @property {string[]} sources The files that the listings quote.
 * @property {number[]} spots The function of each; -1 for none.
 * @property {Method[]} methods By event, in a comparison.
 * @property {{name: string, note: string, event: number, items: Moment[]}[]} moments Lists of
 *   them, each for one event or, with -1, for all.
 * @property {Tunables} tunables
 * @property {Partial<State>} opening The view that opreport's options ask for.
 * @property {number} top How many rows a table starts with.
 * @property {string[]} pruning What was left out to keep the page small.
 *
 * @typedef {object} Tree Node 0 is the root, and a node's subtree is [node, end[node]).
 * @property {number[]} fn
 * @property {Int32Array} parent
 * @property {Int32Array} end
 *
 * @typedef {Stored & {tree: Tree, programs: string[]}} Data Programs come hottest first.
 */

/** @param {Stored['nodes']} nodes @returns {Tree} */
function linkTree({ up, fn }) {
  const parent = new Int32Array(fn.length).fill(-1);
  const end = new Int32Array(fn.length).fill(fn.length);
  for (let node = 1; node < fn.length; node++) {
    let above = node - 1;
    for (let level = 0; level < up[node]; level++) {
      end[above] = node;
      above = parent[above];
    }
    parent[node] = above;
  }
  return { fn, parent, end };
}

/** @param {string} base64 @returns {Promise<Data>} */
export async function decodeData(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate'));
  /** @type {Stored} */
  const stored = await new Response(inflated).json();
  for (const { rows } of stored.sides) {
    for (let row = 1; row < rows.node.length; row++) rows.node[row] += rows.node[row - 1];
  }
  stored.trace?.events.begin.forEach((_, at, begins) => (begins[at] += begins[at - 1] ?? 0));
  return { ...stored, tree: linkTree(stored.nodes), programs: rankPrograms(stored) };
}

/** @param {Data} data @param {number} fn */
export function imageOf(data, fn) {
  return data.images[data.functions.image[fn]];
}

/** @param {Data} data @param {number} fn */
export function isCode(data, fn) {
  return imageOf(data, fn).kind !== 'group';
}

/** The profile itself, or the changed one of a comparison. @param {Data} data */
export function mainSide(data) {
  return data.sides[data.sides.length - 1];
}
