// The coordinator's gRPC side: its services, and health and reflection for anyone.
#include "coordinator/rpc/rpc.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <openssl/pem.h>

#include <thread>

#include "base/files/small_files.h"
#include "base/network/transport.h"
#include "coordinator/access/local_listener.h"
#include "coordinator/rpc/report_calls.h"

namespace assay::coordinator {
namespace {

constexpr int kShutdownSeconds = 2;

template <typename Object>
std::unique_ptr<Object, void (*)(Object*)> FromPem(const std::string& text,
                                                   Object* (*read)(BIO*, Object**, pem_password_cb*,
                                                                   void*),
                                                   void (*release)(Object*)) {
  const std::unique_ptr<BIO, int (*)(BIO*)> source(BIO_new_mem_buf(text.c_str(), -1), BIO_free);
  std::string no_passphrase;  // Or it would ask for one on the terminal.
  return {read(source.get(), nullptr, nullptr, no_passphrase.data()), release};
}

bool IsKeyOf(const std::string& certificate_text, const std::string& key_text) {
  const auto certificate = FromPem(certificate_text, PEM_read_bio_X509, X509_free);
  const auto key = FromPem(key_text, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  return certificate && key && X509_check_private_key(certificate.get(), key.get()) == 1;
}

class Refusals final : public grpc::CallbackGenericService {
  class Refusal final : public grpc::ServerGenericBidiReactor {
   public:
    Refusal() { Finish({grpc::PERMISSION_DENIED, kOnlyTheOwner}); }
    void OnDone() override { delete this; }
  };

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* /*context*/) override {
    return new Refusal;
  }
};

std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> EntranceTo(
    grpc::ServerBuilder& builder, const std::shared_ptr<grpc::ServerCredentials>& credentials) {
  return builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials);
}

// Where only the owner is served, each connection is
// judged once, as it is accepted, and other users' go to a second server that has no services.
class RpcServer {
 public:
  RpcServer(const Options& options, const std::shared_ptr<grpc::ServerCredentials>& credentials,
            Backend& backend)
      : audit_service_(NewAuditService(backend)), worker_service_(NewWorkerService(backend)) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.RegisterService(audit_service_.get()).RegisterService(worker_service_.get());
    reports_.emplace(backend, *worker_service_, builder);
    if (options.ServesOnlyItsOwner()) {
      port_ = listener_.emplace(options.listen).port();
      StartForOwner(builder, credentials);
    } else if (!Start(builder.AddListeningPort(options.listen, credentials, &port_))) {
      throw InputError("cannot listen on " + options.listen + "; is the port in use?");
    }
    reports_->Open();
  }

  ~RpcServer() {
    accepting_ = {};
    listener_.reset();
    for (const auto& server : servers_) server->GetHealthCheckService()->Shutdown();
    const auto deadline = InSeconds(kShutdownSeconds);
    for (const auto& server : servers_) server->Shutdown(deadline);
    reports_.reset();
  }

  [[nodiscard]] int port() const { return port_; }

 private:
  // False if it cannot start.
  bool Start(grpc::ServerBuilder& builder) {
    ConfigureServer(builder);
    std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
    if (!server) return false;
    for (const char* service :
         {v1::AuditService::service_full_name(), v1::WorkerService::service_full_name()})
      server->GetHealthCheckService()->SetServingStatus(service, true);
    servers_.push_back(std::move(server));
    return true;
  }

  void StartForOwner(grpc::ServerBuilder& builder,
                     const std::shared_ptr<grpc::ServerCredentials>& credentials) {
    refusals_ = std::make_unique<Refusals>();
    grpc::ServerBuilder refusing;
    refusing.RegisterCallbackGenericService(refusals_.get());
    auto for_owner = EntranceTo(builder, credentials);
    auto for_others = EntranceTo(refusing, credentials);
    if (!Start(builder) || !Start(refusing)) throw ServiceError("cannot start gRPC");
    accepting_ = std::jthread([this, for_owner = std::move(for_owner),
                               for_others = std::move(for_others)](const std::stop_token& stop) {
      listener_->AcceptUntil(stop, [&](int socket, bool is_owners) {
        grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
        connection.fd = socket;
        (is_owners ? for_owner : for_others)->HandleNewConnection(&connection);
      });
    });
  }

  const std::unique_ptr<grpc::Service> audit_service_;
  const std::unique_ptr<WorkerServiceBase> worker_service_;
  std::optional<ReportCalls> reports_;
  std::unique_ptr<grpc::CallbackGenericService> refusals_;
  std::vector<std::unique_ptr<grpc::Server>> servers_;
  std::optional<LocalListener> listener_;
  int port_ = 0;
  std::jthread accepting_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const Options& options) {
  if (options.tls_certificate.empty()) return grpc::InsecureServerCredentials();
  const std::string key = ReadPem(options.tls_key, "PRIVATE KEY");
  const std::string certificate = ReadPem(options.tls_certificate, "CERTIFICATE");
  // gRPC does not report this for connections that it is handed.
  if (!IsKeyOf(certificate, key)) {
    throw InputError("cannot use the certificate " + options.tls_certificate + " with the key " +
                     options.tls_key);
  }
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs.push_back({key, certificate});
  return grpc::SslServerCredentials(tls);
}

std::shared_ptr<void> ServeRpc(const Options& options,
                               const std::shared_ptr<grpc::ServerCredentials>& credentials,
                               Backend& backend) {
  auto server = std::make_shared<RpcServer>(options, credentials, backend);
  const std::string& listen = options.listen;
  spdlog::info("listening on {}", listen.starts_with("unix:")
                                      ? listen
                                      : fmt::format("{}:{}", HostOf(listen), server->port()));
  return server;
}

}  // namespace assay::coordinator
