#include "cli/text/words.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace assay::cli {
namespace {

constexpr size_t kMostMatches = 3;
constexpr size_t kMostEdits = 3;

size_t EditDistance(const std::string& left, const std::string& right) {
  std::vector<size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == right[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string Counted(int64_t count, const char* one, const char* many) {
  return std::to_string(count) + " " + (count == 1 ? one : many);
}

std::vector<std::string> NearMatches(const std::string& typed,
                                     const std::vector<std::string>& names) {
  const std::string wanted = LowerCase(typed);
  const size_t allowed = std::clamp<size_t>(wanted.size() / 2, 1, kMostEdits);
  std::vector<std::pair<size_t, std::string>> near;
  for (const std::string& name : names) {
    const std::string lowered = LowerCase(name);
    const size_t gap = std::max(name.size(), wanted.size()) - std::min(name.size(), wanted.size());
    if (lowered.find(wanted) != std::string::npos) {
      near.emplace_back(gap, name);
    } else if (gap <= allowed) {
      if (const size_t edits = EditDistance(wanted, lowered); edits <= allowed)
        near.emplace_back(edits, name);
    }
  }
  std::ranges::sort(near);
  std::vector<std::string> nearest(std::min(near.size(), kMostMatches));
  for (size_t i = 0; i < nearest.size(); ++i) nearest[i] = near[i].second;
  return nearest;
}

}  // namespace assay::cli
