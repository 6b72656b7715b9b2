// The Connect protocol's JSON: how values are spelled, and how a stream is cut into messages.

import { DECODED } from "./messages.js";

/** A message as a request may give it: whatever is left out has its default. */
export type Given<T> = T extends Uint8Array
  ? T
  : T extends (infer Item)[]
    ? readonly Given<Item>[]
    : T extends object
      ? { [Key in keyof T]?: Given<T[Key]> | undefined }
      : T;

export interface Route {
  path: string;
  reply: string;
  streams: boolean;
  /** Whether the request has a `requestId`. */
  hasId: boolean;
}

/** The server's refusal, or the lack of an answer. `code` is Connect's, such as `not_found`. */
export class NextpointError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
    this.name = "NextpointError";
  }
}

const HEADER_BYTES = 5;
const END_OF_STREAM = 2;

export function encode(message: unknown): string {
  return JSON.stringify(message, (_, value: unknown) => {
    // JSON would turn NaN into null, and so a wrong reading into a missing one.
    if (typeof value === "number" && !Number.isFinite(value)) return String(value);
    return value instanceof Uint8Array ? base64(value) : value;
  });
}

/** In place, for the message of that name. */
export function decode(value: unknown, type: string): unknown {
  if (Array.isArray(value)) return value.map((item) => decode(item, type));
  if (type === "number") return Number(value);
  if (type === "Uint8Array") return bytesIn(value as string);
  const fields = value as { [name: string]: unknown };
  if (type.startsWith("*")) {
    const own = type.slice(1);
    for (const key of Object.keys(fields)) fields[key] = decode(fields[key], own);
    return fields;
  }
  const types = DECODED[type];
  for (const name in types) {
    if (fields[name] !== undefined) fields[name] = decode(fields[name], types[name]!);
  }
  return fields;
}

export function enveloped(text: string): Uint8Array<ArrayBuffer> {
  const bytes = joined(new Uint8Array(HEADER_BYTES), new TextEncoder().encode(text));
  new DataView(bytes.buffer).setUint32(1, bytes.length - HEADER_BYTES);
  return bytes;
}

/** The messages of a stream, still as JSON. Throws the error that the stream ends with. */
export async function* messagesIn(body: ReadableStream<Uint8Array>): AsyncGenerator<unknown> {
  const reader = body.getReader();
  let buffer = new Uint8Array(0);
  const fill = async (size: number) => {
    while (buffer.length < size) {
      const { value } = await reader.read();
      if (!value) throw new NextpointError("unavailable", "The server closed the connection.");
      buffer = joined(buffer, value);
    }
  };
  try {
    for (;;) {
      await fill(HEADER_BYTES);
      const end = HEADER_BYTES + new DataView(buffer.buffer, buffer.byteOffset).getUint32(1);
      await fill(end);
      const message = JSON.parse(new TextDecoder().decode(buffer.subarray(HEADER_BYTES, end)));
      if (buffer[0]! & END_OF_STREAM) {
        if (message.error) throw new NextpointError(message.error.code, message.error.message);
        return;
      }
      buffer = buffer.subarray(end);
      yield message;
    }
  } finally {
    await reader.cancel().catch(() => undefined);
  }
}

function joined(first: Uint8Array, second: Uint8Array): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(first.length + second.length);
  bytes.set(first);
  bytes.set(second, first.length);
  return bytes;
}

function base64(bytes: Uint8Array): string {
  const parts: string[] = [];
  // A call takes only so many arguments.
  for (let start = 0; start < bytes.length; start += 8192) {
    parts.push(Reflect.apply(String.fromCharCode, null, bytes.subarray(start, start + 8192)));
  }
  return btoa(parts.join(""));
}

function bytesIn(encoded: string): Uint8Array {
  const text = atob(encoded);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}
