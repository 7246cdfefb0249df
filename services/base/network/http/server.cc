#include "base/network/http/server.h"

#include <fcntl.h>
#include <poll.h>
#include <spdlog/fmt/fmt.h>
#include <sys/resource.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>
#include <tuple>

#include "base/errors.h"
#include "base/network/http/lane.h"
#include "base/network/transport.h"
#include "base/text.h"

namespace assay {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

constexpr size_t kMaxConnections = 2048;
// With the cookies of every other server on the host.
constexpr uint32_t kMaxHeadBytes = 32 << 10;
constexpr size_t kBufferBytes = 64 << 10;
constexpr size_t kMostBytesDiscarded = size_t{64} << 20;
constexpr auto kTimeToDiscardAByte = 25ns;
constexpr auto kHeadTime = 5s;
constexpr auto kBodyTime = 30s;
constexpr auto kLongestWait = 2s;
constexpr auto kAskingInterval = 500ms;
// These keep a client that comes back at once from spinning.
constexpr auto kPauseBeforeRefusal = 1s;
constexpr auto kPauseAfterEvictions = 16ms;
// Waking for each would cost more than the eviction.
constexpr int kEvictionsTogether = 16;
constexpr auto kPauseAfterFailedAccept = 100ms;
constexpr const char* kBusy = "too many requests are waiting; try again later";

// Two ports must leave descriptors for gRPC and the database.
size_t ConnectionLimit() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::min<size_t>(kMaxConnections, descriptors.rlim_cur / 4);
}

class HttpCaller;
using HttpCallers = std::list<HttpCaller*>;

// What a port's connections share. Only the port's thread changes the count and the lists.
struct Commons {
  const HttpSite site;
  const size_t limit = ConnectionLimit();
  size_t connections = 0;
  // Those that no lane has, by when they last made progress. They give way in this order.
  HttpCallers strangers;
  HttpCallers admitted;
  Lane::Clock::time_point next_discard;
  std::optional<asio::ssl::context> tls;
  asio::io_context loop{1};
  // In the order of Standing.
  std::array<Lane, 4> lanes{Lane(1, /*in_rounds=*/true), Lane(1, /*in_rounds=*/true),
                            Lane(site.threads), Lane(2)};
};

// One connection. It lives for as long as an operation or a lane holds it.
class HttpCaller : public std::enable_shared_from_this<HttpCaller> {
 public:
  HttpCaller(Commons& commons, tcp::socket socket)
      : commons_(commons), socket_(std::move(socket)), timer_(commons.loop) {
    ++commons_.connections;
  }
  ~HttpCaller() {
    LeaveList();
    --commons_.connections;
  }

