// Flags that several subcommands share.
#pragma once

#include <CLI/CLI.hpp>
#include <map>

#include "cli/flags/commands.h"

namespace assay::cli {

template <typename Value, typename Target>
CLI::Option* AddChoice(CLI::App& app, const char* name, Target& target,
                       const std::map<std::string, Value>& choices, const char* help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  return app
      .add_option_function<std::string>(
          name, [&target, choices](const std::string& chosen) { target = choices.at(chosen); },
          help)
      ->check(CLI::IsMember(names));
}

// Unlike CLI::Range, it refuses NaN.
CLI::Validator Between(double least, double most);

// With the credentials for it.
CLI::Option* AddServer(CLI::App& app, Flags& flags);
CLI::Option* AddDatabase(CLI::App& app, Flags& flags, const char* help);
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
CLI::Option* AddLabels(CLI::App& app, Flags& flags, const char* help);
// Where a batch goes in a service's queue, and which workers take it.
std::vector<CLI::Option*> AddQueueFlags(CLI::App& app, Flags& flags);
// All but --device.
std::vector<CLI::Option*> AddWorkerFlags(CLI::App& app, Flags& flags);

// Stored verdicts, and one among them.
void AddSource(CLI::App& app, Flags& flags);
void AddKernel(CLI::App& app, Flags& flags);

// Fills in the credentials for --server, from the flags or else the environment.
void ReadCredentials(Location& location);

}  // namespace assay::cli
