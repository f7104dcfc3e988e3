// Building the page. Strings only ever become text nodes, so no outside text can be markup.

import {isKnown} from './words.js';

const SVG = 'http://www.w3.org/2000/svg';

const isAbsent = value => !isKnown(value) || value === false;

function fill(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes))
        if (!isAbsent(value))
            element.setAttribute(name, value);
    element.append(...children.flat(Infinity).filter(child => !isAbsent(child)));
    return element;
}

export function html(tag, attributes = {}, ...children) {
    return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
    return fill(document.createElementNS(SVG, tag), attributes, children);
}

export function icon(state) {
    return svg('svg', {class: `icon ${state}`, 'aria-hidden': 'true'},
               svg('use', {href: `#icon-${state}`}));
}

export function section(title, ...children) {
    return html('section', {}, html('h3', {}, title), children);
}

// A list of [name, value], less those whose value is not known.
export function facts(pairs) {
    const known = pairs.filter(([, value]) => !isAbsent(value) && value !== '');
    return html(
        'dl', {class: 'facts'},
        known.map(([name, value]) => html('div', {}, html('dt', {}, name), html('dd', {}, value))));
}

// Makes `shown` like `wanted` with the fewest changes, so that a refresh keeps the reader's
// selection, focus and tooltips.
export function patch(shown, wanted) {
    if (shown.isEqualNode(wanted))
        return;
    if (shown.nodeName !== wanted.nodeName || shown.nodeType !== Node.ELEMENT_NODE ||
        shown.id !== wanted.id) {
        shown.replaceWith(wanted);
        return;
    }
    for (const name of shown.getAttributeNames())
        if (!wanted.hasAttribute(name))
            shown.removeAttribute(name);
    for (const {name, value} of wanted.attributes)
        if (shown.getAttribute(name) !== value)
            shown.setAttribute(name, value);

    const had = [...shown.childNodes];
    const children = [...wanted.childNodes];
    children.forEach((child, i) => had[i] ? patch(had[i], child) : shown.append(child));
    had.slice(children.length).forEach(child => child.remove());
}
