// Shows the server's drawings, and reads off the values under the pointer.

import type { Plot, PlotKind, Series } from "../src/client.js";
import { el, fill } from "./dom.js";
import { Panel } from "./panel.js";
import { client } from "./session.js";

export function plotPanel(
  experimentId: string,
  kinds: PlotKind[],
  signal: AbortSignal,
  skipSubjects = () => 0,
): Panel {
  const isSmall = kinds.every((kind) => /PARAMETER|SUBJECT/.test(kind));
  const plots = el("div", { class: isSmall ? "plots small" : "plots" });
  plots.append(el("p", { class: "quiet" }, "Drawing…"));
  const shown = kinds.map(() => ({ content: "", figures: [] as HTMLElement[] }));
  // One kind at a time, so that the readings and the fit need not wait for the slower ones.
  const load = async () => {
    const request = { experimentId, skipSubjects: skipSubjects(), drawn: true, paced: true };
    let [revision, seconds] = [Infinity, 0];
    for (const [index, kind] of kinds.entries()) {
      const reply = await client.getPlots({ ...request, kinds: [kind] }, signal);
      const content = reply.plots.map(({ title, caption, svg }) => title + caption + svg).join();
      if (content !== shown[index]!.content || !content) {
        shown[index] = { content, figures: reply.plots.map(figure) };
        fill(plots, ...shown.flatMap(({ figures }) => figures));
      }
      revision = Math.min(revision, reply.revision);
      seconds = Math.max(seconds, reply.retrySeconds ?? 0);
    }
    plots.dataset.revision = String(revision);
    return seconds || undefined;
  };
  return new Panel(plots, load, signal);
}

function figure(plot: Plot): HTMLElement {
  const caption = el("figcaption", {}, plot.caption);
  const element = el("figure", { class: "card" }, el("h3", {}, plot.title));
  if (plot.svg) {
    const drawing = new DOMParser().parseFromString(plot.svg, "image/svg+xml").documentElement;
    const readout = el("output", { class: "readout" });
    const read = (event: PointerEvent) => (readout.value = valuesAt(plot, drawing, event));
    drawing.addEventListener("pointermove", read);
    drawing.addEventListener("pointerdown", read);
    drawing.addEventListener("pointerleave", (event) => {
      // A finger leaves as soon as it lifts.
      if (event.pointerType === "mouse") readout.value = "";
    });
    element.append(drawing, readout);
  }
  element.append(caption);
  return element;
}

/** From values to positions in the drawing, by the five numbers that it gives for an axis. */
function scale([low = 0, high = 1, log = 0, start = 0, end = 1]: number[]) {
  const spread = log ? Math.log : (value: number) => value;
  return (value: number) =>
    start + ((spread(value) - spread(low)) / (spread(high) - spread(low))) * (end - start);
}

function valuesAt(plot: Plot, drawing: Element, event: PointerEvent): string {
  const frame = drawing.getAttribute("data-frame")!.split(" ").map(Number);
  const [across, up] = [scale(frame.slice(0, 5)), scale(frame.slice(5))];
  const toDrawing = (drawing as SVGSVGElement).getScreenCTM()!.inverse();
  const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(toDrawing);
  const nearest = (series: Series) => {
    const distances = series.x.map((x, index) => {
      const rise = series.mark === "MARK_LINE" ? 0 : up(series.y[index]!) - pointer.y;
      const distance = Math.hypot(across(x) - pointer.x, rise);
      return Number.isNaN(distance) ? Infinity : distance;
    });
    const distance = Math.min(...distances);
    return { series, distance, index: distances.indexOf(distance) };
  };
  const closest = (mark: string) =>
    plot.series
      .filter((series) => series.mark === mark)
      .map(nearest)
      .sort((a, b) => a.distance - b.distance);
  const place = (series: Series, index: number) =>
    `${plot.x?.label} ${shown(series.x[index], 7)}, ${plot.y?.label} ${shown(series.y[index], 7)}`;

  const [dot] = closest("MARK_DOTS");
  if (dot && dot.distance < 7) {
    return `${dot.series.labels[dot.index] ?? dot.series.name}: ${place(dot.series, dot.index)}`;
  }
  const [cell] = closest("MARK_CELLS");
  if (cell) {
    const value = shown(cell.series.values[cell.index]);
    return cell.distance < 20 ? `${cell.series.name} ${value} at ${place(cell.series, cell.index)}` : "";
  }
  const lines = closest("MARK_LINE").filter(({ series }) => series.name && series.style !== "barred");
  const values = lines.map(({ series, index }) => `${series.name} ${shown(series.y[index])}`);
  const [first] = lines;
  return first ? `${plot.x?.label} ${shown(first.series.x[first.index])}: ${values.join(", ")}` : "";
}

function shown(value: number | undefined, digits = 4): string {
  return Number.isFinite(value) ? String(Number(value!.toPrecision(digits))) : "none";
}
