// Fetches from the daemon's API. Every failure becomes an Error with a message for the reader.

const TIMEOUT_MS = 5000;

function explain(error) {
    throw new Error(error.name === 'TimeoutError'
                        ? `gpuvetd did not answer within ${TIMEOUT_MS / 1000} s.`
                        : 'The connection to gpuvetd failed.');
}

// A proxy's error page is not JSON.
function parseOrNull(text) {
    try {
        return JSON.parse(text);
    } catch {
        return null;
    }
}

// `list` names a list that a good answer has.
export async function ask(path, list) {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await fetch(`api/v1/${path}`, {signal}).catch(explain);
    const body = parseOrNull(await response.text().catch(explain));
    if (!response.ok && typeof body?.error === 'string' && body.error)
        throw new Error(body.error);
    if (!response.ok || !Array.isArray(body?.[list]))
        throw new Error(`The answer (HTTP ${response.status}) did not come from gpuvetd. ` +
                        'Check any proxy between this browser and the node.');
    // Round the Date header up, or events from later in this second would be in the future.
    return {body, now: Date.parse(response.headers.get('Date')) + 999 || Date.now()};
}
