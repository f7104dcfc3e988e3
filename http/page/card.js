// One GPU's card: a summary, and when it is open everything that is known.

import {command, gpuAdvice, gpuName} from './advice.js';
import {timingPlots} from './charts.js';
import {facts, html, icon, section} from './dom.js';
import {findingList, historyPlaceholder, isAbout, lastFailures, timelineList} from './history.js';
import {probeTable, probeTally} from './probes.js';
import {stateStrips} from './strip.js';
import {unitMap} from './units.js';
import {gauges, otherReadings, vitalsInBrief} from './vitals.js';
import {ago, capitalised, isKnown, moment, spaced} from './words.js';

function heading(gpu, open) {
    const about = [
        gpu.model, gpu.partition, gpu.busy && gpu.reason !== 'busy' && 'busy'
    ].filter(Boolean).join(' · ');
    return html('h2', {},
                html('button', {'data-toggle': gpu.id, 'aria-expanded': String(open)},
                     icon(gpu.state),
                     html('span', {class: 'name'}, gpuName(gpu), ' ', html('code', {}, gpu.id),
                          html('span', {class: 'model'}, about)),
                     html('span', {class: 'badge'}, capitalised(gpu.state))));
}

// Left out if a finding gives the GPU its state, since the list of findings says the same.
function reason(gpu) {
    if (gpu.findings.some(finding => finding.state === gpu.state) && gpu.state !== 'healthy')
        return null;
    const title = gpu.owes_round ? 'Needs a retest' : capitalised(spaced(gpu.reason));
    return gpu.reason !== 'ok' &&
           html('p', {class: 'reason'}, html('strong', {}, `${title}: `), gpu.message);
}

// Marks the digits in which `value` differs from `other`.
function difference(value, other) {
    if (!value)
        return null;
    const differs = i => value.length === other?.length && value[i] !== other[i];
    return html('code', {}, [...value].map((c, i) => differs(i) ? html('mark', {}, c) : c));
}

function replay(text, copied) {
    return html('div', {class: 'replay'}, command(text),
                html('button', {'data-copy': text}, copied === text ? 'Copied' : 'Copy'));
}

function burnOrigin({phase, temperature_celsius: celsius}) {
    return ['a burn', phase && `in its ${phase} phase`, isKnown(celsius) && `at ${celsius} °C`]
        .filter(Boolean)
        .join(', ');
}

function evidence(found, copied) {
    const unit = isKnown(found.unit) && `${found.unit}`;
    return html('section', {class: 'evidence'}, html('h3', {}, 'Evidence'), facts([
                    ['Reported by', isKnown(found.user) && `a job of user ${found.user}`],
                    ['Probe', found.probe],
                    ['Case', found.case],
                    ['Found by', found.burn && burnOrigin(found.burn)],
                    ['Unit', unit && found.place ? `${unit} (${found.place})` : unit],
                    ['Lane', found.lane],
                    ['Units wrong', found.units_wrong],
                    ['Expected', difference(found.expected, found.actual)],
                    ['Actual', difference(found.actual, found.expected)],
                ]),
                found.replay && replay(found.replay, copied));
}

function details(gpu, now) {
    const checks = gpu.job_checks;
    return facts([
        ['Last pass', gpu.last_pass && `${moment(gpu.last_pass)}, ${ago(gpu.last_pass, now)}`],
        [
            'Checked by a job',
            checks?.last_pass &&
                `${moment(checks.last_pass)}, ${ago(checks.last_pass, now)}, as user ${checks.user}`
        ],
        ['Strikes', gpu.strikes > 0 && gpu.strikes],
        ['Held by', gpu.holds?.join(', ')],
        [
            'Architecture',
            gpu.arch && gpu.warp_size ? `${gpu.arch}, ${gpu.warp_size} lanes` : gpu.arch
        ],
        ['Driver', gpu.driver],
        ['Firmware', gpu.firmware],
        ['Device', gpu.device],
        ['Serial', gpu.serial],
        ['Part', gpu.part_number],
        ['UUID', gpu.uuid],
        ...otherReadings(gpu),
    ]);
}

function plots(gpu, view) {
    const rounds = view.rounds.get(gpu.id);
    return historyPlaceholder({...view, history: rounds}) ??
           timingPlots(rounds.filter(round => isAbout(gpu, round)));
}

function openBody(gpu, view) {
    return [
        gauges(gpu),
        html('div', {class: 'columns'},
             html('div', {}, gpu.evidence && evidence(gpu.evidence, view.copied),
                  section('Compute units', unitMap(gpu, true)),
                  section('States', historyPlaceholder(view) ?? stateStrips(gpu, view, true)),
                  section('What happened', historyPlaceholder(view) ?? timelineList(gpu, view))),
             html('div', {}, section('Probes', probeTable(gpu, view)))),
        html('div', {class: 'rounds'}, section('Quick rounds', plots(gpu, view))),
        html('div', {class: 'details'}, section('Details', details(gpu, view.now))),
    ];
}

function closedBody(gpu, view) {
    return [
        unitMap(gpu, false),
        html('div', {}, probeTally(gpu, view), vitalsInBrief(gpu), lastFailures(gpu, view)),
        !historyPlaceholder(view) && stateStrips(gpu, view, false),
    ];
}

export function gpuCard(gpu, open, view) {
    return html('article', {id: gpu.id, class: `card ${gpu.state}${open ? ' open' : ''}`},
                heading(gpu, open), reason(gpu),
                gpu.findings.length > 0 && findingList(gpu.findings, view.now), gpuAdvice(gpu),
                open ? openBody(gpu, view) : closedBody(gpu, view));
}
