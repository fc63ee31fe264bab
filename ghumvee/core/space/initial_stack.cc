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

// The strings lie in a row: arguments, environment, then the file's name.
broker::Span InitialStack::arguments() const {
  const uint64_t start = words_[1] != 0 ? words_[1] : environment().start;
  return {start, environment().start - start};
}

broker::Span InitialStack::environment() const {
  const uint64_t end = auxiliary(AT_EXECFN);
  const uint64_t start = words_[environment_at_] != 0 ? words_[environment_at_] : end;
  return {start, end - start};
}

broker::Span InitialStack::auxiliary_vector() const {
  return {start_ + auxiliary_at_ * sizeof(uint64_t),
          (auxiliary_end_ + 2 - auxiliary_at_) * sizeof(uint64_t)};
}

std::vector<uint64_t> InitialStack::relocated(
    const std::function<uint64_t(uint64_t)>& relocate) const {
  std::vector<uint64_t> words = words_;
  for (size_t at = 1; at < auxiliary_at_; ++at) words[at] = relocate(words[at]);
  for (size_t at = auxiliary_at_; at < auxiliary_end_; at += 2) {
    if (is_auxiliary_address(words[at])) words[at + 1] = relocate(words[at + 1]);
  }
  return words;
}

}  // namespace tandem::space
