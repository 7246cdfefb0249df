#include "cli/source/source.h"

#include <spdlog/fmt/fmt.h>

#include <map>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "base/tokens.h"
#include "cli/files/input_file.h"
#include "cli/files/json_lines.h"
#include "verdict/policy.h"
#include "verdict/reward.h"
#include "verdict/views/verdict_json.h"

namespace assay::cli {
namespace {

constexpr LineFormat kVerdictLines{.hint = "each line must be one verdict, as --json writes it",
                                   .spell_nan = true};

bool HasValueAt(const nlohmann::json& object, const std::string& path) {
  const nlohmann::json::json_pointer pointer("/" + path);
  return object.contains(pointer) && !object.at(pointer).is_null();
}

// A field that was cut would read as false or empty, and that could excuse a finding.
std::string LackIn(const nlohmann::json& object, const v1::Check& check) {
  for (const char* field : {"id", "status", "probes_counted"}) {
    if (!HasValueAt(object, field))
      return fmt::format("check {:?} has no \"{}\"", check.id(), field);
  }
  // Any other status is the severity of some finding.
  bool explained = check.status() == v1::Check::STATUS_PASS ||
                   check.status() == v1::Check::STATUS_NOT_APPLICABLE;
  for (int i = 0; i < check.findings_size(); ++i) {
    explained |= ShortName(check.findings(i).severity()) == ShortName(check.status());
    for (const char* field : {"severity", "tolerance_free", "probe/own_shape", "probe/own_dtype",
                              "probe/own_layout", "probe/finite"}) {
      if (!HasValueAt(object.at("findings").at(i), field))
        return fmt::format("a finding of {} has no \"{}\"", check.id(), field);
    }
  }
  if (explained) return "";
  return fmt::format("{} is {:?}, but has no such finding", check.id(), ShortName(check.status()));
}

// Whether the evidence gives the stored outcome under the line's policy or, if it names none,
// could under some policy.
bool IsOutcomeBorneOut(const v1::Verdict& verdict) {
  if (verdict.has_policy())
    return DecideUnder(verdict.policy(), verdict).outcome == verdict.outcome();
  v1::Policy strict;
  strict.set_refusals_bind(true);
  const v1::Outcome gravest = DecideUnder(strict, verdict).outcome;
  const bool excusable =
      verdict.outcome() == v1::OUTCOME_PASS || verdict.outcome() == v1::OUTCOME_INCONCLUSIVE;
  return gravest == verdict.outcome() ||
         (excusable && !verdict.checks().empty() &&
          (gravest == v1::OUTCOME_FAIL || gravest == v1::OUTCOME_INCONCLUSIVE));
}

// What keeps the outcome from being decided again, or nothing.
std::string LackIn(const nlohmann::json& object, const v1::Verdict& verdict) {
  for (int i = 0; i < verdict.checks_size(); ++i) {
    std::string lack = LackIn(object.at("checks").at(i), verdict.checks(i));
    if (!lack.empty()) return lack;
  }
  if (verdict.outcome() != v1::OUTCOME_PASS && !object.contains("halt"))
    return R"(the field "halt" is missing)";
  if (IsOutcomeBorneOut(verdict)) return "";
  return fmt::format("the checks and the halt do not bear out the outcome {:?}",
                     ShortName(verdict.outcome()));
}

v1::Verdict VerdictIn(const nlohmann::json& object, Needs needs) {
  const auto require = [&](const char* field) {
    if (!HasValueAt(object, field))
      throw InputError(fmt::format("the field \"{}\" is missing; {}", field, kVerdictLines.hint));
  };
  require("id");
  require("outcome");
  if (needs.seed) require("seed");
  v1::Verdict verdict;
  FillFromJson(object, verdict);
  const std::string lack = LackIn(object, verdict);
  if (needs.evidence && !lack.empty())
    throw InputError(lack + "; this command needs the whole line, as --json wrote it");
  if (lack.empty()) AddMissingReward(verdict.policy(), verdict);
  return verdict;
}

// Which batches a file's lines are part of.
class Parts {
 public:
  explicit Parts(Results& results) : results_(results) {}

  void Note(int64_t position, const std::string& id, const PartOf& part) {
    if (position == 0 || results_.parts.rbegin()->second != part) results_.parts[position] = part;
    ++lines_[{part.batch, part.kernels}];
    if (part == PartOf()) loose_ids_ += id + '\n';
  }

  // Lines that name no batch can only be taken for a whole one, which is named after its ids.
  void Close() {
    constexpr size_t kNameLength = 16;
    const PartOf rest{Digest(loose_ids_).substr(0, kNameLength), lines_[{}]};
    for (auto& entry : results_.parts) {
      if (entry.second == PartOf()) entry.second = rest;
    }
    for (const auto& [batch, count] : lines_) results_.total += std::max(batch.second, count);
  }

 private:
  Results& results_;
  std::map<std::pair<std::string, int64_t>, int64_t> lines_;
  std::string loose_ids_;
};

}  // namespace

void ReadVerdicts(const InputFile& file, Needs needs, Results& results,
                  const std::function<void(int64_t, v1::Verdict&)>& take) {
  std::unordered_map<std::string, int64_t> line_of_id;
  Parts parts(results);
  int64_t position = 0;
  for (ByteReader bytes = file.Read(); bytes.PeekPastSpace() != EOF; ++position) {
    const std::string place = bytes.place();
    const int64_t number = bytes.line();
    std::string line = bytes.TakeLine();
    if (line.ends_with('\n')) line.pop_back();
    v1::Verdict verdict;
    Within(place, [&] {
      const nlohmann::json object = ParseObject(line, kVerdictLines);
      verdict = VerdictIn(object, needs);
      parts.Note(position, verdict.id(), PartOfIn(object).value_or(PartOf()));
      if (const auto [first, is_new] = line_of_id.emplace(verdict.id(), number); !is_new) {
        throw InputError(fmt::format("the id {:?} was already used at {}:{}", verdict.id(),
                                     file.name, first->second));
      }
    });
    take(position, verdict);
  }
  if (position == 0) throw InputError(results.file + ": the file has no verdicts");
  parts.Close();
}

}  // namespace assay::cli
