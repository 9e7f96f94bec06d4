/**
 * Runs in the page: shows a form, opens its sections, and then edits one field and restores it. It returns what it has
 * seen. Playwright's own actions would take too long for hundreds of forms.
 */
export async function exercise(subjectText) {
  const ROUNDS = 3;
  const SECTIONS_IN_A_ROUND = 15;
  const all = (selector) => [...document.querySelectorAll(selector)];
  const rendered = () => new Promise((resolve) => setTimeout(resolve));
  const pathsOf = (control) => all(`[data-control=${control}]`).map((field) => field.dataset.path);

  function enter(control, text) {
    // React notices only a value that has not passed through its own setter.
    Object.getOwnPropertyDescriptor(Object.getPrototypeOf(control), "value").set.call(control, text);
    control.dispatchEvent(new Event(control.matches("select") ? "change" : "input", { bubbles: true }));
    return rendered();
  }

  window.show(subjectText);
  for (let round = 0; round < ROUNDS; round++) {
    const folded = all(":is([data-control=object], [data-control=list]) > * > * > .form-fold[aria-expanded=false]");
    if (folded.length === 0) break;
    for (const button of folded.slice(0, SECTIONS_IN_A_ROUND)) button.click();
    await rendered();
  }
  const seen = {
    root: document.querySelector(".form-field").dataset.control,
    fields: all(".form-field").length,
    unreadable: pathsOf("unreadable"),
    misfits: pathsOf("misfit"),
    opened: window.valueAsJson,
  };

  const inputs = all(".form-control > input[type=text]");
  const control = inputs.findLast((input) => input.value) ?? inputs.at(-1) ?? all(".form-control > select").at(-1);
  if (!control) return seen;
  const original = control.value;
  const isSelect = control.matches("select");
  await enter(control, isSelect ? [...control.options].find((option) => !option.selected).value : `${original}7`);
  const edited = window.valueAsJson;
  await enter(control, original);
  return { ...seen, wasEdited: true, edited, restored: window.valueAsJson };
}
