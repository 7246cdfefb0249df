#include <nlohmann/json.hpp>

#include "verdict/policy.h"
#include "verdict/rates/comparison.h"
#include "verdict/views/verdict_json.h"

namespace assay {
namespace {

using Json = nlohmann::ordered_json;

Json Figures(const Side* side) {
  if (side == nullptr) return nullptr;
  Json json{{"source", side->origin}, {"labels", side->labels}, {"kernels", side->verdicts.size()}};
  for (const auto& [outcome, count] : CountOutcomes(*side))
    json["outcomes"][ShortName(outcome)] = count;
  return json;
}

Json Figures(const v1::Verdict* verdict) {
  if (verdict == nullptr) return nullptr;
  return {{"outcome", ShortName(verdict->outcome())},
          {"checks", FailedChecks(*verdict)},
          {"reason", ReasonOf(*verdict)},
          {"timing", verdict->has_timing() ? AsJson(verdict->timing()) : Json()}};
}

Json Figures(const Change& change) {
  const std::string edited = change.Edited();
  return {{"id", change.latest().id()},
          {"edited", edited.empty() ? Json() : Json(edited)},
          {"old", Figures(change.before)},
          {"new", Figures(change.after)}};
}

Json Figures(const Difference& difference) {
  return {{"what", difference.what}, {"old", difference.before}, {"new", difference.after}};
}

Json Figures(const Rate& rate) {
  return {{"name", rate.name},
          {"old", {{"count", rate.before.count}, {"of", rate.before.of}}},
          {"new", {{"count", rate.after.count}, {"of", rate.after.of}}},
          {"p", rate.p},
          {"regressed", rate.regressed}};
}

template <typename Item>
Json Figures(const std::vector<Item>& items) {
  Json json = Json::array();
  for (const Item& item : items) json.push_back(Figures(item));
  return json;
}

}  // namespace

std::string ComparisonAsJson(const Comparison& comparison) {
  const Changes& changes = comparison.changes;
  Json json{{"regressed", !comparison.IsClean()},
            {"incomplete", comparison.incomplete},
            {"old", Figures(comparison.before)},
            {"new", Figures(comparison.after)},
            {"differences", Figures(comparison.differences)},
            {"warnings", comparison.warnings},
            {"newly_failing", Figures(changes.newly_failing)},
            {"fixed", Figures(changes.fixed)},
            {"undecided", Figures(changes.undecided)},
            {"newly_decided", Figures(changes.newly_decided)},
            {"slower", Figures(changes.slower)},
            {"added", Figures(changes.added)},
            {"removed", Figures(changes.removed)},
            {"lost_passes", changes.lost_passes},
            {"rates", nullptr}};
  if (const std::optional<Rates>& rates = comparison.rates) {
    json["rates"] = {{"alpha", rates->alpha},
                     {"overall", Figures(rates->overall)},
                     {"undecided", Figures(rates->undecided)},
                     {"checks", Figures(rates->checks)},
                     {"tasks", Figures(rates->tasks)}};
  }
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace assay
