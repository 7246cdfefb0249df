// assay contract.
#include <iostream>

#include "base/errors.h"
#include "base/text.h"
#include "cli/commands/batch_run.h"
#include "cli/files/output_file.h"
#include "cli/input/folders/problem_folders.h"
#include "cli/input/folders/source_file.h"
#include "cli/input/read_pairs.h"
#include "verdict/views/contract_text.h"
#include "verdict/views/verdict_json.h"

namespace assay::cli {
namespace {

PairSpool TaskIn(const Flags& flags, const Signals& signals) {
  const std::string& path = flags.paths.front();
  if (IsProblemFolder(path)) {
    PairSpool pairs = ReadPairs({path}, flags.input, flags.worker.python, signals.any()).pairs;
    if (pairs.size() > 1) throw InputError(path + ": it holds more than one problem or solution");
    return pairs;
  }
  if (std::error_code absent; std::filesystem::is_directory(path, absent))
    throw InputError(path + ": it is neither a task's file nor a problem's folder");
  v1::Pair pair;
  pair.set_id("contract");
  pair.set_reference(ReadSource(path));
  BatchBuilder batch(flags.input, signals.any());
  batch.Add(std::move(pair), path);
  return std::move(batch).Finish().pairs;
}

}  // namespace

int ShowContract(const Flags& flags, const Signals& signals) {
  v1::SubmitBatchRequest::Header header = HeaderFor(flags);
  header.mutable_settings()->set_contract_only(true);
  header.mutable_settings()->set_fresh(true);
  header.mutable_settings()->set_precision(flags.input.precision);
  const v1::Verdict verdict =
      OnlyVerdict(flags, header, TaskIn(flags, signals), signals, "The task");
  if (verdict.outcome() == v1::OUTCOME_ERROR) throw ServiceError(verdict.reason());
  if (verdict.outcome() == v1::OUTCOME_TASK_DEFECT || !verdict.has_contract()) {
    std::cerr << "assay: " << Printable(flags.paths.front() + ": " + verdict.reason()) << '\n';
    return kNotAllPassed;
  }
  Print(flags.format == ReportFormat::kJson ? AsJsonLine(verdict.contract()) + '\n'
                                            : ContractAsPython(verdict));
  return kAllPassed;
}

}  // namespace assay::cli
