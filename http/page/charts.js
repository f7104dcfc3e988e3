// What history shows: a strip of states, and plots of the rounds.

import {html, svg} from './dom.js';
import {counted, moment, rate, seconds, span, STATES} from './words.js';

const DAY = 24 * 3600 * 1000;

const percent = fraction => `${(100 * fraction).toFixed(2)}%`;

// All strips share one time axis: the last day, or as much of it as history has.
function stripStart(events, now) {
    const oldest = events.length > 0 ? Date.parse(events.at(-1).time) : now;
    return Math.min(now - 1000, Math.max(now - DAY, oldest));
}

// Oldest first. The status has the last word, since history may lag behind it or be off.
function changesOf(gpu, events) {
    const changes = events.filter(event => event.gpu === gpu.id && event.kind === 'state')
                        .map(({time, state, reason}) => ({time, state, reason}))
                        .reverse();
    if (gpu.since && changes.at(-1)?.state !== gpu.state)
        changes.push({time: gpu.since, state: gpu.state, reason: gpu.reason});
    return changes;
}

function stateKey(state) {
    const line = svg('line', {class: state, x1: 0, x2: '100%', y1: '50%', y2: '50%'});
    return html('span', {}, svg('svg', {'aria-hidden': 'true'}, line), state);
}

export function stateStrip(gpu, {events, now}, large) {
    const start = stripStart(events, now);
    const place = time => Math.max(0, (Date.parse(time) - start) / (now - start));
    const changes =
        changesOf(gpu, events).filter((_, i, all) => !all[i + 1] || place(all[i + 1].time) > 0);
    const seen = STATES.filter(state => changes.some(change => change.state === state));
    const stretches = changes.map((change, i) => {
        const end = changes[i + 1] ? place(changes[i + 1].time) : 1;
        // However short a stretch was, it gets a width that can be seen.
        const from = Math.min(place(change.time), end - 0.004);
        const line = {x1: percent(from), x2: percent(end), y1: '50%', y2: '50%'};
        const title = `${change.state} (${change.reason}) from ${moment(change.time)}`;
        return svg('line', {class: change.state, ...line}, svg('title', {}, title));
    });
    return html(
        'div', {class: 'strip'},
        svg('svg', {role: 'img', 'aria-label': `States over time: ${seen.join(', ')}`}, stretches),
        html('p', {class: 'axis'}, html('span', {}, `${span(now - start)} ago`),
             html('span', {}, 'now')),
        large && html('p', {class: 'legend'}, seen.map(stateKey)));
}

const PLOTS = [
    {title: 'Whole round', read: round => round.seconds, format: seconds},
    {title: 'On the GPU', read: round => round.gpu_seconds, format: seconds},
    {title: 'Memory speed', read: round => round.bandwidths.memory, format: rate},
];

// The axis starts at zero, so that noise looks like noise.
function drawing(rounds, {title, read, format}, top) {
    const x = i => rounds.length > 1 ? i / (rounds.length - 1) : 0.5;
    const y = round => 1 - read(round) / top;
    const points = rounds.map((round, i) => `${x(i).toFixed(4)},${y(round).toFixed(4)}`).join(' ');
    const marks = rounds.map((round, i) => {
        const passed = round.outcome === 'pass';
        const words = `${moment(round.time)}: ${round.outcome}, ${format(read(round))}`;
        const kind = passed ? 'point' : 'point bad';
        return svg('circle', {class: kind, cx: percent(x(i)), cy: percent(y(round)), r: 3.5},
                   svg('title', {}, words));
    });
    return svg('svg', {role: 'img', 'aria-label': `${title} in each round`},
               svg('svg', {viewBox: '0 0 1 1', preserveAspectRatio: 'none'},
                   svg('polygon', {points: `${x(0)},1 ${points} ${x(rounds.length - 1)},1`}),
                   svg('polyline', {points})),
               marks);
}

function plot(allRounds, measure) {
    const rounds = allRounds.filter(round => measure.read(round) > 0);
    if (rounds.length === 0)
        return null;
    const top = Math.max(...rounds.map(measure.read));
    return html('figure', {class: 'plot'},
                html('figcaption', {}, measure.title,
                     html('strong', {}, measure.format(measure.read(rounds.at(-1))))),
                drawing(rounds, measure, top),
                html('p', {class: 'axis'}, html('span', {}, counted(rounds.length, 'round')),
                     html('span', {}, `0 to ${measure.format(top)}`)));
}

// Full rounds take far longer, and would flatten the rest.
export function timingPlots(rounds) {
    const quick = rounds.filter(round => round.level === 'quick').reverse();
    const plots = PLOTS.map(measure => plot(quick, measure)).filter(Boolean);
    if (plots.length === 0)
        return html('p', {class: 'quiet'}, 'No quick round is in the history yet.');
    return [
        html('div', {class: 'plots'}, plots),
        quick.some(round => round.seconds > 0 && round.outcome !== 'pass') &&
            html('p', {class: 'legend'},
                 html('span', {}, html('span', {class: 'swatch dot'}), 'did not pass')),
    ];
}
