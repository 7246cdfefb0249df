// A batch that a command submits and waits for.
#pragma once

#include "cli/commands/private_service.h"
#include "cli/flags/commands.h"
#include "cli/input/batch/pair_spool.h"

namespace assay::cli {

// All but the precision, which the files may settle. Throws InputError.
v1::SubmitBatchRequest::Header HeaderFor(const Flags& flags);

using UseBatch = std::function<void(const v1::SubmitBatchResponse& receipt, Source& source)>;

// If SIGINT or SIGTERM cuts `use` short, a batch on a shared service is cancelled.
void WithBatch(const ServiceChoice& service, const v1::SubmitBatchRequest::Header& header,
               const PairSpool& pairs, const Signals& signals, const UseBatch& use);

// Of a batch of one pair. `name` is for telling the user why it waits.
v1::Verdict OnlyVerdict(const ServiceChoice& service, const v1::SubmitBatchRequest::Header& header,
                        const PairSpool& pair, const Signals& signals, const char* name);

using DescribeResults = std::function<std::string(const Results& results, int descriptor)>;

// Reads the verdicts, prints their description and writes the outputs, also if only some came
// before an exception. Returns the exit status.
int Collect(Source& source, bool wait, const Flags& flags, const Signals& signals,
            const DescribeResults& describe);

}  // namespace assay::cli
