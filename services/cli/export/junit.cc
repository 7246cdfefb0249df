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

void AddTestCase(pugi::xml_node suite, const v1::Verdict& verdict) {
  pugi::xml_node test = suite.append_child("testcase");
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

std::string AsJunit(const Results& results) {
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  double seconds = 0;
  for (const auto& entry : results.by_position) {
    AddTestCase(suite, entry.second);
    seconds += entry.second.seconds();
  }
  // Or an interrupted batch could look like one that passed.
  if (results.CountMissing() > 0) AddTestCase(suite, StandInForMissing(results));
  const auto count = [&](const char* path) {
    return std::to_string(suite.select_nodes(path).size());
  };
  SetAttribute(suite, "name", kSuiteName);
  for (const pugi::xml_node node : {suite, suite.parent()}) {
    SetAttribute(node, "tests", count("testcase"));
    SetAttribute(node, "failures", count("testcase/failure"));
    SetAttribute(node, "errors", count("testcase/error"));
    SetAttribute(node, "time", fmt::format("{:.3f}", seconds));
  }
  SetAttribute(suite, "skipped", count("testcase/skipped"));
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace assay::cli
