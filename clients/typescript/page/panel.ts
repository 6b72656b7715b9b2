// A part of the page that the server fills, and fills again after a change.

import { pause } from "../src/client.js";
import { el, messageOf } from "./dom.js";
import { isPassing, withToken } from "./session.js";

/** Fills the panel. Returns the seconds after which to do so again, if the server asks for that. */
type Load = () => Promise<number | undefined>;

export class Panel {
  readonly element: HTMLElement;
  private readonly fault = el("p", { class: "notice error", hidden: true });
  private isLoading = false;
  private isWanted = false;
  private rest = new AbortController();

  constructor(
    content: HTMLElement,
    private readonly load: Load,
    private readonly signal: AbortSignal,
  ) {
    this.element = el("div", { class: "panel" }, this.fault, content);
  }

  /** However often it is called, one request is under way at most. */
  refresh(): void {
    this.isWanted = true;
    if (!this.isLoading) void this.drain();
  }

  /** For a person's own click, which should not wait out the server's pause. */
  refreshNow(): void {
    this.rest.abort();
    this.refresh();
  }

  private async drain(): Promise<void> {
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

  private async attempt(): Promise<number | undefined> {
    try {
      const seconds = await withToken(this.load);
      this.fault.hidden = true;
      return seconds;
    } catch (error) {
      this.fault.textContent = messageOf(error);
      this.fault.hidden = false;
      return isPassing(error) ? 5 : undefined;
    }
  }
}

/** A tab that nobody sees asks for nothing. */
export async function visible(): Promise<void> {
  while (document.hidden) {
    await new Promise((resolve) => {
      document.addEventListener("visibilitychange", resolve, { once: true });
    });
  }
}
