// Shows the server's tables a page at a time, and voids a mistake in one.

import type { Table, TableKind, TableRow } from "../src/client.js";
import { button, confirmed, el, fill, grid, labelled } from "./dom.js";
import { Panel } from "./panel.js";
import { change, client } from "./session.js";

const ROWS = 50;

/** Moves through a long list. Its buttons stay in place, so that they keep the focus. */
export class Pager {
  readonly element: HTMLElement;
  skip = 0;
  private total = 0;
  private readonly label = el("span", { class: "quiet" });

  constructor(
    private readonly size: number,
    moved: () => void,
  ) {
    const move = (by: number) => () => {
      if (this.skip + by < 0 || this.skip + by >= this.total) return;
      this.skip += by;
      this.show(this.total);
      moved();
    };
    const buttons = [button("Previous", move(-size)), button("Next", move(size))];
    this.element = el("div", { class: "row pager", hidden: true }, ...buttons, this.label);
  }

  show(total: number): void {
    this.total = total;
    this.element.hidden = total <= this.size && !this.skip;
    const last = Math.min(this.skip + this.size, total);
    this.label.textContent = `${this.skip + 1} to ${last} of ${total.toLocaleString("en")}`;
    const [previous, next] = this.element.children;
    previous!.ariaDisabled = String(!this.skip);
    next!.ariaDisabled = String(last >= total);
  }
}

/** `voided` is given if the person may void rows, and is called once they have. */
export function tablePanel(
  experimentId: string,
  kind: TableKind,
  signal: AbortSignal,
  voided?: () => void,
): Panel {
  const content = el("div", { tabindex: "-1" }, el("p", { class: "quiet" }, "Loading…"));
  const pager = new Pager(ROWS, () => panel.refreshNow());
  const noun = kind === "TABLE_KIND_RECORDS" ? "record" : "observation";
  let shown = "";

  async function strike(table: Table, { id, cells }: TableRow): Promise<void> {
    const input = el("input", { required: true });
    const facts = cells.map((cell, index) => cell && `${table.columns[index]} ${cell}`);
    const about = [
      el("p", {}, facts.filter(Boolean).join(", ")),
      el("p", { class: "quiet" }, "It stops counting. The history keeps it, with your reason."),
      labelled("Reason", input),
    ];
    const isDone = await confirmed(`Void ${noun} ${id}`, "Void", about, async () => {
      const request = { experimentId, reason: input.value };
      await (noun === "record"
        ? change(client.voidRecord, { ...request, record: id })
        : change(client.voidObservation, { ...request, observation: id }));
    });
    if (isDone) voided?.();
  }

  function line(table: Table, row: TableRow): HTMLElement {
    const name = { "aria-label": `Void ${noun} ${row.id}`, "data-id": String(row.id) };
    const action = !row.voided && button("Void", () => strike(table, row), name);
    const cells = row.cells.map((cell) => el("td", {}, cell));
    return el("tr", { class: row.voided && "voided" }, ...cells, voided && el("td", {}, action));
  }

  async function load(): Promise<number | undefined> {
    const request = { experimentId, kind, skip: pager.skip, count: ROWS, paced: true };
    const reply = await client.getTable(request, signal);
    const table = reply.table!;
    pager.show(table.total);
    if (shown === (shown = JSON.stringify(table))) return reply.retrySeconds;
    const focused = content.querySelector<HTMLElement>(":focus")?.dataset.id;
    const body = el("tbody", {}, ...table.rows.map((row) => line(table, row)));
    const headings = voided ? [...table.columns, ""] : table.columns;
    fill(
      content,
      el("h2", {}, table.title),
      table.total ? grid(headings, body, table.title) : undefined,
      ...table.notes.map((note) => el("p", { class: table.total ? "note" : "quiet" }, note)),
    );
    if (focused) (content.querySelector<HTMLElement>(`[data-id="${focused}"]`) ?? content).focus();
    return reply.retrySeconds;
  }

  const style = `card ${kind.replace("TABLE_KIND_", "").toLowerCase()}`;
  const panel = new Panel(el("section", { class: style }, content, pager.element), load, signal);
  return panel;
}
