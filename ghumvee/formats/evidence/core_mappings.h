// Which memory of a process belongs in its core file.
#pragma once

#include <elf.h>

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "ghumvee/platform/tracee/maps.h"

namespace tandem::evidence {

struct CoreMapping : tracee::MapsLine {
  Elf64_Word permissions = 0;  // PF_R and its kin.
  bool has_own_pages = false;  // Some page is anonymous, or a changed copy of the file's.
  bool forbids_dump = false;   // By MADV_DONTDUMP, or because it is a device's.

  [[nodiscard]] bool is_anonymous() const { return inode == 0; }
  // How much of its start a debugger can find nowhere else. These are the kernel's own rules.
  [[nodiscard]] uint64_t bytes_to_dump() const;
};

class CoreMappings {
 public:
  CoreMappings(std::string_view smaps, const std::function<bool(broker::Span)>& is_secret);

  [[nodiscard]] const std::vector<CoreMapping>& shown() const { return shown_; }
  // Zeroes each word that points into a secret mapping, or at its end.
  void scrub(std::span<std::byte> words) const;

 private:
  std::vector<CoreMapping> shown_;
  std::vector<broker::Span> secrets_;  // In rising order.
};

}  // namespace tandem::evidence
