// Numbers and texts in a row, without tags, for what is read by the million.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/errors.h"

namespace assay {

// As protobuf's varint.
inline void AppendNumber(std::string& bytes, uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

inline void AppendText(std::string& bytes, std::string_view text) {
  AppendNumber(bytes, text.size());
  bytes += text;
}

// Reads them back in the same order. Throws ServiceError past the end.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  int64_t Number() {
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      number |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return static_cast<int64_t>(number);
    }
    Fail();
  }

  std::string_view Text() {
    const auto size = static_cast<size_t>(Number());
    if (size > rest_.size()) Fail();
    const std::string_view text(rest_.data(), size);
    rest_.remove_prefix(size);
    return text;
  }

  [[nodiscard]] bool empty() const { return rest_.empty(); }

 private:
  [[noreturn]] static void Fail() { throw ServiceError("a stored record is damaged"); }

  std::string_view rest_;
};

}  // namespace assay
