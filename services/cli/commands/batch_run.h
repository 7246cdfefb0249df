// A batch that a command submits and waits for.
#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include "base/network/transport.h"
#include "cli/flags/commands.h"
#include "cli/input/batch/pair_spool.h"
#include "gpu_worker/daemon/runner/options.h"

namespace assay::cli {

struct ServiceChoice {
  // Without an address, a coordinator and a worker are started for this one use, as set below.
  Endpoint server;
  // If empty, a temporary file.
  std::string database;
  worker::Options worker;
};

using UseService = std::function<void(const Endpoint& server, const std::stop_token& stop)>;

// If a private worker gives up, `use` is stopped and the worker's reason is thrown.
void WithService(const ServiceChoice& choice, const std::stop_token& interrupt,
                 const UseService& use);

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
