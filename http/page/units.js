// The map of a GPU's compute units.

import {html} from './dom.js';
import {lastRound} from './probes.js';
import {grouped} from './words.js';

const KINDS = {
    covered: 'covered',
    slow: 'slow',
    wrong: 'wrong',
    missed: 'not covered',
    unsure: 'not known'
};

// A retry may pass where its round failed, so the evidence counts as well as the last round.
function kindOf(unit, evidence) {
    if (unit.wrong || unit.unit === evidence?.unit)
        return 'wrong';
    if (unit.slow)
        return 'slow';
    return unit.covered ? 'covered' : 'missed';
}

// A unit reports its number only by running a probe, so those that ran none come last, unnumbered.
// If the last round lists no units at all, their coverage is not known.
function unitsOf(gpu) {
    const units = [...lastRound(gpu)?.units ?? []];
    const rest = units.length > 0 ? 'missed' : 'unsure';
    const blamed = gpu.evidence?.unit ?? null;
    if (blamed !== null && !units.some(unit => unit.unit === blamed))
        units.push({unit: blamed});
    while (units.length < gpu.units)
        units.push({unit: null});
    return units.map(unit =>
                         ({...unit, kind: unit.unit === null ? rest : kindOf(unit, gpu.evidence)}));
}

function cell(unit, numbered) {
    const name = unit.unit === null ? 'A unit' : `Unit ${unit.unit}`;
    const cycles = unit.cycles ? `, ${grouped(unit.cycles)} cycles` : '';
    const title = `${name}: ${KINDS[unit.kind]}${cycles}`;
    return html('span', {class: `unit ${unit.kind}`, 'data-unit': unit.unit, title},
                numbered && unit.unit);
}

function tally(units) {
    return Object.entries(KINDS)
        .map(([kind, word]) => ({kind, word, count: units.filter(u => u.kind === kind).length}))
        .filter(({count}) => count > 0);
}

export function unitMap(gpu, large) {
    const units = unitsOf(gpu);
    if (units.length === 0)
        return large && html('p', {class: 'quiet'}, 'The driver has not said how many there are.');
    const kinds = tally(units);
    const label = `Units: ${kinds.map(({count, word}) => `${count} ${word}`).join(', ')}`;
    const key = ({kind, word, count}) =>
        html('span', {}, html('span', {class: `swatch ${kind}`}), `${count} ${word}`);
    return [
        html('div', {class: large ? 'map large' : 'map', role: 'img', 'aria-label': label},
             units.map(unit => cell(unit, large))),
        large && html('p', {class: 'legend'}, kinds.map(key)),
    ];
}
