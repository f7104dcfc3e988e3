// Shows the advice in the status document. The daemon decides what it says.

import {html} from './dom.js';
import {counted, isKnown} from './words.js';

const NODE_STEPS_SHOWN = 8;
const GPUS_NAMED = 4;

export const gpuName = gpu => isKnown(gpu.index) ? `GPU ${gpu.index}` : 'GPU';

// Each word is a box of its own, or lines would break between the dashes of a flag.
export function command(text) {
    return html('code', {class: 'command'},
                text.split(' ').map((word, i) => [i > 0 && ' ', html('span', {}, word)]));
}

function stepItem(step, label) {
    return html('li', {}, label && [html('em', {}, `${label}:`), ' '], step.text,
                step.command && [' ', command(step.command)]);
}

function adviceBox(items, footnote) {
    return items.length > 0 && html('div', {class: 'advice'}, html('strong', {}, 'What to do'),
                                    html('ul', {}, items), footnote);
}

export const gpuAdvice = gpu => adviceBox(gpu.advice.map(step => stepItem(step)));

// Names the GPUs that a step of the node's advice is for; null for a step of the node's own.
function stepLabel(ids, gpus) {
    if (ids.length > GPUS_NAMED)
        return counted(ids.length, 'GPU');
    const name = gpu => isKnown(gpu.index) ? gpuName(gpu) : gpu.id;
    return gpus.filter(gpu => ids.includes(gpu.id)).map(name).join(', ') || null;
}

export function nodeAdvice({advice, gpus}) {
    const hidden = advice.length - NODE_STEPS_SHOWN;
    return adviceBox(
        advice.slice(0, NODE_STEPS_SHOWN).map(step => stepItem(step, stepLabel(step.gpus, gpus))),
        hidden > 0 &&
            html('p', {class: 'quiet'}, `The cards below have ${counted(hidden, 'more step')}.`));
}
