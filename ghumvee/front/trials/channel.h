// This process's end of a socket or a pipe, with all that has come through it. Nothing here blocks.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::trials {

class Channel {
 public:
  // Of a log only the end matters, so it may grow without bound.
  enum class Keeps : uint8_t { All, End };

  Channel() = default;
  explicit Channel(UniqueFd fd, Keeps keeps = Keeps::All);

  [[nodiscard]] const std::string& received() const { return received_; }
  // Nothing more will come.
  [[nodiscard]] bool is_closed() const { return !fd_; }

  // Throws Error if the other end has sent too much to keep.
  void collect();
  // Removes from `bytes` what the socket takes now. False if it will never take more.
  bool send(std::string_view& bytes) const;
  void end_input() const;
  void close();

 private:
  UniqueFd fd_;
  Keeps keeps_ = Keeps::All;
  bool has_datagrams_ = false;
  std::string received_;
};

}  // namespace tandem::trials
