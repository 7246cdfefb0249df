#include <fcntl.h>
#include <sched.h>
#include <spdlog/fmt/fmt.h>
#include <sys/mount.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <random>
#include <set>
#include <thread>

#include "base/pause.h"
#include "gpu_worker/sandbox/host/scratch.h"
#include "load/benchmarks.h"
#include "load/process.h"
#include "load/simulated_fleet.h"
#include "load/user.h"
#include "store/database.h"

namespace assay::load {
namespace {

namespace fs = std::filesystem;

constexpr int kPairsABatch = 100;
constexpr int kLeastQueued = 2000;
constexpr double kMostSecondsBetweenKills = 0.25;
// Each start of a coordinator renews the leases, so they lapse only in a calm.
constexpr int kKillsBetweenCalms = 50;
constexpr double kCalmSeconds = 2.2;
constexpr double kPatienceSeconds = 120;

// A file system in memory that only this process and its children see.
class SmallDisk {
 public:
  SmallDisk(fs::path path, int megabytes) : path_(std::move(path)) {
    const std::string user = fmt::format("{0} {0} 1", geteuid());
    const std::string group = fmt::format("{0} {0} 1", getegid());
    create_directory(path_);
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0) {
      std::ofstream("/proc/self/setgroups") << "deny";
      std::ofstream("/proc/self/uid_map") << user;
      std::ofstream("/proc/self/gid_map") << group;
      if (mount("none", path_.c_str(), "tmpfs", 0, fmt::format("size={}m", megabytes).c_str()) == 0)
        return;
    }
    throw std::system_error(errno, std::generic_category(), "mounting a disk in a user namespace");
  }
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;
  ~SmallDisk() { umount2(path_.c_str(), MNT_DETACH); }

  [[nodiscard]] const fs::path& path() const { return path_; }
  void Fill() const {
    const std::string zeros(size_t{1} << 20, '\0');
    for (std::ofstream ballast(path_ / "ballast", std::ios::app); ballast << zeros;) {
    }
  }
  void Free() const { remove(path_ / "ballast"); }

 private:
  fs::path path_;
};

// Keeps the queue filled and reads verdicts as they come, through any failure.
class Trainer {
 public:
  Trainer(const Endpoint& server, const Originals& originals)
      : user_(server), originals_(originals) {}

  // Returns whether every batch is whole. One whose submission was cut off is sent again.
  bool Tend(bool submit_more) try {
    while (sending_ || (submit_more && user_.Status().queued() < kLeastQueued)) {
      v1::SubmitBatchRequest::Header header;
      header.set_key(std::to_string(batches_.size()));
      sending_ = true;
      batches_.push_back({user_.Submit(header, originals_, kPairsABatch)});
      sending_ = false;
    }
    bool whole = true;
    for (Batch& batch : batches_) {
      if (batch.seen.size() < kPairsABatch) ReadOn(batch);
      whole &= batch.seen.size() >= kPairsABatch;
    }
    return whole;
  } catch (const ServiceError&) {
    return false;
  }

  // Gives the leases whose reports are stored, and counts the verdicts that are the service's own.
  std::set<std::string> RequireOneVerdictEach(int64_t& set_aside) {
    std::set<std::string> leases;
    for (const Batch& batch : batches_) {
      Batch anew{batch.id};
      ReadOn(anew);
      if (anew.seen != batch.seen) throw ServiceError("a verdict that was served has changed");
      std::set<int64_t> positions;
      for (const auto& [position, lease] : anew.seen) {
        positions.insert(position);
        lease.empty() ? void(++set_aside) : void(leases.insert(lease));
      }
      if (positions.size() != kPairsABatch || anew.seen.size() != kPairsABatch)
        throw ServiceError("a pair has no verdict, or two");
    }
    return leases;
  }

  [[nodiscard]] int64_t pairs() const { return std::ssize(batches_) * kPairsABatch; }

 private:
  struct Batch {
    std::string id;
    int64_t cursor = 0;
    // Each verdict's position and lease.
    std::vector<std::pair<int64_t, std::string>> seen;
  };

  void ReadOn(Batch& batch) {
    user_.Read(batch.id, batch.cursor, /*wait=*/false, [&](const v1::StreamResultsResponse& one) {
      const auto& notes = one.verdict().notes();
      batch.seen.emplace_back(one.position(), notes.empty() ? "" : notes[0]);
      batch.cursor = one.cursor();
    });
  }

  User user_;
  const Originals& originals_;
  std::vector<Batch> batches_;
  bool sending_ = false;
};

// A coordinator, and workers in processes of their own.
class Service {
 public:
  static constexpr size_t kWorkers = 3;

