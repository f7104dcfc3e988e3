// A GPU's states over time, with a gap wherever the daemon was down or paused.

import {html, svg} from './dom.js';
import {isAbout, timeOf} from './history.js';
import {moment, percent, span} from './words.js';

const DAY = 24 * 3600 * 1000;
const LEAST_WIDTH = 0.008;

// In the order of painting. `gap` and those after it get LEAST_WIDTH, so that short ones are seen.
const LAYERS = ['other', 'healthy', 'untested', 'unknown', 'gap', 'degraded', 'failed'];
const NAMES = {
    other: 'another card',
    gap: 'not watched'
};

// The state in the status is added at the end if the history has not caught up with it yet.
function stateStretches(gpu, {history, now}) {
    const changes =
        history.events
            .filter(event =>
                        event.kind === 'state' && (event.gpu === gpu.id || isAbout(gpu, event)))
            .map(event => isAbout(gpu, event)
                              ? {from: timeOf(event), state: event.state, why: event.reason}
                              : {from: timeOf(event), state: 'other', why: event.uuid})
            .reverse();
    if (changes.at(-1)?.state !== gpu.state)
        changes.push({
            from: Math.max(Date.parse(gpu.since), changes.at(-1)?.from ?? 0),
            state: gpu.state,
            why: gpu.reason
        });
    return changes.map((change, i) => ({...change, to: changes[i + 1]?.from ?? now}));
}

function unwatchedStretches({history, status, now}) {
    const before = start =>
        ({from: Date.parse(start.down_since), to: timeOf(start), why: 'gpuvetd was down'});
    const down = history.changes.filter(change => change.down_since).map(before);
    const marks = history.events.filter(({kind}) => kind === 'pause' || kind === 'resume');
    const end = i => i > 0 ? timeOf(marks[i - 1]) : status.paused && now;
    const paused = marks.map((mark, i) => ({from: timeOf(mark), to: end(i), why: 'paused'}))
                       .filter((gap, i) => marks[i].kind === 'pause' && gap.to);
    return [...down, ...paused].map(gap => ({...gap, state: 'gap'}));
}

// Cuts the gap out of the stretches, but not degraded or failed ones: findings outlast a gap.
function cutOutGap(stretches, gap) {
    return stretches.flatMap(stretch => {
        if (LAYERS.indexOf(stretch.state) > LAYERS.indexOf('gap') || gap.to <= stretch.from ||
            gap.from >= stretch.to)
            return [stretch];
        const parts = [{...stretch, to: gap.from}, {...stretch, from: gap.to}];
        return parts.filter(part => part.from < part.to);
    });
}

function legendKey(state) {
    const line = svg('line', {class: state, x1: 0, x2: '100%', y1: '50%', y2: '50%'});
    return html('span', {}, svg('svg', {'aria-hidden': 'true'}, line), NAMES[state] ?? state);
}

const statesIn = stretches =>
    LAYERS.filter(state => stretches.some(stretch => stretch.state === state)).reverse();

function strip(all, start, now) {
    const place = time => Math.min(1, Math.max(0, (time - start) / (now - start)));
    const stretches = all.filter(stretch => stretch.to > start);
    const lines = stretches.map(({from, to, state, why}) => {
        const least = LAYERS.indexOf(state) >= LAYERS.indexOf('gap') ? LEAST_WIDTH : 0;
        const left = Math.min(place(from), 1 - least), right = Math.max(place(to), left + least);
        return svg(
            'line', {class: state, x1: percent(left), x2: percent(right), y1: '50%', y2: '50%'},
            svg('title', {},
                `${NAMES[state] ?? state} (${why}) for ${span(to - from)} from ${moment(from)}`));
    });
    const seen = statesIn(stretches).map(state => NAMES[state] ?? state).join(', ');
    return [
        svg('svg', {role: 'img', 'aria-label': `States over time: ${seen}`}, lines),
        html('p', {class: 'axis'}, html('span', {}, `${span(now - start)} ago`),
             html('span', {}, 'now')),
    ];
}

// All cards share their time axes: the last day, and on an open card all that history has.
export function stateStrips(gpu, view, large) {
    const {history, now} = view;
    const unwatched = unwatchedStretches(view);
    const stretches =
        [...unwatched.reduce(cutOutGap, stateStretches(gpu, view)), ...unwatched].sort(
            (a, b) => LAYERS.indexOf(a.state) - LAYERS.indexOf(b.state));
    const oldest = Math.min(now - 1000, history.events.length > 0 ? timeOf(history.events.at(-1))
                                                                  : Date.parse(gpu.since));
    return html('div', {class: 'strip'}, strip(stretches, Math.max(oldest, now - DAY), now),
                large && oldest < now - DAY && strip(stretches, oldest, now),
                large && html('p', {class: 'legend'}, statesIn(stretches).map(legendKey)));
}
