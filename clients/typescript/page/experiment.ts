// One experiment: its heading, its tabs, and the watch that keeps them current.

import { pause } from "../src/client.js";
import type { GetOverviewResponse, Operation, PlotKind, TableKind } from "../src/client.js";
import { button, el, fill, messageOf, Notice } from "./dom.js";
import { Measure } from "./measure.js";
import { visible, type Panel } from "./panel.js";
import { plotPanel } from "./plots.js";
import { client, isPassing, may, withToken } from "./session.js";
import { Pager, tablePanel } from "./tables.js";

const TABS = ["Overview", "Estimates", "Subjects", "Results", "Model", "History"];
const SUBJECTS_AT_ONCE = 12;
// However fast results come, the page looks this seldom.
const LEAST_SECONDS = 1;

export class ExperimentView {
  readonly element: HTMLElement;
  private readonly facts = el("p", { class: "facts" });
  private readonly status = el("div", { class: "status", role: "status" });
  private readonly tabs = el("nav", { class: "tabs", "aria-label": "Views" });
  private readonly content = el("div", { class: "stack" });
  private readonly measure: Measure | undefined;
  private readonly subjects = new Pager(SUBJECTS_AT_ONCE, () => this.panels[0]?.refreshNow());
  private panels: Panel[] = [];
  private tab = new AbortController();
  private said = "";

  static async open(id: string, signal: AbortSignal): Promise<ExperimentView> {
    const overview = await withToken(() => client.getOverview({ experimentId: id }, signal));
    return new ExperimentView(id, overview, signal);
  }

  private constructor(
    readonly id: string,
    private overview: GetOverviewResponse,
    private readonly signal: AbortSignal,
  ) {
    const name = overview.name || "Experiment";
    document.title = `${name} · nextpoint`;
    if (this.mayChange) this.measure = new Measure(id, overview, () => this.update());
    const notice = new Notice();
    const report = button("Save report", () => notice.run("Writing the report", () => this.save()));
    const title = el("div", {}, el("h1", { tabindex: "-1" }, name), this.facts);
    const heading = el("div", { class: "heading" }, title, this.status, report);
    this.element = el("div", {}, heading, notice.element, this.tabs, this.content);
    for (const tab of TABS.filter((tab) => tab !== "Subjects" || overview.kind === "cohort")) {
      this.tabs.append(el("a", { href: `#/${encodeURIComponent(id)}/${tab.toLowerCase()}` }, tab));
    }
    signal.addEventListener("abort", () => this.tab.abort());
    this.show(overview);
    void this.follow();
  }

  private get mayChange(): boolean {
    return may("ROLE_MEASURE") && !this.overview.archived;
  }

  choose(wanted: string): void {
    const links = [...this.tabs.querySelectorAll("a")];
    const chosen = links.find((link) => link.text.toLowerCase() === wanted) ?? links[0]!;
    for (const link of links) link.ariaCurrent = link === chosen ? "page" : null;
    this.tab.abort();
    this.tab = new AbortController();
    this.panels = this.panelsOf(chosen.text);
    const { inputs, responses } = this.overview;
    const isOneCurve = inputs.length === 1 && responses.length === 1;
    this.content.classList.toggle("beside", chosen.text === "Overview" && isOneCurve);
    fill(
      this.content,
      chosen.text === "Overview" && this.measure?.element,
      chosen.text === "Subjects" && this.subjects.element,
      ...this.panels.map((panel) => panel.element),
    );
    for (const panel of this.panels) panel.refresh();
  }

  private panelsOf(tab: string): Panel[] {
    const { id, overview } = this;
    const { signal } = this.tab;
    const plots = (...kinds: PlotKind[]) => plotPanel(id, kinds, signal, () => this.subjects.skip);
    const tables = (...kinds: TableKind[]) =>
      kinds
        .filter((kind) => overview.tables.includes(kind))
        .map((kind) => {
          const isVoidable = this.mayChange && /OBSERVATIONS|RECORDS/.test(kind);
          return tablePanel(id, kind, signal, isVoidable ? () => this.update() : undefined);
        });
    switch (tab) {
      case "Estimates":
        return [
          ...tables("TABLE_KIND_ESTIMATES"),
          plots("PLOT_KIND_PARAMETER"),
          ...tables("TABLE_KIND_DIAGNOSTICS"),
        ];
      case "Subjects":
        return [plots("PLOT_KIND_SUBJECT"), ...tables("TABLE_KIND_SUBJECTS")];
      case "Results":
        return tables("TABLE_KIND_OBSERVATIONS", "TABLE_KIND_RECORDS", "TABLE_KIND_DOSES");
      case "Model":
        return tables("TABLE_KIND_MODEL");
      case "History":
        return tables("TABLE_KIND_HISTORY");
      default:
        return [
          ...(this.measure ? [] : tables("TABLE_KIND_PENDING")),
          plots("PLOT_KIND_FIT", "PLOT_KIND_UTILITY", "PLOT_KIND_PROGRESS"),
        ];
    }
  }

  private show(overview: GetOverviewResponse): void {
    this.overview = overview;
    this.facts.textContent = [this.id, ...overview.facts].join(" · ");
    this.measure?.show(overview);
    this.subjects.show(overview.subjectCount);
  }

  /** A change is stored whether or not this succeeds, and the watch will try again. */
  private update(): Promise<void> {
    return this.reload().catch(() => undefined);
  }

  private async reload(): Promise<void> {
    const overview = await client.getOverview({ experimentId: this.id }, this.signal);
    if (overview.revision <= this.overview.revision) return;
    this.show(overview);
    for (const panel of this.panels) panel.refresh();
  }

  private async follow(): Promise<void> {
    while (!this.signal.aborted) {
      try {
        await visible();
        await withToken(() => this.nextChange().then(() => this.reload()));
      } catch (error) {
        if (!isPassing(error)) return this.say("stopped", messageOf(error));
        this.say("away", "The server is away or busy. Trying again…");
      }
      await pause(LEAST_SECONDS);
    }
  }

  /**
   * The stream is dropped at the first change, so that a fast instrument's events are not all
   * sent here, and when the tab is hidden, since a browser has few connections to one server.
   */
  private async nextChange(): Promise<void> {
    for await (const news of client.watchExperiment({ experimentId: this.id }, this.signal)) {
      this.say("live", "Live", news.operations[0]);
      if (news.revision > this.overview.revision || document.hidden) return;
    }
  }

  private say(state: string, text: string, operation?: Operation): void {
    const done = operation?.progress === undefined ? "" : ` ${Math.round(100 * operation.progress)}%`;
    const label = operation ? `${operation.doing || "Designing"}${done}` : text;
    this.status.dataset.state = state;
    if (this.said !== (this.said = operation?.id ?? "") || !this.status.firstChild) {
      const request = { experimentId: this.id, operationId: this.said };
      const stop = () => client.cancelOperation(request).catch(() => undefined);
      fill(this.status, el("span"), operation && this.mayChange && button("Stop", stop));
    }
    const span = this.status.firstChild!;
    if (span.textContent !== label) span.textContent = label;
  }

  private async save(): Promise<void> {
    const { html } = await withToken(() => client.getReport({ experimentId: this.id }));
    const href = URL.createObjectURL(new Blob([html], { type: "text/html" }));
    el("a", { href, download: `nextpoint-${this.id}.html` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}