  Service(const fs::path& folder, fs::path database)
      : folder_(folder),
        database_(std::move(database)),
        address_("unix:" + folder.string() + "/socket") {
    RestartCoordinator();
    for (size_t worker = 0; worker < kWorkers; ++worker) RestartWorker(worker);
  }

  void RestartCoordinator() {
    coordinator_.emplace(std::vector<std::string>{"assay", "coordinator", "--db", database_,
                                                  "--listen", address_, "--lease", "1"},
                         folder_ / "log");
  }
  void AwaitCoordinator() { coordinator_->AwaitWordAfter("listening on"); }
  void RestartWorker(size_t worker) {
    workers_.at(worker).emplace(std::vector<std::string>{"assay_load", "worker", address_},
                                folder_ / "told");
  }

  // Each word that the workers have printed. See FleetOptions::tell.
  [[nodiscard]] std::set<std::string> Told() const {
    std::set<std::string> words;
    std::ifstream told(folder_ / "told");
    for (std::string line; std::getline(told, line);) {
      if (line.starts_with("told ")) words.insert(line.substr(line.find(' ') + 1));
    }
    return words;
  }
  [[nodiscard]] Endpoint endpoint() const { return {address_}; }

 private:
  fs::path folder_;
  fs::path database_;
  std::string address_;
  std::optional<Process> coordinator_;
  std::array<std::optional<Process>, kWorkers> workers_;
};

void Await(const char* what, const std::function<bool()>& happened) {
  for (const Clock::time_point started = Clock::now(); !happened(); Pause({}, 0.05)) {
    if (SecondsSince(started) > kPatienceSeconds)
      throw ServiceError(std::string("waited in vain for ") + what);
  }
}

// The coordinator is also killed while it lasts.
void GoThroughAFullDisk(Service& service, const SmallDisk& disk) {
  service.AwaitCoordinator();
  Pause({}, kCalmSeconds);
  Await("the full disk to stop a worker", [&] {
    disk.Fill();
    return service.Told().contains(kNoRoom);
  });
  service.RestartCoordinator();
  Pause({}, kMostSecondsBetweenKills);
  disk.Free();
  service.RestartCoordinator();
}

}  // namespace

void SurviveKills(int kills, uint64_t seed, const Originals& originals) {
  const sandbox::Scratch folder;
  const SmallDisk disk(folder.path() / "disk", 256 + kills);
  const fs::path database = disk.path() / "db";
  Service service(folder.path(), database);
  Trainer trainer(service.endpoint(), originals);
  std::jthread training([&](const std::stop_token& stop) {
    while (Pause(stop, 0.02)) trainer.Tend(/*submit_more=*/true);
  });
  std::mt19937_64 random(seed);
  int of_coordinator = 0;
  for (int kill = 1; kill <= kills; ++kill) {
    Pause({}, std::uniform_real_distribution(0.0, kMostSecondsBetweenKills)(random));
    const size_t victim = random() % (2 * Service::kWorkers);
    victim < Service::kWorkers ? service.RestartWorker(victim) : service.RestartCoordinator();
    if (victim >= Service::kWorkers) ++of_coordinator;
    if (kill % kKillsBetweenCalms == 0) Pause({}, kCalmSeconds);
    if (kill == (kills + 1) / 2) GoThroughAFullDisk(service, disk);
  }
  service.AwaitCoordinator();
  training = {};
  Await("the last verdicts", [&] { return trainer.Tend(/*submit_more=*/false); });

  int64_t set_aside = 0;
  const std::set<std::string> stored = trainer.RequireOneVerdictEach(set_aside);
  std::set<std::string> acknowledged = service.Told();
  acknowledged.erase(kNoRoom);
  if (acknowledged.empty() || !std::ranges::includes(stored, acknowledged))
    throw ServiceError("a report was acknowledged, and is not its pair's verdict");
  store::Database file(database, store::Database::ReadOnly());
  const auto number = [&](const char* sql) { return file.Numbers(sql).at(0); };
  if (number("SELECT count(*) FROM verdicts") != trainer.pairs() ||
      number("SELECT sum(total) FROM batches") != trainer.pairs() ||
      number("SELECT sum(kernels) FROM outcome_counts") != trainer.pairs() ||
      number("SELECT integrity_check = 'ok' FROM pragma_integrity_check") != 1)
    throw ServiceError("the database is damaged, or its counts are not those of the pairs");
  std::cout << fmt::format(
      "{} kills of the coordinator, {} of workers, and a full disk.\n"
      "Each of {} pairs has one verdict, and all {} acknowledged reports are among them.\n"
      "{} pairs ran more than once, and {} were set aside as errors.\n",
      of_coordinator, kills - of_coordinator, trainer.pairs(), acknowledged.size(),
      number("SELECT count(*) FROM jobs WHERE attempts > 1"), set_aside);
}

}  // namespace assay::load
