// What a KernelGYM client sends.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "assay/v1/audit_service.pb.h"

namespace assay::http::gym {

// A path, [/TOKEN][/NAME=VALUE...]/ROUTE[/ARGUMENT]. The clients can set only what precedes a
// route.
struct Route {
  // Never throws. `name` is empty if the path has no such form.
  explicit Route(std::string_view path);

  std::string token;
  std::map<std::string, std::string> labels;
  std::string name;
  std::string argument;
};

struct Task {
  // Its id is the `task_id`.
  v1::Pair pair;
  v1::Settings settings;
  bool force_refresh = false;
  // Its client ignores the answer to its post, and asks for the status.
  bool is_polled = false;
};

struct TaskList {
  std::string id;
  std::vector<Task> tasks;
};

// Throws InputError.
v1::Settings SettingsFor(const Route& route, const v1::Policy& policy);

// Each task's settings are laid over `shared`. Both throw InputError.
Task ReadTask(std::string body, const v1::Settings& shared);
TaskList ReadTaskList(std::string body, const v1::Settings& shared);

}  // namespace assay::http::gym
