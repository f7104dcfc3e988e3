// States, advice and quantities, as the page says them.

// Worst first.
export const STATES = ['failed', 'unknown', 'degraded', 'untested', 'healthy'];

const ADVICE = {
    watch: 'Keep it in service, and watch whether this comes back.',
    reset: 'Drain the node, reset the GPU, then run gpuvet clear.',
    reboot: 'Drain the node and reboot it.',
    replace: 'Drain the node, and send the vendor the output of gpuvet report.',
    check_software: 'Check the driver and the runtime. gpuvet doctor says what is in the way.',
};

export const isKnown = value => value !== null && value !== undefined;

export const advice = action => ADVICE[action] ?? null;

export const spaced = name => name.replaceAll('_', ' ');

export const capitalised = text => text.charAt(0).toUpperCase() + text.slice(1);

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;

export const grouped = count => count?.toLocaleString('en') ?? null;

// `units` are [size, name], largest first.
function scaled(value, units) {
    if (!isKnown(value))
        return null;
    const [size, name] = units.find(([size]) => value >= size) ?? units.at(-1);
    return `${Number((value / size).toPrecision(3))}\u00a0${name}`;
}

export const seconds = value => scaled(value, [[1, 's'], [1e-3, 'ms'], [1e-6, 'µs']]);

export const rate = value => scaled(value, [[1e12, 'TB/s'], [1e9, 'GB/s'], [1e6, 'MB/s']]);

export const bytes = value => scaled(value, [[2 ** 30, 'GiB'], [2 ** 20, 'MiB']]);

export function span(milliseconds) {
    const total = Math.max(0, milliseconds / 1000);
    const units = [[86400, 'd'], [3600, 'h'], [60, 'min']];
    const [size, name] = units.find(([size]) => total >= 2 * size) ?? [1, 's'];
    return `${Math.floor(total / size)}\u00a0${name}`;
}

export const ago = (time, now) => time ? `${span(now - Date.parse(time))} ago` : null;

export const moment = time => new Date(time).toLocaleString(
    undefined, {dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23'});
