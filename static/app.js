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
 * kept in the address's fragment, where they outlast Back and sorting and the server still sends every row.
 * @param {HTMLInputElement} input
 * @param {HTMLFormElement} form
 */
function filterInstantly(input, form) {
  const table = document.getElementById(input.dataset.filter ?? "");
  const isPaged = document.querySelector("a[rel=next]") !== null || new URLSearchParams(location.search).has("page");
  const none = Object.assign(document.createElement("p"), { className: "empty", role: "status" });
  none.textContent = isPaged ? "Nothing on this page matches. Press Enter to search them all." : "Nothing matches.";
  table?.after(none);

  const fragment = () => (input.value ? `#${new URLSearchParams({ [input.name]: input.value })}` : "");

  /** The form's address, with the words in its fragment. */
  function address() {
    const url = new URL(form.action);
    for (const [name, value] of new FormData(form)) {
      if (value && name !== input.name) url.searchParams.append(name, String(value));
    }
    return url.href + fragment();
  }

  function show() {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of table?.querySelectorAll("tbody tr") ?? []) {
      const name = row.firstElementChild?.textContent?.toLowerCase() ?? "";
      row.toggleAttribute("hidden", !words.every((word) => name.includes(word)));
    }
    none.hidden = table?.querySelector("tbody tr:not([hidden])") !== null;
    for (const link of document.querySelectorAll(`#${input.dataset.filter} thead a, a[rel=next]`)) {
      if (link instanceof HTMLAnchorElement) link.hash = fragment();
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
    // The server left out the rows that lack the words that it was given, so a wider filter needs them sent.
    if (!input.value.includes(input.defaultValue)) return location.replace(address());
    history.replaceState(null, "", location.pathname + location.search + fragment());
    show();
  });
  form.addEventListener("submit", (event) => {
    if (isPaged) return;
    event.preventDefault();
    location.assign(address());
  });
  addEventListener("pageshow", restore);
  addEventListener("hashchange", restore);
  restore();
}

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
