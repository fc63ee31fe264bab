#include "ghumvee/core/space/initial_stack.h"

#include <elf.h>

namespace tandem::space {

bool is_auxiliary_address(uint64_t type) {
  return type == AT_PHDR || type == AT_BASE || type == AT_ENTRY || type == AT_PLATFORM ||
         type == AT_BASE_PLATFORM || type == AT_RANDOM || type == AT_EXECFN ||
         type == AT_SYSINFO_EHDR;
}

InitialStack::InitialStack(Twin& leader, uint64_t end)
    : start_(leader.tracee.registers().rsp), words_((end - start_) / sizeof(uint64_t)) {
  leader.tracee.memory().read(start_, words_.data(), span().size);
  const auto after_list = [this](size_t at) {
    while (words_.at(at) != 0) ++at;
    return at + 1;
  };
  environment_at_ = after_list(1);
  auxiliary_at_ = auxiliary_end_ = after_list(environment_at_);
  while (words_.at(auxiliary_end_) != AT_NULL) auxiliary_end_ += 2;
}

uint64_t InitialStack::auxiliary(uint64_t type) const {
  for (size_t at = auxiliary_at_; at < auxiliary_end_; at += 2) {
    if (words_[at] == type) return words_[at + 1];
  }
  return 0;
}

prctl_mm_map InitialStack::description(broker::Span code, uint64_t heap,
                                       const Relocation& relocate) const {
  // The strings lie in a row: arguments, environment, then the file's name.
  const uint64_t name = auxiliary(AT_EXECFN);
  const uint64_t environment = words_[environment_at_] != 0 ? words_[environment_at_] : name;
  return {.start_code = code.start,
          .end_code = code.end(),
          .start_data = code.end(),
          .end_data = code.end(),
          .start_brk = heap,
          .brk = heap + broker::kPageBytes,  // So that the map names the heap.
          .start_stack = relocate(start_),
          .arg_start = relocate(words_[1] != 0 ? words_[1] : environment),
          .arg_end = relocate(environment),
          .env_start = relocate(environment),
          .env_end = relocate(name),
          .auxv = reinterpret_cast<__u64*>(relocate(auxiliary_vector().start)),
          .auxv_size = static_cast<uint32_t>(auxiliary_vector().size),
          .exe_fd = ~0U};
}

broker::Span InitialStack::auxiliary_vector() const {
  return {start_ + auxiliary_at_ * sizeof(uint64_t),
          (auxiliary_end_ + 2 - auxiliary_at_) * sizeof(uint64_t)};
}

std::vector<uint64_t> InitialStack::relocated(const Relocation& relocate) const {
  std::vector<uint64_t> words = words_;
  for (size_t at = 1; at < auxiliary_at_; ++at) words[at] = relocate(words[at]);
  for (size_t at = auxiliary_at_; at < auxiliary_end_; at += 2) {
    if (is_auxiliary_address(words[at])) words[at + 1] = relocate(words[at + 1]);
  }
  return words;
}

}  // namespace tandem::space
