#include "verdict/probe_text.h"

#include <spdlog/fmt/fmt.h>

#include "base/text.h"

namespace assay {

std::string DescribeProbe(const v1::Probe& probe) {
  std::string text = probe.name();
  const char* lead = " on ";
  for (const v1::TensorType& input : probe.inputs()) {
    text += fmt::format("{}{}[{}]", lead, input.dtype(), fmt::join(input.shape(), ", "));
    if (!input.strides().empty())
      text += fmt::format(" with strides ({})", fmt::join(input.strides(), ", "));
    if (input.offset() != 0) text += fmt::format(" at offset {}", input.offset());
    lead = ", ";
  }
  return Printable(text);
}

}  // namespace assay
