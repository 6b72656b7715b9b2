import { button, card, el, form, labelled, Notice } from "./dom.js";
import { change, client, uploadOf, withToken } from "./session.js";
const FIRST_EXAMPLE = "pk-staged";
export async function createView(signal) {
    document.title = "New experiment · nextpoint";
    const { examples } = await withToken(() => client.listExamples({}, signal));
    const options = examples.map(({ name }) => el("option", { selected: name === FIRST_EXAMPLE }, name));
    const choice = el("select", {}, ...options);
    const about = el("p", { class: "quiet" });
    const text = el("textarea", { rows: "20", spellcheck: "false", autocapitalize: "off" });
    const choose = () => {
        const example = examples[choice.selectedIndex];
        [about.textContent, text.value] = [example.description, example.text];
    };
    choice.addEventListener("change", choose);
    choose();
    const [textNotice, fileNotice] = [new Notice(), new Notice()];
    const fromText = form(() => textNotice.run("Checking the model", () => create({ text: text.value })), labelled("Example", choice), about, labelled("Experiment file", text), el("div", { class: "row" }, el("button", { class: "primary" }, "Create")), textNotice.element);
    const files = el("input", { type: "file", multiple: true, hidden: true, "aria-label": "Files" });
    files.addEventListener("change", () => {
        const chosen = [...files.files];
        files.value = "";
        void fileNotice.run("Checking the model", () => createFrom(chosen));
    });
    const advice = "Choose a YAML or JSON experiment file, together with any tables or maps that it names.";
    const fromFiles = [el("p", {}, advice), button("Choose files", () => files.click()), files];
    return el("div", {}, el("div", { class: "heading" }, el("h1", { tabindex: "-1" }, "New experiment")), el("div", { class: "create" }, card("From an example", fromText), card("From your own file", ...fromFiles, fileNotice.element)));
}
async function createFrom(chosen) {
    const uploads = await Promise.all(chosen.map(uploadOf));
    const ending = (pattern) => uploads.filter(({ name }) => pattern.test(name));
    const likely = [uploads, ending(/\.ya?ml$/i), ending(/\.(ya?ml|json)$/i)];
    const file = likely.find((files) => files.length === 1)?.[0];
    if (!file)
        throw new Error("Exactly one of the files must be the experiment, named like study.yaml.");
    const attachments = uploads.filter((upload) => upload !== file);
    const { spec } = await withToken(() => client.readSpec({ file, attachments }));
    await create({ spec });
}
async function create(source) {
    const { experiment } = await change(client.createExperiment, source);
    location.hash = `#/${experiment.id}`;
}