  void Start() {
    error_code error;
    const auto end_of = [](const tcp::endpoint& end) {
      return TcpEnd{end.address().to_string(), end.port()};
    };
    peer_ = {socket_.native_handle(), end_of(socket_.local_endpoint(error)),
             end_of(socket_.remote_endpoint(error))};
    std::ignore = socket_.set_option(tcp::no_delay(true), error);
    fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);
    Allow(kHeadTime);
    if (!commons_.tls) return ReadHead();
    tls_.emplace(socket_, *commons_.tls);
    tls_->async_handshake(asio::ssl::stream_base::server,
                          [self = shared_from_this()](error_code failed) {
                            if (!failed) self->ReadHead();
                          });
  }

  void Drop() {
    LeaveList();
    error_code ignored;
    std::ignore = socket_.close(ignored);
    timer_.cancel();
    discarding_.cancel();
  }

 private:
  // One type for every operation, since each type compiles the library's templates anew.
  using Done = std::function<void(error_code, size_t)>;

  void OnStream(const auto& operation) { tls_ ? operation(*tls_) : operation(socket_); }

  void LeaveList() {
    if (list_ != nullptr) std::exchange(list_, nullptr)->erase(place_);
  }

  void SetTimer(Lane::Clock::duration time, std::function<void()> expired) {
    LeaveList();
    if (!socket_.is_open()) return;
    list_ = standing_ == Standing::kAdmitted ? &commons_.admitted : &commons_.strangers;
    place_ = list_->insert(list_->end(), this);
    timer_.expires_after(time);
    timer_.async_wait([expired = std::move(expired)](error_code cancelled) {
      if (!cancelled) expired();
    });
  }

  // The time is for the whole step, so that a byte now and then does not prolong it.
  void Allow(Lane::Clock::duration time) {
    SetTimer(time, [weak = weak_from_this()] {
      // The step may have ended just as the timer did.
      if (const auto self = weak.lock(); self && self->timer_.expiry() <= Lane::Clock::now())
        self->Drop();
    });
  }

  // Goes on if the read succeeded.
  Done AfterReading(std::function<void()> next) {
    return [this, self = shared_from_this(), next = std::move(next)](error_code code, size_t) {
      using beast::http::error;
      if (!code) return next();
      if (code == error::body_limit) return RefuseBody();
      if (code == error::header_limit) return Refuse(431, "the request's head is too long");
      if (code.category() == make_error_code(error::bad_method).category() &&
          code != error::end_of_stream && code != error::partial_message)
        Refuse(400, "the request is not HTTP: " + code.message());
    };
  }

  void ReadHead() {
    request_ = {};
    parser_.emplace();
    parser_->header_limit(kMaxHeadBytes);
    parser_->body_limit(commons_.site.max_body_bytes);
    Done done = AfterReading([this] { OnHead(); });
    OnStream([&](auto& stream) {
      beast::http::async_read_header(stream, buffer_, *parser_, std::move(done));
    });
  }

  void OnHead() {
    if (parser_->content_length().value_or(0) > commons_.site.max_body_bytes) return RefuseBody();
    const auto& head = parser_->get();
    request_ = {
        .method = std::string(head.method_string()), .peer = &peer_, .arrived = Lane::Clock::now()};
    request_.SetTarget(std::string(head.target()));
    for (const auto& field : head)
      request_.headers.emplace(LowerCase(std::string(field.name_string())), field.value());
    standing_ = commons_.site.standing_of(request_);
    if (standing_ == Standing::kProbe || standing_ == Standing::kScrape)
      return Queue(commons_.site.handle);
    const bool admitted = standing_ == Standing::kAdmitted;
    if (lane().waiting() >= commons_.limit / (admitted ? 2 : 4)) return Refuse(503, kBusy);
    Queue(commons_.site.handle,
          request_.arrived + (admitted ? commons_.site.longest_wait : kLongestWait));
  }

  Lane& lane() { return commons_.lanes.at(static_cast<size_t>(standing_)); }

  void Queue(HttpHandler handler, Lane::Clock::time_point latest = Lane::Clock::time_point::max()) {
    LeaveList();
    timer_.expires_at(Lane::Clock::time_point::max());
    auto run = [this, self = shared_from_this(), handler = std::move(handler)](bool late) mutable {
      HttpAnswer answer;
      try {
        answer = late ? commons_.site.refusal(503, kBusy) : handler(request_);
      } catch (const std::exception& error) {
        answer = commons_.site.refusal(500, error.what());
      }
      // Moved, so that the connection ends on the port's thread.
      asio::post(commons_.loop,
                 [kept = std::move(self), made = std::move(answer)] { kept->OnAnswer(made); });
    };
    lane().Add({std::move(run), latest});
  }

  void OnAnswer(const HttpAnswer& answer) {
    // The handler may have found out whose the connection is.
    if (standing_ == Standing::kStranger) standing_ = commons_.site.standing_of(request_);
    if (answer.with_body) return ReadBody(answer.with_body);
    if (!answer.later) return Send(answer);
    request_.body = std::string();
    SetTimer(kAskingInterval, [this, self = shared_from_this(), later = answer.later] {
      pollfd watched{.fd = socket_.native_handle(), .events = POLLRDHUP};
      if (socket_.is_open() && poll(&watched, 1, 0) == 0) Queue(later);
    });
  }

  void ReadBody(const HttpHandler& handler) {
    Allow(kBodyTime);
    const auto read = [this, handler] {
      buffer_.reserve(kBufferBytes);
      Done done = AfterReading([this, handler] {
        request_.body = std::move(parser_->get().body());
        Queue(handler);
      });
      OnStream([&](auto& stream) {
        beast::http::async_read(stream, buffer_, *parser_, std::move(done));
      });
    };
    if (LowerCase(request_.Header("expect")) != "100-continue") return read();
    Write("HTTP/1.1 100 Continue\r\n\r\n", read);
  }

  void RefuseBody() {
    Refuse(413, fmt::format("a request may have at most {} bytes", commons_.site.max_body_bytes));
  }

  void Refuse(int status, const std::string& why) {
    SetTimer(kPauseBeforeRefusal,
             [self = shared_from_this(), answer = commons_.site.refusal(status, why)] {
               self->Send(answer);
             });
  }

  void Send(const HttpAnswer& answer) {
    const bool stays = parser_->is_done() && parser_->keep_alive();
    std::string text = fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n",
        answer.status, std::string(obsolete_reason(beast::http::int_to_status(answer.status))),
        answer.type, answer.body.size(), stays ? "keep-alive" : "close");
    for (const auto* headers : {&commons_.site.headers, &answer.headers}) {
      for (const auto& [name, value] : *headers) text += fmt::format("{}: {}\r\n", name, value);
    }
    text += "\r\n";
    if (request_.method != "HEAD") text += answer.body;
    Allow(kBodyTime);
    Write(std::move(text), [this, stays] {
      Allow(stays && standing_ == Standing::kAdmitted ? commons_.site.longest_idle : kHeadTime);
      if (stays) return ReadHead();
      error_code ignored;
      std::ignore = socket_.shutdown(tcp::socket::shutdown_send, ignored);
      Discard(kMostBytesDiscarded);
    });
  }

  void Write(std::string text, std::function<void()> next) {
    const auto kept = std::make_shared<std::string>(std::move(text));
    Done done = [self = shared_from_this(), kept, next = std::move(next)](error_code error,
                                                                          size_t) {
      if (!error) next();
    };
    OnStream(
        [&](auto& stream) { asio::async_write(stream, asio::buffer(*kept), std::move(done)); });
  }

  // To close on a client that still sends would reset the connection before it read the answer.
  void Discard(size_t most) {
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(parser_->is_done() ? 1024 : kBufferBytes),
                            Done([self = shared_from_this(), most](error_code error, size_t bytes) {
                              if (!error && bytes < most) self->DiscardInTurn(most - bytes, bytes);
                            }));
  }

  // All of a port's connections share one rate, or strangers' bodies could take a core.
  void DiscardInTurn(size_t most, size_t bytes_read) {
    Lane::Clock::time_point& turn = commons_.next_discard;
    turn = std::max(turn, Lane::Clock::now()) + kTimeToDiscardAByte * (bytes_read + 4096);
    discarding_.expires_at(turn);
    discarding_.async_wait([self = shared_from_this(), most](error_code cancelled) {
      if (!cancelled) self->Discard(most);
    });
  }

  Commons& commons_;
  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  asio::steady_timer timer_;
  asio::steady_timer discarding_{commons_.loop};
  beast::flat_buffer buffer_{kBufferBytes};
  std::optional<beast::http::request_parser<beast::http::string_body>> parser_;
  HttpPeer peer_;
  HttpRequest request_;
  Standing standing_ = Standing::kStranger;
  HttpCallers* list_ = nullptr;
  HttpCallers::iterator place_;
};

}  // namespace

