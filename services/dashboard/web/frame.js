// What is round every page, and what stands in for one that cannot be shown.

const SECTIONS = [
  ["", "Overview"],
  ["run", "Runs"],
  ["trends", "Trends"],
  ["compare", "Compare"],
];

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark";
  setTheme(theme);
  if (!SAVED)
    theme === system ? localStorage.removeItem("theme") : localStorage.setItem("theme", theme);
}

async function signOut() {
  await request("session", { method: "DELETE" });
  location.reload();
}

// `connection` is "live", "lost", or nothing for a page that does not change.
function topBar(connection) {
  const { page } = currentRoute();
  const section = ([name, text]) =>
    h("a", { href: address(name), "aria-current": name === page && "page" }, text);
  const button = (text, onclick) => h("button.quiet", { type: "button", onclick }, text);
  const words = { live: "Live", lost: "Connection lost, retrying" }[connection];
  return h(
    "header.top",
    h(
      "button.skip",
      { type: "button", onclick: () => document.querySelector("main").focus() },
      "Skip to the page",
    ),
    h(
      "a.brand",
      { href: address("") },
      h("span.logo", { "aria-hidden": "true" }, "✓"),
      "Kernel Assay",
    ),
    SAVED
      ? h("span.muted", "Saved report")
      : h("nav", { "aria-label": "Pages" }, SECTIONS.map(section)),
    h("span.connection", { role: "status", class: connection }, words),
    button("Theme", switchTheme),
    reader && button(["Sign out ", named(reader)], signOut),
  );
}

function signInPage() {
  const onsubmit = async (event) => {
    event.preventDefault();
    const form = event.target;
    const headers = { Authorization: `Bearer ${form.token.value.trim()}` };
    try {
      await request("session", { method: "POST", headers });
      refresh();
    } catch (error) {
      form.querySelector("[role=alert]").textContent =
        error.status === 401 ? "That token is not known." : error.message;
    }
  };
  const form = h(
    "form.sign-in",
    { onsubmit },
    h("h1", "Sign in"),
    h("p.muted", "This coordinator shows verdicts only to a token that has the role read."),
    h(
      "label",
      "Token",
      h("input", {
        name: "token",
        type: "password",
        required: true,
        autocomplete: "current-password",
      }),
    ),
    h("button.primary", "Sign in"),
    h("p", { role: "alert" }),
    h("p.muted", "Its operator can make one:"),
    command("assay token NAME --roles read --tokens FILE"),
  );
  return { title: "Sign in", body: h("section.card.narrow", form) };
}

function problemPage(error) {
  const title = error.status === 404 ? "Not found" : "This page cannot be shown";
  const sentence = capitalised(error.message);
  const home = h(
    "a.button",
    { href: address("") },
    SAVED ? "Back to the batch" : "Back to the overview",
  );
  return {
    title,
    body: h("section.card.narrow", h(".empty", h("h1", title), h("p", sentence), home)),
  };
}
