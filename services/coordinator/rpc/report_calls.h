// Serves WorkerService.Report on a few threads. With one for each call that waits for the disk, a
// busy fleet's coordinator spends much of its time on switching among them.
#pragma once

#include <grpcpp/server_builder.h>

#include "coordinator/queue/recorder.h"
#include "coordinator/rpc/rpc.h"

namespace assay::coordinator {

class ReportCalls {
 public:
  ReportCalls(Backend& backend, WorkerServiceBase& service, grpc::ServerBuilder& builder);
  // Waits for the calls under way. If it was opened, the server must have been shut down.
  ~ReportCalls();

  // Once the server has started.
  void Open();

 private:
  class Call;

  Backend& backend_;
  WorkerServiceBase& service_;
  const std::unique_ptr<grpc::ServerCompletionQueue> events_;
  Recorder recorder_{backend_.queue};
  // With those that are yet to come.
  std::atomic<int> calls_ = 0;
  std::atomic<size_t> bytes_held_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace assay::coordinator
