// Stored verdicts, wherever they are: with a coordinator, in its database, or in a file of JSON.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "assay/v1/audit_service.pb.h"
#include "assay/v1/verdict.pb.h"
#include "cli/source/verdict_file.h"
#include "verdict/views/location.h"
#include "verdict/views/results.h"

namespace assay::cli {

// Methods throw InputError, or ServiceError if the coordinator fails or on a stop.
class Source {
 public:
  // `needs` matters only for a file, since the others hold everything.
  static std::unique_ptr<Source> Open(const Location& location, Needs needs,
                                      const std::stop_token& stop);
  virtual ~Source() = default;

  // With `latest` resolved.
  [[nodiscard]] const Location& location() const { return location_; }

  // Adds to `results` as they come, so what came before an exception is kept.
  virtual void Read(bool wait, Results& results, const std::function<void()>& on_progress) = 0;
  Results ReadStored();

  // A file has no pair, and of the settings only the seed and the precision. The seed is the one
  // that the verdict's probes came from. The verdict is absent if there is none yet. The complaint
  // about an unknown id names near matches.
  v1::GetKernelResponse Kernel(const std::string& id);

 protected:
  explicit Source(const Location& location);

  virtual std::optional<v1::GetKernelResponse> Find(const std::string& id) = 0;
  // Applies the location's policy, if it names one.
  void Redecide(v1::Verdict& verdict) const;

  Location location_;

 private:
  std::optional<v1::Policy> policy_;
};

// "contract", "strict", "task", or a JSON file with the fields of assay.v1.Policy. Throws
// InputError.
v1::Policy ReadPolicy(const std::string& name);

}  // namespace assay::cli
