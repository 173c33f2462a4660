// The server renders every page. This script keeps the parts marked data-live fresh, drives the slider, and asks
// before a button's request is sent. It never parses a payload, so numbers keep their digits.
"use strict";

/** @type {(id: string) => any} */
const byId = (id) => document.getElementById(id);

// This runs before the first paint, so that the page does not flash.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = dark ? "light" : "dark"));
}

/** Resolves an address against the page's, less any user and password, which fetch would refuse.
 * @param {string} address */
const resolve = (address) => new URL(address, location.origin + location.pathname);

/** Each live part's markup as the server last sent it. @type {Map<string, string>} */
const rendered = new Map();
let latestRefresh = 0;

/** Replaces a part, and keeps what the person has opened, scrolled and focused.
 * @param {HTMLElement} part @param {Element} fresh */
function replace(part, fresh) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const open = new Map([...part.querySelectorAll("details")].map((details) => [details.id, details.open]));
  const scrolled = part.scrollLeft;
  rendered.set(part.id, fresh.innerHTML);
  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll("details").forEach((details) => (details.open = open.get(details.id) ?? details.open));
  part.scrollLeft = scrolled;
  if (focused?.id) byId(focused.id)?.focus({ preventScroll: true });
  else if (focused?.tagName === "SUMMARY") byId(focused.parentElement.id)?.firstElementChild.focus({ preventScroll: true });
}

/** @param {HTMLElement} part */
const holdsSelection = (part) => !getSelection().isCollapsed && getSelection().containsNode(part, true);

/** Fetches the page again. Unless the person asked for it, a part in which they are selecting text is left alone.
 * @param {boolean} asked */
async function refresh(asked) {
  const turn = ++latestRefresh;
  let page = null;
  try {
    const response = await fetch(resolve(location.search));
    if (response.status < 500 && response.status !== 401) page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    // The button below says so.
  }
  if (turn !== latestRefresh) return;
  byId("live").classList.toggle("lost", !page);
  byId("live").textContent = page ? "Live" : "No answer";
  if (!page) return;
  const parts = /** @type {NodeListOf<HTMLElement>} */ (page.querySelectorAll("[data-live]"));
  if (parts.length !== rendered.size || [...parts].some((fresh) => !rendered.has(fresh.id))) return location.reload();
  const slider = /** @type {HTMLInputElement} */ (page.getElementById("at"));
  if (slider) Object.assign(byId("at"), { max: slider.max, value: slider.value });
  for (const fresh of parts) {
    if (rendered.get(fresh.id) !== fresh.innerHTML && (asked || !holdsSelection(byId(fresh.id)))) replace(byId(fresh.id), fresh);
  }
}

/** Refreshes for ever, and more slowly if the server is slow. */
async function keepFresh() {
  for (let took = 0; ; ) {
    await new Promise((wake) => setTimeout(wake, Math.min(Math.max(1000, 10 * took), 15000)));
    const began = performance.now();
    if (!document.hidden && !byId("confirm").open && byId("live").ariaPressed === "true") await refresh(false);
    took = performance.now() - began;
  }
}

/** Shows the saga after an entry. The last one means the present, and follows it. @param {number} entry */
function showEntry(entry) {
  const slider = byId("at");
  const query = new URLSearchParams(location.search);
  slider.value = entry;
  if (slider.value === slider.max) query.delete("at");
  else query.set("at", slider.value);
  history.replaceState(null, "", "?" + query);
  refresh(true);
}

let toastTimer = 0;

/** @param {string} text */
function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), 6000);
}

/** @param {DOMStringMap} request */
function bodyOf(request) {
  if (!request.body) return undefined;
  const body = JSON.stringify({ ...JSON.parse(request.body), reason: byId("reason").value });
  const output = byId("output").value.trim();
  if (!output) return body;
  JSON.parse(output); // only to check it: it is sent as it was typed
  return `${body.slice(0, -1)},"output":${output}}`;
}

/** @param {DOMStringMap} request @returns {Promise<string>} what to tell the person */
async function send(request) {
  const response = await fetch(resolve(request.url), { method: request.method, body: bodyOf(request) });
  const answer = response.status === 204 ? {} : await response.json();
  if (!response.ok) throw new Error(answer.error.message);
  /** @type {{error?: string, confirmed: boolean}[]} */
  const outcomes = answer.outcomes ?? [{ confirmed: response.status !== 202 }];
  const refused = outcomes.filter((outcome) => outcome.error);
  if (refused.length) return `${refused.length} of ${outcomes.length} were refused: ${refused[0].error}`;
  if (outcomes.some((outcome) => !outcome.confirmed)) return "Stored, not confirmed. It is acted on when a coordinator is up.";
  return answer.outcomes ? `Done for ${outcomes.length}.` : "Done.";
}

/** @param {HTMLButtonElement} button */
function ask(button) {
  const request = { ...button.dataset };
  const form = byId("confirm").firstElementChild;
  form.reset();
  byId("question").textContent = request.question;
  byId("detail").textContent = request.detail;
  byId("go").textContent = button.textContent;
  byId("reason-field").hidden = !request.body;
  byId("output-field").hidden = !("output" in request);
  byId("refusal").hidden = true;
  form.onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    byId("go").disabled = true;
    try {
      toast(await send(request));
      byId("confirm").close();
    } catch (error) {
      Object.assign(byId("refusal"), { textContent: error.message, hidden: false });
    }
    byId("go").disabled = false;
    refresh(true);
  };
  byId("confirm").showModal();
}

/** @param {MouseEvent} event */
function onClick(event) {
  const target = /** @type {any} */ (event.target).closest("[data-url], [data-at]");
  if (target?.dataset.url) ask(target);
  else if (target && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    showEntry(Number(target.dataset.at));
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const typing = /** @type {Element} */ (event.target).matches("input:not([type=range]), textarea, select");
  if (typing || event.ctrlKey || event.metaKey || byId("confirm").open) return;
  if (event.key === "/") {
    event.preventDefault();
    byId("search").focus();
    byId("search").select();
  } else if ((event.key === "[" || event.key === "]") && byId("at")) {
    showEntry(Number(byId("at").value) + (event.key === "]" ? 1 : -1));
  }
}

/** Keeps empty fields out of the URL. @param {FormDataEvent} event */
function dropEmpty({ formData }) {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
}

addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("[data-live]").forEach((part) => rendered.set(part.id, part.innerHTML));
  addEventListener("click", onClick);
  addEventListener("keydown", onKey);
  addEventListener("formdata", dropEmpty);
  byId("theme").onclick = switchTheme;
  byId("live").onclick = () => (byId("live").ariaPressed = String(byId("live").ariaPressed !== "true"));
  byId("back").onclick = () => byId("confirm").close();
  byId("at")?.addEventListener("input", () => showEntry(Number(byId("at").value)));
  keepFresh();
});
