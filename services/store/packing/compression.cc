#include "store/packing/compression.h"

#include <zstd.h>

#include "base/errors.h"

namespace assay::store {

std::string Compressed(std::string_view bytes, Effort effort) {
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(),
                                    static_cast<int>(effort));
  if (ZSTD_isError(size) != 0) throw ServiceError(ZSTD_getErrorName(size));
  frame.resize(size);
  return frame;
}

std::string Decompressed(std::string_view frame) {
  // Above any source or pack, and below what the library returns for a bad header.
  constexpr size_t kMostBytes = size_t{64} << 20;
  const size_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  std::string bytes(size <= kMostBytes ? size : 0, '\0');
  if (size > kMostBytes || ZSTD_decompress(bytes.data(), size, frame.data(), frame.size()) != size)
    throw ServiceError("a stored text is damaged");
  return bytes;
}

}  // namespace assay::store
