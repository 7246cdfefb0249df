// The two ways in which a command can fail.
#pragma once

#include <stdexcept>

namespace assay {

// Bad usage or input: the user can put it right. Exit status 2.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// There is no such batch or kernel.
struct NotFound : InputError {
  using InputError::InputError;
};

// The service failed. Exit status 3, as for any other exception.
struct ServiceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Puts the place, such as FILE:LINE, before an InputError that the work throws.
auto Within(const std::string& place, const auto& work) try {
  return work();
} catch (const InputError& error) {
  throw InputError(place + ": " + error.what());
}

}  // namespace assay
