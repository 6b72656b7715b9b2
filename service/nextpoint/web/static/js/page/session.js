import { connect, newRequestId, NextpointError } from "../src/client.js";
import { confirmed, el, labelled } from "./dom.js";
const ROLES = ["ROLE_READ", "ROLE_MEASURE", "ROLE_MANAGE"];
const MOST_UPLOAD_BYTES = 32 << 20;
const options = { token: sessionStorage.getItem("token") ?? undefined, retrySeconds: 5 };
export const client = connect(location.origin, options);
let caller;
let asking;
const unanswered = new Map();
function hasCode(error, ...codes) {
    return error instanceof NextpointError && codes.includes(error.code);
}
export function isPassing(error) {
    return hasCode(error, "unavailable", "resource_exhausted");
}
export function may(role) {
    return caller !== undefined && ROLES.indexOf(caller.role) >= ROLES.indexOf(role);
}
export async function signIn() {
    caller ??= await withToken(() => client.getCaller({}));
    return options.token ? caller : undefined;
}
export function signOut() {
    sessionStorage.removeItem("token");
    location.reload();
}
export async function withToken(call) {
    for (;;) {
        try {
            return await call();
        }
        catch (error) {
            if (!hasCode(error, "unauthenticated"))
                throw error;
            asking ??= askForToken().finally(() => (asking = undefined));
            if (!(await asking))
                throw error;
        }
    }
}
function askForToken() {
    const input = el("input", { type: "password", required: true });
    const about = el("p", {}, "This server needs a token. Whoever runs it can make one for you.");
    return confirmed("Sign in", "Sign in", [about, labelled("Token", input)], async () => {
        options.token = input.value.trim();
        caller = await client.getCaller({});
        sessionStorage.setItem("token", options.token);
    });
}
export async function change(send, request) {
    const content = JSON.stringify(request);
    const requestId = unanswered.get(content) ?? newRequestId();
    unanswered.delete(content);
    try {
        return await withToken(() => send({ ...request, requestId }));
    }
    catch (error) {
        if (hasCode(error, "unavailable"))
            unanswered.set(content, requestId);
        throw error;
    }
}
export async function uploadOf(file) {
    if (file.size > MOST_UPLOAD_BYTES)
        throw new Error(`${file.name} is larger than 32 MiB.`);
    return { name: file.name, content: new Uint8Array(await file.arrayBuffer()) };
}
