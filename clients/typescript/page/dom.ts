// Builds elements. Text only ever becomes a text node, so no name or note can be markup.

export type Child = Node | string | false | undefined;
type Attributes = { [name: string]: string | boolean | undefined };

export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}

export function button(text: string, act: () => unknown, attributes: Attributes = {}) {
  const element = el("button", { type: "button", ...attributes }, text);
  element.addEventListener("click", act);
  return element;
}

export function labelled(text: string, control: HTMLElement): HTMLLabelElement {
  return el("label", {}, el("span", {}, text), control);
}

export function card(title: string, ...children: Child[]): HTMLElement {
  return el("section", { class: "card" }, el("h2", {}, title), ...children);
}

export function grid(headings: Child[], body: HTMLTableSectionElement, name: string): HTMLElement {
  const head = el("tr", {}, ...headings.map((heading) => el("th", { scope: "col" }, heading)));
  const table = el("table", { "aria-label": name }, headings.some(Boolean) && el("thead", {}, head), body);
  return el("div", { class: "scroll" }, table);
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function messageOf(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  return /[.?!]$/.test(text) ? text : `${text}.`;
}

/** Where the outcome of an action is shown, and read out. */
export class Notice {
  readonly element = el("div", { class: "notice", role: "status" });
  private isBusy = false;

  say(...lines: string[]): void {
    this.element.className = "notice";
    fill(this.element, ...lines.map((line) => el("p", {}, line)));
  }

  fail(error: unknown): void {
    this.say(messageOf(error));
    this.element.classList.add("error");
  }

  /** One action at a time, so that a double click counts once. False if it failed. */
  async run(doing: string, action: () => Promise<string[] | void>): Promise<boolean> {
    if (this.isBusy) return false;
    this.isBusy = true;
    this.say(`${doing}…`);
    this.element.classList.add("busy");
    try {
      this.say(...((await action()) ?? []));
      return true;
    } catch (error) {
      this.fail(error);
      return false;
    } finally {
      this.isBusy = false;
    }
  }
}

export function form(submit: () => unknown, ...children: Child[]): HTMLFormElement {
  const element = el("form", { autocomplete: "off" }, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  return element;
}

/** A dialog that stays open until `action` succeeds. False if it was cancelled. */
export function confirmed(
  title: string,
  verb: string,
  content: Child[],
  action: () => Promise<void>,
): Promise<boolean> {
  const notice = new Notice();
  const dialog = el("dialog", { "aria-label": title });
  const submit = async () => (await notice.run("Working", action)) && dialog.close("done");
  const buttons = [el("button", { class: "primary" }, verb), button("Cancel", () => dialog.close())];
  const actions = el("div", { class: "row" }, ...buttons);
  dialog.append(form(submit, el("h2", {}, title), ...content, notice.element, actions));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    }),
  );
}
