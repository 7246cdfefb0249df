// A kernel: why it failed and how to replay that, both texts, and each check's evidence.

const STAGES = ["queue", "start", "compile", "reference", "candidate", "probes", "timing"];

function kernelFacts({ verdict, pair, policy }) {
  const task = verdict?.task || pair?.task;
  const loose = { true: "the loose test accepts it", false: "the loose test rejects it" }[
    verdict?.loose_test
  ];
  return [
    verdict && badge(verdict.outcome),
    verdict && h("span", isAbsent(verdict.reward) ? "no reward" : `reward ${verdict.reward.toFixed(3)}`),
    [loose, verdict?.tolerance_free && "wrong at any tolerance", task && ["task ", named(task)]]
      .concat([verdict?.device && deviceName(verdict.device), policy && `policy ${policy}`])
      .map((fact) => fact && h("span", fact)),
  ];
}

const replayView = (replay) =>
  replay &&
  h(
    ".replay",
    h("p.muted", "To run it again, shrink it, and save it as a script:"),
    command(replay),
  );

function counterexampleCard({ verdict, replay }) {
  const check = verdict.checks.find(({ findings }) => findings.some((one) => one.replayed));
  if (!check) return null;
  return card(
    ["Counterexample ", h("span.muted", `${check.id}, ${check.title}`)],
    null,
    check.duty && h("p.muted", `A right kernel ${check.duty}.`),
    findingView(check.findings.find((one) => one.replayed)),
    replayView(replay),
  );
}

function reasonCard({ halt, reason }, replay) {
  if (!halt) return reason && card("Reason", null, h("p.message", reason), replayView(replay));
  const title = ["The audit ended early ", h("span.muted", `at the ${spaced(halt.stage)} stage`)];
  return card(
    title,
    null,
    h("p.message", halt.message),
    lastOutput(halt.last_output),
    replayView(replay),
  );
}

function timingCard({ speedup, speedup_low, speedup_high, candidate, reference }) {
  return h(
    ".tiles",
    tile(
      "Speed-up",
      `${figure(speedup)}×`,
      `${figure(speedup_low)} to ${figure(speedup_high)}, by the quartiles`,
    ),
    tile("Candidate", duration(candidate?.median), "median time of a call"),
    tile("Reference", duration(reference?.median), "median time of a call"),
  );
}

// A row for each field: "axes.T.min", "inputs.x.shape", "tf32".
function contractCard({ contract, inferred = [] }) {
  const isInferred = (path) => inferred.some((name) => `${path}.`.startsWith(`${name}.`));
  const rows = (value, path) => {
    if (value === null || value.length === 0) return [];
    if (typeof value === "object" && !Array.isArray(value) && Object.keys(value).length)
      return Object.entries(value).map(([key, part]) => rows(part, path ? `${path}.${key}` : key));
    const source = isInferred(path) ? h("td.muted", "inferred") : h("td", "declared");
    return h("tr", h("td", named(path)), h("td", h("code", JSON.stringify(value))), source);
  };
  return card("Contract", null, table(["Field", "Value", "Source"], rows(contract, "")));
}

function auditCard(verdict) {
  const { environment: software, stages, reused_from: original } = verdict;
  const parts = STAGES.filter((stage) => stages?.[stage] > 0);
  const versions = [
    ["Kernel Assay", "verifier"],
    ["PyTorch", "torch"],
    ["Triton", "triton"],
    ["driver", "driver"],
    ["nvcc", "nvcc"],
  ]
    .filter(([, field]) => software?.[field])
    .map(([name, field]) => `${name} ${software[field]}`);
  return card(
    "This audit",
    null,
    definitions([
      ["Notes", verdict.notes.length > 0 && verdict.notes.map((note) => h("", note))],
      ["Seed", h("code", verdict.seed)],
      ["Reused from", original && (SAVED ? original : batchLink(original))],
      [
        "Time",
        verdict.seconds > 0 &&
          `${duration(verdict.seconds)}, in ${counted(verdict.attempts, "attempt")}`,
      ],
      ["Stages", parts.map((stage) => `${stage} ${duration(stages[stage])}`).join(", ")],
      ["Software", versions.join(", ")],
      ["Sandbox", software?.sandbox],
      [
        "Feedback",
        verdict.feedback &&
          h("pre.log", { tabindex: 0, "aria-label": "Feedback" }, verdict.feedback),
      ],
    ]),
  );
}

function verdictTop(data) {
  const { verdict } = data;
  if (!verdict) return emptyCard("Verdict", "Not audited yet", "The verdict will appear here.");
  const counterexample = counterexampleCard(data);
  return [
    counterexample,
    (verdict.halt || !counterexample) && reasonCard(verdict, !counterexample && data.replay),
    verdict.timing && timingCard(verdict.timing),
  ];
}

async function kernelPage({ batch, id, check: chosen }) {
  const data = await ask("kernel", { batch, id });
  const { pair, verdict } = data;
  const checks = verdict?.checks ?? [];
  const statuses = STATUSES.slice(1)
    .map((status) => [checks.filter((check) => check.status === status).length, spaced(status)])
    .filter(([count]) => count);
  return {
    title: id,
    live: !verdict,
    body: [
      h("a.back", { href: batchAddress(batch) }, "← Batch ", batch),
      pageHead(named(id), kernelFacts(data)),
      verdictTop(data),
      pair
        ? h(
            ".halves.sources",
            sourceCard("Task", pair.reference),
            sourceCard("Candidate", pair.candidate),
          )
        : notice(
            "A file of verdicts holds no source. Report from a database or a server to include it.",
          ),
      checks.length > 0 &&
        card(
          "Checks",
          statuses.map((one) => one.join(" ")).join(", "),
          h(
            ".checks",
            checks.map((check) => checkView(check, check.id === chosen)),
          ),
        ),
      verdict?.contract && contractCard(verdict),
      verdict && auditCard(verdict),
    ],
  };
}
