export function el(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
        if (value !== undefined && value !== false)
            element.setAttribute(name, value === true ? "" : value);
    }
    fill(element, ...children);
    return element;
}
export function fill(element, ...children) {
    element.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}
export function button(text, act, attributes = {}) {
    const element = el("button", { type: "button", ...attributes }, text);
    element.addEventListener("click", act);
    return element;
}
export function labelled(text, control) {
    return el("label", {}, el("span", {}, text), control);
}
export function card(title, ...children) {
    return el("section", { class: "card" }, el("h2", {}, title), ...children);
}
export function grid(headings, body, name) {
    const head = el("tr", {}, ...headings.map((heading) => el("th", { scope: "col" }, heading)));
    const table = el("table", { "aria-label": name }, headings.some(Boolean) && el("thead", {}, head), body);
    return el("div", { class: "scroll" }, table);
}
export function counted(count, noun) {
    return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
export function messageOf(error) {
    const text = error instanceof Error ? error.message : String(error);
    return /[.?!]$/.test(text) ? text : `${text}.`;
}
export class Notice {
    element = el("div", { class: "notice", role: "status" });
    isBusy = false;
    say(...lines) {
        this.element.className = "notice";
        fill(this.element, ...lines.map((line) => el("p", {}, line)));
    }
    fail(error) {
        this.say(messageOf(error));
        this.element.classList.add("error");
    }
    async run(doing, action) {
        if (this.isBusy)
            return false;
        this.isBusy = true;
        this.say(`${doing}…`);
        this.element.classList.add("busy");
        try {
            this.say(...((await action()) ?? []));
            return true;
        }
        catch (error) {
            this.fail(error);
            return false;
        }
        finally {
            this.isBusy = false;
        }
    }
}
export function form(submit, ...children) {
    const element = el("form", { autocomplete: "off" }, ...children);
    element.addEventListener("submit", (event) => {
        event.preventDefault();
        submit();
    });
    return element;
}
export function confirmed(title, verb, content, action) {
    const notice = new Notice();
    const dialog = el("dialog", { "aria-label": title });
    const submit = async () => (await notice.run("Working", action)) && dialog.close("done");
    const buttons = [el("button", { class: "primary" }, verb), button("Cancel", () => dialog.close())];
    const actions = el("div", { class: "row" }, ...buttons);
    dialog.append(form(submit, el("h2", {}, title), ...content, notice.element, actions));
    document.body.append(dialog);
    dialog.showModal();
    return new Promise((resolve) => dialog.addEventListener("close", () => {
        dialog.remove();
        resolve(dialog.returnValue === "done");
    }));
}
