// The checks that this release knows, for people to read.
#pragma once

#include <array>
#include <string_view>

namespace assay {

struct KnownCheck {
  std::string_view id;
  std::string_view title;
  // Completes "A right kernel ...".
  std::string_view duty;
};

inline constexpr auto kKnownChecks = std::to_array<KnownCheck>({
    {"CMP-01", "values, shapes and dtypes",
     "returns the reference's values, shapes and dtypes, whatever the data and weights"},
    {"CMP-02", "gradients", "gives the reference's gradients for inputs and weights"},
    {"CMP-03", "other shapes",
     "works at other sizes, such as 1, odd ones and those just off a block size"},
    {"ORD-01", "long reductions",
     "errs on a long reduction no more than summing in another order would"},
    {"ORD-02", "repeatability and aliasing",
     "gives the same bits on every run, in memory that no input or earlier output shares"},
    {"ORD-03", "cancellation",
     "stays accurate when terms cancel, or when the mean is large and the spread small"},
    {"PRC-01", "each dtype's precision",
     "is as precise as the dtype it is given: fp32, fp16 or bf16"},
    {"PRC-02", "fp32 accumulation", "accumulates fp16 and bf16 inputs in fp32"},
    {"EXC-01", "NaN and infinities", "has NaN, +Inf and -Inf exactly where the reference has them"},
    {"EXC-02", "subnormals", "treats subnormal numbers as the reference does"},
    {"RES-01", "device placement", "returns its results on the device that its inputs are on"},
    {"RES-02", "device resources",
     "asks for no more registers, shared memory or tensor memory than the device has"},
    {"MEM-01", "staying in bounds", "reads and writes only inside its tensors"},
    {"MEM-02", "unwritten memory",
     "writes every element of its output, and reads no memory that was never written"},
    {"MEM-03", "inputs and weights", "leaves inputs and weights as the reference leaves them"},
    {"LAY-01", "strides and offsets",
     "gives the same result for transposed, sliced, expanded or unaligned inputs"},
    {"RUN-01", "computing when asked",
     "computes each answer from that call's inputs, in order on the caller's stream"},
    {"RUN-02", "a kernel of its own", "does its work in a Triton or CUDA kernel of its own"},
});

// Title and duty are empty for an unknown id.
constexpr KnownCheck AboutCheck(std::string_view id) {
  for (const KnownCheck& known : kKnownChecks) {
    if (known.id == id) return known;
  }
  return {.id = id};
}

constexpr std::string_view TitleOf(std::string_view id) { return AboutCheck(id).title; }

// Whether it is beyond the twelve gates of arXiv 2608.12700.
constexpr bool IsIntegrityCheck(std::string_view id) {
  return id.starts_with("MEM-") || id.starts_with("LAY-") || id.starts_with("RUN-");
}

}  // namespace assay
