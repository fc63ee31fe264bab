// An audit may meet one divergence in every request. A report, and even a signature, takes
// milliseconds, so repeats are known by a mark that is quick to find, and mostly only counted.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::recovery {

class Repeats {
 public:
  explicit Repeats(tasks::World& world) : world_(world) {}

  // True for the first ten, and then for the 100th, the 1000th and so on. It counts the others.
  bool is_worth_reporting(tasks::Task& task, tasks::Parting& parting);

 private:
  struct Entry {
    uint64_t seen = 0;
    uint64_t uncounted = 0;  // Until the first report has found the signature.
    std::string signature;
    report::Assessment assessment{};
  };

  void count(Entry& entry) const;

  tasks::World& world_;
  std::map<std::string, std::map<std::string, Entry>> by_place_and_label_;
};

}  // namespace tandem::recovery
