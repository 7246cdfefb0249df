// Where the pages' data comes from: the coordinator, or in a saved report the file itself.

const SAVED = JSON.parse(document.getElementById("saved")?.textContent ?? "null");
// As the command line would reach this coordinator.
let serverAddress = "HOST:PORT";
// The name of the token that this browser signed in with.
let reader = "";

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function request(path, options) {
  const response = await fetch(`internal/${path}`, {
    signal: AbortSignal.timeout(30_000),
    ...options,
  });
  if (!response.ok) throw new Refusal(response.status, (await response.text()).trim());
  return response;
}

async function ask(view, parameters = {}) {
  if (SAVED) return view === "kernel" ? savedKernel(parameters.id) : savedBatch(parameters);
  const given = Object.entries(parameters).filter(([, value]) => value);
  const data = await (await request(`${view}?${new URLSearchParams(given)}`)).json();
  serverAddress = data.server || serverAddress;
  reader = data.reader;
  return data;
}

// The same choice as store::Search makes.
function savedBatch({ q = "", show, check, offset = 0 }) {
  const { grid, page_size: size } = SAVED.batch;
  const text = q.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  const column = grid.columns.findIndex(({ id }) => id === check);
  const matches = grid.rows.filter(
    (row) =>
      (!show ||
        (show === "missed" ? row.outcome === "fail" && row.loose_test : row.outcome === show)) &&
      (!check || STATUSES[row.statuses[column]] === "fail") &&
      row.searchable.includes(text),
  );
  const rows = matches.slice(Number(offset), Number(offset) + size);
  return { ...SAVED.batch, grid: { ...grid, matches: matches.length, rows } };
}

function savedKernel(id) {
  const kernel = SAVED.kernels.find(({ verdict }) => verdict.id === id);
  if (kernel) return kernel;
  const held = counted(SAVED.kernels.length, "kernel");
  throw new Refusal(
    404,
    `this file has the pages of ${held}, failures first; use assay show for any other`,
  );
}
