// How often each signature has been seen since tandem started.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <numeric>
#include <string>

#include "ghumvee/formats/report/assessment.h"

namespace tandem::report {

class Sightings {
 public:
  struct Entry {
    Assessment assessment = Assessment::Unknown;
    uint64_t count = 0;
  };

  // Returns the new count. A client may be able to make up signatures, so past a limit all new ones
  // share an entry.
  uint64_t add(const std::string& signature, Assessment assessment, uint64_t times = 1) {
    const bool has_room = is_new(signature) || entries_.contains(signature);
    by_assessment_.at(static_cast<size_t>(assessment)) += times;
    Entry& entry = has_room ? entries_.try_emplace(signature, Entry{assessment}).first->second
                            : entries_["other"];
    return entry.count += times;
  }

  // Whether it would get an entry of its own.
  [[nodiscard]] bool is_new(const std::string& signature) const {
    return entries_.size() < kMostSignatures && !entries_.contains(signature);
  }
  [[nodiscard]] const std::map<std::string, Entry>& entries() const { return entries_; }
  [[nodiscard]] uint64_t count_of(Assessment assessment) const {
    return by_assessment_.at(static_cast<size_t>(assessment));
  }
  [[nodiscard]] uint64_t total() const {
    return std::reduce(by_assessment_.begin(), by_assessment_.end());
  }

 private:
  static constexpr size_t kMostSignatures = 256;

  std::map<std::string, Entry> entries_;
  std::array<uint64_t, kAssessmentCount> by_assessment_{};
};

}  // namespace tandem::report
