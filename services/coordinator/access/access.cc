#include "coordinator/access/access.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>
#include <sstream>

#include "base/bounds.h"
#include "base/errors.h"
#include "base/files/small_files.h"
#include "base/tokens.h"

namespace assay::coordinator {
namespace {

constexpr size_t kTokenBytes = 32;
constexpr size_t kHashLength = 64;
constexpr std::string_view kScheme = "Bearer ";
// In the order of Role.
constexpr std::array<std::string_view, 4> kRoleNames{"submit", "read", "work", "admin"};

Allowance AllowanceFrom(std::span<const std::string> limits) {
  Allowance allowance = kUsualAllowance;
  for (const std::string& limit : limits) {
    const auto sets = [&]<typename Number>(std::string_view name, Number& number, Number least,
                                           Number most) {
      if (!limit.starts_with(name)) return false;
      const char* end = limit.data() + limit.size();
      const auto [stop, error] = std::from_chars(limit.data() + name.size(), end, number);
      return error == std::errc() && stop == end && number >= least && number <= most;
    };
    if (!sets("max-priority=", allowance.max_priority, -kMaxPriority, kMaxPriority) &&
        !sets("max-queued=", allowance.max_queued, int64_t{1}, INT64_MAX)) {
      throw InputError(
          fmt::format("{0:?} is neither max-priority=N, from -{1} to {1}, nor max-queued=N, from 1",
                      limit, kMaxPriority));
    }
  }
  return allowance;
}

Caller CallerFrom(const std::string& name, const std::string& roles,
                  std::span<const std::string> limits) {
  const auto is_plain = [](unsigned char byte) { return byte > ' ' && byte <= '~' && byte != '#'; };
  if (name.empty() || name.size() > kMaxNameBytes ||
      !std::all_of(name.begin(), name.end(), is_plain))
    throw InputError("a token's name is one word of ASCII without #, up to 256 bytes");
  Caller caller{.name = name, .allowance = AllowanceFrom(limits)};
  for (const std::string& role : std::vector<std::string>(absl::StrSplit(roles, ','))) {
    const auto* known = std::find(kRoleNames.begin(), kRoleNames.end(), role);
    if (known == kRoleNames.end())
      throw InputError(
          fmt::format("{:?} is not one of the roles {}", role, fmt::join(kRoleNames, ", ")));
    caller.roles.insert(static_cast<Role>(known - kRoleNames.begin()));
  }
  return caller;
}

std::map<std::string, Caller> ReadTokens(const std::filesystem::path& file) {
  std::map<std::string, Caller> callers;
  std::istringstream text(ReadSmallFile(file));
  int number = 0;
  for (std::string line; std::getline(text, line);) {
    ++number;
    std::istringstream fields(line.substr(0, line.find('#')));
    const std::vector<std::string> words(std::istream_iterator<std::string>(fields), {});
    if (words.empty()) continue;
    Within(fmt::format("{}:{}", file.string(), number), [&] {
      if (words.size() < 3 || words[2].size() != kHashLength ||
          words[2].find_first_not_of("0123456789abcdef") != std::string::npos) {
        throw InputError("each line is NAME ROLES SHA256, as `assay token` writes it");
      }
      if (!callers.emplace(words[2], CallerFrom(words[0], words[1], std::span(words).subspan(3)))
               .second)
        throw InputError("an earlier line has the same token");
    });
  }
  return callers;
}

// An empty file is more likely half written than meant to shut everyone out for good.
std::map<std::string, Caller> ReadSomeTokens(const std::filesystem::path& file) {
  std::map<std::string, Caller> callers = ReadTokens(file);
  if (callers.empty())
    throw InputError(file.string() + " holds no token; add one with `assay token`");
  return callers;
}

std::string VersionOf(const std::filesystem::path& file) {
  struct stat facts {};
  stat(file.c_str(), &facts);
  return fmt::format("{} {} {} {}", facts.st_ino, facts.st_size, facts.st_ctim.tv_sec,
                     facts.st_ctim.tv_nsec);
}

}  // namespace

void Caller::Require(Role role) const {
  if (roles.contains(role)) return;
  throw Forbidden(fmt::format("the token of {} lacks the role {}", name,
                              kRoleNames.at(static_cast<size_t>(role))));
}

Access::Access(std::filesystem::path tokens_file) : file_(std::move(tokens_file)) {
  if (file_.empty()) return;
  version_ = VersionOf(file_);
  callers_ = ReadSomeTokens(file_);
}

Caller Access::Identify(std::string_view authorization) {
  if (file_.empty()) return {"", {Role::kSubmit, Role::kRead, Role::kWork, Role::kAdmin}};
  if (authorization.size() <= kScheme.size() ||
      strncasecmp(authorization.data(), kScheme.data(), kScheme.size()) != 0) {
    throw Unauthenticated(
        "the coordinator needs a token; give one with --token-file or ASSAY_TOKEN");
  }
  // Only hashes are compared, so the time that it takes tells nothing about a token.
  const std::string hash = Digest(authorization.substr(kScheme.size()));
  const std::lock_guard lock(mutex_);
  if (const std::string version = VersionOf(file_); version != version_) {
    try {
      callers_ = ReadSomeTokens(file_);
      version_ = version;
    } catch (const InputError& error) {
      if (!std::exchange(version_, "").empty())
        spdlog::error("no token is accepted until this is put right: {}", error.what());
      throw Unavailable("the coordinator cannot read its tokens");
    }
  }
  const auto found = callers_.find(hash);
  if (found == callers_.end()) throw Unauthenticated("the coordinator does not know this token");
  return found->second;
}

std::string AddToken(const std::filesystem::path& file, const std::string& name,
                     const std::string& roles, const std::vector<std::string>& limits) {
  CallerFrom(name, roles, limits);
  std::string line;
  if (exists(file)) {
    ReadTokens(file);  // It may be some other file, named by mistake.
    const std::string text = ReadSmallFile(file);
    if (!text.empty() && !text.ends_with('\n')) line = "\n";
  }
  std::string token = "assay_" + RandomToken(kTokenBytes);
  line += fmt::format("{} {} {}", name, roles, Digest(token));
  for (const std::string& limit : limits) line += ' ' + limit;
  line += '\n';
  const int descriptor = open(file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  const ssize_t count = descriptor < 0 ? -1 : write(descriptor, line.data(), line.size());
  const bool written = count == std::ssize(line);
  std::string cause = count < 0 ? std::generic_category().message(errno) : "there is no room";
  // Half a line would shut every token out.
  if (!written && count > 0 && ftruncate(descriptor, lseek(descriptor, 0, SEEK_CUR) - count) != 0)
    cause += "; remove its last line";
  close(descriptor);
  if (!written) throw InputError("cannot write " + file.string() + ": " + cause);
  return token;
}

}  // namespace assay::coordinator
