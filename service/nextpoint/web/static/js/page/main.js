import { createView } from "./create.js";
import { button, el, fill, messageOf } from "./dom.js";
import { ExperimentView } from "./experiment.js";
import { listView } from "./list.js";
import { signIn, signOut } from "./session.js";
const main = document.querySelector("main");
let view = new AbortController();
let experiment;
async function route() {
    const [, id = "", tab = ""] = location.hash.split("/");
    if (experiment && encodeURIComponent(experiment.id) === id)
        return experiment.choose(tab);
    view.abort();
    view = new AbortController();
    experiment = undefined;
    const { signal } = view;
    try {
        const element = await open(id, tab, signal);
        if (signal.aborted)
            return;
        fill(main, element);
        main.querySelector("h1")?.focus();
    }
    catch (error) {
        if (signal.aborted)
            return;
        const message = el("p", { class: "notice error", role: "alert" }, messageOf(error));
        fill(main, message, button("Try again", route));
    }
}
async function open(id, tab, signal) {
    const caller = await signIn();
    if (caller) {
        const who = el("span", {}, `${caller.name} · ${caller.project}`);
        fill(document.querySelector("#caller"), who, button("Sign out", signOut));
    }
    if (!id)
        return listView(signal);
    if (id === "new")
        return createView(signal);
    experiment = await ExperimentView.open(decodeURIComponent(id), signal);
    experiment.choose(tab);
    return experiment.element;
}
addEventListener("hashchange", route);
void route();
