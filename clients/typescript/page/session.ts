// The connection to the server that sent this page, and who is using it.

import { connect, newRequestId, NextpointError } from "../src/client.js";
import type { GetCallerResponse, Options, Role, Upload } from "../src/client.js";
import { confirmed, el, labelled } from "./dom.js";

const ROLES: Role[] = ["ROLE_READ", "ROLE_MEASURE", "ROLE_MANAGE"];
const MOST_UPLOAD_BYTES = 32 << 20;

// The token is kept for this tab alone. It is no cookie, so no other site can make use of it.
const options: Options = { token: sessionStorage.getItem("token") ?? undefined, retrySeconds: 5 };
export const client = connect(location.origin, options);

let caller: GetCallerResponse | undefined;
let asking: Promise<boolean> | undefined;
const unanswered = new Map<string, string>();

function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof NextpointError && codes.includes(error.code);
}

/** Whether the server is only away or busy. */
export function isPassing(error: unknown): boolean {
  return hasCode(error, "unavailable", "resource_exhausted");
}

export function may(role: Role): boolean {
  return caller !== undefined && ROLES.indexOf(caller.role) >= ROLES.indexOf(role);
}

/** The caller, if the server has tokens. */
export async function signIn(): Promise<GetCallerResponse | undefined> {
  caller ??= await withToken(() => client.getCaller({}));
  return options.token ? caller : undefined;
}

export function signOut(): void {
  sessionStorage.removeItem("token");
  location.reload();
}

/** Asks for a token whenever the server wants one, and then tries again. */
export async function withToken<Reply>(call: () => Promise<Reply>): Promise<Reply> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (!hasCode(error, "unauthenticated")) throw error;
      asking ??= askForToken().finally(() => (asking = undefined));
      if (!(await asking)) throw error;
    }
  }
}

function askForToken(): Promise<boolean> {
  const input = el("input", { type: "password", required: true });
  const about = el("p", {}, "This server needs a token. Whoever runs it can make one for you.");
  return confirmed("Sign in", "Sign in", [about, labelled("Token", input)], async () => {
    options.token = input.value.trim();
    caller = await client.getCaller({});
    sessionStorage.setItem("token", options.token);
  });
}

/** Sends a change. One that got no answer keeps its id, so that sending it again counts once. */
export async function change<Request extends object, Reply>(
  send: (request: Request & { requestId: string }) => Promise<Reply>,
  request: Request,
): Promise<Reply> {
  const content = JSON.stringify(request);
  const requestId = unanswered.get(content) ?? newRequestId();
  unanswered.delete(content);
  try {
    return await withToken(() => send({ ...request, requestId }));
  } catch (error) {
    if (hasCode(error, "unavailable")) unanswered.set(content, requestId);
    throw error;
  }
}

export async function uploadOf(file: File): Promise<Upload> {
  if (file.size > MOST_UPLOAD_BYTES) throw new Error(`${file.name} is larger than 32 MiB.`);
  return { name: file.name, content: new Uint8Array(await file.arrayBuffer()) };
}
