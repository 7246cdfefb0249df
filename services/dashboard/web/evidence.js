// A finding, and each check's evidence.

const lastOutput = (text) =>
  text && h("pre.log", { tabindex: 0, "aria-label": "Last output" }, text);

function mismatchFacts({ expected, got, allowed, yardsticks, wrong_elements, total_elements }) {
  return [
    ["Expected", h("code", figure(expected, 9))],
    ["Got", h("code", figure(got, 9))],
    ["Allowed error", allowed !== 0 && h("code", figure(allowed))],
    ["Error", yardsticks !== 0 && `${figure(yardsticks)} yardsticks`],
    [
      "Wrong elements",
      `${whole(wrong_elements)} of ${whole(total_elements)} (${percent(wrong_elements, total_elements)})`,
    ],
  ];
}

function launchFacts(launch) {
  const asked = [
    [launch.threads, "threads"],
    [launch.registers, "registers a thread"],
    [launch.shared_bytes, "bytes of shared memory"],
    [launch.local_bytes, "bytes of local memory"],
    [launch.tensor_memory_columns, "columns of tensor memory"],
  ];
  return [
    ["Launch", launch.kernel],
    [
      "Asks for",
      asked
        .filter(([count]) => count)
        .map(([count, what]) => `${whole(count)} ${what}`)
        .join(", "),
    ],
    ["Refusal", launch.refusal],
  ];
}

function findingView(finding) {
  const { probe, mismatch, launch } = finding;
  const tags = [
    spaced(finding.kind),
    finding.severity !== "fail" && spaced(finding.severity),
    finding.tolerance_free && "at any tolerance",
    finding.rounding && `fits ${spaced(finding.rounding)} rounding`,
    finding.excused && "does not bind under this policy",
  ];
  return h(
    ".finding",
    h(
      "",
      h("p.message", finding.message),
      h(
        "p",
        tags.map((tag) => tag && h("span.chip", tag)),
      ),
      definitions([
        ["Probe", finding.probe_text && h("code", finding.probe_text)],
        ["Tuning", probe?.tuning],
        ...(mismatch ? mismatchFacts(mismatch) : []),
        ...(launch ? launchFacts(launch) : []),
      ]),
      lastOutput(finding.last_output),
    ),
    mismatch && errorMap(mismatch, probe?.inputs ?? []),
  );
}

function checkView(check, chosen) {
  const probes = `${counted(check.probes_counted, "probe")} counted, and ${whole(check.probes_skipped)} set aside.`;
  const share =
    !isAbsent(check.own_time_share) &&
    ` Its own kernels took ${percent(check.own_time_share, 1)} of the device's time.`;
  const answer =
    !isAbsent(check.own_answer_share) &&
    ` Its own kernels computed ${percent(check.own_answer_share, 1)} of the answer.`;
  return h(
    "details.check",
    { open: chosen, class: chosen && "chosen" },
    h(
      "summary",
      badge(check.status),
      h("span.clipped", h("span.id", check.id), ` ${check.title}`),
      h("span.clipped.muted", check.message),
    ),
    h(
      ".evidence",
      h("p.muted", check.duty && `A right kernel ${check.duty}. `, probes, share, answer),
      check.findings.length ? check.findings.map(findingView) : h("p.message", check.message),
    ),
  );
}
