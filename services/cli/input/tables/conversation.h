// Candidates that are one turn of a conversation with a model.
#pragma once

#include "cli/input/tables/table_rows.h"

namespace assay::cli {

struct RoundCount {
  int first;
  bool is_sure;
};

// Only a pass over the rows can tell whether rounds count from 0 or from 1.
RoundCount CountRounds(const Layout& layout, const std::function<void(const TakeRow&)>& read_rows);

// The candidate's text or, of a list of messages, the assistant's whole turn of the row's round.
// Nothing if the assistant has no turn. Throws InputError with the cause.
std::optional<std::string> ReplyIn(const InputRow& row, const Layout& layout,
                                   const std::function<int()>& first_round);

}  // namespace assay::cli
