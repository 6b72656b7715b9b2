import { pause } from "../src/client.js";
import { el, messageOf } from "./dom.js";
import { isPassing, withToken } from "./session.js";
export class Panel {
    load;
    signal;
    element;
    fault = el("p", { class: "notice error", hidden: true });
    isLoading = false;
    isWanted = false;
    rest = new AbortController();
    constructor(content, load, signal) {
        this.load = load;
        this.signal = signal;
        this.element = el("div", { class: "panel" }, this.fault, content);
    }
    refresh() {
        this.isWanted = true;
        if (!this.isLoading)
            void this.drain();
    }
    refreshNow() {
        this.rest.abort();
        this.refresh();
    }
    async drain() {
        this.isLoading = true;
        this.element.setAttribute("aria-busy", "true");
        while (this.isWanted && !this.signal.aborted) {
            this.isWanted = false;
            this.rest = new AbortController();
            const seconds = await this.attempt();
            if (seconds !== undefined) {
                this.isWanted = true;
                await pause(seconds, this.rest.signal).catch(() => undefined);
                await visible();
            }
        }
        this.isLoading = false;
        this.element.setAttribute("aria-busy", "false");
    }
    async attempt() {
        try {
            const seconds = await withToken(this.load);
            this.fault.hidden = true;
            return seconds;
        }
        catch (error) {
            this.fault.textContent = messageOf(error);
            this.fault.hidden = false;
            return isPassing(error) ? 5 : undefined;
        }
    }
}
export async function visible() {
    while (document.hidden) {
        await new Promise((resolve) => {
            document.addEventListener("visibilitychange", resolve, { once: true });
        });
    }
}
