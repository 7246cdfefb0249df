// gRPC settings that both ends must agree on.
#pragma once

#include <chrono>
#include <memory>
#include <string>

namespace grpc {
class Channel;
class ServerBuilder;
}  // namespace grpc

namespace assay {

// To HOST:PORT or unix:PATH. Throws InputError if the address has neither form.
std::shared_ptr<grpc::Channel> Dial(const std::string& address);

void ConfigureServer(grpc::ServerBuilder& builder);

// Whether only this machine can connect there. Throws InputError as Dial does.
bool IsLocal(const std::string& address);

inline std::chrono::system_clock::time_point InSeconds(int seconds) {
  return std::chrono::system_clock::now() + std::chrono::seconds(seconds);
}

}  // namespace assay
