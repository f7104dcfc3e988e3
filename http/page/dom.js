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

// Children with the same key stand for the same thing in the old page and in the new.
function keyOf(node) {
    const isBox = node.nodeName === 'DIV' || node.nodeName === 'SECTION';
    return `${node.nodeName} ${node.id || (isBox && node.className)}`;
}

// Moving an element takes the focus from it, so the others are moved around the focused one.
function arrange(parent, children) {
    let next = parent.firstChild;
    for (const child of children)
        if (child === next || child.contains(document.activeElement))
            next = child.nextSibling;
        else
            parent.insertBefore(child, next);
}

function patchChildren(shown, wanted) {
    const unused = new Map();
    for (const child of [...shown.childNodes].reverse()) {
        const key = keyOf(child);
        unused.set(key, unused.get(key) ?? []).get(key).push(child);
    }
    const children = [...wanted.childNodes].map(child => {
        const old = unused.get(keyOf(child))?.pop();
        if (old)
            patch(old, child);
        return old ?? child;
    });
    [...unused.values()].flat().forEach(child => child.remove());
    arrange(shown, children);
}

// Makes `shown` like `wanted`, a node of the same kind, with few changes, so that a refresh keeps
// the reader's selection, focus and tooltips.
export function patch(shown, wanted) {
    if (shown.isEqualNode(wanted))
        return;
    if (shown.nodeType === Node.TEXT_NODE) {
        shown.data = wanted.data;
        return;
    }
    for (const name of shown.getAttributeNames())
        if (!wanted.hasAttribute(name))
            shown.removeAttribute(name);
    for (const {name, value} of wanted.attributes)
        if (shown.getAttribute(name) !== value)
            shown.setAttribute(name, value);
    patchChildren(shown, wanted);
}
