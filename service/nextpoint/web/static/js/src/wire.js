import { DECODED } from "./messages.js";
export class NextpointError extends Error {
    code;
    constructor(code, message) {
        super(message);
        this.code = code;
        this.name = "NextpointError";
    }
}
const HEADER_BYTES = 5;
const END_OF_STREAM = 2;
export function encode(message) {
    return JSON.stringify(message, (_, value) => {
        if (typeof value === "number" && !Number.isFinite(value))
            return String(value);
        return value instanceof Uint8Array ? base64(value) : value;
    });
}
export function decode(value, type) {
    if (Array.isArray(value))
        return value.map((item) => decode(item, type));
    if (type === "number")
        return Number(value);
    if (type === "Uint8Array")
        return bytesIn(value);
    const fields = value;
    if (type.startsWith("*")) {
        const own = type.slice(1);
        for (const key of Object.keys(fields))
            fields[key] = decode(fields[key], own);
        return fields;
    }
    const types = DECODED[type];
    for (const name in types) {
        if (fields[name] !== undefined)
            fields[name] = decode(fields[name], types[name]);
    }
    return fields;
}
export function enveloped(text) {
    const bytes = joined(new Uint8Array(HEADER_BYTES), new TextEncoder().encode(text));
    new DataView(bytes.buffer).setUint32(1, bytes.length - HEADER_BYTES);
    return bytes;
}
export async function* messagesIn(body) {
    const reader = body.getReader();
    let buffer = new Uint8Array(0);
    const fill = async (size) => {
        while (buffer.length < size) {
            const { value } = await reader.read();
            if (!value)
                throw new NextpointError("unavailable", "The server closed the connection.");
            buffer = joined(buffer, value);
        }
    };
    try {
        for (;;) {
            await fill(HEADER_BYTES);
            const end = HEADER_BYTES + new DataView(buffer.buffer, buffer.byteOffset).getUint32(1);
            await fill(end);
            const message = JSON.parse(new TextDecoder().decode(buffer.subarray(HEADER_BYTES, end)));
            if (buffer[0] & END_OF_STREAM) {
                if (message.error)
                    throw new NextpointError(message.error.code, message.error.message);
                return;
            }
            buffer = buffer.subarray(end);
            yield message;
        }
    }
    finally {
        await reader.cancel().catch(() => undefined);
    }
}
function joined(first, second) {
    const bytes = new Uint8Array(first.length + second.length);
    bytes.set(first);
    bytes.set(second, first.length);
    return bytes;
}
function base64(bytes) {
    const parts = [];
    for (let start = 0; start < bytes.length; start += 8192) {
        parts.push(Reflect.apply(String.fromCharCode, null, bytes.subarray(start, start + 8192)));
    }
    return btoa(parts.join(""));
}
function bytesIn(encoded) {
    const text = atob(encoded);
    const bytes = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++)
        bytes[index] = text.charCodeAt(index);
    return bytes;
}
