#include "gpu_worker/daemon/sharing/start_line.h"

#include <gtest/gtest.h>

#include <latch>
#include <random>
#include <thread>

#include "gpu_worker/daemon/sharing/stopped.h"

namespace assay::worker {
namespace {

void AwaitWaiting(const StartLine& line, size_t count) {
  while (line.waiting() != count) std::this_thread::yield();
}

TEST(StartLine, AdmitsInOrderOfArrivalWhoeverLeavesMeanwhile) {
  constexpr size_t kJobs = 12;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    StartLine line(1);
    StartLine::Ticket first = line.Enter({});
    std::vector<size_t> admitted;
    std::vector<std::jthread> jobs;
    for (size_t job = 0; job < kJobs; ++job) {
      jobs.emplace_back([&, job](const std::stop_token& stop) {
        try {
          const StartLine::Ticket ticket = line.Enter(stop);
          admitted.push_back(job);
        } catch (const Stopped&) {
          // It has left the line.
        }
      });
      AwaitWaiting(line, job + 1);
    }
    std::vector<size_t> staying;
    for (size_t job = 0; job < kJobs; ++job) {
      if (random() % 3 == 0) {
        jobs[job] = {};
      } else {
        staying.push_back(job);
      }
    }
    first.reset();
    // One that comes just as a place is free must not take it.
    const StartLine::Ticket last = line.Enter({});
    EXPECT_EQ(admitted, staying) << seed;
  }
}

TEST(StartLine, FillsItsPlacesAndNoMore) {
  StartLine line(3);
  std::vector<StartLine::Ticket> inside{line.Enter({}), line.Enter({}), line.Enter({})};
  const std::stop_source stopped;
  stopped.request_stop();
  EXPECT_THROW(line.Enter(stopped.get_token()), Stopped);
  inside.pop_back();
  EXPECT_NO_THROW(line.Enter(stopped.get_token()));
}

TEST(StartLine, FillsAllPlacesThatComeFreeTogether) {
  constexpr int kPlaces = 4;
  // Repeated, since it matters in which order the threads wake.
  for (int round = 0; round < 200; ++round) {
    StartLine line(kPlaces);
    std::vector<StartLine::Ticket> inside(kPlaces);
    for (StartLine::Ticket& ticket : inside) ticket = line.Enter({});
    std::latch all_inside(kPlaces + 1);
    std::vector<std::jthread> jobs(kPlaces);
    for (std::jthread& job : jobs) {
      job = std::jthread([&] {
        const StartLine::Ticket ticket = line.Enter({});
        all_inside.arrive_and_wait();
      });
    }
    AwaitWaiting(line, kPlaces);
    inside.clear();
    all_inside.arrive_and_wait();
    EXPECT_EQ(line.waiting(), 0);
  }
}

}  // namespace
}  // namespace assay::worker
