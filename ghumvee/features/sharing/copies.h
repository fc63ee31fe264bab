// A piece of shared memory as the replicas have it: each a copy of its own, so that it links none
// to another.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "broker/domain_state.h"
#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::sharing {

using broker::Span;

inline constexpr Span kWhole{0, INT64_MAX};

// `replicas` has one bit for each. Those that have no copy map the file itself.
class Copies {
 public:
  struct Difference {
    uint32_t replica;
    uint64_t offset;
  };

  // Both throw Error if ghumvee is short of descriptors or memory. The file's offset gets moved.
  Copies(UniqueFd file, uint32_t replicas);
  Copies(uint64_t zeros, uint32_t replicas);

  [[nodiscard]] int file() const { return file_.get(); }
  [[nodiscard]] bool has_copy(uint32_t replica) const { return bool{copies_.at(replica)}; }
  [[nodiscard]] int file_for(uint32_t replica) const {
    return has_copy(replica) ? copies_.at(replica).get() : file();
  }

  // Gives the copies the file's size, and these of its bytes.
  void take_from_file(Span part) const;
  // Gives the file the words on which these replicas agree. True if it then lacks none.
  bool publish(Span part, uint32_t replicas) const;
  // The first word in which the copy of one of these replicas is not as the file, with no excuse.
  using Excuse = std::function<bool(uint32_t replica, uint64_t in_file, uint64_t in_copy)>;
  [[nodiscard]] std::optional<Difference> compare(Span part, uint32_t replicas,
                                                  const Excuse& excuses) const;

 private:
  struct Chunk {
    uint64_t offset = 0;
    std::vector<std::byte> in_file;
    std::array<std::vector<std::byte>, broker::kMaxReplicas> in_copy;
  };

  void make_copies(uint64_t size);
  [[nodiscard]] uint64_t next_data(uint64_t offset, uint32_t replicas) const;
  // Passes over what is a hole everywhere, and stops once `visit` gives false.
  void for_each_chunk(Span part, uint32_t replicas, const std::function<bool(Chunk&)>& visit) const;

  UniqueFd file_;
  uint32_t replicas_;
  std::array<UniqueFd, broker::kMaxReplicas> copies_;
};

}  // namespace tandem::sharing
