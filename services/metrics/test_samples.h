// Reads Prometheus's text format back, for tests.
#pragma once

#include <map>
#include <sstream>
#include <string>

namespace assay::metrics {

// Each value by its series, such as `name{label="x"}`.
inline std::map<std::string, double> SamplesOf(const std::string& text) {
  std::map<std::string, double> samples;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with('#')) continue;
    const size_t space = line.rfind(' ');
    samples[line.substr(0, space)] = std::stod(line.substr(space + 1));
  }
  return samples;
}

}  // namespace assay::metrics
