import { button, el, fill, grid } from "./dom.js";
import { Panel } from "./panel.js";
import { client, may } from "./session.js";
const PAGE_SIZE = 100;
const REFRESH_SECONDS = 5;
export function listView(signal) {
    document.title = "nextpoint";
    const table = el("div", {}, el("p", { class: "quiet" }, "Loading…"));
    const archived = el("input", { type: "checkbox" });
    let tokens = [""];
    let [next, shown] = ["", ""];
    const turn = (to) => () => {
        tokens = to();
        panel.refreshNow();
    };
    const newer = button("Newer", turn(() => tokens.slice(0, -1)), { hidden: true });
    const older = button("Older", turn(() => [...new Set([...tokens, next])]), { hidden: true });
    archived.addEventListener("change", turn(() => [""]));
    async function load() {
        const request = { newestFirst: true, includeArchived: archived.checked, pageSize: PAGE_SIZE };
        const reply = await client.listExperiments({ ...request, pageToken: tokens.at(-1) }, signal);
        next = reply.nextPageToken;
        [newer.hidden, older.hidden] = [tokens.length < 2, !next];
        if (shown !== (shown = JSON.stringify(reply.experiments))) {
            const focused = table.querySelector(":focus")?.hash;
            const body = el("tbody", {}, ...reply.experiments.map(line));
            const headings = ["name", "id", "created", "changes"];
            const none = el("p", { class: "quiet" }, "There are no experiments yet.");
            fill(table, reply.experiments.length ? grid(headings, body, "Experiments") : none);
            [...table.querySelectorAll("a")].find((link) => link.hash === focused)?.focus();
        }
        return REFRESH_SECONDS;
    }
    const include = el("label", { class: "check" }, archived, "Show archived");
    const controls = el("div", { class: "row pager" }, newer, older, include);
    const panel = new Panel(el("section", { class: "card" }, table, controls), load, signal);
    panel.element.classList.add("steady");
    panel.refresh();
    const create = el("a", { href: "#/new", class: "button primary" }, "New experiment");
    const title = el("h1", { tabindex: "-1" }, "Experiments");
    const heading = el("div", { class: "heading" }, title, may("ROLE_MANAGE") && create);
    return el("div", {}, heading, panel.element);
}
function line({ id, name, createTime, revision, state }) {
    const link = el("a", { href: `#/${encodeURIComponent(id)}` }, name || "Unnamed");
    const remark = state.replace("EXPERIMENT_STATE_", "").toLowerCase();
    const time = new Date(createTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const cells = [id, time, String(revision)].map((text) => el("td", {}, text));
    const title = el("td", {}, link, remark !== "open" && el("small", {}, remark));
    return el("tr", {}, title, ...cells);
}
