// Flags that several subcommands share.
#pragma once

#include <CLI/CLI.hpp>
#include <map>

#include "cli/flags/commands.h"

namespace assay::cli {

// `usage` is the option's name and then its value's, as in "--json FILE".
template <typename Target>
CLI::Option* Add(CLI::App& app, const std::string& usage, Target& target, const std::string& help) {
  const size_t space = usage.find(' ');
  return app.add_option(usage.substr(0, space), target, help)->type_name(usage.substr(space + 1));
}

template <typename Value, typename Target>
CLI::Option* AddChoice(CLI::App& app, const char* name, Target& target,
                       const std::map<std::string, Value>& choices, const char* help) {
  const auto choose = [&target, choices](const std::string& chosen) {
    target = choices.at(chosen);
  };
  return app.add_option_function<std::string>(name, choose, help)->check(CLI::IsMember(choices));
}

// Unlike CLI::Range, it refuses NaN.
CLI::Validator Between(double least, double most);

// With the credentials for it.
CLI::Option* AddServer(CLI::App& app, Flags& flags);
CLI::Option* AddDatabase(CLI::App& app, Flags& flags, const char* help);
void AddServerOrDatabase(CLI::App& app, Flags& flags, const char* help);
// --json, and the other formats for verdicts.
void AddJson(CLI::App& app, Flags& flags);

void AddTimeout(CLI::App& app, Flags& flags, const std::string& fallback);
CLI::Option* AddDevice(CLI::App& app, Flags& flags, const char* help);

void AddSeed(CLI::App& app, Flags& flags);
CLI::Option* AddCard(CLI::App& app, Flags& flags);

void AddEntryPoint(CLI::App& app, Flags& flags);
void AddPrecision(CLI::App& app, Flags& flags);

// How to read pairs from files.
void AddInputFlags(CLI::App& app, Flags& flags);
// The pairs and the settings of a new batch.
void AddBatchFlags(CLI::App& app, Flags& flags);
// --label NAME=VALUE, any number of times.
void AddLabels(CLI::App& app, Flags& flags, const char* help);
// Where a batch goes in a service's queue, and which workers take it.
void AddQueueFlags(CLI::App& app, Flags& flags);
// All but --device. They do not go with `server`, whose workers have their own.
void AddWorkerFlags(CLI::App& app, Flags& flags, CLI::Option* server = nullptr);

// Stored verdicts, and one among them.
void AddSource(CLI::App& app, Flags& flags);
void AddKernel(CLI::App& app, Flags& flags);

// Fills in the credentials for --server, from the flags or else the environment.
void ReadCredentials(Location& location);

}  // namespace assay::cli
