// The [Service] section of a systemd unit, as its files have it. Values keep their quotes,
// variables and specifiers, so that they can be written to a drop-in again.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::units {

class UnitSettings {
 public:
  // Call this for the unit's file, and then for each drop-in in its order.
  void read(std::string_view text);

  // Of a setting that takes one value. Empty if it has none.
  [[nodiscard]] std::string value(const std::string& key) const;
  // Of one that adds up: the values after the last empty one.
  [[nodiscard]] std::vector<std::string> values(const std::string& key) const;
  // Whether a list that can be inverted with `~` lets `word` through. After an empty value it lets
  // through all words or none, as `is_open_when_empty` says.
  [[nodiscard]] bool allows(const std::string& key, std::string_view word,
                            bool is_open_when_empty) const;

 private:
  [[nodiscard]] std::vector<std::string> assignments(const std::string& key) const;

  std::map<std::string, std::vector<std::string>> assignments_;
};

std::vector<std::string> words_of(const std::string& value);

}  // namespace tandem::units
