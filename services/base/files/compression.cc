#include "base/files/compression.h"

#include <zstd.h>

#include <memory>

#include "base/errors.h"

namespace assay {

std::string Compressed(std::string_view bytes, Effort effort) {
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                   ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, static_cast<int>(effort));
  // Without it, a changed byte could read as another verdict or source.
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compress2(context.get(), frame.data(), frame.size(), bytes.data(), bytes.size());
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

}  // namespace assay
