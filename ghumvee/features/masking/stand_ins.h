// Where the replicas write different bytes to one of the program's own pipes, the kernel gets
// random ones that stand in for them. Whoever reads those gets its own replica's back, once.
//
// Nothing is translated for what it looks like, so an attacker's address never becomes valid in all
// replicas.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <unordered_map>

#include "ghumvee/features/masking/texts.h"
#include "ghumvee/platform/base/file_identity.h"

namespace tandem::masking {

// Some of the bytes that a read has brought, as each replica is to have them.
struct OwnBytes {
  size_t offset = 0;
  std::vector<Text> forms;
};

class StandIns {
 public:
  static constexpr size_t kKeyBytes = sizeof(uint64_t);

  // Is told when a pipe has come to hold any, and when it holds none again.
  using Watcher = std::function<void(FileIdentity pipe, bool holds_any)>;
  explicit StandIns(Watcher watcher) : watcher_(std::move(watcher)) {}

  // Makes the texts equal. False if they cannot be, and they are then unchanged.
  bool hide(std::span<Text> texts, FileIdentity pipe);

  // `peek` gives the few bytes that the pipe holds next, since a read may end inside a stand-in.
  std::vector<OwnBytes> find(std::span<const std::byte> read, FileIdentity pipe, bool consumes,
                             const std::function<std::vector<std::byte>()>& peek);

  [[nodiscard]] const std::map<FileIdentity, size_t>& counts() const { return counts_; }

 private:
  struct StandIn {
    FileIdentity pipe;
    uint64_t key = 0;  // Its first bytes.
    std::vector<Text> forms;
    size_t consumed = 0;

    [[nodiscard]] size_t size() const { return forms.front().bytes.size(); }
    [[nodiscard]] size_t cost() const { return (sizeof(StandIn) + size()) * forms.size(); }
  };
  using Entry = std::list<StandIn>::iterator;

  void add(std::span<Text> texts, broker::Span part, FileIdentity pipe);
  OwnBytes take(Entry entry, size_t offset, size_t room, bool consumes);
  void remove(Entry entry);

  Watcher watcher_;
  std::list<StandIn> by_age_;
  std::unordered_map<uint64_t, Entry> by_key_;
  std::map<FileIdentity, Entry> begun_;
  std::map<FileIdentity, size_t> counts_;
  size_t cost_ = 0;
};

}  // namespace tandem::masking
