// Crowds a coordinator's HTTP port on loopback, and scrapes its metrics meanwhile.
#pragma once

#include <map>
#include <string>
#include <thread>

namespace assay::load {

// A quarter of the connections stall in their request's head. The others ask for pages and probes.
// Each connects again as soon as it is closed.
class Flood {
 public:
  Flood(int port, int connections);

  // Ends the flood, and says in a line how it was answered and how long the slowest scrape took.
  std::string End();

 private:
  void Crowd(const std::stop_token& stop, int connections);
  void Scrape(const std::stop_token& stop);

  const int port_;
  // By status. "none" counts connections that were closed without one.
  std::map<std::string, int64_t> answers_;
  double slowest_scrape_ = 0;
  int failed_scrapes_ = 0;
  std::jthread crowd_;
  std::jthread scraper_;
};

}  // namespace assay::load
