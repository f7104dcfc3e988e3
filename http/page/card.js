// One GPU's card: a summary, and when it is open everything that is known.

import {stateStrip, timingPlots} from './charts.js';
import {facts, html, icon, section} from './dom.js';
import {unitMap} from './units.js';
import {
    advice,
    ago,
    bytes,
    capitalised,
    counted,
    grouped,
    isKnown,
    rate,
    seconds,
    spaced
} from './words.js';

const RESULT_STATES = {
    pass: 'healthy',
    fail: 'failed',
    timeout: 'failed',
    error: 'failed'
};

export function whatToDo(action) {
    const text = advice(action);
    if (!text)
        return null;
    const parts =
        text.split(/(gpuvet \w+)/).map((part, i) => i % 2 ? html('code', {}, part) : part);
    return html('p', {class: 'advice'}, html('strong', {}, 'What to do '), parts);
}

export const gpuName = gpu => isKnown(gpu.index) ? `GPU ${gpu.index}` : 'GPU';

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

function reason(gpu) {
    return html('p', {class: 'reason'},
                gpu.reason !== 'ok' && html('strong', {}, `${capitalised(spaced(gpu.reason))}: `),
                gpu.message);
}

function probeTally(gpu, now) {
    if (!gpu.round)
        return 'No round since the daemon started';
    const probes = gpu.round.probes;
    if (probes.length === 0)
        return `No probe reported in the last round, ${ago(gpu.round.started, now)}`;
    const passed = probes.filter(probe => probe.result === 'pass').length;
    const ran = probes.filter(probe => probe.result in RESULT_STATES).length;
    const rest = ran < probes.length ? `, ${probes.length - ran} not run` : '';
    return `${passed} of ${counted(ran, 'probe')} passed${rest}, ${ago(gpu.round.started, now)}`;
}

// Marks the digits in which `value` differs from `other`.
function difference(value, other) {
    if (!value)
        return null;
    const differs = i => value.length === other?.length && value[i] !== other[i];
    return html('code', {}, [...value].map((c, i) => differs(i) ? html('mark', {}, c) : c));
}

// Each word is a box of its own, or lines would break between the dashes of a flag.
function replay(command, copied) {
    const words = command.split(' ').map((word, i) => [i > 0 && ' ', html('span', {}, word)]);
    return html('div', {class: 'replay'}, html('code', {}, words),
                html('button', {'data-copy': command}, copied === command ? 'Copied' : 'Copy'));
}

function evidence(found, copied) {
    const unit = isKnown(found.unit) && `${found.unit}`;
    return html('section', {class: 'evidence'}, html('h3', {}, 'Evidence'), facts([
                    ['Probe', found.probe],
                    ['Case', found.case],
                    ['Unit', unit && found.place ? `${unit} (${found.place})` : unit],
                    ['Lane', found.lane],
                    ['Units wrong', found.units_wrong],
                    ['Expected', difference(found.expected, found.actual)],
                    ['Actual', difference(found.actual, found.expected)],
                ]),
                found.replay && replay(found.replay, copied));
}

function probeRow(probe) {
    const cell = value => html('td', {}, value ?? '–');
    const result = probe.result !== 'pass' && html('span', {class: 'result'}, probe.result);
    const state = RESULT_STATES[probe.result] ?? 'untested';
    return html('tr', {class: state, title: probe.message},
                html('th', {scope: 'row'}, icon(state), probe.name, ' ', result),
                cell(grouped(probe.cases)), cell(probe.units_covered),
                cell(seconds(probe.gpu_seconds)));
}

function probeTable(gpu, now) {
    const probes = gpu.round?.probes ?? [];
    const columns = ['Probe', 'Cases', 'Units', 'GPU time'];
    return [
        html('p', {class: 'quiet'}, probeTally(gpu, now)),
        probes.length > 0 &&
            html('table', {},
                 html('thead', {}, html('tr', {}, columns.map(name => html('th', {}, name)))),
                 html('tbody', {}, probes.map(probeRow))),
    ];
}

function readings(gpu) {
    const t = gpu.telemetry ?? {};
    const bandwidths = gpu.round?.bandwidths ?? {};
    const outOf = (part, whole) => isKnown(part) && isKnown(whole) && `${part} of ${whole}`;
    return [
        ['Temperature', isKnown(t.temperature_celsius) && `${t.temperature_celsius} °C`],
        ['Throttled', t.throttled > 0 && 'yes'],
        ['Memory in use', outOf(bytes(t.memory_used_bytes), bytes(t.memory_total_bytes))],
        ['Corrected errors', grouped(t.ecc_corrected)],
        ['Uncorrected', grouped(t.ecc_uncorrected)],
        ['Retired pages', t.retired_pages],
        ['Remapped rows', t.remapped_rows],
        ['Remap', t.remap_failed > 0 ? 'failed' : t.remap_pending > 0 && 'waits for a reset'],
        ['PCIe lanes', outOf(t.pcie_width, t.pcie_max_width)],
        ['PCIe errors', grouped(t.pcie_errors)],
        ['Copy to GPU', rate(bandwidths.to_device)],
        ['Copy to host', rate(bandwidths.to_host)],
        ...(t.events ?? [])
            .map(event => [capitalised(event.name), `${event.count} × ${event.text}`]),
    ];
}

function details(gpu, now) {
    return facts([
        ['Last pass', ago(gpu.last_pass, now) ?? 'never'],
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
        ['UUID', gpu.uuid],
        ...readings(gpu),
    ]);
}

function openBody(gpu, view) {
    return [
        html('div', {class: 'columns'},
             html('div', {}, gpu.evidence && evidence(gpu.evidence, view.copied),
                  section('Compute units', unitMap(gpu, true)),
                  section('States', stateStrip(gpu, view, true)),
                  section('Quick rounds', timingPlots(view.rounds.get(gpu.id) ?? []))),
             html('div', {}, section('Probes', probeTable(gpu, view.now)))),
        html('div', {class: 'details'}, section('Details', details(gpu, view.now))),
    ];
}

function closedBody(gpu, view) {
    return [
        unitMap(gpu, false),
        html('p', {class: 'quiet'}, probeTally(gpu, view.now)),
        stateStrip(gpu, view, false),
    ];
}

export function gpuCard(gpu, open, view) {
    const plain = gpu.state === 'healthy' && !open;
    return html('article', {id: gpu.id, class: `card ${gpu.state}${open ? ' open' : ''}`},
                heading(gpu, open), !plain && reason(gpu), whatToDo(gpu.action),
                open ? openBody(gpu, view) : closedBody(gpu, view));
}
