// Makes locators match strictly. By default Playwright takes a string for any part of a name, in either case. So "Traits"
// would also match `manualscalertraits`, but only in those runs in which the catalog has loaded by then.

const STRICT = Symbol("strict");

/** Matches these whole words in this case, also within a longer message. */
function phrase(text) {
  const words = text.trim().split(/\s+/);
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const start = /^\w/.test(text) ? "\\b" : "";
  const end = /\w$/.test(text) ? "\\b" : "";
  return new RegExp(`${start}${escaped.join("\\s+")}${end}`);
}

function makeStrict(prototype) {
  if (prototype[STRICT]) return;
  const { getByRole, getByLabel, getByText } = prototype;
  Object.assign(prototype, {
    [STRICT]: true,
    getByRole(role, options) {
      return getByRole.call(this, role, { exact: true, ...options });
    },
    getByLabel(label, options) {
      const labelled = getByLabel.call(this, label, { exact: true, ...options });
      // For Playwright, the text of a label around a select includes that of its options.
      return options ? labelled : labelled.or(this.getByRole("combobox", { name: label }));
    },
    getByText(text, options) {
      const isPhrase = typeof text === "string" && options?.exact === undefined;
      return getByText.call(this, isPhrase ? phrase(text) : text, options);
    },
  });
}

/**
 * From now on, on every page, a string is the whole name in `getByRole` and `getByLabel`, and whole words in `getByText`.
 * A test that means something else passes a RegExp or `exact`. Playwright exports no classes, so this needs a page.
 */
export function makeLocatorsStrict(page) {
  makeStrict(Object.getPrototypeOf(page));
  makeStrict(Object.getPrototypeOf(page.locator("html")));
}
