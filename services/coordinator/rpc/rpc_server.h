// The coordinator's gRPC side: its services, and health and reflection for anyone.
#pragma once

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server_builder.h>

#include <optional>
#include <thread>

#include "coordinator/access/local_listener.h"
#include "coordinator/access/options.h"
#include "coordinator/rpc/rpc.h"

namespace assay::coordinator {

// Throws InputError if the certificate or the key cannot be used.
std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const Options& options);

// Serves from construction to destruction. Where only the owner is served, each connection is
// judged once, as it is accepted, and other users' go to a second server that has no services.
class RpcServer {
 public:
  // Throws InputError if the address cannot be used.
  RpcServer(const Options& options, const std::shared_ptr<grpc::ServerCredentials>& credentials,
            Backend& backend);
  ~RpcServer();

  [[nodiscard]] int port() const { return port_; }

 private:
  // False if it cannot start.
  bool Start(grpc::ServerBuilder& builder);
  void StartForOwner(grpc::ServerBuilder& builder,
                     const std::shared_ptr<grpc::ServerCredentials>& credentials);

  const std::array<std::unique_ptr<grpc::Service>, 2> services_;
  std::unique_ptr<grpc::CallbackGenericService> refusals_;
  std::vector<std::unique_ptr<grpc::Server>> servers_;
  std::optional<LocalListener> listener_;
  int port_ = 0;
  std::jthread accepting_;
};

}  // namespace assay::coordinator
