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
 * Hides the rows of the table that the input names whose first cell lacks one of its words.
 * @param {HTMLInputElement} input
 */
function filter(input) {
  const words = input.value.toLowerCase().split(/\s+/);
  for (const row of document.querySelectorAll(`#${input.dataset.filter} tbody tr`)) {
    const name = row.firstElementChild?.textContent?.toLowerCase() ?? "";
    row.toggleAttribute("hidden", !words.every((word) => name.includes(word)));
  }
}

showAges();
setInterval(showAges, 60000);
for (const button of document.querySelectorAll("button")) {
  if (button.dataset.copy === undefined) continue;
  button.hidden = false;
  button.addEventListener("click", () => copy(button));
}
for (const input of document.querySelectorAll("input")) {
  if (input.dataset.filter) input.addEventListener("input", () => filter(input));
}
