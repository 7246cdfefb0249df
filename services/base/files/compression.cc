#include "base/files/compression.h"

#include <zstd.h>

#include <memory>
#include <mutex>

#include "base/errors.h"

namespace assay {
namespace {

// Making one asks the processor for its features, which under a hypervisor takes longer than a
// verdict's compression. One for each thread would be too many.
template <typename Context, Context* (*kCreate)(), size_t (*kFree)(Context*)>
class Borrowed {
 public:
  Borrowed() {
    const std::lock_guard lock(mutex_);
    context_ = std::move(spare_);
    if (!context_) context_.reset(kCreate());
    if (!context_) throw std::bad_alloc();
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() {
    const std::lock_guard lock(mutex_);
    if (!spare_) spare_ = std::move(context_);
  }

  [[nodiscard]] Context* get() const { return context_.get(); }

 private:
  struct Free {
    void operator()(Context* context) const { kFree(context); }
  };

  static inline std::mutex mutex_;
  static inline std::unique_ptr<Context, Free> spare_;
  std::unique_ptr<Context, Free> context_;
};

}  // namespace

std::string Compressed(std::string_view bytes, Effort effort) {
  const Borrowed<ZSTD_CCtx, ZSTD_createCCtx, ZSTD_freeCCtx> context;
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
  const Borrowed<ZSTD_DCtx, ZSTD_createDCtx, ZSTD_freeDCtx> context;
  if (size > kMostBytes ||
      ZSTD_decompressDCtx(context.get(), bytes.data(), size, frame.data(), frame.size()) != size)
    throw ServiceError("a stored text is damaged");
  return bytes;
}

}  // namespace assay
