// Asks the daemon again and again, and acts on the reader's clicks.

import {patch} from './dom.js';
import {nodePage, offlineBanner, openGpus} from './node.js';

const REFRESH_MS = 2000;
const PATIENCE_MS = 5000;
const EVENTS_SHOWN = 2000;
const ROUNDS_SHOWN = 288;

const view = {
    status: null,
    now: 0, // by the node's clock, at its last answer
    offline: false,
    events: [],
    rounds: new Map(), // by GPU id
    opened: new Map(), // by GPU id, the reader's own choices
    copied: null,
};

function draw() {
    patch(document.getElementById('offline'), offlineBanner(view));
    if (!view.status)
        return;
    patch(document.getElementById('node'), nodePage(view));
    document.title =
        `${view.offline ? 'no answer' : view.status.state} · ${view.status.host} · gpuvet`;
}

async function ask(path) {
    const response = await fetch(`api/v1/${path}`, {signal: AbortSignal.timeout(PATIENCE_MS)});
    if (!response.ok)
        throw new Error(`${path}: ${response.status}`);
    return {
        body: await response.json(),
        now: Date.parse(response.headers.get('Date')) || Date.now()
    };
}

const askedAt = new Map();

// History is asked again only once `version`, a part of the status, has changed.
async function askHistory(parameters, version) {
    const path = `history?${new URLSearchParams(parameters)}`;
    if (askedAt.get(path) === JSON.stringify(version))
        return null;
    const {body} = await ask(path);
    askedAt.set(path, JSON.stringify(version));
    return body;
}

async function refreshHistory() {
    const states = view.status.gpus.map(gpu => [gpu.state, gpu.reason, gpu.since]);
    const changes = await askHistory({only: 'events', limit: EVENTS_SHOWN}, states);
    view.events = changes?.events ?? view.events;
    for (const gpu of openGpus(view)) {
        const answer = await askHistory({only: 'rounds', gpu: gpu.id, limit: ROUNDS_SHOWN},
                                        [gpu.rounds_total, gpu.round?.started]);
        if (answer)
            view.rounds.set(gpu.id, answer.rounds);
    }
}

// The verdict is drawn first and needs no history. The status lists a history's problems.
async function drawWithHistory() {
    draw();
    if (!view.offline)
        await refreshHistory().then(draw, () => {});
}

async function refresh() {
    try {
        const {body, now} = await ask('status');
        Object.assign(view, {status: body, now, offline: false});
    } catch {
        view.offline = true;
    }
    setTimeout(refresh, REFRESH_MS);
    drawWithHistory();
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
    const control = event.target.closest('[data-toggle], [data-open], [data-copy]');
    if (!control)
        return;
    const {toggle, open} = control.dataset;
    if (toggle || open)
        view.opened.set(toggle ?? open, control.getAttribute('aria-expanded') !== 'true');
    else
        copy(control);
    drawWithHistory();
    if (toggle)
        control.scrollIntoView({block: 'nearest'});
});

refresh();
