import { button, card, confirmed, counted, el, form, grid, labelled, Notice } from "./dom.js";
import { Entry } from "./entry.js";
import { change, client, uploadOf, withToken } from "./session.js";
const PREVIEW_ROWS = 5;
export class Measure {
    experimentId;
    changed;
    element;
    notice = new Notice();
    entry;
    covariates = new Map();
    hint = el("p", { class: "quiet" });
    tellButton = el("button", { class: "primary" }, "Tell results");
    constructor(experimentId, overview, changed) {
        this.experimentId = experimentId;
        this.changed = changed;
        this.entry = new Entry(experimentId, overview, changed);
        const file = el("input", { type: "file", hidden: true, "aria-label": "Results file" });
        file.addEventListener("change", () => this.upload(file));
        const addLine = () => {
            this.entry.add()?.focus();
            this.tellButton.hidden = false;
        };
        const others = [button("Add a result", addLine), button("Upload a file", () => file.click())];
        const actions = el("div", { class: "row" }, this.tellButton, ...others, file);
        const telling = form(() => this.tell(), this.entry.element, this.hint, actions);
        this.element = card("Measure", this.askForm(overview), telling, this.notice.element);
        this.element.classList.add("measure");
    }
    show({ kind, pending, pendingCount, pendingSites, covariates }) {
        this.entry.show(pending, pendingSites);
        for (const { name, value } of covariates) {
            const box = this.covariates.get(name);
            if (box)
                box.placeholder = String(value);
        }
        this.tellButton.hidden = this.entry.isEmpty;
        const more = pendingCount - pending.length;
        this.hint.textContent = pending.length
            ? "Type what was measured, and correct an input that was not as planned." +
                (kind === "field" ? "" : " A reading below a limit is written like <0.5.") +
                (more ? ` ${counted(more, "more point")} will follow.` : "")
            : "No point awaits a result.";
    }
    askForm(overview) {
        const clock = overview.inputs.find((input) => input.clock);
        const isCohort = overview.kind === "cohort";
        const count = el("input", { type: "number", min: "1", max: "1000", placeholder: "default" });
        const now = el("input", { placeholder: clock?.unit ? `in ${clock.unit}` : "optional" });
        const subjects = el("input", { placeholder: "the latest", title: "Names, with commas" });
        const newCohort = el("input", { type: "checkbox" });
        const covariates = overview.covariates
            .filter(({ value }) => !Number.isNaN(value))
            .map(({ name }) => ({ name, box: el("input", { type: "number", step: "any" }) }));
        for (const { name, box } of covariates)
            this.covariates.set(name, box);
        const submit = async () => {
            const time = now.value.trim();
            const options = {
                count: count.value ? count.valueAsNumber : undefined,
                ...(time && (Number.isFinite(Number(time)) ? { now: Number(time) } : { nowDate: time })),
                subjects: subjects.value.split(",").map((name) => name.trim()).filter(Boolean),
                newCohort: newCohort.checked,
                covariates: covariates
                    .filter(({ box }) => box.value)
                    .map(({ name, box }) => ({ name, value: box.valueAsNumber })),
            };
            if (await this.ask(options))
                element.reset();
        };
        const element = form(submit, el("button", { class: "primary" }, "Ask for points"), labelled("How many", count), clock && labelled("Time now", now), isCohort && labelled("Subjects", subjects), ...covariates.map(({ name, box }) => labelled(name, box)), isCohort && el("label", { class: "check" }, newCohort, "New cohort"));
        element.className = "row ask";
        return element;
    }
    ask(options) {
        return this.notice.run("Designing the next stage", async () => {
            const { stage } = await change(client.ask, { experimentId: this.experimentId, options });
            await this.changed();
            this.entry.focus();
            return aboutStage(stage);
        });
    }
    tell() {
        return this.notice.run("Updating", async () => {
            const { rows, clear } = this.entry.filled();
            if (!rows.length)
                throw new Error("Type at least one result first.");
            const { receipt } = await change(client.tell, { experimentId: this.experimentId, rows });
            clear();
            await this.changed();
            if (this.entry.isEmpty)
                this.element.querySelector("button")?.focus();
            else
                this.entry.focus();
            return aboutReceipt(receipt);
        });
    }
    upload(input) {
        const chosen = input.files?.[0];
        input.value = "";
        return this.notice.run("Reading the file", async () => {
            if (!chosen)
                return [];
            const file = await uploadOf(chosen);
            const { rows } = await withToken(() => client.readTable({ file }));
            let said = ["Nothing was told."];
            const title = `${file.name} has ${counted(rows.length, "row")}`;
            await confirmed(title, "Tell these results", [preview(rows)], async () => {
                const { receipt } = await change(client.tell, { experimentId: this.experimentId, rows });
                said = aboutReceipt(receipt);
            });
            await this.changed();
            return said;
        });
    }
}
function preview(rows) {
    const first = rows.slice(0, PREVIEW_ROWS);
    const names = [...new Set(first.flatMap((row) => Object.keys(row.cells)))].sort();
    const lines = first.map(({ cells, line }) => {
        const texts = names.map((name) => String(cells[name]?.number ?? cells[name]?.text ?? ""));
        return el("tr", {}, ...[String(line), ...texts].map((text) => el("td", {}, text)));
    });
    return grid(["line", ...names], el("tbody", {}, ...lines), "The first rows");
}
function aboutStage({ points, done, waiting, reason, notes }) {
    if (done)
        return [`The experiment is done: ${reason}.`, ...notes];
    if (waiting)
        return [`Results must come first: ${reason}.`, ...notes];
    return [`${counted(points.length, "new point")} to measure.`, ...notes];
}
function aboutReceipt(receipt) {
    const { observations, records, skippedRows, ignoredColumns, notes } = receipt;
    const also = records.length ? ` and ${counted(records.length, "record")}` : "";
    const skipped = `${skippedRows.slice(0, 20).join(", ")}${skippedRows.length > 20 ? "…" : ""}`;
    return [
        `Stored ${counted(observations.length, "result")}${also}.`,
        ...(skipped ? [`Lines with no result were skipped: ${skipped}.`] : []),
        ...(ignoredColumns.length ? [`Columns that are not used: ${ignoredColumns.join(", ")}.`] : []),
        ...notes,
    ];
}
