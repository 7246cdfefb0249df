// Shows the page that the address names, and keeps it up to date.

const LIVE_MILLISECONDS = 2000;
const LIVE_PAGES = { "": overviewPage, run: runPage, trends: trendsPage, compare: comparePage };
const PAGES = new Map(
  Object.entries({ batch: batchPage, kernel: kernelPage, "": batchPage, ...(!SAVED && LIVE_PAGES) }),
);

// Of the latest refresh. The answer to any earlier one is dropped.
let turn = 0;
let timer = 0;
let shownPlace = null;
let shownAddress = null;

// A filter changes the address, but not the place.
function currentPlace() {
  const { page, parameters } = currentRoute();
  const { batch, id, at, of } = parameters;
  return address(page, { batch, id, at, of });
}

async function loadPage() {
  const { page, parameters } = currentRoute();
  try {
    if (!PAGES.has(page)) throw new Refusal(404, "there is no such page");
    for (const name of ["batch", "old", "new"]) {
      if (parameters[name] === "latest" && !SAVED)
        parameters[name] = (await ask("latest", { label: parameters.label })).batch_id;
    }
    return await PAGES.get(page)(parameters);
  } catch (error) {
    if (error.status === 401 || error.status === 403) {
      reader = "";
      return signInPage();
    }
    if (error.status < 500) return problemPage(error);
    if (!error.status) console.error(error);
    // What is on the screen is worth more than a complaint, as long as it is what was asked for.
    return { ...(location.hash !== shownAddress && problemPage(error)), lost: true };
  }
}

function show({ title, body, pending }) {
  const main = h("main", { tabindex: -1, "aria-busy": String(Boolean(pending)) }, body);
  const arrived = currentPlace() !== shownPlace;
  document.title = `${visible(title)} · Kernel Assay`;
  if (arrived) {
    document.querySelector("main").replaceWith(main);
    if (shownPlace !== null) main.focus({ preventScroll: true });
    const chosen = main.querySelector(".chosen");
    chosen ? chosen.scrollIntoView() : scrollTo(0, 0);
  } else {
    update(document.querySelector("main"), main);
  }
  [shownPlace, shownAddress] = [currentPlace(), location.hash];
}

async function refresh() {
  const mine = ++turn;
  clearTimeout(timer);
  const page = await loadPage();
  if (mine !== turn) return;
  if (page.body) show(page);
  const live = page.live && !SAVED;
  update(document.querySelector("header.top"), topBar(page.lost ? "lost" : live && "live"));
  if (page.pending) timer = setTimeout(refresh, 0);
  else if ((live || page.lost) && !document.hidden) timer = setTimeout(refresh, LIVE_MILLISECONDS);
}

function onKey(event) {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target.matches("input, select")) return;
  event.preventDefault();
  search.focus();
}

if (!SAVED) setTheme(localStorage.getItem("theme"));
document.body.append(topBar(), h("main", { "aria-busy": "true" }));
addEventListener("hashchange", refresh);
addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
