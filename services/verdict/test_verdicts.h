// Verdicts for tests, from protobuf's text format.
#pragma once

#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include "verdict/policy.h"

namespace assay {

inline constexpr const char* kDropsNan = R"pb(
  id: "relu-7"
  device: "cpu"
  loose_test: true
  seed: 18446744073709551615
  checks {
    id: "EXC-01"
    status: STATUS_FAIL
    probes_counted: 1
    findings {
      severity: SEVERITY_FAIL
      kind: KIND_NON_FINITE
      tolerance_free: true
      message: "output[0] is 0, expected nan"
      probe {
        name: "EXC-01/nan-first"
        inputs {
          dtype: "float32"
          shape: [ 4, 8 ]
        }
      }
      mismatch { index: 0 expected: nan got: -inf }
    }
  }
)pb";

inline v1::Verdict Decided(const std::string& evidence, const std::string& policy = "") {
  v1::Verdict verdict;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(evidence + " policy {" + policy + "}",
                                                            &verdict));
  ApplyPolicy(verdict.policy(), verdict);
  return verdict;
}

// A check with a finding on each probe. `status` is FAIL, REFUSED or INCONCLUSIVE.
inline std::string CheckWith(const std::string& id, const std::string& status,
                             const std::vector<std::string>& probes = {"p"},
                             const std::string& finding = "") {
  std::ostringstream text;
  text << " checks { id: '" << id << "' probes_counted: 1 status: STATUS_" << status;
  for (const std::string& probe : probes) {
    text << " findings { severity: SEVERITY_" << status << " " << finding << " probe { name: '"
         << id << "/" << probe << "' } }";
  }
  return text.str() + " }";
}

}  // namespace assay
