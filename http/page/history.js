// Shows one card's part of the history's timeline, which the daemon has put into words.

import {html, icon} from './dom.js';
import {ago, capitalised, counted, moment, spaced} from './words.js';

// How many items of each importance are shown before "Show more". Each has its own allowance, so
// that lesser events cannot push a failure out of sight.
const SHOWN = [[['failure'], 10], [['warning'], 5], [['notable', 'routine'], 5]];

export const timeOf = entry => entry.unix_microseconds / 1000;

// Entries are matched by UUID where both have one, so they follow a card to another slot.
export function isAbout(gpu, entry) {
    if (!gpu.uuid || !entry.uuid)
        return entry.gpu === gpu.id;
    return entry.uuid === gpu.uuid && (!gpu.partition || entry.gpu === gpu.id);
}

// The card's own items that have a title, and the whole node's since the card was put in.
function itemsOf(gpu, {timeline}) {
    const first = timeline.findLast(item => item.list === 'changes' && isAbout(gpu, item));
    const since = first?.event === 'card_in' ? timeOf(first) : 0;
    return timeline.filter(item => item.title &&
                                   (item.gpu ? isAbout(gpu, item) : timeOf(item) >= since));
}

function row({state, title, message, note}, at, now) {
    const mark = state === 'healthy' ? null : state;
    return html('li', {class: mark}, icon(mark ?? 'note'),
                html('p', {}, html('strong', {}, title), ' ', message),
                html('p', {class: 'quiet'}, moment(at), ', ', ago(at, now), note && ` · ${note}`));
}

// What stands in for a part of the page that needs the history, or null once it has been read.
export function historyPlaceholder({history, historyError}) {
    const words = historyError ? 'Not known: the history cannot be read.' : 'Reading the history…';
    return historyError || !history ? html('p', {class: 'quiet'}, words) : null;
}

// The button stays once it has been pressed, so that it keeps the keyboard's focus.
export function timelineList(gpu, {history, now, unfolded}) {
    const all = itemsOf(gpu, history), isUnfolded = unfolded.has(gpu.id);
    const newest = ([kinds, count]) =>
        all.filter(item => kinds.includes(item.importance)).slice(0, count);
    const brief = new Set(SHOWN.flatMap(newest)), hidden = all.length - brief.size;
    const shown = isUnfolded ? all : all.filter(item => brief.has(item));
    return [
        html('ol', {class: 'items past'}, shown.map(item => row(item, timeOf(item), now))),
        hidden > 0 &&
            html('button',
                 {class: 'more', 'data-unfold': gpu.id, 'aria-expanded': String(isUnfolded)},
                 isUnfolded ? 'Show fewer' : `Show ${counted(hidden, 'more event')}`),
        !all.some(({importance}) => importance === 'failure' || importance === 'warning') &&
            html('p', {class: 'quiet'}, 'No finding is in its history.'),
        shown.length === all.length && history.truncated &&
            html('p', {class: 'quiet'}, html('code', {}, 'gpuvet history'), ' has older events.'),
    ];
}

// For a closed card that is no longer failed: its own last failure, and the whole node's.
export function lastFailures(gpu, {history, now}) {
    const items = history && gpu.state !== 'failed' ? itemsOf(gpu, history) : [];
    const failures = items.filter(item => item.importance === 'failure');
    return [failures.find(item => item.gpu), failures.find(item => !item.gpu)].map(
        item => item && html('p', {class: 'quiet once'}, icon('failed'),
                             `${item.title}, ${ago(timeOf(item), now)}`));
}

// The findings that are open now, from the status document.
export function findingList(findings, now) {
    const findingRow = ({state, kind, message, since, ends_at}) => {
        const note = ends_at && `ends at ${moment(ends_at)}, unless it recurs`;
        return row({state, title: capitalised(spaced(kind)), message, note}, Date.parse(since),
                   now);
    };
    return html('ul', {class: 'items findings'}, findings.map(findingRow));
}
