// Zstandard frames, each with a checksum.
#pragma once

#include <string>
#include <string_view>

namespace assay {

enum class Effort { kQuick = -1, kUsual = 3 };

std::string Compressed(std::string_view bytes, Effort effort = Effort::kUsual);

// Throws ServiceError if the frame is damaged.
std::string Decompressed(std::string_view frame);

}  // namespace assay
