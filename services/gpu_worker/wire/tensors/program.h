// Submitted code, and what to look for in it.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace assay::runner {

struct Program {
  std::string source;
  // Its class or function, if the submitter named one.
  std::string entry_point;
  // For a candidate: the reference's class.
  std::string task_class;
  // See assay.v1.Settings.
  std::string precision;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Program, source, entry_point, task_class, precision)

}  // namespace assay::runner
