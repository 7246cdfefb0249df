// Addresses. All that a page shows follows from its address, so any of them can be shared.

function address(page, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return `#/${page}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

function currentRoute() {
  const [page, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { page, parameters: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

// This page, with some of its parameters changed.
function here(changes) {
  const { page, parameters } = currentRoute();
  return address(page, { ...parameters, ...changes });
}

const go = (changes) => location.assign(here(changes));
const batchAddress = (batch) => address("batch", { batch });
const kernelAddress = (batch, id, check) => address("kernel", { batch, id, check });
