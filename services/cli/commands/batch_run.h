// A batch that a command submits and waits for.
#pragma once

#include "cli/flags/commands.h"
#include "cli/report/summary.h"
#include "cli/source/source.h"

namespace assay::cli {

using UseService = std::function<void(const Endpoint& server, const std::stop_token& stop)>;

// Without --server, a coordinator and a worker are started for this one use, on --db or else a
// temporary file. If that worker gives up, `use` is stopped and the worker's reason is thrown.
void WithService(const Flags& flags, const std::stop_token& interrupt, const UseService& use);

// All but the precision, which the files may settle. Throws InputError.
v1::SubmitBatchRequest::Header HeaderFor(const Flags& flags);

// These two submit a batch and wait. If SIGINT or SIGTERM cuts that short, a batch on a shared
// service is cancelled.

// Of a batch of one pair. `name` is for telling the user why it waits.
v1::Verdict OnlyVerdict(const Flags& flags, const v1::SubmitBatchRequest::Header& header,
                        const PairSpool& pair, const Signals& signals, const char* name);

using DescribeResults = std::function<std::string(const Results&, const Summary&, int descriptor)>;

// Goes on as Collect does.
int RunBatch(const Flags& flags, const v1::SubmitBatchRequest::Header& header,
             const PairSpool& pairs, const Signals& signals, const DescribeResults& describe);

// Reads the verdicts, prints their description and writes the outputs, also if only some came
// before an exception. Returns the exit status.
int Collect(Source& source, bool wait, const Flags& flags, const Signals& signals,
            const DescribeResults& describe);

// An id, a file, or "latest", which --label alone stands for too. Throws InputError.
std::string NameOfBatch(const Flags& flags);
// The source that the flags name, with `latest` and --label turned into a batch's id.
Location Chosen(const Flags& flags, const std::stop_token& stop);

// Tells the user why a batch may wait, if it may.
void PassOnWarning(const v1::SubmitBatchResponse& receipt);

}  // namespace assay::cli
