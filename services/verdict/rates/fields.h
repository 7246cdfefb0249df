// Numbers and texts in a row, without tags, for what is read by the million.
#pragma once

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/errors.h"

namespace assay {

inline void AppendNumber(std::string& bytes, uint64_t number) {
  std::array<uint8_t, 10> varint{};
  bytes.append(varint.data(), google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(
                                  number, varint.data()));
}

inline void AppendText(std::string& bytes, std::string_view text) {
  AppendNumber(bytes, text.size());
  bytes += text;
}

// Reads them back in the same order. Throws ServiceError past the end.
class Fields {
 public:
  explicit Fields(std::string_view bytes)
      : bytes_(bytes),
        stream_(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size())) {}

  int64_t Number() {
    uint64_t number = 0;
    if (!stream_.ReadVarint64(&number)) Fail();
    return static_cast<int64_t>(number);
  }

  std::string_view Text() {
    int size = 0;
    if (!stream_.ReadVarintSizeAsInt(&size) || !stream_.Skip(size)) Fail();
    return bytes_.substr(stream_.CurrentPosition() - size, size);
  }

  [[nodiscard]] bool empty() const { return stream_.CurrentPosition() == std::ssize(bytes_); }

 private:
  [[noreturn]] static void Fail() { throw ServiceError("a stored record is damaged"); }

  std::string_view bytes_;
  google::protobuf::io::CodedInputStream stream_;
};

}  // namespace assay
