// The server draws every page. This keeps one fresh, and looks after the theme and the token.
"use strict";

const REFRESH_MS = 1500;
const TIMEOUT_MS = 15000;
const TYPING_MS = 150;
const root = document.documentElement;
const byId = (id) => document.getElementById(id);

// Before the first paint, so that the other theme never flashes.
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  root.dataset.theme = localStorage.theme = next;
}

// The link that is printed at start has the token in its fragment, which must not stay there.
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  history.replaceState(null, "", location.pathname + location.search);
  if (byId("sign-in")) {
    byId("token").value = token;
    byId("sign-in").submit();
  }
}

let isPaused = false;
let isPressing = false;
let latestRefresh = 0;

function showPulse(state) {
  byId("pulse").textContent = state;
  byId("pause").dataset.state = state.toLowerCase();
}

function swap(part, fresh) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(part, true);
  if (!fresh || isPressing || isSelected || part.isEqualNode(fresh)) return;
  const focused = [...part.querySelectorAll("a")].indexOf(document.activeElement);
  part.replaceWith(fresh);
  fresh.querySelectorAll("a")[focused]?.focus({ preventScroll: true });
}

async function refresh() {
  const mine = ++latestRefresh;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.status === 401) return location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (mine !== latestRefresh) return;
    if (!page.getElementById("content")) return showPulse("Offline");
    for (const part of document.querySelectorAll("[data-live]")) {
      swap(part, page.getElementById(part.id));
    }
    showPulse(isPaused ? "Paused" : "Live");
  } catch {
    showPulse("Offline");
  }
}

async function keepFresh() {
  if (!isPaused && !document.hidden) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

function togglePause() {
  isPaused = !isPaused;
  latestRefresh++;
  byId("pause").setAttribute("aria-pressed", isPaused);
  showPulse(isPaused ? "Paused" : "Live");
}

function filterAsTyped(form) {
  let timer;
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      const given = [...new FormData(form)].filter(([, value]) => value);
      history.replaceState(null, "", `${location.pathname}?${new URLSearchParams(given)}`);
      refresh();
    }, TYPING_MS);
  });
}

addEventListener("hashchange", takeToken);
addEventListener("DOMContentLoaded", () => {
  takeToken();
  if (!byId("content")) return;
  byId("theme").addEventListener("click", switchTheme);
  byId("pause").addEventListener("click", togglePause);
  // A link that is swapped between the press and the release would lose the click.
  for (const event of ["pointerdown", "pointerup", "pointercancel", "contextmenu", "dragend"]) {
    addEventListener(event, () => (isPressing = event === "pointerdown"));
  }
  if (byId("filter")) filterAsTyped(byId("filter"));
  setTimeout(keepFresh, REFRESH_MS);
});
