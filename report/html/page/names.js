// Shortens a function's name so that it can still be told from others. Its own and its templates'
// arguments go first, and then the middle: names that share a long scope differ at their end.
import { el, span } from './dom.js';

const KEPT_END = 24;

/** Just after the bracket that closes this one, or 0. @param {string} name @param {number} at */
function closing(name, at) {
  const [open, close] = name[at] === '<' ? '<>' : '()';
  for (let depth = 0; at < name.length; at++) {
    depth += Number(name[at] === open) - Number(name[at] === close);
    if (depth === 0) return at + 1;
  }
  return 0;
}

/** The name proper at even positions, and lists of arguments between. @param {string} name */
function piecesOf(name) {
  const pieces = [];
  const opening = /(?<=[\w>)])(?<!operator)[<(]/g;
  let from = 0;
  for (let found; (found = opening.exec(name)); ) {
    const end = closing(name, found.index);
    if (end - found.index <= 2) continue;
    pieces.push(name.slice(from, found.index), name.slice(found.index, end));
    opening.lastIndex = from = end;
  }
  return [...pieces, name.slice(from)];
}

/** To this many characters and an ellipsis. @param {string} name @param {number} length */
export function abridge(name, length) {
  if (length >= name.length) return name;
  const pieces = piecesOf(name);
  const brief = pieces.map((one, at) => (at % 2 ? `${one[0]}…${one.at(-1)}` : one)).join('');
  if (length >= brief.length) return brief;
  const bare = pieces.filter((_, at) => at % 2 === 0).join('').replace(/( const|\(\))+$/, '');
  if (length >= bare.length) return bare;
  const start = Math.max(Math.floor(length / 4), length - KEPT_END);
  return `${bare.slice(0, start)}…${bare.slice(start - length)}`;
}

/** The same for the document, where controls.css shortens it to fit. @param {string} name */
export function nameElement(name) {
  let kept = KEPT_END + (name.endsWith(' const') ? ' const'.length : 0);
  const spans = [...piecesOf(name).entries()].reverse().flatMap(([at, piece]) => {
    if (at % 2) return [span(piece.length > 4 ? 'arguments' : 'end', piece)];
    const middle = piece.length > kept + 4 ? piece.length - kept : 0;
    kept = Math.max(0, kept - piece.length);
    return [span('end', piece.slice(middle)), middle > 0 && span('start', piece.slice(0, middle))];
  });
  return el('span', { className: 'abridged', title: name }, ...spans.reverse());
}
