// Everything reaches the document through these, as text and never as markup.

/** @typedef {Node | string | false | null} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {...Child} children
 */
export function el(tag, properties = {}, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

/** @template {Element} Parent @param {Parent} parent @param {...Child} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
  return parent;
}

/** @param {string} className @param {...Child} children */
export function span(className, ...children) {
  return el('span', { className }, ...children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} colour A custom property of colours.css, without its dashes. */
export function swatch(colour) {
  const dot = span('swatch');
  dot.style.background = `var(--${colour})`;
  return dot;
}

/** Text over a bar. @param {string} text @param {number} fraction */
export function meter(text, fraction) {
  const bar = span('meter', text);
  bar.style.setProperty('--fill', `${Math.min(100, 100 * fraction)}%`);
  return bar;
}

/** Buttons of which one is pressed. */
export class Choice {
  /** @param {string} label @param {string[]} names @param {(index: number) => void} choose */
  constructor(label, names, choose) {
    this.buttons = names.map((name, at) =>
      keyed(name, el('button', { onclick: () => choose(at) }, name)),
    );
    this.element = el('div', { className: 'choice', role: 'group', ariaLabel: label });
    this.element.append(...this.buttons);
  }

  /** @param {number} chosen */
  show(chosen) {
    this.buttons.forEach((button, at) => (button.ariaPressed = String(at === chosen)));
  }
}

/**
 * Marks a control, so that the one which replaces it gets its focus.
 * @template {HTMLElement} Control @param {string | number} key @param {Control} control
 */
export function keyed(key, control) {
  control.dataset.key = String(key);
  return control;
}

/** If the focused control goes, its successor or another takes over. @param {Function} change */
export function keepingFocus(change) {
  const had = /** @type {HTMLElement} */ (document.activeElement);
  const homes = [had.closest('.keeps-focus'), had.closest('section, nav'), byId('app')];
  change();
  const usable = (/** @type {HTMLElement} */ one) => one.offsetParent && !one.matches(':disabled');
  if (had === document.body || usable(had) || had.closest('dialog')) return;
  for (const home of homes) {
    const controls = /** @type {HTMLElement[]} */ ([
      ...(home?.querySelectorAll('button, select, [tabindex]') ?? []),
    ]).filter(usable);
    const heir =
      controls.find(({ dataset }) => dataset.key && dataset.key === had.dataset.key) ??
      controls.find((control) => control.getAttribute('tabindex') === '0') ??
      controls[0];
    if (heir) return heir.focus({ preventScroll: true });
  }
}

/** Scrolls one box, and not the page. @param {HTMLElement} box @param {Element} child */
export function scrollWithin(box, child) {
  const [outer, inner] = [box.getBoundingClientRect(), child.getBoundingClientRect()];
  if (inner.top >= outer.top + 30 && inner.bottom <= outer.bottom) return;
  box.scrollTop += inner.top - outer.top - outer.height / 2;
}

/** For as long as the element is in the page. @param {Element} box @param {() => void} resized */
export function onResize(box, resized) {
  new ResizeObserver(() => box.isConnected && resized()).observe(box);
}

/** A test of whether its arguments differ from those of the call before. */
export function changeDetector() {
  /** @type {unknown[] | undefined} */
  let last;
  return (/** @type {unknown[]} */ ...inputs) => {
    const changed = !last || inputs.some((input, at) => input !== last?.[at]);
    last = inputs;
    return changed;
  };
}

/** @param {{clientX: number, clientY: number}} pointer @param {...Child} content */
export function showTip(pointer, ...content) {
  const tip = fill(byId('tip'), ...content);
  tip.hidden = false;
  const { clientX: x, clientY: y } = pointer;
  const left = Math.min(x + 14, document.documentElement.clientWidth - tip.offsetWidth - 8);
  const top = y + 18 + tip.offsetHeight < innerHeight ? y + 18 : y - 12 - tip.offsetHeight;
  tip.style.translate = `${Math.max(0, left)}px ${Math.max(0, top)}px`;
}

export function hideTip() {
  byId('tip').hidden = true;
}

/** @param {Child} label @param {string} value */
export function tipRow(label, value) {
  return el('div', { className: 'pair' }, span('muted', label), span('number', value));
}
