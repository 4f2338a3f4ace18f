// The events of the time that the tracks show, longest first, and the chosen one with its stack.
import { byId, changeDetector, el, fill, span, swatch, tipRow } from './dom.js';
import { capitalised, formatCount, formatWeight } from './format.js';
import { Grid } from './grid.js';
import { nameElement } from './names.js';
import { KIND_COLOURS, formatOffset } from './track-paint.js';
import { endOf, kindOf, threadName } from './tracks.js';
/** @import { Column } from './grid.js' */
/** @import { Span, Trace } from './tracks.js' */

/** A thread's states would crowd out what it did, so they are listed only on demand. */
const UNLISTED = ['running', 'blocked', 'runnable'];

/** @param {Trace} trace @param {number} event */
export function eventFacts(trace, event) {
  const { begin, duration, task, cpu, details } = trace.events;
  const length = `${formatWeight('nanoseconds', duration[event])}`;
  return [
    tipRow('Begins at', formatOffset(begin[event])),
    duration[event] > 0 && tipRow('Duration', `${length} (${formatCount(duration[event])} ns)`),
    tipRow('Thread', threadName(trace, task[event])),
    cpu[event] >= 0 && tipRow('CPU', String(cpu[event])),
    ...trace.details[details[event]].map(([key, value]) => tipRow(capitalised(key), value)),
  ];
}

/** Innermost first. @param {Trace} trace @param {number} event */
function stackLines({ events, stacks, functions }, event) {
  const lines = [];
  for (let node = events.stack[event]; node > 0; node = stacks.parent[node]) {
    const fn = stacks.fn[node];
    lines.push(el('li', {}, nameElement(functions.name[fn]), span('muted', functions.image[fn])));
  }
  return lines;
}

/** @param {Trace} trace @returns {Column<number>[]} */
function eventColumns(trace) {
  const { begin, duration, name, task } = trace.events;
  return [
    {
      key: 'duration',
      title: 'Duration',
      order: (event) => duration[event],
      cell: (event) => [duration[event] ? formatWeight('nanoseconds', duration[event]) : ''],
    },
    {
      key: 'begin',
      title: 'Begins at',
      order: (event) => begin[event],
      cell: (event) => [formatOffset(begin[event], 1000)],
    },
    {
      key: 'name',
      title: 'Event',
      cell(event) {
        const label = nameElement(trace.names[name[event]]);
        label.prepend(swatch(KIND_COLOURS[kindOf(trace, event)] ?? 'unknown'));
        return [label];
      },
    },
    { key: 'image', title: 'Thread', cell: (event) => [threadName(trace, task[event])] },
  ];
}

export class EventList {
  /** @param {Trace} trace @param {number} top @param {(event: number) => void} choose */
  constructor(trace, top, choose) {
    this.trace = trace;
    this.columns = eventColumns(trace);
    this.listChanged = changeDetector();
    this.choiceChanged = changeDetector();
    this.order = { sort: '', reversed: false };
    /** @type {Grid<number>} */
    this.grid = new Grid(byId('events'), 'Events', top, {
      choose,
      sort: (sort, reversed) => {
        const { items, chosen } = this.grid;
        this.order = { sort, reversed };
        this.grid.show(this.columns, items, sort, reversed);
        this.grid.choose(chosen);
      },
    });
  }

  /**
   * @param {Span} shown @param {(event: number) => boolean} passes
   * @param {boolean} searching @param {number} chosen
   */
  render([from, to], passes, searching, chosen) {
    const { trace } = this;
    if (this.listChanged(from, to, passes)) {
      const events = [];
      for (let event = 0; trace.events.begin[event] <= to; event++) {
        if (endOf(trace, event) < from || !passes(event)) continue;
        if (searching || !UNLISTED.includes(kindOf(trace, event))) events.push(event);
      }
      this.grid.show(this.columns, events, this.order.sort, this.order.reversed);
    }
    this.grid.choose(chosen < 0 ? undefined : chosen);
    if (this.choiceChanged(chosen)) this.describe(chosen);
  }

  /** @param {number} event */
  describe(event) {
    const { trace } = this;
    const box = byId('chosen-event');
    if (event < 0) return fill(box, el('p', { className: 'muted' }, 'Choose an event to see it.'));
    const lines = stackLines(trace, event);
    return fill(
      box,
      el('h3', {}, nameElement(trace.names[trace.events.name[event]])),
      ...eventFacts(trace, event),
      lines.length > 0
        ? el('ol', { ariaLabel: 'Stack, innermost first' }, ...lines)
        : el('p', { className: 'muted' }, 'It has no stack. Those of 1 ms or more have one.'),
    );
  }
}
