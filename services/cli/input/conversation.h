// Candidates that are one turn of a conversation with a model.
#pragma once

#include <optional>

#include "cli/input/row.h"

namespace assay::cli {

// The assistant's turns, or nothing if the column holds something other than a list of messages,
// or JSON text of one. Throws InputError if the list is not well formed.
std::optional<std::vector<std::string>> AssistantTurns(const InputRow& row,
                                                       const std::string& column);

// Nothing if the row names none. Throws InputError if it is not a whole number.
std::optional<int64_t> RoundIn(const InputRow& row, const std::string& column);

}  // namespace assay::cli
