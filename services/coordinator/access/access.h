// Who may do what: the file of tokens and their roles.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "coordinator/schedule/allowance.h"

namespace assay::coordinator {

inline constexpr const char* kOnlyTheOwner =
    "this coordinator has no tokens, so it serves only the user who runs it; start your own on "
    "another port, or ask that user to run it with --tokens and give you one";

enum class Role { kSubmit, kRead, kWork, kAdmin };

// The token is missing or unknown.
struct Unauthenticated : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The caller should try again, as when the file of tokens cannot be used just now.
struct Unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The caller may not do this.
struct Forbidden : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Caller {
  // The token's name. Empty where there are no tokens.
  std::string name;
  std::set<Role> roles;
  Allowance allowance;

  // Throws Forbidden.
  void Require(Role role) const;
};

// Thread-safe. It follows changes to the file, and admits nobody while that is damaged.
class Access {
 public:
  // With no file, whoever the servers let in has every role. Throws InputError if it cannot be
  // used.
  explicit Access(std::filesystem::path tokens_file);

  // `authorization` is the header's value. Throws Unauthenticated or Unavailable.
  Caller Identify(std::string_view authorization);

 private:
  const std::filesystem::path file_;
  std::mutex mutex_;
  std::string version_;
  // By the token's SHA-256.
  std::map<std::string, Caller> callers_;
};

// Adds a new token to the file, which it makes if need be, and returns the token. The file keeps
// only its hash. Each of `limits` is a word such as "max-priority=10". Throws InputError.
std::string AddToken(const std::filesystem::path& file, const std::string& name,
                     const std::string& roles, const std::vector<std::string>& limits = {});

}  // namespace assay::coordinator
