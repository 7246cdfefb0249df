// A device's latest results on the dashboard.

function gdnResults(device) {
  if (!device.gdn_back_end) return h("p.muted", "No GDN kernels for this device");
  if (!device.gdn_results.length)
    return h(
      "p.muted",
      `GDN kernels (${device.gdn_back_end}) not checked yet: run `,
      h("code", "assay gdn-check"),
    );
  const error = (value) => h("td.number", value?.toExponential?.(1) ?? figure(value));
  const row = (result) => [
    h(
      "tr",
      h("td", result.member),
      h("td", badge(result.outcome)),
      error(result.fp16_error),
      error(result.bf16_error),
      h("td.number.muted", when(result.finished_at)),
    ),
    result.reason && h("tr.continued", h("td.muted", { colspan: 5 }, result.reason)),
  ];
  return table(
    ["GDN", "Oracle", ">fp16 error", ">bf16 error", ">Checked"],
    device.gdn_results.map(row),
  );
}

SELF_CHECKS.push({
  view: gdnResults,
  doubt: (device) =>
    device.gdn_results.some(({ outcome }) => outcome !== "pass") && "GDN check not passed",
});
