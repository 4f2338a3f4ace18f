// Every sum that the page makes. test/sums.js holds them to opreport's.
import { NO_FILTERS } from './state.js';
/** @import { Data, Side, Stored } from './data.js' */

/**
 * @typedef {object} Filters -1 or an empty text selects all.
 * @property {number} event
 * @property {string} program
 * @property {number} process
 * @property {number} thread
 * @property {number} cpu
 * @property {string} label
 * @property {number} [run]
 *
 * @typedef {[from: number, to: number]} Steps
 * @typedef {(row: number, weight: number) => void} Visit
 */

/** @typedef {{samples: number, weight: number, estimated: boolean}} Amount Shares go by weight. */

// A pruned page holds its rare stacks twice: all of them with only their last function, and a
// random sample of them whole. These are Rows.part.
const ONLY_SELF = 1;
const ONLY_STACK = 2;

/** An Amount for each index. */
export class Amounts {
  /** @param {number} size */
  constructor(size, estimated = false) {
    this.estimated = estimated;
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
    return { samples: this.samples[index], weight: this.weight[index], estimated: this.estimated };
  }

  /** @param {number[]} indexes @returns {Amount} */
  sum(indexes) {
    const amount = { samples: 0, weight: 0, estimated: this.estimated };
    for (const index of indexes) {
      amount.samples += this.samples[index];
      amount.weight += this.weight[index];
    }
    return amount;
  }
}

/** @param {Stored} data @param {Side} side @param {Filters} filters @param {Visit} visit */
function forEachRow(data, { rows, tasks, labels }, filters, visit) {
  const { event, program, process, thread, cpu, label, run } = filters;
  const { period } = data.events[event];
  const wanted = tasks.tid.map(
    (tid, task) =>
      (!program || tasks.program[task] === program) &&
      (process < 0 || tasks.process[task] === process) &&
      (thread < 0 || tid === thread) &&
      (run === undefined || tasks.run[task] === run),
  );
  const labelled = labels.map((pairs) => !label || pairs.includes(label));
  for (let row = 0; row < rows.node.length; row++) {
    if (rows.event[row] !== event || !wanted[rows.task[row]]) continue;
    if (!labelled[rows.label[row]] || (cpu >= 0 && rows.cpu[row] !== cpu)) continue;
    visit(row, rows.samples[row] * period + rows.extra[row]);
  }
}

/**
 * @param {Stored} data @param {Side} side @param {Filters} filters @param {Steps} steps
 * @param {Visit} visit
 */
function forEachRowIn(data, side, filters, [from, to], visit) {
  const { step, until } = side.rows;
  /** Of a level, each process's last reading counts. @param {number} row */
  const counts = (row) =>
    step[row] < to && (until[row] > 0 ? until[row] >= to : from < (-until[row] || step[row] + 1));
  forEachRow(data, side, filters, (row, weight) => counts(row) && visit(row, weight));
}

/**
 * The amount of each key, heaviest first, and the weight of all.
 * @template Key
 * @param {Stored} data @param {Side} side @param {Filters} filters
 * @param {(task: number, row: number) => Key} keyOf @param {Steps} steps
 */
export function sumBy(data, side, filters, keyOf, steps = [0, side.steps]) {
  const { task, samples, part } = side.rows;
  const estimated = side.gathered && steps[1] - steps[0] < side.steps;
  /** @type {Map<Key, Amount>} */
  const amounts = new Map();
  let all = 0;
  forEachRowIn(data, side, filters, steps, (row, weight) => {
    if (part[row] === ONLY_STACK || weight + samples[row] === 0) return;
    const key = keyOf(task[row], row);
    let amount = amounts.get(key);
    if (!amount) amounts.set(key, (amount = { samples: 0, weight: 0, estimated }));
    amount.samples += samples[row];
    amount.weight += weight;
    all += weight;
  });
  return { amounts: new Map([...amounts].sort((a, b) => b[1].weight - a[1].weight)), all };
}

