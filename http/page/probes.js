// What the last round checked, as far as that is known.

import {html, icon} from './dom.js';
import {ago, counted, grouped, many, seconds} from './words.js';

const RESULT_STATES = {
    pass: 'healthy',
    fail: 'failed',
    timeout: 'failed',
    error: 'failed'
};

// True if no round has ended since the daemon started. The last round was then restored from disk,
// with only the probe that failed.
const roundIsRestored = ({rounds_total: totals}) =>
    Object.keys(RESULT_STATES).every(outcome => totals[outcome] === 0);

// What a GPU passed before it went missing says nothing of it now.
export const lastRound = gpu => gpu.access === 'missing' ? null : gpu.round;

function tally(gpu, {now, status}) {
    const round = lastRound(gpu);
    const lastPass =
        gpu.last_pass ? `The GPU last passed ${ago(gpu.last_pass, now)}` : 'No pass is on record';
    if (gpu.access === 'missing')
        return `${lastPass}, and cannot be probed now`;
    if (!round)
        return gpu.last_pass ? `${lastPass}; that round's details are not known` : lastPass;
    const when = ago(round.started, now);
    const results = round.probes.map(probe => probe.result);
    if (results.length === 0 || (roundIsRestored(gpu) && RESULT_STATES[round.outcome] === 'failed'))
        return `${round.probes[0]?.name ?? 'A round'} did not pass, ${when}; the other probes' ` +
               `results are not known. ${lastPass}`;
    const ran = results.filter(result => result in RESULT_STATES).length;
    const off = status.disabled_probes.length;
    const passed = results.filter(result => result === 'pass').length;
    const parts = [
        `${passed} of ${counted(ran, 'probe')} passed ${when}`,
        ran < results.length && `${results.length - ran} did not run`,
        off > 0 && `${off} ${off === 1 ? 'is' : 'are'} off`,
    ];
    return parts.filter(Boolean).join(', ');
}

// Mentions a job's own check if that is the latest that the GPU passed.
function jobCheck({job_checks: checks, last_checked}, {now}) {
    return checks?.last_pass && checks.last_pass === last_checked
               ? `. A job's own check passed ${ago(last_checked, now)}`
               : '';
}

export const probeTally = (gpu, view) =>
    html('p', {class: 'quiet tally'}, tally(gpu, view) + jobCheck(gpu, view));

function probeRow(probe) {
    const cell = value => html('td', {}, value ?? '–');
    const result = probe.result !== 'pass' && html('span', {class: 'result'}, probe.result);
    const state = RESULT_STATES[probe.result] ?? 'untested';
    return html('tr', {class: state, title: probe.message},
                html('th', {scope: 'row'}, icon(state), probe.name, ' ', result),
                cell(many(probe.results_checked)), cell(probe.units_covered),
                cell(seconds(probe.gpu_seconds)));
}

function checked(gpu, probes) {
    const inRound = probes.reduce((sum, probe) => sum + probe.results_checked, 0);
    return inRound > 0 &&
           html('p', {class: 'checked', title: `${grouped(inRound)} results`},
                html('strong', {}, many(inRound)), ' results checked in that round, and ',
                many(gpu.results_checked_total), ' since gpuvetd started');
}

export function probeTable(gpu, view) {
    const probes = lastRound(gpu)?.probes ?? [];
    const off = view.status.disabled_probes;
    const columns = ['Probe', 'Results', 'Units', 'GPU time'];
    return [
        probeTally(gpu, view),
        checked(gpu, probes),
        probes.length > 0 &&
            html('table', {},
                 html('thead', {}, html('tr', {}, columns.map(name => html('th', {}, name)))),
                 html('tbody', {}, probes.map(probeRow))),
        off.length > 0 && html('p', {class: 'quiet off'}, 'Off, by ',
                               html('code', {}, 'probes.disable'), `: ${off.join(', ')}`),
    ];
}