class HttpServer::Port {
 public:
  Port(const std::string& address, HttpSite site) : commons_{std::move(site)} {
    if (!commons_.site.tls_certificate.empty()) UseTls();
    Listen(address);
    Accept();
    thread_ = std::jthread([this] { commons_.loop.run(); });
  }
  ~Port() { commons_.loop.stop(); }

  [[nodiscard]] int number() const { return number_; }

 private:
  void UseTls() try {
    asio::ssl::context& tls = commons_.tls.emplace(asio::ssl::context::tls_server);
    SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
    tls.use_certificate_chain_file(commons_.site.tls_certificate);
    tls.use_private_key_file(commons_.site.tls_key, asio::ssl::context::pem);
  } catch (const boost::system::system_error&) {
    throw InputError("cannot use the certificate " + commons_.site.tls_certificate +
                     " with the key " + commons_.site.tls_key);
  }

  void Listen(const std::string& address) try {
    const std::string named = HostOf(address);
    if (named.empty()) throw InputError("cannot serve HTTP on " + address + "; give HOST:PORT");
    std::string host = named == "localhost" ? "127.0.0.1" : named;
    if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
    const tcp::endpoint end =
        *tcp::resolver(commons_.loop)
             .resolve(host, address.substr(named.size() + 1), tcp::resolver::passive)
             .begin();
    acceptor_ = tcp::acceptor(commons_.loop, end);
    fcntl(acceptor_.native_handle(), F_SETFD, FD_CLOEXEC);
    number_ = acceptor_.local_endpoint().port();
  } catch (const boost::system::system_error&) {
    throw InputError("cannot serve HTTP on " + address +
                     "; is the port in use, or the address not this machine's?");
  }

  HttpCaller* NextToGiveWay() {
    const HttpCallers& others = commons_.strangers.empty() ? commons_.admitted : commons_.strangers;
    return others.empty() ? nullptr : others.front();
  }

  // A full port makes room, or a crowd could shut out those who have a right to it.
  void Accept() {
    if (commons_.connections >= commons_.limit && NextToGiveWay() == nullptr)
      return AcceptAfter(kPauseAfterEvictions);
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (error) return AcceptAfter(kPauseAfterFailedAccept);
      const bool full = commons_.connections >= commons_.limit;
      if (full && NextToGiveWay() != nullptr) NextToGiveWay()->Drop();
      std::make_shared<HttpCaller>(commons_, std::move(socket))->Start();
      full && ++evictions_ % kEvictionsTogether == 0 ? AcceptAfter(kPauseAfterEvictions) : Accept();
    });
  }

  void AcceptAfter(Lane::Clock::duration time) {
    pause_.expires_after(time);
    pause_.async_wait([this](error_code) { Accept(); });
  }

  Commons commons_;
  tcp::acceptor acceptor_{commons_.loop};
  asio::steady_timer pause_{commons_.loop};
  uint64_t evictions_ = 0;
  int number_ = 0;
  std::jthread thread_;
};

HttpServer::HttpServer(const std::string& address, HttpSite site)
    : port_(std::make_unique<Port>(address, std::move(site))),
      address_(HostOf(address) + ':' + std::to_string(port_->number())) {}

HttpServer::~HttpServer() = default;

}  // namespace assay
