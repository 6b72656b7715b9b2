// A typed client for nextpoint. It needs only `fetch`.

import { ROUTES, type Client, type Point, type Row } from "./messages.js";
import { decode, encode, enveloped, messagesIn, NextpointError } from "./wire.js";
import type { Given, Route } from "./wire.js";

export type * from "./messages.js";
export { NextpointError, type Given };

export interface Options {
  /** For a server that has access control. It may be changed later, and is read at each call. */
  token?: string | undefined;
  /** How long a call is sent again while the server is away; 60 by default. It counts once. */
  retrySeconds?: number;
}

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** `address` is the one that `nextpoint serve` prints for its page. */
export function connect(address: string, options: Options = {}): Client {
  const base = new URL(address.endsWith("/") ? address : `${address}/`);

  async function post(route: Route, text: string, signal?: AbortSignal): Promise<Response> {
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
    if (response.ok) return response;
    const said = await response.json().catch(() => ({}));
    const code = said.code ?? (response.status >= 502 ? "unavailable" : "unknown");
    throw new NextpointError(code, said.message ?? `${base} answered ${response.status}.`);
  }

  /** `fetch` reports a lost connection as a TypeError. */
  function explained(error: unknown): unknown {
    if (!(error instanceof TypeError)) return error;
    return new NextpointError("unavailable", `The server at ${base} is not available.`);
  }

  async function call(route: Route, request: { requestId?: string }, signal?: AbortSignal) {
    const text = encode(
      route.hasId ? { ...request, requestId: request.requestId || newRequestId() } : request,
    );
    let giveUpAt: number | undefined;
    for (let wait = 0.05; ; wait = Math.min(2 * wait, 1)) {
      try {
        return decode(await (await post(route, text, signal)).json(), route.reply);
      } catch (cause) {
        const error = explained(cause);
        // Counted from the first failure, since a search may run long before a crash.
        giveUpAt ??= Date.now() + 1000 * (options.retrySeconds ?? 60);
        const isAway = error instanceof NextpointError && error.code === "unavailable";
        if (!isAway || Date.now() >= giveUpAt) throw error;
        await pause(wait, signal);
      }
    }
  }

  async function* stream(route: Route, request: object, signal?: AbortSignal) {
    try {
      const response = await post(route, encode(request), signal);
      for await (const message of messagesIn(response.body!)) yield decode(message, route.reply);
    } catch (error) {
      throw explained(error);
    }
  }

  const methods = Object.entries(ROUTES).map(([name, route]) => [
    name,
    (request: object, signal?: AbortSignal) =>
      route.streams ? stream(route, request, signal) : call(route, request, signal),
  ]);
  return Object.fromEntries(methods) as Client;
}

/** A row to tell or to predict at. Text may be a censored value, such as `<0.5`, or a subject. */
export function row(values: { [column: string]: number | string }): Given<Row> {
  const cells = Object.entries(values).map(([name, value]) => [
    name,
    typeof value === "number" ? { number: value } : { text: value },
  ]);
  return { cells: Object.fromEntries(cells) };
}

/** A point's inputs by name, and its id as `point`: with a response added, the row to tell. */
export function valuesOf(point: Point): { [name: string]: number } {
  const inputs = point.inputs.map(({ name, value }) => [name, value]);
  return { ...Object.fromEntries(inputs), point: point.id };
}

export function newRequestId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Rejects as soon as the signal aborts. */
export function pause(seconds: number, signal?: AbortSignal): Promise<void> {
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
