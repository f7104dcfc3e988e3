// The whole page, from the status document and what the reader has opened.

import {gpuName, nodeAdvice} from './advice.js';
import {gpuCard} from './card.js';
import {html, icon} from './dom.js';
import {findingList} from './history.js';
import {ago, capitalised, counted, moment, spaced, STATES} from './words.js';

const OPEN_AT_FIRST = 2;
const TILES_FROM = 5;

const worstFirst = gpus => [...gpus].sort((a, b) => a.rank - b.rank);

export const isTroubled = gpu => gpu.state === 'failed' || gpu.state === 'degraded';

// The GPUs whose cards are open. By default: all on a small node, and the worst on a large one.
export function openGpus({status, opened}) {
    const small = status.gpus.length <= OPEN_AT_FIRST;
    const atFirst = worstFirst(status.gpus).filter(gpu => small || isTroubled(gpu));
    return status.gpus.filter(gpu => opened.get(gpu.id) ??
                                     atFirst.slice(0, OPEN_AT_FIRST).includes(gpu));
}

function pageHeader(status) {
    return html('header', {}, html('img', {src: 'icon.svg', alt: ''}), html('strong', {}, 'gpuvet'),
                html('span', {class: 'host'}, status.host),
                status.simulated && html('span', {class: 'simulated'}, 'Simulated GPUs'),
                html('span', {class: 'version quiet'}, status.version));
}

function stateCounts(gpus) {
    const count = state => gpus.filter(gpu => gpu.state === state).length;
    return html('p', {class: 'census'}, html('strong', {}, counted(gpus.length, 'GPU')),
                STATES.filter(count).map(
                    state => html('span', {}, icon(state), `${count(state)} ${state}`)));
}

// The tiles are one stop for the Tab key, which lands on the worst GPU. Arrows reach the others.
function tiles(gpus) {
    return html('nav', {'aria-label': 'GPUs'}, gpus.map(gpu => {
        const title = `${gpuName(gpu)}, ${gpu.id}: ${gpu.state}`;
        return html('a', {
            class: gpu.state,
            href: `#${gpu.id}`,
            'data-open': gpu.id,
            title,
            'aria-label': title,
            tabindex: gpu.rank === 0 ? 0 : -1
        },
                    icon(gpu.state), gpu.index ?? '?');
    }));
}

function verdict(status, now) {
    const others = status.findings.filter(finding => !status.message.includes(finding.message));
    return html('section', {id: 'verdict', class: status.state}, icon(status.state),
                html('div', {},
                     html('h1', {'aria-live': 'polite'}, capitalised(status.state), ' ',
                          status.reason !== 'ok' && html('small', {}, spaced(status.reason))),
                     html('p', {class: 'message'}, status.message),
                     others.length > 0 && findingList(others, now), nodeAdvice(status),
                     status.state !== 'healthy' && stateCounts(status.gpus)),
                status.gpus.length >= TILES_FROM && tiles(status.gpus));
}

function notices({status: {paused, problems}, historyError, now}) {
    const notice = (title, ...text) =>
        html('p', {class: 'notice'}, html('strong', {}, title), text);
    return html('div', {},
                paused &&
                    notice('Paused ', ago(paused.since, now), ', until ',
                           paused.until ? moment(paused.until) : html('code', {}, 'gpuvet resume'),
                           paused.reason && `: ${paused.reason}`),
                problems.map(problem => notice('Problem ', problem)),
                historyError && !problems.includes(historyError) &&
                    notice('The history cannot be read ', historyError));
}

export function nodePage(view) {
    const open = openGpus(view);
    const cards = worstFirst(view.status.gpus).map(gpu => gpuCard(gpu, open.includes(gpu), view));
    return html('main', {id: 'node', class: view.offline && 'stale'}, pageHeader(view.status),
                verdict(view.status, view.now), notices(view),
                html('div', {class: 'cards'}, cards));
}

export function offlineBanner({offline, status, now}) {
    const shown = status ? `This is its last answer, from ${moment(now)}. ` : '';
    return html('div', {id: 'offline', role: 'alert'},
                offline && html('p', {}, html('strong', {}, 'gpuvetd is not answering. '), shown,
                                'Try ', html('code', {}, 'systemctl status gpuvet'),
                                ' on the node. This page keeps asking.'));
}
