// Unguessable names, and digests.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace assay {

// `bytes` random bytes, in hexadecimal.
std::string RandomToken(size_t bytes);

uint64_t RandomSeed();

// SHA-256, in hexadecimal.
std::string Digest(std::string_view text);

}  // namespace assay
