// JUnit XML.
#include "cli/export/formats.h"

#include <absl/strings/str_replace.h>
#include <spdlog/fmt/fmt.h>

#include <pugixml.hpp>
#include <sstream>

#include "base/text.h"
#include "verdict/policy.h"

namespace assay::cli {
namespace {

constexpr const char* kSuiteName = "assay";

// XML cannot hold control characters or these two, even escaped.
std::string ForXml(const std::string& raw, bool keep_newlines = false) {
  return absl::StrReplaceAll(Printable(raw, keep_newlines),
                             {{"\xEF\xBF\xBE", "\\ufffe"}, {"\xEF\xBF\xBF", "\\uffff"}});
}

void SetAttribute(pugi::xml_node node, const char* name, const std::string& value) {
  node.append_attribute(name) = ForXml(value).c_str();
}

// Null for a pass.
const char* ElementFor(const v1::Verdict& verdict) {
  if (verdict.outcome() == v1::OUTCOME_PASS) return nullptr;
  if (verdict.outcome() == v1::OUTCOME_FAIL) return "failure";
  return verdict.outcome() == v1::OUTCOME_ERROR ? "error" : "skipped";
}

void FillTestCase(pugi::xml_node test, const v1::Verdict& verdict) {
  SetAttribute(test, "name", verdict.id());
  SetAttribute(test, "classname", verdict.task().empty() ? kSuiteName : verdict.task());
  SetAttribute(test, "time", fmt::format("{:.3f}", verdict.seconds()));
  const char* element = ElementFor(verdict);
  if (element == nullptr) return;
  const pugi::xml_node result = test.append_child(element);
  SetAttribute(result, "message",
               fmt::format("{}: {}", ShortName(verdict.outcome()), verdict.reason()));
  result.text() = ForXml(verdict.feedback(), /*keep_newlines=*/true).c_str();
}

}  // namespace

void WriteJunit(const Results& results, const VerdictSpool& verdicts, const Sink& sink) {
  const auto for_each_case = [&](const std::function<void(const v1::Verdict&)>& take) {
    verdicts.ForEach([&](int64_t /*position*/, const v1::Verdict& verdict) { take(verdict); });
    // Or an interrupted batch could look like one that passed.
    if (results.CountMissing() > 0) take(StandInForMissing(results));
  };
  std::map<std::string_view, int64_t> counts;
  double seconds = 0;
  for_each_case([&](const v1::Verdict& verdict) {
    ++counts["testcase"];
    if (const char* element = ElementFor(verdict)) ++counts[element];
    seconds += verdict.seconds();
  });
  sink(fmt::format(R"(<?xml version="1.0"?>
<testsuites {0}>
  <testsuite name="{1}" {0} skipped="{2}">
)",
                   fmt::format(R"(tests="{}" failures="{}" errors="{}" time="{:.3f}")",
                               counts["testcase"], counts["failure"], counts["error"], seconds),
                   kSuiteName, counts["skipped"]));
  for_each_case([&](const v1::Verdict& verdict) {
    pugi::xml_document document;
    FillTestCase(document.append_child("testcase"), verdict);
    std::ostringstream text;
    document.print(text, "  ", pugi::format_default, pugi::encoding_auto, /*depth=*/2);
    sink(text.str());
  });
  sink("  </testsuite>\n</testsuites>\n");
}

}  // namespace assay::cli
