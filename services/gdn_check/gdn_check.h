// The check of our own GDN kernels: a command, and what it adds to both daemons and to the status.
#pragma once

#include "assay/v1/verdict.pb.h"
#include "cli/flags/commands.h"
#include "coordinator/coordinator.h"
#include "gdn_check/jobs.h"
#include "metrics/registry.h"

namespace assay::gdn_check {

// `assay gdn-check`, on these members or else on all.
int Run(const std::vector<std::string>& members, cli::Flags flags, const cli::Signals& signals);

// One line, or nothing if the device has had no check.
std::string DescribeResults(const v1::Device& device);

// Keeps a device's latest results. Its own rounds are so many hours apart: 0 is never, and absent
// is daily, on Blackwell only.
std::unique_ptr<worker::SelfCheck> WatchDevice(const worker::SelfCheck::Subject& subject,
                                               std::optional<double> hours);

// Sets the coordinator's gauges, and stores each result once, also across restarts.
coordinator::FleetWatcher WatchFleet(store::Database& database, metrics::Registry& registry);

// Replaces what PREFIX_devices and PREFIX_oracle_error show under `labels`. A known back end and
// member get their series with their first result, and keep them.
void SetGauges(metrics::Registry& registry, const std::string& prefix,
               const std::vector<v1::GdnResult>& results, const prometheus::Labels& labels = {});

}  // namespace assay::gdn_check
