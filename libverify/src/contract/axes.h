// The sizes that a contract lets each axis take.
#pragma once

#include <memory>

#include "contract/terms.h"

namespace assay::verify {

// The key of the axis that rules out the size, or null.
const char* KeyAgainst(const Axis& axis, int64_t size);

// `name` is an axis among the sizes, or a size in digits.
std::optional<int64_t> SizeOf(const std::string& name, const Sizes& sizes);

// The sizes with those of derived axes worked out anew. One that cannot be is left out.
Sizes Derived(const Terms& terms, Sizes sizes);

// The words as a name that an expression can hold, and that no axis has yet.
std::string NewAxisName(const Terms& terms, std::string words);

// About five eighths of it, and a multiple of no block size.
constexpr int64_t OddAndSmaller(int64_t size) { return (size * 5 / 8) | 1; }
// The same, but another size and above 1.
constexpr int64_t Odd(int64_t size) { return size > 3 ? OddAndSmaller(size) : size + 1 + size % 2; }
constexpr int64_t OneMore(int64_t size) { return size + 1; }
constexpr int64_t LargerAndOdd(int64_t size) { return 2 * size + 1; }
constexpr int64_t Doubled(int64_t size) { return 2 * size; }
// Kernels that size their blocks by the axis take minutes to compile beyond this.
constexpr int64_t Stretched(int64_t size) {
  return size * std::clamp<int64_t>(8192 / std::max<int64_t>(size, 1), 1, 16);
}

// The axes of one call. A change of sizes names only the axes that it changes.
class Axes {
 public:
  using Change = std::function<int64_t(int64_t)>;

  Axes(std::shared_ptr<const Terms> terms, const Call& call);

  [[nodiscard]] const Sizes& sizes() const { return sizes_; }
  // Those that may be changed, innermost first.
  [[nodiscard]] const std::vector<std::string>& free() const { return free_; }
  // The free axis that comes first in the first input that has any, or nothing.
  [[nodiscard]] std::string Outermost() const;
  // Whether only the constructor has it, as a layer's number of outputs.
  [[nodiscard]] bool IsWidth(const std::string& name) const;
  // Whether it is the last axis of an input.
  [[nodiscard]] bool IsInnermost(const std::string& name) const;

  // To the allowed size that is nearest to the one asked for, in the same direction.
  [[nodiscard]] Sizes Toward(const std::string& name, int64_t size) const;
  // An axis with `multiple_of` is changed in those units, so that "odd" is an odd multiple.
  [[nodiscard]] Sizes One(const std::string& name, const Change& change) const;
  // Each that is no width.
  [[nodiscard]] Sizes Each(const Change& change) const;
  // Each listed value and both ends of the range, without the present size.
  [[nodiscard]] std::set<int64_t> Listed(const std::string& name) const;

  // Such as "size-64-to-65", for one change. Where the size does not tell the axis, with its name.
  [[nodiscard]] std::string NameOf(const Sizes& change) const;

 private:
  std::shared_ptr<const Terms> terms_;
  Sizes sizes_;
  std::vector<std::string> free_;
};

}  // namespace assay::verify
