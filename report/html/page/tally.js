// Every sum that the page makes. test/sums.js holds them to opreport's.
/** @import { Data, Side, Stored } from './data.js' */

/**
 * @typedef {object} Filters -1 or an empty text selects all.
 * @property {number} event
 * @property {string} program
 * @property {number} process
 * @property {number} thread
 * @property {number} cpu
 *
 * @typedef {[from: number, to: number]} Steps
 * @typedef {(row: number, weight: number) => void} Visit
 */

/** @typedef {{samples: number, weight: number}} Amount Shares come from the weight. */

/** An Amount for each index. */
export class Amounts {
  /** @param {number} size */
  constructor(size) {
    this.samples = new Float64Array(size);
    this.weight = new Float64Array(size);
  }

  /** @param {number} index @param {number} samples @param {number} weight */
  add(index, samples, weight) {
    this.samples[index] += samples;
    this.weight[index] += weight;
  }

  /** @param {number} index @param {Amounts} other @param {number} otherIndex */
  addFrom(index, other, otherIndex) {
    this.add(index, other.samples[otherIndex], other.weight[otherIndex]);
  }

  /** @param {number} index @returns {Amount} */
  at(index) {
    return { samples: this.samples[index], weight: this.weight[index] };
  }

  /** @param {number[]} indexes @returns {Amount} */
  sum(indexes) {
    const amount = { samples: 0, weight: 0 };
    for (const index of indexes) {
      amount.samples += this.samples[index];
      amount.weight += this.weight[index];
    }
    return amount;
  }
}

/** @param {Stored} data @param {Side} side @param {Filters} filters @param {Visit} visit */
function forEachRow(data, { rows, tasks }, { event, program, process, thread, cpu }, visit) {
  const { period } = data.events[event];
  const wanted = tasks.tid.map(
    (tid, task) =>
      (!program || tasks.program[task] === program) &&
      (process < 0 || tasks.process[task] === process) &&
      (thread < 0 || tid === thread),
  );
  for (let row = 0; row < rows.node.length; row++) {
    if (rows.event[row] !== event || !wanted[rows.task[row]]) continue;
    if (cpu < 0 || rows.cpu[row] === cpu) visit(row, rows.samples[row] * period + rows.extra[row]);
  }
}

/**
 * @param {Stored} data @param {Side} side @param {Filters} filters @param {Steps} steps
 * @param {Visit} visit
 */
function forEachRowIn(data, side, filters, [from, to], visit) {
  const { step, task, event } = side.rows;
  const within = (/** @type {number} */ row) => from <= step[row] && step[row] < to;
  let counts = within;
  if (data.events[filters.event].level) {
    const last = new Int32Array(side.processes.pid.length + 1);
    const process = (/** @type {number} */ row) => side.tasks.process[task[row]] + 1;
    event.forEach((its, row) => {
      if (its !== filters.event || !within(row)) return;
      last[process(row)] = Math.max(last[process(row)], step[row]);
    });
    counts = (row) => within(row) && step[row] === last[process(row)];
  }
  forEachRow(data, side, filters, (row, weight) => counts(row) && visit(row, weight));
}

/**
 * The weight of each key, heaviest first, and of all.
 * @template Key
 * @param {Stored} data @param {Side} side @param {Filters} filters
 * @param {(task: number, row: number) => Key} keyOf @param {Steps} steps
 */
export function weighBy(data, side, filters, keyOf, steps = [0, side.steps]) {
  /** @type {Map<Key, number>} */
  const weights = new Map();
  let all = 0;
  forEachRowIn(data, side, filters, steps, (row, weight) => {
    const key = keyOf(side.rows.task[row], row);
    if (weight > 0) weights.set(key, (weights.get(key) ?? 0) + weight);
    all += weight;
  });
  return { weights: new Map([...weights].sort((a, b) => b[1] - a[1])), all };
}

/**
 * For each key, by step: a level, the mean number of busy CPUs or threads, or else a rate a second.
 * @template Key
 * @param {Stored} data @param {Side} side @param {Filters} filters
 * @param {(task: number) => Key} keyOf
 */
