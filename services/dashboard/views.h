// The data behind each of the dashboard's pages.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "assay/v1/audit_service.pb.h"

namespace assay::dashboard {

using Parameters = std::multimap<std::string, std::string>;
using StatusSource = std::function<v1::GetStatusResponse()>;

struct Visitor {
  // The token's, or empty if there are no tokens.
  std::string name;
  // Where the visitor's `assay` can reach the coordinator, or empty if that is unknown.
  std::string server;
  // If so, the database's path is of use to them.
  bool is_on_this_machine = false;
};

// Thread-safe. It reads through a connection of its own, so it never holds up a write. A view that
// needs many verdicts reads for a moment, answers with what it has, and says "pending": the page
// then asks again.
// It gives JSON, or throws NotFound or InputError.
using Views =
    std::function<std::string(const std::string& view, const Parameters&, const Visitor&)>;
Views OpenViews(const std::filesystem::path& database, StatusSource status);

}  // namespace assay::dashboard
