// Plots of a GPU's rounds.

import {html, svg} from './dom.js';
import {counted, moment, percent, rate, seconds} from './words.js';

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

// Plots only quick rounds that ran to their end. Full ones take longer, and would set the scale.
export function timingPlots(rounds) {
    const ran = rounds.filter(({outcome}) => outcome !== 'skipped' && outcome !== 'interrupted');
    const quick = ran.filter(round => round.level === 'quick').reverse();
    const plots = PLOTS.map(measure => plot(quick, measure)).filter(Boolean);
    if (plots.length === 0)
        return html('p', {class: 'quiet'}, 'No quick round is in the history yet.');
    return [
        html('div', {class: 'plots'}, plots),
        quick.some(round => round.outcome !== 'pass') &&
            html('p', {class: 'legend'},
                 html('span', {}, html('span', {class: 'swatch dot'}), 'did not pass')),
    ];
}
