import { ROUTES } from "./messages.js";
import { decode, encode, enveloped, messagesIn, NextpointError } from "./wire.js";
export { NextpointError };
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;
export function connect(address, options = {}) {
    const base = new URL(address.endsWith("/") ? address : `${address}/`);
    async function post(route, text, signal) {
        if (options.token && base.protocol !== "https:" && !LOOPBACK.test(base.hostname)) {
            throw new NextpointError("invalid_argument", "A token goes to another machine only by https.");
        }
        if (options.token && !/^[!-~]+$/.test(options.token)) {
            throw new NextpointError("unauthenticated", "A token has only letters, digits and signs.");
        }
        const response = await fetch(new URL(route.path, base), {
            method: "POST",
            headers: {
                "Content-Type": route.streams ? "application/connect+json" : "application/json",
                ...(options.token && { Authorization: `Bearer ${options.token}` }),
            },
            body: route.streams ? enveloped(text) : text,
            redirect: "error",
            signal: signal ?? null,
        });
        if (response.ok)
            return response;
        const said = await response.json().catch(() => ({}));
        const code = said.code ?? (response.status >= 502 ? "unavailable" : "unknown");
        throw new NextpointError(code, said.message ?? `${base} answered ${response.status}.`);
    }
    function explained(error) {
        if (!(error instanceof TypeError))
            return error;
        return new NextpointError("unavailable", `The server at ${base} is not available.`);
    }
    async function call(route, request, signal) {
        const text = encode(route.hasId ? { ...request, requestId: request.requestId || newRequestId() } : request);
        let giveUpAt;
        for (let wait = 0.05;; wait = Math.min(2 * wait, 1)) {
            try {
                return decode(await (await post(route, text, signal)).json(), route.reply);
            }
            catch (cause) {
                const error = explained(cause);
                giveUpAt ??= Date.now() + 1000 * (options.retrySeconds ?? 60);
                const isAway = error instanceof NextpointError && error.code === "unavailable";
                if (!isAway || Date.now() >= giveUpAt)
                    throw error;
                await pause(wait, signal);
            }
        }
    }
    async function* stream(route, request, signal) {
        try {
            const response = await post(route, encode(request), signal);
            for await (const message of messagesIn(response.body))
                yield decode(message, route.reply);
        }
        catch (error) {
            throw explained(error);
        }
    }
    const methods = Object.entries(ROUTES).map(([name, route]) => [
        name,
        (request, signal) => route.streams ? stream(route, request, signal) : call(route, request, signal),
    ]);
    return Object.fromEntries(methods);
}
export function row(values) {
    const cells = Object.entries(values).map(([name, value]) => [
        name,
        typeof value === "number" ? { number: value } : { text: value },
    ]);
    return { cells: Object.fromEntries(cells) };
}
export function valuesOf(point) {
    const inputs = point.inputs.map(({ name, value }) => [name, value]);
    return { ...Object.fromEntries(inputs), point: point.id };
}
export function newRequestId() {
    const bytes = crypto.getRandomValues(new Uint8Array(16));
    return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
export function pause(seconds, signal) {
    return new Promise((resolve, reject) => {
        signal?.throwIfAborted();
        const abort = () => {
            clearTimeout(timer);
            reject(signal?.reason);
        };
        const timer = setTimeout(() => {
            signal?.removeEventListener("abort", abort);
            resolve();
        }, 1000 * seconds);
        signal?.addEventListener("abort", abort, { once: true });
    });
}
