// Shows a GPU's current telemetry: gauges, a one-line summary, and the other readings.

import {html, svg} from './dom.js';
import {lastRound} from './probes.js';
import {bytes, counted, grouped, hertz, isKnown, percent, rate} from './words.js';

const whole = unit => value => `${Math.round(value)}\u00a0${unit}`;

// Each is a name, a format, the reading, its limit, and the kind of finding that says it is bad.
const GAUGES = [
    ['Temperature', whole('°C'), 'temperature_celsius', 'temperature_limit_celsius', 'hot'],
    ['Power', whole('W'), 'power_watts', 'power_limit_watts'],
    ['Clock', hertz, 'clock_hertz', null, 'throttled'],
    ['Links up', String, 'links_up', 'links_expected', 'link_down'],
    ['PCIe lanes', String, 'pcie_width', 'pcie_max_width', 'pcie_narrow'],
    ['Memory in use', bytes, 'memory_used_bytes', 'memory_total_bytes'],
];

const IN_BRIEF = {
    temperature_celsius: whole('°C'),
    power_watts: whole('W'),
    clock_hertz: hertz,
    links_up: count => `${counted(count, 'link')} up`,
};

const known = gpu => GAUGES.filter(([, , key]) => isKnown(gpu.telemetry[key]));

function gauge([name, format, key, most, finding], gpu) {
    const value = gpu.telemetry[key], limit = gpu.telemetry[most];
    const state = gpu.findings.find(({kind}) => kind === finding)?.state;
    return html(
        'div', {class: state}, html('dt', {}, name),
        html('dd', {}, html('strong', {}, format(value)), limit > 0 && ` of\u00a0${format(limit)}`,
             limit > 0 &&
                 svg('svg', {'aria-hidden': 'true'},
                     svg('rect', {width: percent(Math.min(1, value / limit)), height: '100%'}))));
}

export function gauges(gpu) {
    return known(gpu).length > 0 &&
           html('dl', {class: 'gauges'}, known(gpu).map(each => gauge(each, gpu)));
}

export function vitalsInBrief({telemetry}) {
    const parts = Object.keys(IN_BRIEF)
                      .filter(key => isKnown(telemetry[key]))
                      .map(key => IN_BRIEF[key](telemetry[key]));
    return parts.length > 0 && html('p', {class: 'quiet'}, parts.join(' · '));
}

// The rest, as [name, value].
export function otherReadings(gpu) {
    const t = gpu.telemetry, round = lastRound(gpu);
    return [
        [
            'Memory temperature',
            isKnown(t.memory_temperature_celsius) && whole('°C')(t.memory_temperature_celsius)
        ],
        [
            'Slowed',
            t.throttled > 0 ? 'for heat or a power fault' : t.power_capped > 0 && 'by its power cap'
        ],
        ['Corrected errors', grouped(t.ecc_corrected)],
        ['Uncorrected', grouped(t.ecc_uncorrected)],
        ['Retired pages', t.retired_pages],
        ['Remapped rows', t.remapped_rows],
        ['PCIe errors', grouped(t.pcie_errors)],
        ['Link errors', grouped(t.link_errors)],
        ['Copy to GPU', rate(round?.bandwidths.to_device)],
        ['Copy to host', rate(round?.bandwidths.to_host)],
    ];
}
