// How a coordinator is set up.
#pragma once

#include <filesystem>
#include <string>

namespace assay::coordinator {

struct Options {
  std::filesystem::path database;
  // HOST:PORT or unix:PATH. Port 0 takes any free port.
  std::string listen;
  // HOST:PORT, or empty for no metrics.
  std::string http;
  // Likewise for KernelGYM's routes.
  std::string gym;
  // PEM files, for gRPC and HTTP alike. Both or neither.
  std::string tls_certificate;
  std::string tls_key;
  // See Access.
  std::filesystem::path tokens;
  // Serves other than local addresses without TLS or without tokens, and with no tokens every user.
  bool allow_unauthenticated = false;
  double lease_seconds = 60;
  int64_t max_queued = 2'000'000;
  // Batches that finished longer ago are pruned. 0 keeps them all.
  double keep_seconds = 0;
  // A private coordinator leaves other audits' unfinished jobs alone.
  bool resume_earlier_jobs = true;

  // The owner is the user who runs it. Root counts as one.
  [[nodiscard]] bool ServesOnlyItsOwner() const { return tokens.empty() && !allow_unauthenticated; }
};

}  // namespace assay::coordinator
