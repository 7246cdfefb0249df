#include "tensors/randomness.h"

#include <ATen/Context.h>
#include <sodium.h>

#include <array>
#include <cstring>

namespace assay::verify {

uint64_t DeriveSeed(uint64_t seed, std::string_view label) {
  std::array<unsigned char, crypto_generichash_KEYBYTES_MIN> key{};
  std::memcpy(key.data(), &seed, sizeof seed);
  std::array<unsigned char, crypto_generichash_BYTES_MIN> digest{};
  crypto_generichash(digest.data(), digest.size(),
                     reinterpret_cast<const unsigned char*>(label.data()), label.size(), key.data(),
                     key.size());
  uint64_t derived = 0;
  std::memcpy(&derived, digest.data(), sizeof derived);
  return derived >> 1;  // Fits a signed integer, which every consumer can hold.
}

Randomness::Randomness(uint64_t seed, at::Device device)
    : device_(device), generator_(at::globalContext().defaultGenerator(device).clone()) {
  generator_.set_current_seed(seed);
}

at::Tensor Randomness::Uniform(at::IntArrayRef shape, double low, double high) {
  return at::empty(shape, at::device(device_).dtype(at::kDouble)).uniform_(low, high, generator_);
}

at::Tensor Randomness::Normal(at::IntArrayRef shape) {
  return at::empty(shape, at::device(device_).dtype(at::kDouble)).normal_(0, 1, generator_);
}

at::Tensor Randomness::Signs(at::IntArrayRef shape) {
  return Indices(shape, 2).to(at::kDouble).mul_(2).sub_(1);
}

at::Tensor Randomness::Indices(at::IntArrayRef shape, int64_t bound) {
  return at::empty(shape, at::device(device_).dtype(at::kLong)).random_(bound, generator_);
}

}  // namespace assay::verify