export function loadBy(data, side, filters, keyOf) {
  const { level, unit } = data.events[filters.event];
  const lengths = side.recorded.map((ns) => (level ? 1 : unit === 'nanoseconds' ? ns : ns / 1e9));
  /** @type {Map<Key, Float64Array>} */
  const loads = new Map();
  forEachRow(data, side, filters, (row, weight) => {
    const [task, step] = [side.rows.task[row], side.rows.step[row]];
    if (side.tasks.idle[task] || !lengths[step]) return;
    let load = loads.get(keyOf(task));
    if (!load) loads.set(keyOf(task), (load = new Float64Array(side.steps)));
    load[step] += weight / lengths[step];
  });
  return loads;
}

/** By their shares, so that a rare event counts as much as a frequent one. @param {Stored} data */
export function rankPrograms(data) {
  /** @type {Map<string, number>} */
  const shares = new Map();
  for (const side of data.sides) {
    for (const event of data.events.keys()) {
      const filters = { event, program: '', process: -1, thread: -1, cpu: -1 };
      const { weights, all } = weighBy(data, side, filters, (task) => side.tasks.program[task]);
      weights.forEach((weight, name) => shares.set(name, (shares.get(name) ?? 0) + weight / all));
    }
  }
  return [...shares].sort((a, b) => b[1] - a[1]).map(([name]) => name);
}

export class Tally {
  /** @param {Data} data @param {Side} side @param {Filters} filters @param {Steps} steps */
  constructor(data, side, filters, steps) {
    this.tree = data.tree;
    this.nodeSelf = new Amounts(data.tree.fn.length);
    this.nodeTotal = new Amounts(data.tree.fn.length);
    this.self = new Amounts(data.functions.name.length);
    this.total = new Amounts(data.functions.name.length);
    this.spots = new Amounts(data.spots);

    const { node, spot, samples } = side.rows;
    const scale = side.scales[filters.event];
    forEachRowIn(data, side, filters, steps, (row, weight) => {
      const shown = scale ? weight * scale : samples[row];
      this.nodeSelf.add(node[row], shown, weight);
      this.spots.add(spot[row], shown, weight);
    });
    this.sumTree();
    this.all = this.nodeTotal.at(0);
  }

  sumTree() {
    const { fn, parent, end } = this.tree;
    for (let node = fn.length - 1; node > 0; node--) {
      this.nodeTotal.addFrom(node, this.nodeSelf, node);
      this.nodeTotal.addFrom(parent[node], this.nodeTotal, node);
    }
    // Only a function's outermost call counts, so recursion adds a sample once.
    const countedUntil = new Int32Array(this.self.weight.length);
    for (let node = 0; node < fn.length; node++) {
      this.self.addFrom(fn[node], this.nodeSelf, node);
      if (node < countedUntil[fn[node]]) continue;
      countedUntil[fn[node]] = end[node];
      this.total.addFrom(fn[node], this.nodeTotal, node);
    }
  }

  /** @param {Amount} amount */
  share(amount) {
    return this.all.weight > 0 ? amount.weight / this.all.weight : 0;
  }

  /** The stacks that hold any of the marked functions. @param {boolean[]} marked */
  through(marked) {
    const { fn, end } = this.tree;
    const outermost = [];
    for (let node = 1; node < fn.length; node = marked[fn[node]] ? end[node] : node + 1) {
      if (marked[fn[node]]) outermost.push(node);
    }
    return this.nodeTotal.sum(outermost);
  }

  /**
   * By function: the stacks in which it calls `target`, or is called by it.
   * @param {number} target @param {'callers' | 'callees'} direction
   */
  neighbours(target, direction) {
    const { fn, parent, end } = this.tree;
    const amounts = new Amounts(this.self.weight.length);
    const countedUntil = new Int32Array(this.self.weight.length);
    const upward = direction === 'callers';
    for (let node = 1; node < fn.length; node++) {
      if (fn[upward ? node : parent[node]] !== target) continue;
      const other = fn[upward ? parent[node] : node];
      if (node < countedUntil[other]) continue;
      countedUntil[other] = end[node];
      amounts.addFrom(other, this.nodeTotal, node);
    }
    return amounts;
  }
}
