// Sums the rows that pass the filters, by node of the call tree and by function.
import { parseSteps } from './state.js';
/** @import { Data, Side } from './data.js' */
/** @import { State } from './state.js' */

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

/**
 * Visits the rows that pass every filter but time.
 * @param {Data} data @param {Side} side @param {State} state
 * @param {(row: number, weight: number) => void} visit
 */
export function forEachRow(data, { rows, tasks }, state, visit) {
  const { period } = data.events[state.event];
  const wanted = tasks.tid.map(
    (tid, task) =>
      (state.program < 0 || tasks.program[task] === state.program) &&
      (state.process < 0 || tasks.process[task] === state.process) &&
      (state.thread < 0 || tid === state.thread),
  );
  for (let row = 0; row < rows.node.length; row++) {
    if (rows.event[row] !== state.event || !wanted[rows.task[row]]) continue;
    if (state.cpu >= 0 && rows.cpu[row] !== state.cpu) continue;
    visit(row, rows.samples[row] * period + rows.extra[row]);
  }
}

export class Tally {
  /** @param {Data} data @param {Side} side @param {State} state @param {string} time */
  constructor(data, side, state, time) {
    this.tree = data.tree;
    this.nodeSelf = new Amounts(data.tree.fn.length);
    this.nodeTotal = new Amounts(data.tree.fn.length);
    this.self = new Amounts(data.functions.name.length);
    this.total = new Amounts(data.functions.name.length);
    this.spots = new Amounts(data.spots);

    const [from, to] = parseSteps(time, side);
    const { step, node, spot, samples } = side.rows;
    const scale = side.scales[state.event];
    forEachRow(data, side, state, (row, weight) => {
      if (step[row] < from || step[row] >= to) return;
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
