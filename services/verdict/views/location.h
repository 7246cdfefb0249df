// Where a batch's verdicts are.
#pragma once

#include <string>

#include "base/network/transport.h"

namespace assay {

// As the command line gives it.
struct Location {
  // A batch's id if there is a server or a database, and otherwise a file's path.
  std::string batch;
  std::string server;
  std::string database;
  // If empty, outcomes stay as they were stored.
  std::string policy;
  // The flags behind the credentials.
  std::string token_file;
  std::string tls_ca;
  Credentials credentials;

  [[nodiscard]] Endpoint endpoint() const { return {server, credentials}; }
  [[nodiscard]] bool IsFile() const { return server.empty() && database.empty(); }
};

}  // namespace assay
