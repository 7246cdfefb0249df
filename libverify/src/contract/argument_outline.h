// Edits to the plain values in Arguments::structure.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace assay::verify {

// The structure with one of the integers that `changes` names replaced, for each in turn, and then
// with all of them replaced.
std::vector<std::string> WithIntegersReplaced(const std::string& structure,
                                              const std::map<int64_t, int64_t>& changes);

// The structure with each floating-point number scaled. It comes back as it was if it has none.
std::string WithFloatsScaled(const std::string& structure, double factor);

}  // namespace assay::verify