/**
 * For each key, by step: a level, the mean number of busy CPUs or threads, or else a rate a second.
 * @template Key
 * @param {Stored} data @param {Side} side @param {Filters} filters
 * @param {(task: number, row: number) => Key} keyOf
 */
export function loadBy(data, side, filters, keyOf) {
  const { level, unit, samplesIdle } = data.events[filters.event];
  const { recorded } = side.coverage[filters.event];
  const lengths = recorded.map((ns) => (level ? 1 : unit === 'nanoseconds' ? ns : ns / 1e9));
  /** @type {Map<Key, Float64Array>} */
  const loads = new Map();
  forEachRow(data, side, filters, (row, weight) => {
    const [task, step] = [side.rows.task[row], side.rows.step[row]];
    if (samplesIdle && side.tasks.idle[task]) return;
    if (!lengths[step] || side.rows.part[row] === ONLY_STACK) return;
    let load = loads.get(keyOf(task, row));
    if (!load) loads.set(keyOf(task, row), (load = new Float64Array(side.steps)));
    const end = Math.min(side.steps, Math.abs(side.rows.until[row]) || step + 1);
    for (let at = step; at < end; at++) load[at] += recorded[at] ? weight / lengths[at] : 0;
  });
  return loads;
}

/** By their shares, so that a rare event counts as much as a frequent one. @param {Stored} data */
export function rankPrograms(data) {
  /** @type {Map<string, number>} */
  const shares = new Map();
  for (const side of data.sides) {
    for (const event of data.events.keys()) {
      const filters = { ...NO_FILTERS, event };
      const { amounts, all } = sumBy(data, side, filters, (task) => side.tasks.program[task]);
      for (const [name, { weight }] of amounts) {
        shares.set(name, (shares.get(name) ?? 0) + weight / (all || 1));
      }
    }
  }
  return [...shares].sort((a, b) => b[1] - a[1]).map(([name]) => name);
}

/** @param {string} pair "KEY=VALUE". */
export function labelKey(pair) {
  return pair.split('=', 1)[0];
}

/** @param {Filters} filters */
function selectsAll({ program, process, thread, cpu, label, run }) {
  return !program && !label && Math.max(process, thread, cpu, run ?? -1) < 0;
}

export class Tally {
  /** @param {Data} data @param {Side} side @param {Filters} filters @param {Steps} steps */
  constructor(data, side, filters, steps) {
    const allTime = steps[1] - steps[0] === side.steps;
    const gathered = side.gathered && !allTime;
    const [nodes, functions] = [data.tree.fn.length, data.functions.name.length];
    this.tree = data.tree;
    this.self = new Amounts(functions, gathered);
    this.spots = new Amounts(data.spots.length, gathered);
    this.labelPairs = side.labels;
    this.labels = new Amounts(side.labels.length, gathered);
    /** @type {Map<string, Map<string, number[]>>} */
    this.knownKeys = new Map();
    this.nodeSelf = new Amounts(nodes, gathered);
    this.addRows(data, side, filters, steps);
    this.all = this.self.sum([...data.functions.name.keys()]);

    /** By function, what its spots hold. */
    this.placed = new Amounts(functions, gathered);
    data.spots.forEach((fn, spot) => fn >= 0 && this.placed.addFrom(fn, this.spots, spot));
    this.nodeTotal = new Amounts(nodes, this.nodeSelf.estimated);
    this.total = new Amounts(functions, this.nodeSelf.estimated);
    this.sumTree();
    const known = side.totals[filters.event];
    if (known && allTime && selectsAll(filters)) {
      this.total = new Amounts(functions);
      const scale = side.scales[filters.event];
      known.weight.forEach((weight, fn) =>
        this.total.add(fn, scale ? weight * scale : known.samples[fn], weight),
      );
    }
  }

