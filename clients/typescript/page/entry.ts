// The table in which results are typed. What is typed stays while the experiment changes.

import { row } from "../src/client.js";
import type { GetOverviewResponse, Given, Point, PointState, Row } from "../src/client.js";
import { button, confirmed, el, grid, labelled } from "./dom.js";
import { change, client } from "./session.js";

const RELEASES: [PointState, string][] = [
  ["POINT_STATE_WITHDRAWN", "It is no longer wanted"],
  ["POINT_STATE_FAILED", "The measurement failed"],
  ["POINT_STATE_UNREACHABLE", "The place cannot be reached: never suggest it again"],
];

interface Line {
  point: Point | undefined;
  element: HTMLElement;
  boxes: Map<string, HTMLInputElement>;
}

export class Entry {
  readonly element: HTMLElement;
  private readonly body = el("tbody");
  private readonly names: string[];
  private lines: Line[] = [];

  constructor(
    private readonly experimentId: string,
    private readonly overview: GetOverviewResponse,
    private readonly changed: () => void,
  ) {
    const { inputs, responses, covariates } = overview;
    const subject = overview.kind === "cohort" ? ["subject"] : [];
    const others = [...responses, ...covariates.map(({ name }) => name)];
    const units = inputs.map(({ name, unit }) => (unit ? `${name} (${unit})` : name));
    this.names = [...subject, ...inputs.map(({ name }) => name), ...others];
    this.element = grid(["point", ...subject, ...units, ...others, ""], this.body, "Results to tell");
    this.element.classList.add("entry");
  }

  get isEmpty(): boolean {
    return !this.lines.length;
  }

  show(pending: Point[], sites: string[]): void {
    const wanted = new Set(pending.map(({ id }) => id));
    const isGone = (line: Line) => line.point !== undefined && !wanted.has(line.point.id);
    this.drop((line) => isGone(line) && !this.hasResponse(line));
    // Someone else has settled it, and what was typed here may be the only record of a reading.
    for (const line of this.lines.filter(isGone)) {
      line.element.querySelector("small")!.textContent = "no longer pending";
      line.element.querySelector("button")!.replaceWith(this.remover(line.element));
    }
    const present = new Set(this.lines.map((line) => line.point?.id));
    for (const [n, point] of pending.entries()) if (!present.has(point.id)) this.add(point, sites[n]);
  }

  /** A line with no point is for a result that was not asked for. */
  add(point?: Point, site = ""): HTMLInputElement | undefined {
    const title = point ? `point ${point.id}` : "the extra result";
    const planned = new Map(point?.inputs.map(({ name, value }) => [name, String(value)]));
    if (point) planned.set("subject", point.subject);
    const cells = this.names.map((name) => {
      const box = el("input", { "aria-label": `${name} of ${title}`, value: planned.get(name) });
      const own = point?.covariates.find((each) => each.name === name);
      if (own) box.value = String(own.value);
      box.readOnly = name === "subject" && point !== undefined;
      box.classList.toggle("response", this.overview.responses.includes(name));
      box.addEventListener("keydown", (event) => this.move(event, name));
      return [name, box] as const;
    });
    const element = el("tr");
    const remove = point
      ? button("Skip", () => this.release(point), { "aria-label": `Skip ${title}` })
      : this.remover(element);
    const label = point ? String(point.id) : "extra";
    const heading = el("th", { scope: "row" }, label, remarks(point, site));
    const boxes = cells.map(([, box]) => el("td", {}, box));
    element.append(heading, ...boxes, el("td", {}, remove));
    this.lines.push({ point, element, boxes: new Map(cells) });
    this.body.append(element);
    this.element.hidden = false;
    return cells[0]?.[1];
  }

  /** The lines that have a response, and what clears them once they are stored. */
  filled(): { rows: Given<Row>[]; clear: () => void } {
    const lines = this.lines.filter((line) => this.hasResponse(line));
    const rows = lines.map((line) => {
      const typed = [...line.boxes].filter(([, box]) => box.value.trim());
      const values = Object.fromEntries(typed.map(([name, box]) => [name, box.value.trim()]));
      // A refusal then names the line by its place in this table.
      return {
        ...row({ ...values, ...(line.point && { point: line.point.id }) }),
        line: this.lines.indexOf(line) + 1,
      };
    });
    return { rows, clear: () => this.drop((line) => lines.includes(line)) };
  }

  focus(): void {
    this.lines[0]?.boxes.get(this.overview.responses[0]!)?.focus();
  }

  private hasResponse(line: Line): boolean {
    return this.overview.responses.some((name) => line.boxes.get(name)!.value.trim());
  }

  private remover(element: HTMLElement): HTMLElement {
    return button("Remove", () => this.drop((line) => line.element === element));
  }

  private drop(isGone: (line: Line) => boolean): void {
    for (const line of this.lines.filter(isGone)) line.element.remove();
    this.lines = this.lines.filter((line) => !isGone(line));
    this.element.hidden = this.isEmpty;
  }

  private move(event: KeyboardEvent, name: string): void {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    const index = this.lines.findIndex((line) => line.boxes.get(name) === event.target);
    this.lines[index + by]?.boxes.get(name)?.focus();
  }

  private async release(point: Point): Promise<void> {
    const options = RELEASES.map(([value, text]) => el("option", { value }, text));
    const [why, reason] = [el("select", {}, ...options), el("input")];
    const content = [labelled("Why", why), labelled("Note for the history", reason)];
    const isDone = await confirmed(`Skip point ${point.id}`, "Skip", content, async () => {
      await change(client.releasePoints, {
        experimentId: this.experimentId,
        points: [point.id],
        state: why.value as PointState,
        reason: reason.value,
      });
    });
    if (!isDone) return;
    this.drop((line) => line.point === point);
    this.changed();
  }
}

function remarks(point: Point | undefined, site: string): HTMLElement | undefined {
  if (!point) return undefined;
  const ends = point.windowDates.length ? point.windowDates : [point.window?.min, point.window?.max];
  const parts = [
    site,
    point.date,
    point.sensor && `sensor ${point.sensor}`,
    point.window && `from ${ends.join(point.date ? "\nto " : " to ")}`,
  ];
  return el("small", {}, parts.filter(Boolean).join("\n"));
}
