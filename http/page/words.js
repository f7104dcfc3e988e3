// Formats states, quantities and times as text.

// Worst first.
export const STATES = ['failed', 'unknown', 'degraded', 'untested', 'healthy'];

export const isKnown = value => value !== null && value !== undefined;

export const percent = fraction => `${(100 * fraction).toFixed(2)}%`;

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

export const hertz = value => scaled(value, [[1e9, 'GHz'], [1e6, 'MHz']]);

export const many = value =>
    value >= 1e6 ? scaled(value, [[1e12, 'trillion'], [1e9, 'billion'], [1e6, 'million']])
                 : grouped(value);

export const bytes = value => scaled(value, [[2 ** 30, 'GiB'], [2 ** 20, 'MiB']]);

export function span(milliseconds) {
    const total = Math.max(0, milliseconds / 1000);
    const units = [[86400, 'd'], [3600, 'h'], [60, 'min']];
    const [size, name] = units.find(([size]) => total >= 2 * size) ?? [1, 's'];
    return `${total < 1 ? 'under\u00a01' : Math.floor(total / size)}\u00a0${name}`;
}

export const ago = (time, now) =>
    now - new Date(time) < 2000 ? 'just now' : `${span(now - new Date(time))}\u00a0ago`;

const CALENDAR = new Intl.DateTimeFormat(undefined, {
    year: 'numeric',
    month: 'short',
    day: 'numeric',
    hour: '2-digit',
    minute: '2-digit',
    second: '2-digit',
    hourCycle: 'h23',
    timeZoneName: 'short'
});

export const moment = time => CALENDAR.format(new Date(time));
