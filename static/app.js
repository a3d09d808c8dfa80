// Conveniences only: every page is complete without this script.
"use strict";

/**
 * @param {number} seconds
 * @returns {string}
 */
function span(seconds) {
  if (seconds < 90) return "a minute";
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

function showAges() {
  for (const time of document.querySelectorAll("time")) {
    const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
    if (time.classList.contains("ago") && seconds >= 0 && seconds < 60 * 86400) {
      time.title ||= `${time.textContent} UTC`;
      time.textContent = `${span(seconds)} ago`;
    }
  }
}

/**
 * Copies the element that the button names, or else the one before it.
 * @param {HTMLButtonElement} button
 */
async function copy(button) {
  const source = document.getElementById(button.dataset.copy ?? "") ?? button.previousElementSibling;
  if (!source) return;
  const label = button.textContent;
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // Browsers give no clipboard to a page served over plain HTTP.
    source.closest("details")?.setAttribute("open", "");
    if (source instanceof HTMLTextAreaElement) source.select();
    else getSelection()?.selectAllChildren(source);
    button.textContent = "Selected: now copy it";
  }
  button.disabled = true;
  setTimeout(() => {
    button.textContent = label;
    button.disabled = false;
  }, 1500);
}

/**
 * Filters the table that the input names by the words of its first column, as they are typed. They are
 * kept in the address's fragment, where they outlast Back and sorting. Typing never loads a page, because
 * the keys that are pressed meanwhile would be lost.
 * @param {HTMLInputElement} input
 * @param {HTMLFormElement} form
 */
function filterInstantly(input, form) {
  const table = document.getElementById(input.dataset.filter ?? "");
  const none = document.getElementById(`${input.dataset.filter}-none`);
  // The server sent only some of the rows, so only the server can search them all.
  const isPartial = input.dataset.partial !== undefined;
  const hint = Object.assign(document.createElement("p"), { className: "dim", role: "status" });
  hint.textContent = "Only this page is filtered. Press Enter to search them all.";
  if (isPartial) form.after(hint);

  /** @param {string} address */
  function withWords(address) {
    const url = new URL(address);
    if (!isPartial) url.searchParams.delete(input.name);
    url.hash = input.value ? String(new URLSearchParams({ [input.name]: input.value })) : "";
    return url.href;
  }

  function show() {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of table?.querySelectorAll("tbody tr") ?? []) {
      const name = row.firstElementChild?.textContent?.toLowerCase() ?? "";
      row.toggleAttribute("hidden", !words.every((word) => name.includes(word)));
    }
    none?.toggleAttribute("hidden", Boolean(table?.querySelector("tbody tr:not([hidden])")));
    hint.hidden = input.value === input.defaultValue;
    for (const link of document.querySelectorAll(`#${input.dataset.filter} thead a, a[rel=next]`)) {
      if (link instanceof HTMLAnchorElement) link.href = withWords(link.href);
    }
  }

  function restore() {
    const kept = new URLSearchParams(location.hash.slice(1)).get(input.name);
    if (kept !== null) {
      input.value = kept;
      input.focus({ preventScroll: true });
    }
    show();
  }

  input.addEventListener("input", () => {
    history.replaceState(null, "", withWords(location.href));
    show();
  });
  form.addEventListener("submit", (event) => {
    if (isPartial) return;
    event.preventDefault();
    const url = new URL(form.action);
    for (const [name, value] of new FormData(form)) {
      if (value) url.searchParams.append(name, String(value));
    }
    location.assign(withWords(url.href));
  });
  addEventListener("pageshow", restore);
  addEventListener("hashchange", restore);
  restore();
}

// A page that Back brings from memory would show the choices that led away from it, over its own rows.
addEventListener("pageshow", (event) => {
  for (const form of document.querySelectorAll("form")) {
    if (event.persisted && form.classList.contains("filters")) form.reset();
  }
});
showAges();
setInterval(showAges, 60000);
for (const button of document.querySelectorAll("button")) {
  if (button.dataset.copy === undefined) continue;
  button.hidden = false;
  button.addEventListener("click", () => copy(button));
}
for (const input of document.querySelectorAll("input")) {
  if (input.dataset.filter && input.form) filterInstantly(input, input.form);
}
