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

  // Returns the new count.
  uint64_t add(const std::string& signature, Assessment assessment, uint64_t times = 1) {
    by_assessment_.at(static_cast<size_t>(assessment)) += times;
    const std::string key = key_for(signature);
    return entries_.try_emplace(key, Entry{key == kOther ? Assessment::Unknown : assessment})
               .first->second.count += times;
  }

  // Whether it would get an entry of its own.
  [[nodiscard]] bool is_new(const std::string& signature) const {
    return !entries_.contains(signature) && key_for(signature) == signature;
  }
  [[nodiscard]] const std::map<std::string, Entry>& entries() const { return entries_; }
  [[nodiscard]] uint64_t count_of(Assessment assessment) const {
    return by_assessment_.at(static_cast<size_t>(assessment));
  }
  [[nodiscard]] uint64_t total() const {
    return std::reduce(by_assessment_.begin(), by_assessment_.end());
  }

 private:
  static constexpr const char* kOther = "other";

  // A client may be able to make up labels, and even places, so past a limit they share an entry.
  [[nodiscard]] std::string key_for(const std::string& signature) const {
    constexpr ptrdiff_t kMostLabels = 8;
    constexpr size_t kMostEntries = 256;
    if (entries_.contains(signature)) return signature;
    const std::string place = signature.substr(0, kPlaceDigits);
    std::string key =
        std::distance(entries_.lower_bound(place), entries_.lower_bound(place + '~')) < kMostLabels
            ? signature
            : place + "xxxx";
    return entries_.size() < kMostEntries || entries_.contains(key) ? key : kOther;
  }

  std::map<std::string, Entry> entries_;
  std::array<uint64_t, kAssessmentCount> by_assessment_{};
};

}  // namespace tandem::report