  /** @param {Data} data @param {Side} side @param {Filters} filters @param {Steps} steps */
  addRows(data, side, filters, steps) {
    const { node, spot, label, samples, part } = side.rows;
    const scale = side.scales[filters.event];
    /** @type {[row: number, samples: number, weight: number][][]} By part. */
    const rare = [[], [], []];
    forEachRowIn(data, side, filters, steps, (row, weight) => {
      const shown = scale ? weight * scale : samples[row];
      if (part[row]) rare[part[row]].push([row, shown, weight]);
      else this.nodeSelf.add(node[row], shown, weight);
      if (part[row] === ONLY_STACK) return;
      this.self.add(this.tree.fn[node[row]], shown, weight);
      this.spots.add(spot[row], shown, weight);
      this.labels.add(label[row], shown, weight);
    });
    // The sample is stretched to what it stands for. Without one, that stays [pruned].
    const [, whole, sampled] = rare.map((rows) => rows.reduce((sum, row) => sum + row[2], 0));
    const factor = sampled ? whole / sampled : 1;
    for (const [row, shown, weight] of rare[sampled ? ONLY_STACK : ONLY_SELF]) {
      this.nodeSelf.add(node[row], shown * factor, weight * factor);
    }
    this.nodeSelf.estimated ||= whole > 0;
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
      if (node < countedUntil[fn[node]]) continue;
      countedUntil[fn[node]] = end[node];
      this.total.addFrom(fn[node], this.nodeTotal, node);
    }
    // A sample of the stacks may have missed a function.
    this.self.weight.forEach((weight, one) => {
      if (weight <= this.total.weight[one]) return;
      this.total.weight[one] = weight;
      this.total.samples[one] = this.self.samples[one];
    });
  }

  /** @param {Amount} amount */
  share(amount) {
    return this.all.weight > 0 ? amount.weight / this.all.weight : 0;
  }

  /**
   * The labels by their "KEY=VALUE", or by '' if they lack the key.
   * @param {string} key @param {number[]} labels
   */
  groupLabels(key, labels) {
    /** @type {Map<string, number[]>} */
    const groups = new Map();
    for (const label of labels) {
      const pair = this.labelPairs[label].find((one) => labelKey(one) === key) ?? '';
      if (!groups.get(pair)?.push(label)) groups.set(pair, [label]);
    }
    return groups;
  }

  /** The same for all labels that were counted. @param {string} key */
  holders(key) {
    let groups = this.knownKeys.get(key);
    if (!groups) {
      const { samples, weight } = this.labels;
      groups = this.groupLabels(key, [...samples.keys()].filter((at) => samples[at] || weight[at]));
      this.knownKeys.set(key, groups);
    }
    return groups;
  }

  /** @param {string} key @param {string} pair */
  labelled(key, pair) {
    return this.labels.sum(this.holders(key).get(pair) ?? []);
  }

  /** The stacks that hold any of the marked functions. @param {boolean[]} marked */
  through(marked) {
    const { fn, end } = this.tree;
    const only = marked.indexOf(true);
    if (only >= 0 && only === marked.lastIndexOf(true)) return this.total.at(only);
    const outermost = [];
    for (let node = 1; node < fn.length; node = marked[fn[node]] ? end[node] : node + 1) {
      if (marked[fn[node]]) outermost.push(node);
    }
    return this.nodeTotal.sum(outermost);
  }

  /** Each marked function's outermost calls, heaviest first. @param {boolean[]} marked */
  callsOf(marked) {
    const { fn, end } = this.tree;
    const { weight } = this.nodeTotal;
    const countedUntil = new Int32Array(marked.length);
    const nodes = [];
    for (let node = 1; node < fn.length; node++) {
      if (!marked[fn[node]] || !weight[node] || node < countedUntil[fn[node]]) continue;
      countedUntil[fn[node]] = end[node];
      nodes.push(node);
    }
    return nodes.sort((a, b) => weight[b] - weight[a]);
  }

  /**
   * By function: the stacks in which it calls `target`, or is called by it.
   * @param {number} target @param {'callers' | 'callees'} direction
   */
  neighbours(target, direction) {
    const { fn, parent, end } = this.tree;
    const amounts = new Amounts(this.self.weight.length, this.nodeTotal.estimated);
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
