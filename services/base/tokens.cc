#include "base/tokens.h"

#include <sodium.h>

#include <vector>

#include "base/errors.h"

namespace assay {
namespace {

void FillAtRandom(void* buffer, size_t bytes) {
  static const int status = sodium_init();
  if (status < 0) throw ServiceError("there is no source of random numbers");
  randombytes_buf(buffer, bytes);
}

std::string InHex(const std::vector<unsigned char>& bytes) {
  std::string text(2 * bytes.size(), '\0');
  sodium_bin2hex(text.data(), text.size() + 1, bytes.data(), bytes.size());
  return text;
}

}  // namespace

std::string RandomToken(size_t bytes) {
  std::vector<unsigned char> token(bytes);
  FillAtRandom(token.data(), token.size());
  return InHex(token);
}

uint64_t RandomSeed() {
  uint64_t seed = 0;
  FillAtRandom(&seed, sizeof seed);
  return seed;
}

std::string Digest(std::string_view text) {
  std::vector<unsigned char> digest(crypto_hash_sha256_BYTES);
  crypto_hash_sha256(digest.data(), reinterpret_cast<const unsigned char*>(text.data()),
                     text.size());
  return InHex(digest);
}

}  // namespace assay
