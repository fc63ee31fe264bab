// The accounts of a divergence, decoded and set against each other.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/codec.h"
#include "ghumvee/formats/report/difference.h"
#include "ghumvee/formats/report/divergence.h"

namespace tandem::report {

struct FirstDifference {
  struct Value {
    int replica = 0;
    std::string text;
  };

  size_t argument = 0;           // From 1, as a reader counts.
  std::optional<size_t> offset;  // Without one, the argument itself differs.
  std::string_view part;         // The part of a message that differs, unless it is the data.
  std::vector<Value> values;
};

// Indices are positions in `divergence.accounts`, which must outlive this.
class Comparison {
 public:
  explicit Comparison(const Divergence& divergence);

  // The call of the first replica that made one. Arguments are compared among those that made it.
  [[nodiscard]] const broker::Row* row() const { return row_; }
  [[nodiscard]] bool differs(size_t arg) const { return spots_.at(arg).has_value(); }
  [[nodiscard]] std::optional<FirstDifference> first_difference() const;
  // The replica's buffer and the offset of that difference. It is empty if that is in no buffer.
  [[nodiscard]] std::pair<std::string_view, size_t> differing_bytes(size_t index) const;

  [[nodiscard]] std::vector<std::string> arguments(size_t index, size_t width) const;
  // What happened to the replica, and whether its record is damaged.
  [[nodiscard]] std::string remark(size_t index) const;

 private:
  const std::vector<Account>& accounts_;
  std::vector<broker::EnteredCall> calls_;
  const broker::Row* row_ = nullptr;
  std::array<std::optional<Spot>, broker::kMaxArgs> spots_;
};

// Anything much longer than `width` columns becomes an excerpt round `spot`.
std::string argument_text(const broker::EnteredCall& call, size_t arg, const Spot& spot,
                          size_t width);

}  // namespace tandem::report
