// Polls the daemon, redraws the page, and handles the reader's clicks and keys.

import {ask} from './api.js';
import {patch} from './dom.js';
import {isTroubled, nodePage, offlineBanner, openGpus} from './node.js';

const REFRESH_MS = 2000;
const HISTORY_REFRESH_MS = 60000;
const EVENTS_SHOWN = 5000;
const ROUNDS_SHOWN = 288;

const view = {
    status: null,
    now: 0, // by the node's clock, at its last answer
    offline: false,
    history: null, // its events, changes and timeline
    historyError: null,
    rounds: new Map(),   // by GPU id
    opened: new Map(),   // by GPU id, the reader's own choices
    unfolded: new Set(), // the ids of those whose whole timeline is shown
    copied: null,
};

function draw() {
    patch(document.getElementById('offline'), offlineBanner(view));
    if (!view.status)
        return;
    const focusedCard = document.activeElement.closest('.card');
    patch(document.getElementById('node'), nodePage(view));
    // If the focused control is gone, as when its card has closed, stay on that card.
    if (document.activeElement === document.body)
        focusedCard?.querySelector('button').focus({preventScroll: true});
    document.title =
        `${view.offline ? 'no answer' : view.status.state} · ${view.status.host} · gpuvet`;
}

const askedAt = new Map();

// History is asked again only once `version`, a part of the status, has changed.
async function askHistory(parameters, version) {
    const path = `history?${new URLSearchParams(parameters)}`;
    if (askedAt.get(path) === JSON.stringify(version))
        return null;
    const {body} = await ask(path, 'timeline');
    askedAt.set(path, JSON.stringify(version));
    return body;
}

async function refreshHistory() {
    const {gpus, findings, paused} = view.status;
    const version = [
        Math.floor(view.now / HISTORY_REFRESH_MS), findings, paused,
        gpus.map(gpu => [gpu.uuid, gpu.driver, gpu.since, gpu.reason, gpu.findings,
                         gpu.telemetry.events])
    ];
    const only = 'events,changes,timeline';
    view.history =
        await askHistory({only, skip: 'holds', limit: EVENTS_SHOWN}, version) ?? view.history;
    for (const gpu of openGpus(view)) {
        const answer = await askHistory({only: 'rounds', gpu: gpu.id, limit: ROUNDS_SHOWN},
                                        [gpu.rounds_total, gpu.round?.started]);
        if (answer)
            view.rounds.set(gpu.id, answer.rounds);
    }
}

// The verdict is drawn first and needs no history.
async function drawWithHistory() {
    draw();
    if (view.offline)
        return;
    view.historyError = await refreshHistory().then(() => null, error => error.message);
    if (view.historyError)
        askedAt.clear();
    draw();
}

// Reopens a card that the reader closed, if the GPU has a new problem.
function reopenForTrouble(status) {
    for (const gpu of status.gpus.filter(isTroubled)) {
        const before = view.status?.gpus.find(other => other.id === gpu.id);
        if (before && before.reason !== gpu.reason && view.opened.has(gpu.id))
            view.opened.set(gpu.id, true);
    }
}

// The URL's fragment may name a GPU by its id, its UUID or its index.
function followLink() {
    const names =
        gpu => [gpu.id, gpu.uuid, gpu.index].flatMap(name => [name, encodeURIComponent(name)]);
    const gpu = view.status?.gpus.find(gpu => names(gpu).includes(location.hash.slice(1)));
    if (!gpu)
        return;
    view.opened.set(gpu.id, true);
    drawWithHistory();
    const card = document.getElementById(gpu.id);
    card.querySelector('button').focus();
    card.scrollIntoView();
}

async function refresh() {
    const isFirst = !view.status;
    try {
        const {body, now} = await ask('status', 'gpus');
        reopenForTrouble(body);
        Object.assign(view, {status: body, now, offline: false});
    } catch {
        view.offline = true;
        askedAt.clear();
    }
    setTimeout(refresh, REFRESH_MS);
    drawWithHistory();
    if (isFirst)
        followLink();
}

// Over plain HTTP there is no navigator.clipboard, so this copies a selection.
function copy(button) {
    getSelection().selectAllChildren(button.previousElementSibling);
    if (!document.execCommand('copy'))
        return;
    view.copied = button.dataset.copy;
    setTimeout(() => view.copied = null, REFRESH_MS);
}

document.addEventListener('click', event => {
    const control = event.target.closest('[data-toggle], [data-open], [data-unfold], [data-copy]');
    const {toggle, open, unfold} = control?.dataset ?? {};
    if (toggle)
        view.opened.set(toggle, control.getAttribute('aria-expanded') !== 'true');
    else if (unfold)
        view.unfolded[view.unfolded.has(unfold) ? 'delete' : 'add'](unfold);
    else if (open && control.hash === location.hash)
        followLink();
    else if (control && !open)
        copy(control);
    if (control)
        drawWithHistory();
    if (toggle)
        control.scrollIntoView({block: 'nearest'});
});

document.addEventListener('keydown', event => {
    const nav = event.target.closest('nav');
    if (!nav || event.altKey || event.metaKey)
        return;
    const tiles = [...nav.children], at = tiles.indexOf(event.target);
    const row = getComputedStyle(nav).gridTemplateColumns.split(' ').length;
    const steps = {
        ArrowLeft: -1,
        ArrowRight: 1,
        ArrowUp: -row,
        ArrowDown: row,
        Home: -at,
        End: tiles.length - 1 - at
    };
    if (!(event.key in steps))
        return;
    tiles[at + steps[event.key]]?.focus();
    event.preventDefault();
});

addEventListener('hashchange', followLink);

refresh();
