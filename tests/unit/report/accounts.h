// Builds what a replica would have published.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "broker/call_table.h"
#include "broker/record.h"
#include "ghumvee/formats/report/divergence.h"

namespace tandem::report {

inline constexpr uint64_t kBuffer = broker::kGoodPointer;

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

class Call {
 public:
  Call(uint64_t number, const broker::Arguments& arguments) {
    account_.row = &broker::find_row(number, arguments);
    append(bytes_of(arguments).substr(0, account_.row->arg_count * sizeof(uint64_t)));
  }

  Call& with(uint8_t arg, std::string_view bytes, broker::Part part = broker::Part::Bytes,
             bool faulted = false) {
    append(bytes_of(broker::PieceHeader{static_cast<uint32_t>(bytes.size()), arg, part, faulted}));
    append(bytes);
    return *this;
  }

  [[nodiscard]] Account by(int replica) const {
    Account account = account_;
    account.replica = replica;
    account.pid = 100 + replica;
    return account;
  }

 private:
  void append(std::string_view bytes) {
    account_.payload.insert(account_.payload.end(), bytes.begin(), bytes.end());
  }

  Account account_;
};

inline Account crash_of(int replica) {
  Account account;
  account.replica = replica;
  account.pid = 100 + replica;
  account.happened = "crashed with SIGSEGV at 0x10";
  return account;
}

inline bool is_plain_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
}

}  // namespace tandem::report
